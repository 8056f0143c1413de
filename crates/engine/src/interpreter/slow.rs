//! What the interpreter's loop leaves out of line. Each function runs with the frame's pc stored, and may reach a
//! safepoint.

use smallvec::SmallVec;
use tenure_classfile::descriptor::Kind;
use tenure_runtime::class::rows;
use tenure_runtime::{Class, Result, Thread, Thrown, native, resolve, throw};

use super::value::object;
use crate::form::{Body, Mishap, Op};
use crate::frame::{Context, Frame};

/// Throws what the instruction throws for these operands, which its fast path has refused.
#[cold]
pub(super) fn refuse(thread: &mut Thread, frame: Frame) -> Thrown {
    let inst = frame.inst();
    let class_of = |register| object(frame.get(register)).map(|it| rows::class(it.shape()));
    let outcome: Result<()> = match inst.op() {
        Op::IDiv | Op::IRem | Op::LDiv | Op::LRem => throw!(thread, Arithmetic, "/ by zero"),
        Op::Abstract => throw!(thread, AbstractMethod, "{:#}", frame.running().method),
        op => match object(frame.get(inst.b)).filter(|_| !op.has_call_site()) {
            None => throw!(thread, NullPointer),
            Some(found) if op == Op::CheckCast => {
                Err(thread.throw_class_cast(rows::class(found.shape()), crate::class_with_id(inst.tested_class())))
            }
            Some(array) => match (frame.get(inst.c) as u32, array.array_length()) {
                (index, length) if index >= length => {
                    Err(thread.throw_index_out_of_bounds(index as i32, length as i32))
                }
                _ => throw!(thread, ArrayStore, "{}", class_of(inst.a).expect("null fits any array")),
            },
        },
    };
    outcome.expect_err("every arm throws")
}

/// Calls `work` with a handle for the object in `word`.
#[inline(never)]
pub fn with_handle<T>(
    thread: &mut Thread,
    word: u64,
    work: impl FnOnce(&mut Thread, tenure_runtime::Handle) -> Result<T>,
) -> Result<T> {
    thread.scope(|thread| match object(word) {
        Some(object) => work(thread, thread.handle(object)),
        None => throw!(thread, NullPointer),
    })
}

#[inline(never)]
pub(super) fn initialize(thread: &mut Thread, class: &'static Class) -> Result<()> {
    class.initialize(thread)
}

#[inline(never)]
pub(super) fn new_multi_array(thread: &mut Thread, frame: Frame) -> Result<u64> {
    let inst = frame.inst();
    let class = resolve::class(thread, frame.running().method.class(), inst.c)?;
    let arguments = inst.call_site().map_or(&[][..], |site| site.arguments());
    let lengths: SmallVec<[i32; 4]> = arguments.iter().map(|length| frame.get(length.register) as i32).collect();
    thread.scope(|thread| thread.new_multi_array(class, &lengths).map(|array| thread.word_of(Some(array))))
}

#[inline]
pub(super) fn call_native(thread: &mut Thread, frame: Frame) -> Result<u64> {
    let method = frame.running().method;
    // SAFETY: the arguments are the frame's first registers, and are live while the instruction is in progress.
    let result = unsafe { native::call(thread, method, frame.slot(0)) }?;
    Ok(if method.result == Kind::Void { 0 } else { result })
}

/// Looks for a handler of the pending exception, from the top frame down to the activation's sentinel. The frame that
/// it stops in becomes the top; if that has a body, it is at the handler.
#[cold]
pub(super) fn unwind(thread: &mut Thread) -> Frame {
    loop {
        let frame = Context::of(thread).top;
        let Some(body) = frame.body() else { return frame };
        let index = frame.index();
        body.origins[index as usize].note(Mishap::Threw);
        frame.set_unwinding(true);
        if let Some(target) = handler(thread, body, index) {
            frame.set(body.exception_register, tenure_heap::ObjRef::to_word(thread.exception.take()) as u64);
            frame.set_pc(&body.insts[target as usize]);
            frame.set_unwinding(false);
            return frame;
        }
        Context::of(thread).top = frame.caller();
    }
}

fn handler(thread: &mut Thread, body: &Body, index: u32) -> Option<u32> {
    let accessor = body.method.class();
    let matches = |thread: &mut Thread, index: u16| {
        // If the class cannot be resolved, that error replaces the exception, and the search goes on.
        let caught = resolve::peek_class(accessor, index).or_else(|| {
            thread.scope(|thread| {
                let exception = thread.take_exception()?;
                resolve::class(thread, accessor, index).ok().inspect(|_| _ = thread.throw_object(exception))
            })
        });
        let thrown = object(tenure_heap::ObjRef::to_word(thread.exception.get()) as u64);
        caught.zip(thrown).is_some_and(|(caught, thrown)| rows::class(thrown.shape()).is_subtype_of(caught))
    };
    body.catches(index).iter().find(|catch| catch.class == 0 || matches(thread, catch.class)).map(|catch| catch.target)
}
