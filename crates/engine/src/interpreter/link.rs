//! Resolves what an instruction names, and rewrites it into the form that needs no look-up.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use tenure_classfile::descriptor::Kind;
use tenure_runtime::resolve::{self, Call, Dispatch, FieldUse, Loadable};
use tenure_runtime::{Class, Field, Result, Thread, known};

use crate::form::{Inst, Op};
use crate::frame::Frame;

fn address<T>(target: *const T) -> u64 {
    target.expose_provenance() as u64
}

/// Links the instruction that `frame` is at, unless another thread has.
#[cold]
pub(super) fn link(thread: &mut Thread, frame: Frame) -> Result<()> {
    let (inst, body) = (frame.inst(), frame.running());
    let (method, op) = (body.method, inst.op());
    let class = method.class();
    let (linked, payload) = match op {
        Op::LinkConst => match resolve::constant(thread, class, inst.c)? {
            Loadable::Bits(_, bits) => (Op::Const, bits),
            Loadable::Object(slot) => (Op::ConstObject, slot.address() as u64),
        },
        Op::LinkGetStatic | Op::LinkPutStatic | Op::LinkGetField | Op::LinkPutField => {
            let usage = field_use(op);
            field_access(resolve::field(thread, method, inst.c, usage)?, usage)
        }
        Op::LinkNew => {
            let named = resolve::class(thread, class, inst.c)?;
            thread.prepare_instantiation(named)?;
            (Op::New, address(named))
        }
        Op::LinkNewArray => (Op::NewArray, address(resolve::class(thread, class, inst.c)?.array_class(thread)?)),
        Op::LinkCheckCast => (Op::CheckCast, type_test(inst, resolve::class(thread, class, inst.c)?)),
        Op::LinkInstanceOf => (Op::InstanceOf, type_test(inst, resolve::class(thread, class, inst.c)?)),
        Op::LinkCall => (link_call(thread, frame, inst)?, inst.payload()),
        _ => return Ok(()),
    };
    inst.rewrite(linked, payload);
    Ok(())
}

/// Compiled code may have begun the profile.
fn type_test(inst: &Inst, class: &Class) -> u64 {
    u64::from(inst.seen_class().load(Relaxed)) << 32 | u64::from(class.id.get())
}

fn field_use(op: Op) -> FieldUse {
    FieldUse {
        is_static: matches!(op, Op::LinkGetStatic | Op::LinkPutStatic),
        is_put: matches!(op, Op::LinkPutStatic | Op::LinkPutField),
    }
}

fn field_access(field: &'static Field, usage: FieldUse) -> (Op, u64) {
    if usage.is_static {
        return (if usage.is_put { Op::PutStatic } else { Op::GetStatic }, address(field));
    }
    let (get, put) = match field.kind {
        _ if field.access.is_volatile() => (Op::GetVolatile, Op::PutVolatile),
        _ if field.is_referent() => (Op::GetReferent, Op::PutRef),
        Kind::Boolean => (Op::GetByte, Op::PutBoolean),
        Kind::Byte => (Op::GetByte, Op::PutByte),
        Kind::Char => (Op::GetChar, Op::PutShort),
        Kind::Short => (Op::GetShort, Op::PutShort),
        Kind::Int | Kind::Float => (Op::GetInt, Op::PutInt),
        Kind::Long | Kind::Double => (Op::GetLong, Op::PutLong),
        Kind::Reference | Kind::Void => (Op::GetRef, Op::PutRef),
    };
    (if usage.is_put { put } else { get }, field.offset.into())
}

fn link_call(thread: &mut Thread, frame: Frame, inst: &Inst) -> Result<Op> {
    let body = frame.running();
    let site = inst.call_site().expect("a call has a site");
    let call = match site.invoke {
        Some(invoke) => resolve::call(thread, body.method.class(), inst.c, invoke)?,
        None => resolve::call_site(thread, body.method, body.origins[frame.index() as usize].bci, inst.c)?,
    };
    site.link(call);
    Ok(call_op(call))
}

fn call_op(call: Call) -> Op {
    let method = call.method;
    match call.dispatch {
        _ if call.appendix.is_some() || method.intrinsic.is_some() => Op::CallUnusual,
        Dispatch::Interface => Op::CallInterface,
        _ if call.receiver_check.is_some() => Op::CallUnusual,
        Dispatch::Virtual(_) => Op::CallVirtual,
        Dispatch::Direct if method.is_static() => Op::CallStatic,
        Dispatch::Direct if method.is_constructor() && ptr::eq(method.class(), known().object) => Op::CallObjectInit,
        Dispatch::Direct => Op::CallDirect,
    }
}
