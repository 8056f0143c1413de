//! The interpreter.
//!
//! It never recurses for a Java call. To call compiled code it returns a [`Request`] to its stub, which makes the call
//! and then resumes it, so no Rust frame stands between two Java frames.

pub mod calls;
mod link;
mod run;
pub mod slow;
mod trace;
pub mod value;

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use tenure_runtime::{Method, Result, Thread, throw};

use self::run::run;
use crate::arch::{self, REGISTER_ARGUMENTS};
use crate::form::{Body, Register};
use crate::frame::{Context, Frame};
use crate::{compiler, interpreter_entry};

/// How many times a loop goes round between two questions to the compiler.
pub const LOOP_PERIOD: u32 = 256;

/// What the stub is to do next.
#[repr(C)]
pub(crate) struct Request {
    /// One of the constants, or the address of code to call.
    verb: usize,
    operand: u64,
}

impl Request {
    /// Return the operand.
    pub const RETURN: usize = 0;
    /// Return with the pending exception.
    pub const THROW: usize = 1;
    /// Move the stack by the operand.
    pub const MOVE: usize = 2;
    /// Return from the entry frame that the operand names.
    pub const ABANDON: usize = 3;

    /// Ends the activation whose sentinel is the top frame.
    #[inline(always)]
    fn leave(thread: &mut Thread, sentinel: Frame, verb: usize) -> Request {
        Context::of(thread).top = sentinel.caller();
        Request { verb, operand: sentinel.get(0) }
    }

    /// Calls `entry` on behalf of `caller`. The two words before the arguments, where a header would be, tell the stub
    /// the rest.
    #[inline(always)]
    fn call(
        thread: &mut Thread,
        caller: Frame,
        entry: usize,
        method: &Method,
        arguments: *mut u64,
        count: u16,
    ) -> Request {
        Context::of(thread).top = caller;
        // SAFETY: the callers pass a place above the top frame.
        unsafe {
            arguments.sub(2).cast::<&Method>().write(method);
            arguments.sub(1).write(count.into());
        }
        Request { verb: entry, operand: arguments.expose_provenance() as u64 }
    }
}

/// Begins an activation.
///
/// # Safety
/// The caller is the stub, which has anchored its frame. The method's first arguments are at `in_registers`, and the
/// others at `on_stack`.
pub(crate) unsafe extern "C" fn start(
    thread: &mut Thread,
    method: &'static Method,
    in_registers: &[u64; REGISTER_ARGUMENTS],
    on_stack: *const u64,
) -> Request {
    let sentinel = Context::of(thread).top.push_sentinel();
    let frame = sentinel.above_registers(1);
    (0..).zip(in_registers).for_each(|(register, &word)| frame.set(register, word));
    for (index, register) in (REGISTER_ARGUMENTS as Register..method.argument_count).enumerate() {
        // SAFETY: the caller passed that many.
        frame.set(register, unsafe { on_stack.add(index).read() });
    }
    let is_routine = arch::stack_pointer() > thread.stack_limit && method.entry.load(Relaxed) == interpreter_entry();
    match Body::peek(method).filter(|body| is_routine && is_routine_call(thread, body, frame)) {
        Some(body) => {
            frame.begin(body, sentinel);
            run(thread, frame)
        }
        None => match enter(thread, method, sentinel) {
            Step::Run(frame) => run(thread, frame),
            Step::Ask(request) => request,
        },
    }
}

/// Goes on after a call that the stub has made.
pub(crate) extern "C" fn resume(thread: &mut Thread, result: u64) -> Request {
    if thread.exception.get().is_none() {
        finish_instruction(Context::of(thread).top, result);
    }
    proceed(thread)
}

/// Goes on from the top frame's stored pc, or with the pending exception.
pub(crate) extern "C" fn proceed(thread: &mut Thread) -> Request {
    let frame = Context::of(thread).top;
    match if thread.exception.get().is_some() { catch(thread) } else { Step::Run(frame) } {
        Step::Run(frame) => run(thread, frame),
        Step::Ask(request) => request,
    }
}

