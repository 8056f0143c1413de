//! `jdk.internal.perf.Perf`: counters that the library keeps outside the heap.

use tenure_runtime::native::Builtin;
use tenure_runtime::{Handle, Result, Thread, builtin, throw};

use crate::system::nano_time;

/// A direct buffer over `length` bytes that begin with `contents`. A counter is never freed.
fn counter(thread: &mut Thread, contents: &[u8], length: usize) -> Result<Handle> {
    let words = vec![0u64; length.div_ceil(8)].leak().as_mut_ptr();
    // SAFETY: the memory is new, and holds at least `length` bytes.
    unsafe { words.cast::<u8>().copy_from_nonoverlapping(contents.as_ptr(), contents.len().min(length)) };
    crate::jni::new_direct_buffer(thread, words.expose_provenance() as i64, length as i64)
}

pub(crate) fn builtin(name: &str) -> Option<Builtin> {
    Some(match name {
        "createLong" => builtin!(|thread: &mut Thread, _: Handle, _name: Handle, _: i32, _: i32, value: i64| {
            counter(thread, &value.to_ne_bytes(), size_of::<i64>())
        }),
        "createByteArray" => {
            builtin!(|thread: &mut Thread, _: Handle, _name: Handle, _: i32, _: i32, value: Handle, length: i32| {
                let contents = thread.elements::<u8>(value);
                counter(thread, &contents, length.max(0) as usize)
            })
        }
        "attach" | "attach0" => builtin!(|thread: &mut Thread| -> Result<()> {
            throw!(thread, IllegalArgument, "Tenure does not map the counters of a VM")
        }),
        "highResCounter" => builtin!(|_: &mut Thread| Ok(nano_time())),
        "highResFrequency" => builtin!(|_: &mut Thread| Ok(1_000_000_000i64)),
        _ => return None,
    })
}
