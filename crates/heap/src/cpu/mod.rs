//! What the heap asks of the processor. `portable` says in plain Rust what `x86_64` does faster.

#[cfg(any(test, not(target_arch = "x86_64")))]
#[cfg_attr(test, allow(dead_code, reason = "the tests compare only what gives a result"))]
mod portable;
mod words;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(not(target_arch = "x86_64"))]
pub use portable::*;
pub use words::move_words;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

use crate::{Address, KB, Span};

pub const CACHE_LINE: usize = 64;
/// A shorter copy does not repay the fence that follows streaming.
const LEAST_STREAMED: usize = 64 * KB;

/// Copies `from` to `to`. If it `is_cold` and long, the copy bypasses the cache, which spares reading the target first.
///
/// # Safety
/// Both are mapped, no other thread uses the target, and that does not start inside `from`.
#[inline(always)]
pub unsafe fn move_bytes(from: Span, to: Address, is_cold: bool) {
    // SAFETY: the caller's promise. The parts go in ascending order, and the middle one fills whole lines.
    unsafe {
        let copy = |offset: usize, bytes| (to + offset).as_ptr::<u8>().copy_from((from.start + offset).as_ptr(), bytes);
        if !is_cold || from.bytes() < LEAST_STREAMED {
            return copy(0, from.bytes());
        }
        let lines = Span { start: to.align_up(CACHE_LINE), end: (to + from.bytes()).align_down(CACHE_LINE) };
        let (head, tail) = (lines.start - to, lines.end - to);
        copy(0, head);
        stream(from.start + head, lines);
        copy(tail, from.bytes() - tail);
    }
}

/// The same address, which the compiler cannot tell is the same.
#[inline(always)]
pub fn opaque(mut address: Address) -> Address {
    // SAFETY: there is no instruction.
    unsafe { std::arch::asm!("/* {} */", inout(reg) address.0, options(pure, nomem, nostack, preserves_flags)) };
    address
}

/// Prefetches ahead of a scan that goes up through memory by steps too uneven for the processor to foresee.
#[derive(Default)]
pub struct Lookahead(Address);

impl Lookahead {
    const DISTANCE: usize = 1536;
    const BURST: usize = 8 * CACHE_LINE;

    #[inline(always)]
    pub fn pass(&mut self, address: Address) {
        if address + Self::DISTANCE > self.0 {
            let start = self.0.max(address);
            (0..Self::BURST).step_by(CACHE_LINE).for_each(|offset| prefetch(start + offset));
            self.0 = start + Self::BURST;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address<T>(slice: &mut [T]) -> Address {
        Address(slice.as_mut_ptr().expose_provenance())
    }

    #[test]
    fn a_streamed_move_is_exact_at_any_alignment_and_overlap() {
        let before: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(3 * LEAST_STREAMED).collect();
        for (to, distance) in
            (0..CACHE_LINE).step_by(8).flat_map(|to| [8, 72, 3 * LEAST_STREAMED / 2].map(|it| (to, it)))
        {
            let (mut expected, mut found, bytes) = (before.clone(), before.clone(), LEAST_STREAMED + 24);
            expected.copy_within(to + distance..to + distance + bytes, to);
            let target = address(&mut found) + to;
            // SAFETY: both lie in the vector, and the target is the lower.
            unsafe { move_bytes(Span::at(target + distance, bytes), target, true) };
            assert!(found == expected, "to {to}, from {distance} above");
        }
    }

    #[test]
    fn the_vector_comparison_is_unsigned() {
        let mut words: [u32; 16] = std::array::from_fn(|index| (index as u32).wrapping_mul(0x3000_0000));
        let first = address(&mut words);
        for least in [1, 0x3000_0000, 0x8000_0000, 0x9000_0001, u32::MAX] {
            // SAFETY: there are sixteen words.
            unsafe { assert_eq!(sixteen_at_least(first, least), portable::sixteen_at_least(first, least)) };
        }
    }
}
