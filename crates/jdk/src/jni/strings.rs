//! Strings. Native code always gets a copy, since most strings are not stored as UTF-16.

use std::ffi::c_void;

use tenure_classfile::Name;
use tenure_runtime::{Chars, Handle, ModifiedName, Result, Thread, throw};

use super::check;
use super::entry::{Env, Reference, allocate, passed, put};

pub(super) fn new(thread: &mut Thread, units: *const u16, length: i32) -> Result<Handle> {
    thread.new_chars(&Chars::from_units(passed(units, length).iter().copied()))
}

pub(super) fn new_utf(thread: &mut Thread, text: Option<Name<'static>>) -> Result<Option<Handle>> {
    text.map(|text| thread.new_name(text)).transpose()
}

pub(super) fn length(thread: &mut Thread, string: Handle) -> Result<i32> {
    check::string(thread, string);
    Ok(thread.chars(string).units().len() as i32)
}

pub(super) fn utf_length(thread: &mut Thread, string: Handle) -> Result<i32> {
    check::string(thread, string);
    Ok(thread.name_in(string).0.len().try_into().unwrap_or(i32::MAX))
}

/// Copies `text`, and then a zero, to a buffer that has room for them.
fn write_terminated<T: Default>(text: &[T], buffer: *mut T) {
    // SAFETY: the buffer was allocated for this, or JNI's contract covers it.
    unsafe {
        buffer.copy_from_nonoverlapping(text.as_ptr(), text.len());
        buffer.add(text.len()).write(T::default());
    }
}

fn copy_out<T: Default>(thread: &mut Thread, text: &[T], is_copy: *mut bool) -> Result<*mut T> {
    let copy = allocate(thread, text.len() + 1)?;
    write_terminated(text, copy);
    put(is_copy, true);
    Ok(copy)
}

pub(super) fn chars(thread: &mut Thread, string: Handle, is_copy: *mut bool) -> Result<*mut u16> {
    check::string(thread, string);
    let units: Vec<u16> = thread.chars(string).units().collect();
    copy_out(thread, &units, is_copy)
}

pub(super) fn utf_chars(thread: &mut Thread, string: Handle, is_copy: *mut bool) -> Result<*mut u8> {
    check::string(thread, string);
    let text = thread.name_in(string);
    copy_out(thread, &text.0, is_copy)
}

pub(super) unsafe extern "C" fn release(_: Env, _string: Reference, copy: *mut c_void) {
    // SAFETY: it came from `copy_out`.
    unsafe { libc::free(copy) }
}

fn units_in(thread: &mut Thread, string: Handle, start: i32, count: i32) -> Result<Vec<u16>> {
    if start < 0 || count < 0 || start > length(thread, string)? - count {
        return throw!(thread, StringIndexOutOfBounds);
    }
    Ok(thread.chars(string).units().skip(start as usize).take(count as usize).collect())
}

pub(super) fn region(thread: &mut Thread, string: Handle, start: i32, count: i32, buffer: *mut u16) -> Result<()> {
    let units = units_in(thread, string, start, count)?;
    // SAFETY: JNI's contract.
    unsafe { buffer.copy_from_nonoverlapping(units.as_ptr(), units.len()) };
    Ok(())
}

/// The specification promises no final zero, but libraries count on HotSpot's.
pub(super) fn utf_region(thread: &mut Thread, string: Handle, start: i32, count: i32, buffer: *mut u8) -> Result<()> {
    let text = ModifiedName::from_utf16(units_in(thread, string, start, count)?.into_iter());
    if !buffer.is_null() {
        write_terminated(&text.0, buffer);
    }
    Ok(())
}
