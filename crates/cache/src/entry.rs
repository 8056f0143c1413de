//! The file of one entry: its pieces, its root, the root's length, and a digest of the key and the root.
//!
//! It is read rather than mapped. Pages that were only passed over then cost no memory, and a file that is cut short
//! while in use gives an error instead of a signal.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Digest, Key, Store, eviction};

const TRAILER_BYTES: usize = size_of::<u32>() + size_of::<u128>();

/// A draft takes no more pieces once it is this large.
const LARGEST_ENTRY: usize = 128 << 20;

/// How much a draft holds in memory.
const BUFFER_BYTES: usize = 128 << 10;

/// Where some bytes are in an entry.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Piece {
    offset: u32,
    length: u32,
    #[serde(with = "postcard::fixint::le")]
    checksum: u64,
}

impl Piece {
    pub fn size(self) -> usize {
        self.length as usize
    }
}

pub struct Entry(File);

fn seal(key: Key, root: &[u8]) -> [u8; 16] {
    Digest::of(&(key.digest, Digest::of_bytes(root))).0.to_le_bytes()
}

impl Entry {
    pub(crate) fn open(file: File, size: u64, key: Key) -> Option<(Entry, Vec<u8>)> {
        let (entry, end) = (Entry(file), size.checked_sub(TRAILER_BYTES as u64)?);
        let trailer = entry.bytes(end, TRAILER_BYTES)?;
        let (length, found) = trailer.split_first_chunk()?;
        let length = u32::from_le_bytes(*length);
        let root = entry.bytes(end.checked_sub(length.into())?, length as usize)?;
        (found == seal(key, &root)).then_some((entry, root))
    }

    fn bytes(&self, offset: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.0.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    }

    pub fn read(&self, piece: Piece) -> Option<Vec<u8>> {
        self.bytes(piece.offset.into(), piece.size()).filter(|bytes| xxh3_64(bytes) == piece.checksum)
    }
}

/// An entry that is being written. No other run sees it until it is committed, and dropping it leaves nothing behind.
pub struct Draft {
    store: Store,
    key: Key,
    file: Option<NamedTempFile>,
    buffer: Vec<u8>,
    size: usize,
    has_failed: bool,
}

impl Draft {
    pub(crate) fn new(store: Store, key: Key) -> Draft {
        Draft { store, key, file: None, buffer: Vec::new(), size: 0, has_failed: false }
    }

    /// The bytes of its pieces.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn has_room(&self) -> bool {
        !self.has_failed && self.size < LARGEST_ENTRY
    }

    pub fn append(&mut self, bytes: &[u8]) -> Option<Piece> {
        self.has_room().then_some(())?;
        let piece = Piece { offset: self.size as u32, length: bytes.len().try_into().ok()?, checksum: xxh3_64(bytes) };
        self.size += bytes.len();
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush()?;
        }
        Some(piece)
    }

    /// After a failure the file is gone, which gives a full disk its space back.
    fn flush(&mut self) -> Option<()> {
        let create = || tempfile::Builder::new().prefix(eviction::DRAFT).tempfile_in(self.store.prepare()?).ok();
        let file = self.file.take().or_else(|| (!self.has_failed).then(create)?);
        self.file = file.and_then(|mut file| file.write_all(&self.buffer).ok().map(|()| file));
        self.buffer.clear();
        self.has_failed = self.file.is_none();
        (!self.has_failed).then_some(())
    }

    /// Takes the place of the entry. It is not synced: after a power cut, the checksums tell what was lost.
    pub fn commit(mut self, root: &[u8]) -> Option<()> {
        let length = u32::try_from(root.len()).ok()?.to_le_bytes();
        for part in [root, &length, &seal(self.key, root)] {
            self.buffer.extend_from_slice(part);
        }
        self.flush()?;
        let path = self.store.path(self.key);
        // Renaming over a file makes ext4 write the new one out first, which would hold up the program's exit.
        let _absent = std::fs::remove_file(&path);
        self.file?.persist(&path).ok()?;
        eviction::trim(path.parent()?, eviction::BOUNDS)
    }
}
