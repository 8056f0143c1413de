//! The `jio_*` family of `printf`, which the JDK's libraries import from the VM.

use std::ffi::{c_char, c_int};

use libc::FILE;

use super::variadic::{VaList, forward_variadic};

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: *mut VaList) -> c_int;
    fn vfprintf(stream: *mut FILE, format: *const c_char, arguments: *mut VaList) -> c_int;
    fn vdprintf(descriptor: c_int, format: *const c_char, arguments: *mut VaList) -> c_int;
}

/// Unlike C's, it returns -1 if the text was cut short.
#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vsnprintf(
    buffer: *mut c_char,
    size: usize,
    format: *const c_char,
    arguments: *mut VaList,
) -> c_int {
    if size as isize <= 0 {
        return -1;
    }
    // SAFETY: the caller's arguments, with C's contract.
    let length = unsafe { vsnprintf(buffer, size, format, arguments) };
    if length as usize >= size { -1 } else { length }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vfprintf(stream: *mut FILE, format: *const c_char, arguments: *mut VaList) -> c_int {
    // SAFETY: as above.
    unsafe { vfprintf(stream, format, arguments) }
}

unsafe extern "C" fn print(format: *const c_char, arguments: *mut VaList) -> c_int {
    // SAFETY: as above.
    unsafe { vdprintf(libc::STDOUT_FILENO, format, arguments) }
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn jio_snprintf() {
    forward_variadic!(3, jio_vsnprintf)
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn jio_fprintf() {
    forward_variadic!(2, jio_vfprintf)
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn jio_printf() {
    forward_variadic!(1, print)
}
