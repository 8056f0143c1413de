//! Throwing and catching.

use std::io::Write;

use tenure_classfile::Name;
use tenure_options::warn;
use tenure_runtime::{Class, Handle, Result, Thread, args, known};

use super::entry::Status;

pub(super) fn throw(thread: &mut Thread, exception: Handle) -> Result<Status> {
    thread.throw_object(exception);
    Ok(Status::OK)
}

pub(super) fn throw_new(thread: &mut Thread, class: &'static Class, message: Option<Name<'static>>) -> Result<Status> {
    clear(thread)?;
    let exception = match message {
        Some(message) => {
            let message = thread.new_name(message)?;
            thread.construct(class, "(Ljava/lang/String;)V", args![message])?
        }
        None => thread.construct(class, "()V", &[])?,
    };
    throw(thread, exception)
}

pub(super) fn occurred(thread: &mut Thread) -> Result<Option<Handle>> {
    Ok(thread.pending_exception())
}

pub(super) fn check(thread: &mut Thread) -> Result<bool> {
    Ok(thread.exception.get().is_some())
}

pub(super) fn clear(thread: &mut Thread) -> Result<()> {
    thread.exception.set(None);
    Ok(())
}

/// Prints the pending exception with its stack trace, and clears it.
pub fn describe(thread: &mut Thread) -> Result<()> {
    let Some(exception) = thread.take_exception() else { return Ok(()) };
    if let Some(java_thread) = thread.java_thread() {
        let name = crate::threads::name(thread, java_thread);
        let _ = write!(std::io::stderr(), "Exception in thread \"{name}\" ");
    }
    if thread.call_named(known().throwable.class, "printStackTrace", "()V", args![exception]).is_err() {
        warn!("{}", thread.describe_exception(exception));
    }
    clear(thread)
}

pub(super) fn fatal_error(thread: &mut Thread, message: Name<'static>) -> Result<()> {
    die(&format!("{message}{}", java_stack(thread)))
}

/// A line for each frame, each after a line break.
pub(super) fn java_stack(thread: &Thread) -> String {
    thread.frames().into_iter().map(|frame| format!("\n\tat {}", crate::stack::describe(frame))).collect()
}

pub(super) fn die(message: &str) -> ! {
    warn!("FATAL ERROR in native method: {message}");
    tenure_runtime::ending::abort()
}
