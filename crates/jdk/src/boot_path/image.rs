//! `lib/modules`. It is read piecemeal: what a program uses is so scattered that a mapping keeps three times as much resident.
//!
//! After a header come a perfect hash table (redirects, then offsets), the locations that it points to, their strings,
//! and the resources. Numbers in the header and the table are in the machine's byte order.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::ffi::{CString, c_char, c_void};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::OnceLock;

use memmap2::Mmap;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use tenure_classfile::Name;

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

/// No location is longer: seven attributes of up to nine bytes, and an end mark.
const LOCATION_BYTES: usize = 64;

pub(super) struct Image {
    path: CString,
    file: File,
    /// The entries in each half of the table.
    table_length: usize,
    /// Where each part begins.
    locations: usize,
    strings: usize,
    resources: usize,
    /// The names of modules and packages, which many locations share, by their offsets.
    shared_strings: Mutex<FxHashMap<usize, Box<[u8]>>>,
    mapping: OnceLock<Option<Mmap>>,
}

impl Image {
    pub fn open(path: &Path) -> io::Result<Image> {
        let file = File::open(path)?;
        let image = Image::parse(CString::new(path.as_os_str().as_bytes())?, file);
        image.ok_or_else(|| io::Error::other("not a run-time image, or cut short"))
    }

    fn parse(path: CString, file: File) -> Option<Image> {
        let mut header = [[0; 4]; HEADER_BYTES / 4];
        file.read_exact_at(header.as_flattened_mut(), 0).ok()?;
        let [magic, version, _, _, table_length, location_bytes, string_bytes] = header.map(u32::from_ne_bytes);
        (magic == MAGIC && version >> 16 == MAJOR_VERSION && table_length > 0).then_some(())?;
        let table_length = table_length as usize;
        let locations = HEADER_BYTES + 2 * 4 * table_length;
        let strings = locations + location_bytes as usize;
        let resources = Some(strings + string_bytes as usize)
            .filter(|&start| file.metadata().is_ok_and(|it| start as u64 <= it.len()))?;
        let (shared_strings, mapping) = Default::default();
        Some(Image { path, file, table_length, locations, strings, resources, shared_strings, mapping })
    }

    /// The whole file, if `path` names it, for the library's own reader of resources.
    pub fn mapping(&self, path: &str) -> Option<&Mmap> {
        // SAFETY: only Java reads the mapping, where a fault on a file that has been cut short is an `InternalError`.
        let map = || unsafe { Mmap::map(&self.file) }.ok();
        (self.path.as_bytes() == path.as_bytes()).then(|| self.mapping.get_or_init(map).as_ref())?
    }

    fn read<const N: usize>(&self, position: usize) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.file.read_exact_at(&mut bytes, position as u64).ok().map(|()| bytes)
    }

    fn table_entry(&self, index: usize) -> Option<u32> {
        self.read(HEADER_BYTES + 4 * index).map(u32::from_ne_bytes)
    }

    fn is_string(&self, offset: usize, expected: &[u8]) -> bool {
        let mut found: SmallVec<[u8; 128]> = smallvec![0; expected.len() + 1];
        let is_read = self.file.read_exact_at(&mut found, (self.strings + offset) as u64).is_ok();
        is_read && found.split_last() == Some((&0, expected))
    }

    fn is_shared_string(&self, offset: usize, expected: &[u8]) -> bool {
        match self.shared_strings.lock().entry(offset) {
            Entry::Occupied(known) => **known.get() == *expected,
            Entry::Vacant(place) => self.is_string(offset, expected).then(|| place.insert(expected.into())).is_some(),
        }
    }

    pub fn class(&self, module: &[u8], name: &[u8]) -> Option<Cow<'static, [u8]>> {
        let slot = |seed: u32| {
            let path = [b"/", module, b"/", name, b".class"].into_iter().flatten();
            let hash = path.fold(seed, |hash, &byte| hash.wrapping_mul(FNV_PRIME) ^ u32::from(byte));
            (hash & 0x7fff_ffff) as usize % self.table_length
        };
        let index = match self.table_entry(slot(FNV_PRIME))? as i32 {
            0 => return None,
            index @ ..0 => !index as usize,
            seed => slot(seed as u32),
        };
        let location = self.location(self.table_entry(self.table_length + index)? as usize)?;
        // The table is perfect only for the names that are in it.
        let package = Name(name).package().0;
        let base = name[package.len()..].strip_prefix(b"/").unwrap_or(name);
        let shared = [(MODULE, module), (PARENT, package), (EXTENSION, b"class")];
        let is_named = shared.into_iter().all(|(attribute, text)| self.is_shared_string(location[attribute], text));
        (is_named && self.is_string(location[BASE], base)).then_some(())?;
        match location[COMPRESSED_SIZE] {
            0 => self.resource(self.resources + location[OFFSET], location[SIZE]).map(Cow::Borrowed),
            _ => self.expand(module, name).map(Cow::Owned),
        }
    }

    /// The boot loader's classes are never unloaded.
    fn resource(&self, position: usize, size: usize) -> Option<&'static [u8]> {
        let mut copy = vec![0; size];
        self.file.read_exact_at(&mut copy, position as u64).ok().map(|()| &*copy.leak())
    }

    /// Each attribute is a byte with its number and its length less one, and then a big-endian value.
    fn location(&self, offset: usize) -> Option<[usize; 8]> {
        let bytes = self.read::<LOCATION_BYTES>(self.locations + offset)?;
        let (mut stream, mut attributes) = (&bytes[..], [0; 8]);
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
