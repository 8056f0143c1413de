//! Calls from Java to C.

use tenure_classfile::descriptor::Kind;
use tenure_runtime::native::{CCall, Place, RegisterCall};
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
    /// For the usual function, which needs no more than registers: those, and the index of the function's address.
    in_registers: Option<(RegisterCall, usize)>,
}

fn in_registers(arguments: &[(Move, Kind)]) -> Option<(RegisterCall, usize)> {
    let (mut call, mut target) = (RegisterCall::default(), None);
    for (index, &(to, kind)) in arguments.iter().enumerate() {
        match to {
            Move::To(place) if kind != Kind::Reference => call.set(place, index.try_into().ok()?)?,
            Move::Target => target = Some(index),
            _ => return None,
        }
    }
    Some((call, target?))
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
    let arguments: Vec<_> = moves(thread, to)?.into_iter().zip(parameters.iter().map(|class| class.kind())).collect();
    let downcall = Downcall {
        in_registers: in_registers(&arguments),
        arguments,
        result: result.kind(),
        results: results(thread, from)?,
        leaves_the_vm,
    };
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
    let Some((call, target)) = &downcall.in_registers else {
        // SAFETY: the program's promise.
        return unsafe { downcall.call_generally(thread, words) };
    };
    // SAFETY: the program's promise. The indices are those of the arguments.
    let (integer, float) = downcall.outside(thread, || unsafe { call.invoke(words[*target] as usize, arguments) })?;
    let word = if downcall.result.is_float_or_double() { float } else { integer };
    Ok(Value::from_bits(downcall.result, word).bits())
}

impl Downcall {
    #[inline(always)]
    fn outside<R>(&self, thread: &mut Thread, call: impl FnOnce() -> R) -> Result<R> {
        if self.leaves_the_vm {
            thread.reserve_stack(ROOM_FOR_AN_UPCALL)?;
            thread.leave_for_c();
        }
        let result = call();
        if self.leaves_the_vm {
            thread.mutator.leave_native();
        }
        Ok(result)
    }

    /// # Safety
    /// As for [`call`].
    #[inline(never)]
    unsafe fn call_generally(&self, thread: &mut Thread, words: &[u64]) -> Result<u64> {
        let (mut call, mut target, mut buffer, mut state) = (CCall::default(), 0, 0, 0);
        for (index, &(to, kind)) in self.arguments.iter().enumerate() {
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
        // SAFETY: the program's promise; the library has sized both buffers.
        let result = self.outside(thread, || unsafe {
            let returned = call.invoke(target);
            if state != 0 {
                std::ptr::with_exposed_provenance_mut::<i32>(state).write_unaligned(*libc::__errno_location());
            }
            for &(place, offset) in self.results.iter().filter(|_| buffer != 0) {
                std::ptr::with_exposed_provenance_mut::<u64>(buffer + offset).write_unaligned(returned.get(place));
            }
            self.results.first().map(|&(place, _)| returned.get(place))
        })?;
        Ok(result.map_or(0, |word| Value::from_bits(self.result, word).bits()))
    }
}
