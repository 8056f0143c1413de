//! The report of a fault in Tenure or in a native library.
//!
//! None of this is safe in a signal handler. But the process is lost anyway, a second fault kills it, and so does an
//! alarm if the report hangs on a lock that the faulting code held.

use std::backtrace::Backtrace;
use std::ffi::{c_int, c_void};
use std::fmt;
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use tenure_options::warn;
use tenure_runtime::{Thread, try_vm};

const SIGNALS: [(c_int, &str); 4] =
    [(libc::SIGSEGV, "SIGSEGV"), (libc::SIGBUS, "SIGBUS"), (libc::SIGILL, "SIGILL"), (libc::SIGFPE, "SIGFPE")];

const REPORT_SECONDS: u32 = 20;
const MOST_JAVA_FRAMES: usize = 100;

pub(crate) fn install() {
    std::panic::set_hook(Box::new(|panic| {
        if !tenure_runtime::containment::is_contained() {
            report(format_args!("Tenure {panic}"));
        }
    }));
    // SAFETY: zeroes are an empty `sigaction`, and the handler has the form that `SA_SIGINFO` asks for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        for (signal, _) in SIGNALS {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

extern "C" fn on_signal(signal: c_int, info: &libc::siginfo_t, _context: *mut c_void) {
    let name = SIGNALS.iter().find(|(number, _)| *number == signal).map_or("A signal", |(_, name)| name);
    // SAFETY: each of these signals comes with an address, and interrupts whatever borrowed the thread.
    let (address, thread) = unsafe { (info.si_addr(), Thread::current().as_ref()) };
    let is_missing_page = signal == libc::SIGBUS && info.si_code == libc::BUS_ADRERR;
    if !(is_missing_page && thread.is_some_and(|thread| thread.absorb_bus_error(address.addr()))) {
        report(format_args!("{name} at address {address:p}"));
    }
}

fn report(fault: fmt::Arguments<'_>) -> ! {
    static IS_REPORTING: AtomicBool = AtomicBool::new(false);
    thread_local!(static IS_REPORTER: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    if IS_REPORTER.replace(true) {
        std::process::abort();
    }
    if IS_REPORTING.swap(true, Ordering::AcqRel) {
        // Another thread is reporting, and will end the process.
        loop {
            std::thread::park();
        }
    }
    // SAFETY: always sound.
    unsafe { libc::alarm(REPORT_SECONDS) };
    let path = try_vm().map(|vm| tenure_options::with_process_id(&vm.options.flags.error_file));
    let mut file = path.as_ref().and_then(|path| File::create(path).ok());
    // A piece at a time, since the next may fault.
    let mut say = |text: fmt::Arguments<'_>| {
        warn!("{text}");
        file.as_mut().map(|file| writeln!(file, "{text}"));
    };
    let version = env!("CARGO_PKG_VERSION");
    say(format_args!("#\n# A fatal error has been detected by Tenure {version}:\n#\n#  {fault}\n#"));
    say(format_args!("\nNative frames:\n{}", Backtrace::force_capture()));
    // SAFETY: the frames that borrowed the thread will never resume.
    if let Some(thread) = unsafe { Thread::current().as_ref() } {
        say(format_args!("Java frames:"));
        let mut count = 0;
        thread.find_frame(|frame| {
            let line = frame.method.line_at(frame.bci).map(|line| format!(", line {line}")).unwrap_or_default();
            say(format_args!("  {:?} at bci {}{line}", frame.method, frame.bci));
            count += 1;
            (count == MOST_JAVA_FRAMES).then(|| say(format_args!("  ...")))
        });
    }
    if let Some(path) = path.filter(|_| file.is_some()) {
        warn!("\nThis report is also in {path}");
    }
    if let Some(command) = try_vm().map(|vm| &vm.options.flags.on_error).filter(|command| !command.is_empty()) {
        // SAFETY: always sound. The command may be a debugger, which takes as long as it takes.
        unsafe { libc::alarm(0) };
        let _already_lost =
            std::process::Command::new("/bin/sh").args(["-c", &tenure_options::with_process_id(command)]).status();
    }
    tenure_runtime::ending::abort()
}
