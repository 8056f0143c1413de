//! The block functions of the JDK's digests and ciphers.

use ghash::GHash;
use ghash::universal_hash::UniversalHash;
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
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn aes(decrypts: bool) -> Option<*const ()> {
    #[cfg(target_arch = "x86_64")]
    if aes_ni::is_present() {
        return Some(if decrypts { aes_ni::block::<true> as _ } else { aes_ni::block::<false> as _ });
    }
    None
}

/// The function for AES in counter mode, likewise.
pub fn counter_mode() -> Option<*const ()> {
    #[cfg(target_arch = "x86_64")]
    if aes_ni::is_present() {
        return Some(aes_ni::counter_mode as _);
    }
    None
}

/// No crate takes a key that is already expanded, as the JDK's is.
#[cfg(target_arch = "x86_64")]
mod aes_ni {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::super::{Array, REFUSED, elements, whole, window};

    type Block = [u8; 16];

    /// So many blocks go through the rounds together, which hides the time that each round takes.
    const ABREAST: usize = 8;

    pub fn is_present() -> bool {
        is_x86_feature_detected!("aes") && is_x86_feature_detected!("ssse3")
    }

    /// The keys are `int`s that hold their bytes big-endian. For decryption, the last round's key comes first.
    #[inline]
    #[target_feature(enable = "aes,ssse3")]
    fn rounds<const DECRYPTS: bool, const N: usize>(keys: &[i32], blocks: [Block; N]) -> Option<[Block; N]> {
        let (first, middle, last) = match keys.as_chunks::<4>().0 {
            [last, first, middle @ ..] if DECRYPTS => (first, middle, last),
            [first, middle @ .., last] => (first, middle, last),
            _ => return None,
        };
        let swap = _mm_set_epi8(12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3);
        let key = |&[a, b, c, d]: &[i32; 4]| _mm_shuffle_epi8(_mm_set_epi32(d, c, b, a), swap);
        let (mut states, mut results) = ([key(first); N], blocks);
        for (state, block) in states.iter_mut().zip(blocks) {
            // SAFETY: any sixteen bytes are a vector.
            *state = _mm_xor_si128(*state, unsafe { transmute::<Block, __m128i>(block) });
        }
        for round in middle {
            let round = key(round);
            for state in &mut states {
                *state = if DECRYPTS { _mm_aesdec_si128(*state, round) } else { _mm_aesenc_si128(*state, round) };
            }
        }
        for (result, state) in results.iter_mut().zip(states) {
            let state =
                if DECRYPTS { _mm_aesdeclast_si128(state, key(last)) } else { _mm_aesenclast_si128(state, key(last)) };
            // SAFETY: any vector is sixteen bytes.
            *result = unsafe { transmute::<__m128i, Block>(state) };
        }
        Some(results)
    }

    fn block_at(array: Array<'_>, start: i32) -> Option<*mut Block> {
        window::<u8>(array, start, 16, 1).map(<*mut [u8]>::cast)
    }

    #[target_feature(enable = "aes,ssse3")]
    pub extern "C" fn block<const DECRYPTS: bool>(
        keys: Array<'_>,
        input: Array<'_>,
        from: i32,
        output: Array<'_>,
        to: i32,
    ) -> i32 {
        let run = || {
            let [result] = rounds::<DECRYPTS, 1>(whole(keys)?, [*elements(input, from, 16)?.first_chunk()?])?;
            // SAFETY: the block is within an array, and the input, which may overlap it, is no longer in use.
            block_at(output, to).map(|output| unsafe { output.write(result) })
        };
        run().map_or(REFUSED, |()| 0)
    }

    /// `CounterMode.implCrypt`. `stream` is the last block of the key stream, and the result is how much of it is used.
    #[target_feature(enable = "aes,ssse3")]
    pub extern "C" fn counter_mode(
        keys: Array<'_>,
        counter: Array<'_>,
        stream: Array<'_>,
        used: u32,
        input: Array<'_>,
        from: i32,
        count: i32,
        output: Array<'_>,
        to: i32,
    ) -> i32 {
        let is_ahead_of_input = input == output && to > from && to - from < count;
        let run = || {
            let (keys, counter, stream) =
                (whole(keys).filter(|it| it.len() >= 8)?, block_at(counter, 0)?, block_at(stream, 0)?);
            let (input, output) = (window::<u8>(input, from, count, 1)?, window::<u8>(output, to, count, 1)?);
            // SAFETY: the library keeps both blocks to itself.
            let (mut number, mut last) = unsafe { (u128::from_be_bytes(counter.read()), stream.read()) };
            // SAFETY: the windows are within arrays. Moving the input first leaves only one of them to use.
            let text = unsafe {
                output.cast::<u8>().copy_from(input.cast(), input.len());
                &mut *output
            };
            let mask =
                |text: &mut [u8], stream: &[u8]| text.iter_mut().zip(stream).for_each(|(byte, key)| *byte ^= key);
            let unused = last.get(used as usize..).unwrap_or_default();
            let (head, rest) = text.split_at_mut(unused.len().min(text.len()));
            mask(head, unused);
            let mut used = used as usize + head.len();
            for piece in rest.chunks_mut(16 * ABREAST) {
                let counters = std::array::from_fn(|place| number.wrapping_add(place as u128).to_be_bytes());
                let (blocks, needed) = (rounds::<false, ABREAST>(keys, counters)?, piece.len().div_ceil(16));
                mask(piece, blocks.as_flattened());
                (number, last) = (number.wrapping_add(needed as u128), blocks[needed - 1]);
                used = piece.len() - 16 * (needed - 1);
            }
            // SAFETY: as above.
            unsafe { (counter.write(number.to_be_bytes()), stream.write(last)) };
            Some(used as i32)
        };
        if is_ahead_of_input { REFUSED } else { run().unwrap_or(REFUSED) }
    }
}
