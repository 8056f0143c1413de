//! The block functions of the JDK's digests and ciphers.

use ghash::GHash;
use ghash::universal_hash::{KeyInit, UniversalHash};
use sha2::digest::generic_array::GenericArray;

use super::{Array, REFUSED, elements, window};

/// A digest's state of `WORDS` words, and the block of `BYTES` bytes at `offset`.
fn operands<'a, T, const WORDS: usize, const BYTES: usize>(
    state: Array<'a>,
    input: Array<'a>,
    offset: i32,
) -> Option<(&'a mut [T; WORDS], &'a [u8])> {
    // SAFETY: the window is within an array, which is of another type than the input.
    let state = unsafe { &mut *window::<T>(state, 0, WORDS as i32, 1)? };
    Some((state.try_into().ok()?, elements(input, offset, BYTES as i32)?))
}

fn status(done: Option<()>) -> i32 {
    done.map_or(REFUSED, |()| 0)
}

pub extern "C" fn sha1(state: Array<'_>, input: Array<'_>, offset: i32) -> i32 {
    status(
        operands::<_, 5, 64>(state, input, offset)
            .map(|(state, block)| sha1::compress(state, &[*GenericArray::from_slice(block)])),
    )
}

pub extern "C" fn sha256(state: Array<'_>, input: Array<'_>, offset: i32) -> i32 {
    status(
        operands::<_, 8, 64>(state, input, offset)
            .map(|(state, block)| sha2::compress256(state, &[*GenericArray::from_slice(block)])),
    )
}

pub extern "C" fn sha512(state: Array<'_>, input: Array<'_>, offset: i32) -> i32 {
    status(
        operands::<_, 8, 128>(state, input, offset)
            .map(|(state, block)| sha2::compress512(state, &[*GenericArray::from_slice(block)])),
    )
}

/// `GHASH.processBlocks`. The state and the key are each two `long`s, the more significant first.
pub extern "C" fn ghash(input: Array<'_>, offset: i32, blocks: i32, state: Array<'_>, key: Array<'_>) -> i32 {
    let number = |halves: &[u64]| u128::from(halves[0]) << 64 | u128::from(halves[1]);
    status(blocks.checked_mul(16).and_then(|bytes| {
        let (input, key) = (elements::<u8>(input, offset, bytes)?, number(elements(key, 0, 2)?));
        // SAFETY: the window is within an array, and the key, which could be in the same one, has been read.
        let state = unsafe { &mut *window::<u64>(state, 0, 2, 1)? };
        let mut hash = GHash::new(&key.to_be_bytes().into());
        if let Some((first, rest)) = input.split_first_chunk() {
            hash.update(&[(u128::from_be_bytes(*first) ^ number(state)).to_be_bytes().into()]);
            hash.update_padded(rest);
            let result = u128::from_be_bytes(hash.finalize().into());
            state.copy_from_slice(&[(result >> 64) as u64, result as u64]);
        }
        Some(())
    }))
}

/// The function for one block of AES, if the processor has the instructions.
pub fn aes(decrypts: bool) -> Option<*const ()> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("aes") && is_x86_feature_detected!("ssse3") {
        return Some(if decrypts { aes_ni::block::<true> as _ } else { aes_ni::block::<false> as _ });
    }
    None
}

/// No crate takes a key that is already expanded, as the JDK's is.
#[cfg(target_arch = "x86_64")]
mod aes_ni {
    use std::arch::x86_64::*;

    use super::super::{Array, REFUSED, elements, whole, window};

    /// The keys are `int`s that hold their bytes big-endian. For decryption, the last round's key comes first.
    #[target_feature(enable = "aes,ssse3")]
    pub extern "C" fn block<const DECRYPTS: bool>(
        keys: Array<'_>,
        input: Array<'_>,
        from: i32,
        output: Array<'_>,
        to: i32,
    ) -> i32 {
        let operands = whole::<i32>(keys).zip(elements::<u8>(input, from, 16)).zip(window::<u8>(output, to, 16, 1));
        let Some(((keys, input), output)) = operands else { return REFUSED };
        let (first, middle, last) = match keys.as_chunks::<4>().0 {
            [last, first, middle @ ..] if DECRYPTS => (first, middle, last),
            [first, middle @ .., last] => (first, middle, last),
            _ => return REFUSED,
        };
        let swap = _mm_set_epi8(12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3);
        let key = |&[a, b, c, d]: &[i32; 4]| _mm_shuffle_epi8(_mm_set_epi32(d, c, b, a), swap);
        // SAFETY: the input has sixteen bytes.
        let mut state = _mm_xor_si128(unsafe { _mm_loadu_si128(input.as_ptr().cast()) }, key(first));
        for round in middle {
            state = if DECRYPTS { _mm_aesdec_si128(state, key(round)) } else { _mm_aesenc_si128(state, key(round)) };
        }
        state = if DECRYPTS { _mm_aesdeclast_si128(state, key(last)) } else { _mm_aesenclast_si128(state, key(last)) };
        // SAFETY: so has the output, and the input, which may overlap it, is no longer in use.
        unsafe { _mm_storeu_si128(output.cast(), state) };
        0
    }
}
