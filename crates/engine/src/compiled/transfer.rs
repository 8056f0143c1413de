//! What the stubs ask when compiled code calls the runtime, and when an exception meets compiled frames.

use tenure_runtime::Thread;

use super::{CompiledFrame, Helper, Reply, Unwind};
use crate::arch::NativeFrame;
use crate::frame::Context;

#[repr(usize)]
pub(crate) enum Verdict {
    Return,
    Deoptimize,
    Unwind,
}

/// Calls a helper for the frame beneath `stub`.
#[expect(improper_ctypes_definitions, reason = "the stubs only pass the pointer along")]
pub(crate) extern "C" fn dispatch(thread: &mut Thread, stub: NativeFrame, helper: Helper) -> Verdict {
    // SAFETY: they are references. Volatile, since one wide load of words that were just stored would stall.
    let arguments = Context::of(thread).arguments.each_ref().map(|word| unsafe { std::ptr::read_volatile(word) });
    let reply = helper(thread, arguments);
    let caller = || CompiledFrame::caller_of(stub).expect("only compiled code calls the stub");
    match reply {
        Ok(Reply::Value(value)) => {
            Context::of(thread).result = value;
            if crate::settings().deoptimize_a_lot { Verdict::Deoptimize } else { Verdict::Return }
        }
        Ok(Reply::Deoptimize) => {
            Context::of(thread).is_undone = true;
            Verdict::Deoptimize
        }
        // Deoptimising needs the saved registers, which unwinding discards.
        Err(_) if must_deoptimize(caller()) => Verdict::Deoptimize,
        Err(_) => Verdict::Unwind,
    }
}

fn must_deoptimize(frame: CompiledFrame) -> bool {
    match frame.site.unwind {
        Unwind::Through => false,
        Unwind::Land(_) => frame.code.is_invalid(),
        Unwind::Deoptimize => true,
    }
}

#[repr(C)]
pub(crate) struct Landing {
    /// The frame to return from.
    frame: NativeFrame,
    /// Not zero if its caller is then to be deoptimised.
    deoptimize: usize,
}

/// Finds the first frame beneath `frame` that has to see the pending exception.
pub(crate) extern "C" fn unwind(mut frame: NativeFrame) -> Landing {
    while let Some(caller) = CompiledFrame::caller_of(frame) {
        match caller.site.unwind {
            _ if must_deoptimize(caller) => return Landing { frame, deoptimize: 1 },
            Unwind::Land(offset) => {
                frame.set_return_address(caller.code.start + offset as usize);
                break;
            }
            _ => frame = frame.caller(),
        }
    }
    Landing { frame, deoptimize: 0 }
}
