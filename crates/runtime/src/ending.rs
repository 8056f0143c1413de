//! Ending the process. A program that embeds the VM may ask to hear of it first.

use std::ffi::c_int;

use parking_lot::Mutex;

/// JNI's `exit` and `abort` hooks.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Hooks {
    exit: Option<extern "C" fn(c_int)>,
    abort: Option<extern "C" fn()>,
}

static HOOKS: Mutex<Hooks> = Mutex::new(Hooks { exit: None, abort: None });

pub fn set_hooks(hooks: Hooks) {
    *HOOKS.lock() = hooks;
}

pub fn exit(status: i32) -> ! {
    let hook = HOOKS.lock().exit.take();
    hook.inspect(|hook| hook(status));
    std::process::exit(status)
}

pub fn abort() -> ! {
    let hook = HOOKS.lock().abort.take();
    hook.inspect(|hook| hook());
    std::process::abort()
}
