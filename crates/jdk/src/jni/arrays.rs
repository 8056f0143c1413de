//! Arrays and direct buffers.

use std::ffi::c_void;

use tenure_classfile::descriptor::Kind;
use tenure_runtime::known::boot_class;
use tenure_runtime::{Class, Handle, Offset, Result, Stored, Thread, args, known, members, throw};

use super::check;
use super::entry::{CRITICAL_DEPTH, allocate, put};

pub(super) fn length(thread: &mut Thread, array: Handle) -> Result<i32> {
    check::array(thread, array, None);
    Ok(thread.length(array) as i32)
}

pub(super) fn new<T: Stored>(thread: &mut Thread, length: i32) -> Result<Handle> {
    thread.new_array(known().array_of(T::KIND), length)
}

pub(super) fn new_of_objects(
    thread: &mut Thread,
    length: i32,
    component: &'static Class,
    first: Option<Handle>,
) -> Result<Handle> {
    component.initialize(thread)?;
    let class = component.array_class(thread)?;
    let array = thread.new_array(class, length)?;
    if first.is_some() {
        (0..length).try_for_each(|index| set_element(thread, array, index, first))?;
    }
    Ok(array)
}

fn checked_index(thread: &mut Thread, array: Handle, index: i32) -> Result<usize> {
    check::array(thread, array, Some(Kind::Reference));
    let length = length(thread, array)?;
    if (0..length).contains(&index) { Ok(index as usize) } else { Err(thread.throw_index_out_of_bounds(index, length)) }
}

pub(super) fn element(thread: &mut Thread, array: Handle, index: i32) -> Result<Option<Handle>> {
    checked_index(thread, array, index).map(|index| thread.element(array, index))
}

pub(super) fn set_element(thread: &mut Thread, array: Handle, index: i32, value: Option<Handle>) -> Result<()> {
    let index = checked_index(thread, array, index)?;
    if let Some((actual, component)) = value.map(|value| thread.class_of(value)).zip(thread.class_of(array).component())
        && !actual.is_subtype_of(component)
    {
        return throw!(thread, ArrayStore, "type mismatch: can not store {actual} to {component}[{index}]");
    }
    thread.set_element(array, index, value);
    Ok(())
}

/// The address of `count` elements from `start`, good until the next safepoint.
fn checked_region<T: Stored>(thread: &mut Thread, array: Handle, start: i32, count: i32) -> Result<*mut T> {
    check::array(thread, array, Some(T::KIND));
    let length = length(thread, array)?;
    if count < 0 {
        return throw!(thread, ArrayIndexOutOfBounds, "Length {count} is negative");
    }
    if start < 0 || start > length - count {
        let end = i64::from(start) + i64::from(count);
        return throw!(thread, ArrayIndexOutOfBounds, "Array region {start}..{end} out of bounds for length {length}");
    }
    Ok(thread.get(array).array_data::<T>().wrapping_add(start as usize))
}

/// Copies as bytes, since libraries do not always align their buffers.
fn copy<T>(from: *const T, to: *mut T, count: i32) {
    // SAFETY: one side is a checked region of an array, and JNI's contract covers the other.
    unsafe { to.cast::<u8>().copy_from_nonoverlapping(from.cast(), count as usize * size_of::<T>()) }
}

pub(super) fn region<T: Stored>(
    thread: &mut Thread,
    array: Handle,
    start: i32,
    count: i32,
    buffer: *mut T,
) -> Result<()> {
    checked_region(thread, array, start, count).map(|elements| copy(elements, buffer, count))
}

pub(super) fn set_region<T: Stored>(
    thread: &mut Thread,
    array: Handle,
    start: i32,
    count: i32,
    buffer: *mut T,
) -> Result<()> {
    checked_region(thread, array, start, count).map(|elements| copy(buffer, elements, count))
}

pub(super) fn elements<T: Stored>(thread: &mut Thread, array: Handle, is_copy: *mut bool) -> Result<*mut T> {
    let length = length(thread, array)?;
    let buffer = allocate(thread, length as usize)?;
    put(is_copy, true);
    region(thread, array, 0, length, buffer).map(|()| buffer)
}

pub(super) fn release_elements<T: Stored>(thread: &mut Thread, array: Handle, buffer: *mut T, mode: i32) -> Result<()> {
    const COMMIT: i32 = 1;
    const ABORT: i32 = 2;
    if mode != ABORT {
        let length = length(thread, array)?;
        set_region(thread, array, 0, length, buffer)?;
    }
    if mode != COMMIT {
        // SAFETY: it came from `elements`.
        unsafe { libc::free(buffer.cast()) }
    }
    Ok(())
}

/// The elements in place. Copying would make `Inflater` quadratic, as it takes its whole input for each small read.
pub(super) fn enter_critical(thread: &mut Thread, array: Handle, is_copy: *mut bool) -> Result<*mut c_void> {
    check::array(thread, array, None);
    CRITICAL_DEPTH.set(CRITICAL_DEPTH.get() + 1);
    put(is_copy, false);
    Ok(thread.get(array).array_data())
}

pub(super) fn leave_critical(_: &mut Thread) -> Result<()> {
    CRITICAL_DEPTH.set(CRITICAL_DEPTH.get().saturating_sub(1));
    Ok(())
}

members! {
    Buffer = "java/nio/Buffer" {
        address: Offset<i64> = "address",
        capacity: Offset<i32> = "capacity",
    }
    DirectBuffer = "sun/nio/ch/DirectBuffer" {}
}

pub(crate) fn new_direct_buffer(thread: &mut Thread, address: i64, capacity: i64) -> Result<Handle> {
    let Ok(capacity) = i32::try_from(capacity) else {
        return throw!(
            thread,
            IllegalArgument,
            "JNI NewDirectByteBuffer passed capacity > Integer.MAX_VALUE: {capacity}"
        );
    };
    let class = boot_class(thread, "java/nio/DirectByteBuffer")?;
    if crate::release::release().has_long_buffer_capacity {
        thread.construct(class, "(JJ)V", args![address, i64::from(capacity)])
    } else {
        thread.construct(class, "(JI)V", args![address, capacity])
    }
}

fn direct_buffer(thread: &mut Thread, buffer: Option<Handle>) -> Result<Option<(Handle, &'static Buffer)>> {
    let (direct, fields) = (DirectBuffer::get(thread)?.class, Buffer::get(thread)?);
    Ok(buffer.filter(|&buffer| thread.is_instance(buffer, direct)).map(|buffer| (buffer, fields)))
}

pub(crate) fn direct_buffer_address(thread: &mut Thread, buffer: Option<Handle>) -> Result<i64> {
    Ok(direct_buffer(thread, buffer)?.map_or(0, |(buffer, fields)| thread.load(buffer, fields.address)))
}

pub(super) fn direct_buffer_capacity(thread: &mut Thread, buffer: Option<Handle>) -> Result<i64> {
    Ok(direct_buffer(thread, buffer)?.map_or(-1, |(buffer, fields)| thread.load(buffer, fields.capacity).into()))
}
