//! `lib/modules`, mapped so that a class is parsed and run where it lies.
//!
//! After a header come a perfect hash table (redirects, then offsets), the locations that it points to, their strings,
//! and the resources. Numbers in the header and the table are in the machine's byte order.

use std::borrow::Cow;
use std::ffi::{CString, c_char, c_void};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use memmap2::{Mmap, UncheckedAdvice};

use crate::native_libraries::JdkLibrary;

const MAGIC: u32 = 0xCAFE_DADA;
const MAJOR_VERSION: u32 = 1;
const HEADER_BYTES: usize = 28;
const FNV_PRIME: u32 = 0x0100_0193;

/// The attributes of a location, by their numbers.
const MODULE: usize = 1;
const PARENT: usize = 2;
const BASE: usize = 3;
const EXTENSION: usize = 4;
const OFFSET: usize = 5;
const COMPRESSED_SIZE: usize = 6;
const SIZE: usize = 7;

pub(super) struct Image {
    path: CString,
    mapping: &'static Mmap,
    redirects: &'static [u8],
    offsets: &'static [u8],
    locations: &'static [u8],
    strings: &'static [u8],
    resources: &'static [u8],
}

fn word(table: &[u8], index: usize) -> Option<u32> {
    table.get(index * 4..)?.first_chunk().map(|bytes| u32::from_ne_bytes(*bytes))
}

impl Image {
    pub fn open(path: &Path) -> io::Result<Image> {
        // SAFETY: an installed JDK's files are replaced, not rewritten, while programs use them.
        let mapping = Box::leak(Box::new(unsafe { Mmap::map(&File::open(path)?) }?));
        let image = Image::parse(CString::new(path.as_os_str().as_bytes())?, mapping);
        image.ok_or_else(|| io::Error::other("not a run-time image, or cut short"))
    }

    fn parse(path: CString, mapping: &'static Mmap) -> Option<Image> {
        let bytes = &mapping[..];
        let length = word(bytes, 4).filter(|&length| length > 0)? as usize * 4;
        let mut rest = bytes.get(HEADER_BYTES..).filter(|_| word(bytes, 0) == Some(MAGIC))?;
        (word(bytes, 1)? >> 16 == MAJOR_VERSION).then_some(())?;
        Some(Image {
            path,
            mapping,
            redirects: rest.split_off(..length)?,
            offsets: rest.split_off(..length)?,
            locations: rest.split_off(..word(bytes, 5)? as usize)?,
            strings: rest.split_off(..word(bytes, 6)? as usize)?,
            resources: rest,
        })
    }

    /// Reading one class maps the pages of dozens around it, most of which are never used.
    pub fn release_pages(&self) {
        // SAFETY: the mapping is a file's and is never written, so its pages come back the same.
        _ = unsafe { self.mapping.unchecked_advise(UncheckedAdvice::DontNeed) };
    }

    pub fn class(&self, module: &[u8], name: &[u8]) -> Option<Cow<'static, [u8]>> {
        let slot = |seed: u32| {
            let path = [b"/", module, b"/", name, b".class"].into_iter().flatten();
            let hash = path.fold(seed, |hash, &byte| hash.wrapping_mul(FNV_PRIME) ^ u32::from(byte));
            (hash & 0x7fff_ffff) as usize % (self.offsets.len() / 4)
        };
        let index = match word(self.redirects, slot(FNV_PRIME))? as i32 {
            0 => return None,
            index @ ..0 => !index as usize,
            seed => slot(seed as u32),
        };
        let location = self.location(word(self.offsets, index)? as usize)?;
        // The table is perfect only for the names that are in it.
        let text = |attribute: usize| self.strings.get(location[attribute]..)?.split(|&byte| byte == 0).next();
        let package = name.strip_suffix(text(BASE)?)?;
        if text(MODULE)? != module
            || package.strip_suffix(b"/").unwrap_or(package) != text(PARENT)?
            || text(EXTENSION)? != b"class"
        {
            return None;
        }
        match location[COMPRESSED_SIZE] {
            0 => self.resources.get(location[OFFSET]..)?.get(..location[SIZE]).map(Cow::Borrowed),
            _ => self.expand(module, name).map(Cow::Owned),
        }
    }

    /// Each attribute is a byte with its number and its length less one, and then a big-endian value.
    fn location(&self, offset: usize) -> Option<[usize; 8]> {
        let (mut stream, mut attributes) = (self.locations.get(offset..)?, [0; 8]);
        while let head @ 8.. = usize::from(*stream.split_off_first()?) {
            let value = stream.split_off(..=head & 7)?;
            *attributes.get_mut(head >> 3)? = value.iter().fold(0, |value, &byte| value << 8 | usize::from(byte));
        }
        Some(attributes)
    }

    /// `jlink --compress` has several encodings, and the JDK's own reader knows them all.
    fn expand(&self, module: &[u8], name: &[u8]) -> Option<Vec<u8>> {
        type Open = unsafe extern "C" fn(*const c_char, *mut i32) -> usize;
        type Find = unsafe extern "C" fn(usize, *const c_char, *const c_char, *const c_char, *mut i64) -> i64;
        type Get = unsafe extern "C" fn(usize, i64, *mut c_void, i64) -> i64;
        static LIBJIMAGE: JdkLibrary = JdkLibrary::new("libjimage.so");
        static OPENED: OnceLock<usize> = OnceLock::new();

        let (module, name) = (CString::new(module).ok()?, CString::new([name, b".class"].concat()).ok()?);
        let mut size = 0;
        // SAFETY: the types are those of `jimage.hpp`, and the buffer has the size that the library reports.
        unsafe {
            let open = LIBJIMAGE.function::<Open>("JIMAGE_Open")?;
            let image = Some(*OPENED.get_or_init(|| open(self.path.as_ptr(), &mut 0))).filter(|&image| image != 0)?;
            let find = LIBJIMAGE.function::<Find>("JIMAGE_FindResource")?;
            let location =
                Some(find(image, module.as_ptr(), c"".as_ptr(), name.as_ptr(), &mut size)).filter(|&it| it != 0)?;
            let mut bytes = vec![0u8; size as usize];
            LIBJIMAGE.function::<Get>("JIMAGE_GetResource")?(image, location, bytes.as_mut_ptr().cast(), size);
            Some(bytes)
        }
    }
}
