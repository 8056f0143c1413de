//! Jars on the boot path, read by the JDK's `libzip`.

use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::native_libraries::JdkLibrary;

type Open = unsafe extern "C" fn(*const c_char, *mut *const c_char) -> usize;
type FindEntry = unsafe extern "C" fn(usize, *const c_char, *mut i32, *mut i32) -> usize;
type ReadEntry = unsafe extern "C" fn(usize, usize, *mut u8, *mut u8) -> u8;

static LIBZIP: JdkLibrary = JdkLibrary::new("libzip.so");

/// Stays open for the life of the process. The library locks it for each call.
pub(super) struct Jar(usize);

impl Jar {
    pub fn open(path: &Path) -> Option<Jar> {
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        // SAFETY: the type is that of `zip_util.h`.
        let jar = unsafe { LIBZIP.function::<Open>("ZIP_Open")?(path.as_ptr(), &mut std::ptr::null()) };
        (jar != 0).then_some(Jar(jar))
    }

    pub fn read(&self, file: &[u8]) -> Option<Vec<u8>> {
        let (file, mut size, mut name_length) = (CString::new(file).ok()?, 0, 0);
        // SAFETY: the types are those of `zip_util.h`, and the buffers have the sizes that the library reports.
        unsafe {
            let entry =
                LIBZIP.function::<FindEntry>("ZIP_FindEntry")?(self.0, file.as_ptr(), &mut size, &mut name_length);
            let size = usize::try_from(size).ok().filter(|_| entry != 0)?;
            let (mut bytes, mut name) = (vec![0; size], vec![0; name_length as usize + 1]);
            let is_read =
                LIBZIP.function::<ReadEntry>("ZIP_ReadEntry")?(self.0, entry, bytes.as_mut_ptr(), name.as_mut_ptr());
            (is_read != 0).then_some(bytes)
        }
    }
}
