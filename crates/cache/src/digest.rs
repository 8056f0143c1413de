//! Names for contents.

use std::fs::Metadata;
use std::hash::{Hash, Hasher};
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_128;

/// Wide enough that equal digests are taken to mean equal contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "postcard::fixint::le")] pub(crate) u128);

/// Collects what a value's `Hash` writes.
#[derive(Default)]
struct Collector(SmallVec<[u8; 256]>);

impl Hasher for Collector {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxh3_128(&self.0) as u64
    }
}

impl Digest {
    pub fn of_bytes(bytes: &[u8]) -> Digest {
        Digest(xxh3_128(bytes))
    }

    /// `Hash` may differ between builds of a program, and so does every [`crate::Key`].
    pub fn of(value: &impl Hash) -> Digest {
        let mut collector = Collector::default();
        value.hash(&mut collector);
        Digest::of_bytes(&collector.0)
    }

    /// Stands for a file that is too large to read at each start. Its change time is left out, since a new link moves that.
    pub fn of_file(file: &Metadata) -> Digest {
        Digest::of(&(file.dev(), file.ino(), file.size(), file.mtime(), file.mtime_nsec()))
    }
}
