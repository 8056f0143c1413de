//! `jdk.internal.misc.Signal`. A handler only counts the signal; a thread of its own then runs the Java code.

use std::cell::{LazyCell, UnsafeCell};
use std::ffi::{CStr, c_char, c_int};
use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use libc::{SIG_DFL, SIG_IGN, sighandler_t};
use tenure_options::warn;
use tenure_runtime::known::boot_class;
use tenure_runtime::{Thread, args, vm};

use crate::tools::counters::{self, Counters};
use crate::{management, threads, tools};

/// What the library passes in place of a handler, to have the signal dispatched in Java.
const JAVA_HANDLER: sighandler_t = 2;
const REFUSED: sighandler_t = sighandler_t::MAX;
const SHUTDOWN: [c_int; 3] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];
const KEPT_BY_THE_VM: [c_int; 4] = [libc::SIGFPE, libc::SIGILL, libc::SIGSEGV, libc::SIGQUIT];

macro_rules! signals {
    ($($name:ident)*) => { &[$((stringify!($name), libc::$name)),*] };
}

const NAMES: &[(&str, c_int)] = signals! {
    SIGABRT SIGALRM SIGBUS SIGCHLD SIGCONT SIGFPE SIGHUP SIGILL SIGINT SIGIO SIGIOT SIGKILL SIGPIPE SIGPOLL SIGPROF SIGPWR
    SIGQUIT SIGSEGV SIGSTKFLT SIGSTOP SIGSYS SIGTERM SIGTRAP SIGTSTP SIGTTIN SIGTTOU SIGURG SIGUSR1 SIGUSR2 SIGVTALRM
    SIGWINCH SIGXCPU SIGXFSZ
};

struct Semaphore(UnsafeCell<libc::sem_t>);

// SAFETY: a semaphore is made to be shared.
unsafe impl Sync for Semaphore {}

/// One post for each count in [`PENDING`]. Nothing else that can wake a thread is safe in a signal handler.
// SAFETY: any bits will do until `start` initialises it, which is before a handler is installed.
static ARRIVED: Semaphore = Semaphore(UnsafeCell::new(unsafe { std::mem::zeroed() }));
static PENDING: [AtomicU32; 65] = [const { AtomicU32::new(0) }; _];

extern "C" fn count(signal: c_int) {
    PENDING[signal as usize].fetch_add(1, Ordering::SeqCst);
    // SAFETY: the semaphore is initialised.
    unsafe { libc::sem_post(ARRIVED.0.get()) };
}

/// Unlike `SIG_IGN`, this is not inherited by the programs that Java starts.
extern "C" fn ignore(_: c_int) {}

fn address(handler: extern "C" fn(c_int)) -> sighandler_t {
    handler as sighandler_t
}

/// Sets the handler, if one is given, and returns the one before.
fn exchange(signal: c_int, handler: Option<sighandler_t>) -> sighandler_t {
    // SAFETY: zeroes are a valid action with an empty mask, and the handler is ours or one that native code had set.
    unsafe {
        let mut old: libc::sigaction = std::mem::zeroed();
        let new = handler.map(|handler| libc::sigaction { sa_sigaction: handler, sa_flags: libc::SA_RESTART, ..old });
        let new = new.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        if libc::sigaction(signal, new, &mut old) == 0 { old.sa_sigaction } else { REFUSED }
    }
}

pub(crate) fn start() {
    // SAFETY: nothing uses the semaphore yet.
    unsafe { libc::sem_init(ARRIVED.0.get(), 0, 0) };
    for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
        exchange(signal, Some(address(ignore)));
    }
    if !vm().options.flags.reduce_signal_usage {
        exchange(libc::SIGQUIT, Some(address(count)));
    }
    vm().observe(Box::new(tools::Cleaner));
    if let Err(error) = Thread::spawn("Signal Dispatch", threads::default_stack_size(), dispatch_forever) {
        tenure_runtime::exit_with(format_args!("cannot start the thread that handles signals: {error}"));
    }
}

/// Waits for a signal, for no longer than `patience`. It may also return early.
fn wait(patience: Duration) {
    let end = crate::system::since_epoch() + patience;
    let end = libc::timespec { tv_sec: end.as_secs() as _, tv_nsec: end.subsec_nanos().into() };
    // SAFETY: the semaphore is initialised.
    unsafe { libc::sem_timedwait(ARRIVED.0.get(), &end) };
}

/// Between signals, the thread keeps the counters for tools up to date.
fn dispatch_forever() {
    let counters = LazyCell::new(Counters::create);
    let mut patience = counters::PERIOD;
    loop {
        wait(patience);
        match &*counters {
            Some(counters) => counters.refresh(),
            None => patience = Duration::from_secs(u32::MAX.into()),
        }
        for (signal, pending) in PENDING.iter().enumerate() {
            (0..pending.swap(0, Ordering::SeqCst)).for_each(|_| dispatch(signal as c_int));
        }
    }
}

fn dispatch(signal: c_int) {
    if signal == libc::SIGQUIT && tools::attach::answer_signal() {
        return;
    }
    let outcome = threads::serve_request("Signal Dispatcher", |thread| {
        if signal == libc::SIGQUIT {
            let mut dump = management::thread_dump(thread, false)?;
            if vm().options.flags.print_class_histogram {
                dump += &tools::commands::execute(thread, "GC.class_histogram")?;
            }
            let _nowhere_to_complain = thread.blocking(|| std::io::stdout().write_all(dump.as_bytes()));
            return Ok(());
        }
        // The library starts a thread for the handler, which needs a parent.
        thread.java_thread().ok_or(tenure_runtime::Thrown)?;
        let class = boot_class(thread, "jdk/internal/misc/Signal")?;
        thread.call_named(class, "dispatch", "(I)V", args![signal]).map(drop)
    });
    if !matches!(outcome, Some(Ok(()))) {
        warn!("Tenure: warning: there is no memory to handle signal {signal}; the VM may need to be killed");
    }
}

/// A shutdown signal that the parent process ignores, as `nohup` does, stays ignored.
fn is_left_alone(signal: c_int) -> bool {
    SHUTDOWN.contains(&signal) && exchange(signal, None) == SIG_IGN
}

fn is_reserved(signal: c_int) -> bool {
    SHUTDOWN.contains(&signal) && vm().options.flags.reduce_signal_usage
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RegisterSignal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    if KEPT_BY_THE_VM.contains(&signal) || is_reserved(signal) {
        return REFUSED;
    }
    if is_left_alone(signal) {
        return SIG_IGN;
    }
    match exchange(signal, Some(if handler == JAVA_HANDLER { address(count) } else { handler })) {
        old if old == address(count) => JAVA_HANDLER,
        old if old == address(ignore) => SIG_DFL,
        old => old,
    }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RaiseSignal(signal: c_int) -> u8 {
    // SAFETY: `raise` has no precondition.
    u8::from(!is_reserved(signal) && !is_left_alone(signal) && unsafe { libc::raise(signal) } == 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindSignal(name: *const c_char) -> c_int {
    // SAFETY: the JDK passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    NAMES.iter().find(|(known, _)| &known.as_bytes()["SIG".len()..] == name).map_or(-1, |&(_, signal)| signal)
}
