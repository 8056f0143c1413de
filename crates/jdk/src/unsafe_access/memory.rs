//! Native memory, and bulk operations on it and on primitive arrays.

use std::ffi::c_void;

use tenure_runtime::native::Builtin;
use tenure_runtime::{Handle, Result, Thread, builtin};

use super::This;
use super::places::Place;

pub(super) fn builtin(name: &str) -> Option<Builtin> {
    Some(match name {
        "allocateMemory0" => builtin!(|thread: &mut Thread, this, bytes| reallocate(thread, this, 0, bytes)),
        "reallocateMemory0" => builtin!(reallocate),
        "freeMemory0" => builtin!(free),
        "setMemory0" => builtin!(fill),
        "copyMemory0" => builtin!(copy),
        "copySwapMemory0" => builtin!(copy_swapping),
        _ => return None,
    })
}

fn block(address: i64) -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

/// Zero if there is no room.
fn reallocate(_: &mut Thread, _: This, address: i64, bytes: i64) -> Result<i64> {
    // SAFETY: the Java caller vouches that the address is zero or a live block.
    Ok(unsafe { libc::realloc(block(address), bytes as usize) }.expose_provenance() as i64)
}

fn free(_: &mut Thread, _: This, address: i64) -> Result<()> {
    // SAFETY: as in `reallocate`.
    unsafe { libc::free(block(address)) };
    Ok(())
}

fn fill(thread: &mut Thread, _: This, object: Option<Handle>, offset: i64, bytes: i64, value: i8) -> Result<()> {
    // SAFETY: the Java caller vouches for the range.
    unsafe { Place::new(thread, object, offset).pointer::<u8>().write_bytes(value as u8, bytes as usize) };
    Ok(())
}

fn copy(
    thread: &mut Thread,
    _: This,
    source: Option<Handle>,
    from: i64,
    target: Option<Handle>,
    to: i64,
    bytes: i64,
) -> Result<()> {
    let (source, target) = (Place::new(thread, source, from), Place::new(thread, target, to));
    // SAFETY: the Java caller vouches for both ranges.
    unsafe { target.pointer::<u8>().copy_from(source.pointer(), bytes as usize) };
    Ok(())
}

#[allow(clippy::too_many_arguments, reason = "they are the Java method's")]
fn copy_swapping(
    thread: &mut Thread,
    this: This,
    source: Option<Handle>,
    from: i64,
    target: Option<Handle>,
    to: i64,
    bytes: i64,
    element_size: i64,
) -> Result<()> {
    fn reverse_each<const SIZE: usize>(bytes: &mut [u8]) {
        bytes.as_chunks_mut::<SIZE>().0.iter_mut().for_each(|element| element.reverse());
    }
    copy(thread, this, source, from, target, to, bytes)?;
    // SAFETY: the Java caller vouches for the range, and that nothing else uses it meanwhile.
    let copied = unsafe { std::slice::from_raw_parts_mut(Place::new(thread, target, to).pointer(), bytes as usize) };
    match element_size {
        2 => reverse_each::<2>(copied),
        4 => reverse_each::<4>(copied),
        _ => reverse_each::<8>(copied),
    }
    Ok(())
}
