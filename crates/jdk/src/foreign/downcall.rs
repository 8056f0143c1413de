//! Calls from Java to C.

use tenure_classfile::descriptor::Kind;
use tenure_runtime::native::{CCall, Place};
use tenure_runtime::{Handle, Offset, Result, Thread, Thrown, Value, members};

use super::{Move, moves, results};
use crate::invoke::signature_of;

members! {
    EntryPoint = "jdk/internal/foreign/abi/NativeEntryPoint" {
        /// A boxed [`Downcall`].
        downcall: Offset<i64> = "downcallStubAddress|entryPointAddress",
    }
}

/// An overflow in the frames that lead from C to an upcall's target could be caught by no one.
const ROOM_FOR_AN_UPCALL: usize = 48 * 1024;

struct Downcall {
    arguments: Vec<(Move, Kind)>,
    result: Kind,
    results: Vec<(Place, usize)>,
    /// False for a critical function, which no collection may overlap, and so may be given addresses in the heap.
    leaves_the_vm: bool,
}

#[allow(clippy::too_many_arguments, reason = "they are the Java method's")]
pub(super) fn make(
    thread: &mut Thread,
    of_type: Handle,
    _abi: Handle,
    to: Handle,
    from: Handle,
    _: bool,
    _: i32,
    leaves_the_vm: bool,
) -> Result<i64> {
    let (parameters, result) = signature_of(thread, of_type)?;
    let arguments = moves(thread, to)?.into_iter().zip(parameters.iter().map(|class| class.kind())).collect();
    let downcall = Downcall { arguments, result: result.kind(), results: results(thread, from)?, leaves_the_vm };
    Ok(Box::into_raw(Box::new(downcall)).expose_provenance() as i64)
}

pub(super) fn free(_: &mut Thread, downcall: i64) -> Result<bool> {
    // SAFETY: the library frees what `make` gave it once, when its entry point is unreachable.
    drop(unsafe { Box::from_raw(std::ptr::with_exposed_provenance_mut::<Downcall>(downcall as usize)) });
    Ok(true)
}

/// `MethodHandle.linkToNative`, whose last argument is a `NativeEntryPoint`.
///
/// # Safety
/// As for any builtin. The program vouches for the C function, as the API requires.
pub(crate) unsafe fn call(thread: &mut Thread, arguments: *mut u64) -> Result<u64> {
    let (count, fields) = (usize::from(thread.native_argument_count), EntryPoint::get(thread)?);
    // SAFETY: the frame has that many arguments, and the last keeps the `Downcall` from being freed.
    let (words, downcall) = unsafe {
        let entry_point = Handle::of_slot(arguments.add(count - 1).cast()).ok_or(Thrown)?;
        let downcall =
            std::ptr::with_exposed_provenance::<Downcall>(thread.load(entry_point, fields.downcall) as usize);
        (std::slice::from_raw_parts(arguments, count), &*downcall)
    };
    let (mut call, mut target, mut buffer, mut state) = (CCall::default(), 0, 0, 0);
    for (index, &(to, kind)) in downcall.arguments.iter().enumerate() {
        let word = if kind == Kind::Reference {
            words[index] + words[index + 1]
        } else {
            Value::from_bits(kind, words[index]).bits()
        };
        match to {
            Move::To(place) => call.set(place, word),
            Move::Target => target = word as usize,
            Move::ReturnBuffer => buffer = word as usize,
            Move::CapturedState => state = word as usize,
            Move::Offset => {}
        }
    }
    if downcall.leaves_the_vm {
        thread.reserve_stack(ROOM_FOR_AN_UPCALL)?;
        thread.mutator.enter_native();
    }
    // SAFETY: the program's promise; the library has sized both buffers.
    let returned = unsafe {
        let returned = call.invoke(target);
        if state != 0 {
            std::ptr::with_exposed_provenance_mut::<i32>(state).write_unaligned(*libc::__errno_location());
        }
        for &(place, offset) in downcall.results.iter().filter(|_| buffer != 0) {
            std::ptr::with_exposed_provenance_mut::<u64>(buffer + offset).write_unaligned(returned.get(place));
        }
        returned
    };
    if downcall.leaves_the_vm {
        thread.mutator.leave_native();
    }
    Ok(downcall.results.first().map_or(0, |&(place, _)| Value::from_bits(downcall.result, returned.get(place)).bits()))
}
