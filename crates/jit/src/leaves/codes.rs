//! Checksums and Base64.

use base64_simd::{AsOut, Base64, STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::{Array, REFUSED, elements, window};

/// How much Base64 is decoded at a time. The library starts over at the first piece that is not plain.
const PIECE: usize = 512;

/// Adds bytes to the running value that the library's class keeps.
pub trait Checksum {
    fn update(sum: u32, bytes: &[u8]) -> u32;
}

pub struct Crc32;
pub struct Crc32C;
pub struct Adler32;

impl Checksum for Crc32 {
    fn update(sum: u32, bytes: &[u8]) -> u32 {
        let mut hasher = crc32fast::Hasher::new_with_initial(sum);
        hasher.update(bytes);
        hasher.finalize()
    }
}

impl Checksum for Crc32C {
    /// The class keeps the complement.
    fn update(sum: u32, bytes: &[u8]) -> u32 {
        !crc32c::crc32c_append(!sum, bytes)
    }
}

impl Checksum for Adler32 {
    fn update(sum: u32, bytes: &[u8]) -> u32 {
        let mut hasher = simd_adler32::Adler32::from_checksum(sum);
        hasher.write(bytes);
        hasher.finish()
    }
}

pub extern "C" fn of_byte<C: Checksum>(sum: u32, byte: u32) -> u32 {
    C::update(sum, &[byte as u8])
}

/// A sum that happens to be [`REFUSED`] is worked out again by the library.
pub extern "C" fn of_array<C: Checksum>(sum: u32, bytes: Array<'_>, from: i32, count: i32) -> i32 {
    elements(bytes, from, count).map_or(REFUSED, |bytes| C::update(sum, bytes) as i32)
}

/// # Safety
/// The bytes are within a direct buffer.
pub unsafe extern "C" fn of_memory<C: Checksum>(sum: u32, address: *const u8, from: i32, count: i32) -> i32 {
    if count <= 0 {
        return sum as i32;
    }
    // SAFETY: the caller's promise.
    C::update(sum, unsafe { std::slice::from_raw_parts(address.offset(from as isize), count as usize) }) as i32
}

fn alphabet(is_for_urls: i32) -> &'static Base64 {
    if is_for_urls == 0 { &STANDARD_NO_PAD } else { &URL_SAFE_NO_PAD }
}

/// Groups of `SIZE` bytes of the source, and the room for as many groups of `OTHER` bytes in the target.
fn groups<'a, const SIZE: i32, const OTHER: i32>(
    (source, from): (Array<'a>, i32),
    (target, to): (Array<'a>, i32),
    count: i32,
) -> Option<(&'a [u8], &'a mut [u8])> {
    let room = window::<u8>(target, to, count.checked_mul(OTHER)?, 1).filter(|_| source != target)?;
    // SAFETY: the window is within another array than the source.
    Some((elements(source, from, count * SIZE)?, unsafe { &mut *room }))
}

/// `Base64.Encoder.encodeBlock`, which is given whole groups.
pub extern "C" fn encode(source: Array<'_>, from: i32, end: i32, target: Array<'_>, to: i32, is_for_urls: i32) -> i32 {
    let Some((plain, room)) = groups::<3, 4>((source, from), (target, to), end.wrapping_sub(from) / 3) else {
        return REFUSED;
    };
    let _ = alphabet(is_for_urls).encode(plain, room.as_out());
    0
}

/// `Base64.Decoder.decodeBlock`: how many bytes it has written. The last group may be padded, so it is left.
pub extern "C" fn decode(source: Array<'_>, from: i32, end: i32, target: Array<'_>, to: i32, is_for_urls: i32) -> i32 {
    let count = (end.wrapping_sub(from) / 4 - 1).max(0);
    let Some((text, room)) = groups::<4, 3>((source, from), (target, to), count) else { return REFUSED };
    let mut plain = [0; PIECE / 4 * 3];
    let decoded = text.chunks(PIECE).zip(room.chunks_mut(plain.len())).map_while(|(piece, room)| {
        // A piece that fails must leave the target as it was.
        room.copy_from_slice(alphabet(is_for_urls).decode(piece, plain.as_mut_slice().as_out()).ok()?);
        Some(room.len() as i32)
    });
    decoded.sum()
}
