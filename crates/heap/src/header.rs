//! The 8-byte object header, and the layout of arrays.
//!
//! ```text
//!  63        42 41        11 10   7 6   3       2        1  0
//! |  shape id  |    hash    | spare | age | self-forwarded | lock |
//! ```
//! The header is never displaced. The lock, spare and hash bits are the runtime's, and collectors carry them along.
//! Outside a pause they write no part of a live header. Lock value 3 is the collector's: in a pause it marks the old copy of a moved object.
//! Shape 0 is a filler, a gap that heap walks step over. Both keep a 32-bit payload in place of the hash.

use crate::ShapeId;

/// The size of the header, and the offset of an instance's first field.
pub const BYTES: usize = 8;
/// The offset of an array's `u32` length.
pub const ARRAY_LENGTH_OFFSET: usize = 8;
/// The offset of an array's first element.
pub const ARRAY_DATA_OFFSET: usize = 16;
/// The size of a reference field or element.
pub const REFERENCE_BYTES: usize = 4;

/// The lock bits. The runtime may use the values 0 (as allocated), 1 and 2.
pub const LOCK_MASK: u64 = 0b11;
/// Where the identity hash starts.
pub const HASH_SHIFT: u32 = 11;
/// The 31 bits of the identity hash, in place. They are zero as allocated.
pub const HASH_MASK: u64 = 0x7fff_ffff << HASH_SHIFT;
/// Where the shape id starts; it runs to the top of the word.
pub const SHAPE_SHIFT: u32 = 42;
/// The greatest age that the header can hold.
pub const MAX_AGE: u8 = 15;

const FORWARDED: u64 = 0b11;
pub(crate) const SELF_FORWARDED: u64 = 0b100;
const AGE_SHIFT: u32 = 3;
const PAYLOAD_SHIFT: u32 = 10;

/// The header of a new object.
#[inline(always)]
pub const fn new(shape: ShapeId) -> u64 {
    (shape.get() as u64) << SHAPE_SHIFT
}

/// The shape id in a header.
#[inline(always)]
pub const fn shape(header: u64) -> u32 {
    (header >> SHAPE_SHIFT) as u32
}

/// The identity hash in a header, or zero if it has none yet.
#[inline(always)]
pub const fn hash(header: u64) -> u32 {
    ((header & HASH_MASK) >> HASH_SHIFT) as u32
}

/// The number of times that the object has been copied to a survivor space.
#[inline(always)]
pub const fn age(header: u64) -> u8 {
    (header >> AGE_SHIFT) as u8 & MAX_AGE
}

#[inline(always)]
pub(crate) const fn older(header: u64) -> u64 {
    header + (((age(header) < MAX_AGE) as u64) << AGE_SHIFT)
}

#[inline(always)]
pub(crate) const fn is_as_old_as(header: u64, age: u8) -> bool {
    header as u8 & MAX_AGE << AGE_SHIFT >= age << AGE_SHIFT
}

/// Whether the object has been forwarded, if only to itself.
#[inline(always)]
pub(crate) const fn is_claimed(header: u64) -> bool {
    header & (SELF_FORWARDED | LOCK_MASK) >= FORWARDED
}

#[inline(always)]
pub(crate) const fn is_forwarded(header: u64) -> bool {
    header & LOCK_MASK == FORWARDED
}

/// The header that an object leaves behind when it moves to `narrow`.
#[inline(always)]
pub(crate) const fn forwarding(narrow: u32) -> u64 {
    (narrow as u64) << PAYLOAD_SHIFT | FORWARDED
}

#[inline(always)]
pub(crate) const fn filler(granules: u32) -> u64 {
    (granules as u64) << PAYLOAD_SHIFT
}

/// A moved object's new reference, or a filler's length in granules.
#[inline(always)]
pub(crate) const fn payload(header: u64) -> u32 {
    (header >> PAYLOAD_SHIFT) as u32
}
