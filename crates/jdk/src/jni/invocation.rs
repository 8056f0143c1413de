//! The invocation interface: what a `JavaVM *` points to.

use std::ffi::{CStr, c_char, c_void};
use std::sync::LazyLock;

use tenure_classfile::Name;
use tenure_runtime::{Handle, Result, Thread, try_vm};

use super::entry::{Entry, Env, Status, put};
use super::is_supported_version;

/// `JavaVMAttachArgs`.
#[repr(C)]
struct Attachment {
    version: i32,
    name: *const c_char,
    group: Option<Handle>,
}

/// The one `JavaVM *`.
pub fn java_vm() -> *mut c_void {
    static TABLE: LazyLock<&[Entry; 8]> = LazyLock::new(|| {
        let functions = [destroy as _, attach::<false> as _, detach as _, get_env as _, attach::<true> as _];
        let mut table = [Entry::RESERVED; 8];
        table[3..].copy_from_slice(&functions.map(Entry::of));
        Box::leak(Box::new(table))
    });
    std::ptr::from_ref::<&[Entry; 8]>(&TABLE).cast_mut().cast()
}

pub(super) fn get_java_vm(_: &mut Thread, place: *mut *mut c_void) -> Result<Status> {
    put(place, java_vm());
    Ok(Status::OK)
}

#[unsafe(no_mangle)]
extern "C" fn JNI_GetCreatedJavaVMs(buffer: *mut *mut c_void, capacity: i32, count: *mut i32) -> Status {
    let exists = try_vm().is_some();
    if exists && capacity > 0 {
        put(buffer, java_vm());
    }
    put(count, exists.into());
    Status::OK
}

/// The thread, while it runs native code.
fn current() -> Option<&'static mut Thread> {
    // SAFETY: the frames that borrowed the thread are suspended in the native call.
    unsafe { Thread::current().as_mut() }
}

extern "C" fn get_env(_: *mut c_void, env: *mut Env, version: i32) -> Status {
    put(env, std::ptr::null_mut());
    let Some(thread) = current() else { return Status::DETACHED };
    if !is_supported_version(version) {
        return Status::WRONG_VERSION;
    }
    put(env, thread.jni_env());
    Status::OK
}

extern "C" fn attach<const IS_DAEMON: bool>(_: *mut c_void, env: *mut Env, attachment: Option<&Attachment>) -> Status {
    let attach_new = || {
        let attachment = attachment.filter(|attachment| is_supported_version(attachment.version));
        let name = attachment.map(|attachment| attachment.name).filter(|name| !name.is_null());
        // SAFETY: JNI's contract.
        let name = name.map(|name| Name(unsafe { CStr::from_ptr(name) }.to_bytes()).to_str());
        let thread = crate::attach_thread(name.as_deref(), attachment.and_then(|it| it.group), IS_DAEMON)?;
        thread.mutator.enter_native();
        Some(thread)
    };
    let Some(thread) = current().or_else(attach_new) else { return Status::ERROR };
    put(env, thread.jni_env());
    Status::OK
}

extern "C" fn detach(_: *mut c_void) -> Status {
    let Some(thread) = current() else { return Status::OK };
    thread.mutator.leave_native();
    if thread.find_frame(Some).is_some() {
        thread.mutator.enter_native();
        return Status::ERROR;
    }
    crate::detach_thread(thread);
    Status::OK
}

extern "C" fn destroy(_: *mut c_void) -> Status {
    let thread = match current() {
        Some(thread) => {
            thread.mutator.leave_native();
            Some(thread)
        }
        None => crate::attach_thread(Some("DestroyJavaVM"), None, false),
    };
    thread.map(crate::destroy_vm).map_or(Status::ERROR, |()| Status::OK)
}
