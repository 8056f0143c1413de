//! The functions by which a C program, or the JDK's own launcher, creates the VM.

use std::ffi::{CStr, OsStr, OsString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use tenure_jdk::jni::{Status, invocation, is_supported_version};
use tenure_options::{Host, Jdk, warn};
use tenure_runtime::Thread;
use tenure_runtime::ending::{self, Hooks};

/// JNI 1.1 had another form of arguments.
const JNI_1_1: i32 = 0x0001_0001;

/// Options that pass a function for the VM to call. Tenure does its own printing.
const HOOKS: [&str; 3] = ["vfprintf", "exit", "abort"];

/// `JavaVMInitArgs`.
#[repr(C)]
struct Arguments {
    version: i32,
    count: i32,
    options: *const VmOption,
    ignores_unrecognized: u8,
}

/// `JavaVMOption`.
#[repr(C)]
struct VmOption {
    text: *const c_char,
    extra: *mut c_void,
}

#[unsafe(no_mangle)]
extern "C" fn JNI_GetDefaultJavaVMInitArgs(arguments: &Arguments) -> Status {
    if is_supported_version(arguments.version) && arguments.version != JNI_1_1 { Status::OK } else { Status::ERROR }
}

/// # Safety
/// `vm` and `env` can be written, and `arguments` holds as many options as it says, each a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_CreateJavaVM(vm: *mut *mut c_void, env: *mut *mut c_void, arguments: &Arguments) -> Status {
    static IS_CLAIMED: AtomicBool = AtomicBool::new(false);
    if JNI_GetDefaultJavaVMInitArgs(arguments) != Status::OK {
        return Status::WRONG_VERSION;
    }
    if IS_CLAIMED.swap(true, Ordering::AcqRel) {
        return Status::EXISTS;
    }
    // SAFETY: JNI's contract.
    let option = |index| unsafe {
        let VmOption { text, extra } = *arguments.options.offset(index as isize);
        (OsStr::from_bytes(CStr::from_ptr(text).to_bytes()), extra)
    };
    let hook = |name| (0..arguments.count).map(option).rfind(|it| it.0 == name).map_or(std::ptr::null_mut(), |it| it.1);
    // SAFETY: JNI gives these types for the two hooks.
    ending::set_hooks(unsafe { std::mem::transmute::<[*mut c_void; 2], Hooks>([hook("exit"), hook("abort")]) });
    let options = (0..arguments.count).map(|index| option(index).0);
    let leniency = (arguments.ignores_unrecognized != 0).then_some(OsStr::new("-XX:+IgnoreUnrecognizedVMOptions"));
    let options = options.filter(|option| HOOKS.iter().all(|hook| option != hook)).chain(leniency);
    match create(&options.map(OsString::from).collect::<Vec<_>>()) {
        Ok(thread) => {
            // SAFETY: JNI's contract.
            unsafe { (*vm, *env) = (invocation::java_vm(), thread.jni_env()) };
            thread.mutator.enter_native();
            Status::OK
        }
        Err(message) => {
            warn!("{message}");
            // Bad options leave the process free to try again.
            IS_CLAIMED.store(tenure_runtime::try_vm().is_some(), Ordering::Release);
            Status::ERROR
        }
    }
}

fn create(arguments: &[OsString]) -> Result<&'static mut Thread, String> {
    let host = Host::current();
    let named = arguments.iter().rev().find_map(|argument| argument.as_bytes().strip_prefix(b"-Djava.home="));
    // A launcher in a JDK's `bin` means that JDK, whatever `JAVA_HOME` says.
    let launchers = host.executable.as_deref().and_then(|executable| executable.ancestors().nth(2));
    let launchers = launchers.filter(|home| home.join("lib/modules").exists());
    let jdk = Jdk::find(named.map(|home| Path::new(OsStr::from_bytes(home))).or(launchers), &host);
    let options = jdk.and_then(|jdk| crate::configure(arguments, jdk, &host));
    crate::start(options.map_err(|error| error.to_string())?, None)
}
