//! Copying references, which other threads may be reading.

use std::ops::Range;

/// Like `memmove`, which may go by bytes and so show another thread half of a word.
///
/// # Safety
/// Both ranges are mapped and aligned.
#[inline]
pub unsafe fn move_words(from: *const u32, to: *mut u32, count: usize) {
    /// Moved by one instruction, which cannot split an aligned word.
    #[derive(Clone, Copy)]
    #[repr(C, packed(4))]
    struct Unaligned<T>(T);

    /// Moves the whole `T`s that come first in the direction of the move, and returns the words that are left.
    #[inline(always)]
    unsafe fn by<T: Copy>(from: *const u32, to: *mut u32, words: Range<usize>) -> Range<usize> {
        let step = size_of::<T>() / size_of::<u32>();
        let (count, left) = (words.len() / step, words.len() % step);
        // SAFETY: the caller's promise. Volatile, so that the loops do not become `memmove`.
        let one = |at: usize| unsafe {
            to.add(at).cast::<Unaligned<T>>().write_volatile(from.add(at).cast::<Unaligned<T>>().read_volatile());
        };
        if to.addr().wrapping_sub(from.addr()) >= words.end * size_of::<u32>() {
            (0..count).for_each(|index| one(words.start + index * step));
            words.end - left..words.end
        } else {
            (1..=count).for_each(|index| one(words.end - index * step));
            words.start..words.start + left
        }
    }

    let mut words = 0..count;
    // SAFETY: the caller's promise, and the processor has the feature.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{__m128i, __m256i};
            #[target_feature(enable = "avx")]
            unsafe fn widely(from: *const u32, to: *mut u32, words: Range<usize>) -> Range<usize> {
                // SAFETY: as above.
                unsafe { by::<__m256i>(from, to, words) }
            }
            if count >= 64 && std::arch::is_x86_feature_detected!("avx") {
                words = widely(from, to, words);
            }
            words = by::<__m128i>(from, to, words);
        }
        words = by::<u64>(from, to, words);
        by::<u32>(from, to, words);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn words_move_as_if_through_a_buffer() {
        let places = [0, 1, 2, 3, 7, 8, 9, 70, 150];
        for (count, from, to) in (0..140).flat_map(|n| places.into_iter().flat_map(move |a| places.map(|b| (n, a, b))))
        {
            let mut words: Vec<u32> = (0..300).collect();
            let (mut expected, start) = (words.clone(), words.as_mut_ptr());
            expected.copy_within(from..from + count, to);
            // SAFETY: both ranges are within the vector.
            unsafe { super::move_words(start.add(from), start.add(to), count) };
            assert_eq!(words, expected, "{count} words from {from} to {to}");
        }
    }
}
