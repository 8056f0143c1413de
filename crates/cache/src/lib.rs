//! A folder of entries that one run leaves for the next. It knows nothing of what they hold.
//!
//! A cache is only a speed-up, so nothing here reports an error: what is missing, foreign or damaged reads as absent,
//! and what cannot be written is dropped.
//!
//! An entry is a row of *pieces* and a *root*, which lists them. Each has a checksum that is tested when it is read, so a
//! run pays only for the pieces that it uses. An entry is never changed: a [`Draft`] replaces it whole.

#![forbid(unsafe_code)]

mod digest;
mod entry;
mod eviction;
mod store;

pub use digest::Digest;
pub use entry::{Draft, Entry, Piece};
pub use store::{Key, Store};

/// The bytes of a value, in the one encoding that entries use.
pub fn encode(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("the value is plain data")
}

pub fn decode<'a, T: serde::Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}
