//! `jdk.internal.perf.Perf`: counters that the library keeps outside the heap.

use memmap2::Mmap;
use parking_lot::Mutex;
use tenure_runtime::native::Builtin;
use tenure_runtime::{Handle, Result, Thread, builtin, throw};

use crate::system::nano_time;
use crate::tools::counters;

/// A direct buffer over `length` bytes that begin with `contents`. A counter is never freed.
fn counter(thread: &mut Thread, contents: &[u8], length: usize) -> Result<Handle> {
    let words = vec![0u64; length.div_ceil(8)].leak().as_mut_ptr();
    // SAFETY: the memory is new, and holds at least `length` bytes.
    unsafe { words.cast::<u8>().copy_from_nonoverlapping(contents.as_ptr(), contents.len().min(length)) };
    crate::jni::new_direct_buffer(thread, words.expose_provenance() as i64, length as i64)
}

/// The counters of other VMs that are in use.
static MAPPED: Mutex<Vec<Mmap>> = Mutex::new(Vec::new());

/// A buffer over the counters of the VM with this process id, or with zero of this one.
fn attach(thread: &mut Thread, pid: i32) -> Result<Handle> {
    let pid = if pid == 0 { std::process::id() as i32 } else { pid };
    // SAFETY: only Java code reads the memory, and it expects it to change.
    match counters::open_other(pid).and_then(|file| unsafe { Mmap::map(&file) }) {
        Ok(mapping) => {
            let buffer = crate::jni::new_direct_buffer(
                thread,
                mapping.as_ptr().expose_provenance() as i64,
                mapping.len() as i64,
            )?;
            MAPPED.lock().push(mapping);
            Ok(buffer)
        }
        Err(error) => throw!(thread, IllegalArgument, "The counters of process {pid} cannot be read: {error}"),
    }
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
        "attach" => builtin!(|thread: &mut Thread, _: Handle, _user: Option<Handle>, pid| attach(thread, pid)),
        "attach0" => builtin!(|thread: &mut Thread, _: Handle, pid| attach(thread, pid)),
        "detach" => builtin!(|thread: &mut Thread, _: Handle, buffer| {
            let address = crate::jni::direct_buffer_address(thread, buffer)?;
            MAPPED.lock().retain(|mapping| mapping.as_ptr().addr() as i64 != address);
            Ok(())
        }),
        "highResCounter" => builtin!(|_: &mut Thread| Ok(nano_time())),
        "highResFrequency" => builtin!(|_: &mut Thread| Ok(1_000_000_000i64)),
        _ => return None,
    })
}
