//! Chooses the method that a call runs, where that takes more than a vtable.

use tenure_heap::Obj;
use tenure_runtime::class::rows;
use tenure_runtime::resolve::{Call, Dispatch, Invoke};
use tenure_runtime::{Class, Intrinsic, Method, Result, Thread, known, throw};

use super::value::{object, word};
use crate::form::CallSite;
use crate::frame::Frame;

/// The method that the resolved `MemberName` stands for.
pub fn member_target(thread: &Thread, member: Obj<'_>) -> Option<&'static Method> {
    thread.load_direct(member, known().member_name.vmtarget)
}

/// The method that `invokeBasic` runs for this method handle.
pub fn handle_target(thread: &Thread, handle: Obj<'_>) -> Option<&'static Method> {
    // SAFETY: these are the fields of a method handle and of its form.
    let member = unsafe {
        let form = thread.mutator.load(handle, known().method_handle.form.bytes())?;
        thread.mutator.load(form, known().lambda_form.vmentry.bytes())?
    };
    member_target(thread, member)
}

/// The method that a linked call runs on a receiver of this class.
pub fn select(thread: &mut Thread, site: &CallSite, call: Call, class: &'static Class) -> Result<&'static Method> {
    match call.receiver_check.filter(|required| !class.is_subtype_of(required)) {
        Some(required) if site.invoke == Some(Invoke::Special) => {
            throw!(
                thread,
                IllegalAccess,
                "Receiver class {class} must be the current class or a subtype of interface {required}"
            )
        }
        Some(required) => {
            throw!(
                thread,
                IncompatibleClassChange,
                "Class {class} does not implement the requested interface {required}"
            )
        }
        None if call.dispatch == Dispatch::Direct => Ok(call.method),
        None => class.select(thread, call.method),
    }
}

/// The method that the call in progress in `frame` runs. It may reach a safepoint.
#[inline(never)]
pub(super) fn target(thread: &mut Thread, frame: Frame, site: &CallSite) -> Result<&'static Method> {
    let call = site.call().expect("the site is linked");
    let argument = |index: usize| object(frame.get(site.arguments().get(index)?.register));
    let linked = |method: Option<_>| method.expect("the library links a member before it uses it");
    let member =
        |thread: &Thread| linked(argument(usize::from(site.count) - 1).and_then(|it| member_target(thread, it)));
    match call.method.intrinsic {
        Some(Intrinsic::LinkToStatic) => return Ok(member(thread)),
        None if call.method.is_static() => return call.method.class().initialize(thread).map(|()| call.method),
        _ => {}
    }
    let Some(receiver) = argument(0) else { return throw!(thread, NullPointer) };
    let class = rows::class(receiver.shape());
    match call.method.intrinsic {
        None => select(thread, site, call, class),
        Some(Intrinsic::InvokeBasic) => Ok(linked(handle_target(thread, receiver))),
        Some(Intrinsic::LinkToVirtual | Intrinsic::LinkToInterface) => class.select(thread, member(thread)),
        Some(Intrinsic::LinkToSpecial | Intrinsic::LinkToStatic) => Ok(member(thread)),
    }
}

/// The extra last argument of a linked call.
#[inline]
pub(super) fn appendix(thread: &Thread, site: &CallSite) -> Option<u64> {
    site.call()?.appendix.map(|slot| word(slot.get(&thread.mutator)))
}
