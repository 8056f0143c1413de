//! The instructions of x86-64 that the compiler would not choose by itself.

use std::arch::x86_64::*;
use std::arch::{asm, is_x86_feature_detected as has};

use super::CACHE_LINE;
use crate::{Address, Encoding, Span};

/// The encoding of every heap of less than about 32 GB.
const FINEST: Encoding = Encoding { shift: 3 };

pub fn is_supported() -> bool {
    has!("popcnt")
}

/// Starts loading the cache line of `address`, which need not be mapped.
#[inline(always)]
pub fn prefetch(address: Address) {
    // SAFETY: a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.as_ptr::<i8>()) }
}

/// Writes to a byte without changing it, or losing another thread's write.
///
/// # Safety
/// It is mapped.
#[inline(always)]
pub unsafe fn touch(byte: Address) {
    // SAFETY: the caller's promise.
    unsafe { asm!("lock or byte ptr [{}], 0", in(reg) byte.0, options(nostack)) }
}

/// `count_ones` in one instruction, which Rust's baseline leaves out.
#[inline(always)]
pub fn popcount(word: u64) -> usize {
    let count: usize;
    // SAFETY: `Heap::new` refuses a processor without the instruction.
    unsafe { asm!("popcnt {}, {}", lateout(reg) count, in(reg) word, options(pure, nomem, nostack)) };
    count
}

/// Fills `lines`, which are whole ones, from `from`, without bringing them into the cache.
///
/// # Safety
/// As for [`move_bytes`](super::move_bytes).
pub unsafe fn stream(from: Address, lines: Span) {
    // SAFETY: the caller's promise. The stores are aligned, and are fenced before anything can read them.
    unsafe {
        for offset in (0..lines.bytes()).step_by(CACHE_LINE) {
            prefetch(from + offset + 32 * CACHE_LINE);
            let line = (from + offset).as_ptr::<[__m128i; 4]>().read_unaligned();
            (0..4).for_each(|part| _mm_stream_si128((lines.start + offset).as_ptr::<__m128i>().add(part), line[part]));
        }
        _mm_sfence();
    }
}

/// A bit for each of the sixteen words from `first` that is at least `least`, which is not zero.
///
/// # Safety
/// All of them are mapped, and `first` is aligned for one.
#[inline(always)]
pub unsafe fn sixteen_at_least(first: Address, least: u32) -> u32 {
    #[derive(Clone, Copy)]
    #[repr(C, packed(4))]
    struct Four(__m128i);
    // SAFETY: the caller's promise. Volatile, since another thread may be writing the words, each of which is read whole.
    unsafe {
        // The comparison is signed, so both sides have their top bits flipped.
        let (flip, bound) = (_mm_set1_epi32(i32::MIN), _mm_set1_epi32((least - 1) as i32 ^ i32::MIN));
        let test =
            |index| _mm_cmpgt_epi32(_mm_xor_si128(first.as_ptr::<Four>().add(index).read_volatile().0, flip), bound);
        _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(test(0), test(1)), _mm_packs_epi32(test(2), test(3)))) as u32
    }
}

/// Runs a hot loop, which must be inlined here. If the processor and the heap allow, it is a copy compiled for
/// x86-64-v3 in which the encoding is a constant.
#[inline(always)]
pub fn specialised<S, R>(state: &mut S, encoding: Encoding, body: impl FnOnce(&mut S, Encoding) -> R) -> R {
    #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt")]
    fn recent<S, R>(state: &mut S, body: impl FnOnce(&mut S, Encoding) -> R) -> R {
        body(state, FINEST)
    }
    if encoding == FINEST && has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") {
        // SAFETY: the processor has those features.
        return unsafe { recent(state, body) };
    }
    body(state, encoding)
}