#[inline(always)]
pub(crate) fn finish_instruction(frame: Frame, result: u64) {
    frame.set(frame.inst().a, result);
    frame.set_pc(frame.pc().wrapping_add(1));
}

enum Step {
    /// Interpret this frame from its stored pc.
    Run(Frame),
    Ask(Request),
}

#[cold]
fn catch(thread: &mut Thread) -> Step {
    let context = Context::of(thread);
    if std::mem::take(&mut context.is_abandoned) {
        let entry = crate::continuation::drop_frames(context);
        return Step::Ask(Request { verb: Request::ABANDON, operand: entry.0 as u64 });
    }
    loop {
        let frame = slow::unwind(thread);
        if frame.body().is_none() {
            return Step::Ask(Request::leave(thread, frame, Request::THROW));
        }
        // A handler can loop without a backward branch.
        if !thread.mutator.is_polled() || thread.poll().is_ok() {
            return Step::Run(frame);
        }
    }
}

/// Counts a call, and says whether it needs nothing but its frame.
#[inline(always)]
fn is_routine_call(thread: &mut Thread, body: &Body, frame: Frame) -> bool {
    let countdown = body.countdown.load(Relaxed).wrapping_sub(1);
    body.countdown.store(countdown, Relaxed);
    countdown >= 0 && frame.address() < Context::of(thread).limit && !thread.mutator.is_polled()
}

/// Calls `method`, whose arguments are above `caller`, when there may be more to it than pushing a frame.
#[cold]
fn enter(thread: &mut Thread, method: &'static Method, caller: Frame) -> Step {
    let frame = caller.above();
    if prepare(thread, method, caller).is_err() {
        Context::of(thread).top = caller;
        return catch(thread);
    }
    match method.entry.load(Acquire) {
        entry if entry == interpreter_entry() => Step::Run(frame),
        // Compiled code comes straight back if its own frame would not fit.
        _ if arch::stack_pointer() < thread.stack_limit + crate::compiled::LARGEST_FRAME => Step::Run(frame),
        entry => Step::Ask(Request::call(thread, caller, entry, method, frame.slot(0), method.argument_count)),
    }
}

fn prepare(thread: &mut Thread, method: &'static Method, caller: Frame) -> Result<()> {
    let frame = caller.above();
    let Some(body) = Body::of(method) else {
        Context::of(thread).top = caller;
        caller.set_unwinding(true);
        return throw!(
            thread,
            Internal,
            "{method:#} has too many variables, or too deep a nest of subroutines, to be run"
        );
    };
    frame.begin(body, caller);
    Context::of(thread).top = frame;
    if frame.address() >= Context::of(thread).limit || arch::stack_pointer() <= thread.stack_limit {
        return Err(thread.throw_stack_overflow());
    }
    thread.poll()?;
    if body.countdown.load(Relaxed) < 0 {
        match compiler() {
            Some(compiler) => compiler.method_is_hot(thread, body),
            None => body.countdown.store(i32::MAX, Relaxed),
        }
    }
    Ok(())
}

/// Polls at the head of a loop, and perhaps leaves the rest of the frame's work to compiled code.
#[cold]
fn pass_loop(thread: &mut Thread, frame: Frame, is_period_over: bool) -> Result<Option<Request>> {
    thread.poll()?;
    if !is_period_over {
        return Ok(None);
    }
    let body = frame.running();
    let has_room = arch::stack_pointer() > thread.stack_limit + crate::compiled::LARGEST_FRAME;
    let entry = compiler().and_then(|compiler| compiler.loop_is_hot(thread, body, frame.index())).filter(|_| has_room);
    if entry.is_none()
        && crate::settings().move_stacks
        && let Some(distance) = crate::stack::relocation_distance(thread)
    {
        return Ok(Some(Request { verb: Request::MOVE, operand: distance as u64 }));
    }
    Ok(entry.map(|entry| {
        // The code reads the registers before it does anything else.
        let arguments = frame.above();
        arguments.set(0, frame.address() as u64);
        Request::call(thread, frame.caller(), entry, body.method, arguments.slot(0), 1)
    }))
}
