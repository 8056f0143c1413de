//! The twins of the functions in `x86_64`, under the same contracts, for any other processor.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::{Address, Encoding, Span};

pub fn is_supported() -> bool {
    true
}

#[inline(always)]
pub fn prefetch(_: Address) {}

pub unsafe fn touch(byte: Address) {
    // SAFETY: the caller's promise.
    let byte = unsafe { AtomicU8::from_ptr(byte.as_ptr()) };
    // Or-ing a constant zero could be compiled as a load.
    byte.fetch_or(std::hint::black_box(0), Relaxed);
}

#[inline(always)]
pub fn popcount(word: u64) -> usize {
    word.count_ones() as usize
}

pub unsafe fn stream(from: Address, lines: Span) {
    // SAFETY: the caller's promise.
    unsafe { lines.start.as_ptr::<u8>().copy_from(from.as_ptr(), lines.bytes()) }
}

#[inline(always)]
pub unsafe fn sixteen_at_least(first: Address, least: u32) -> u32 {
    // SAFETY: the caller's promise.
    (0..16).map(|index| u32::from(unsafe { first.as_ptr::<u32>().add(index).read_volatile() } >= least) << index).sum()
}

#[inline(always)]
pub fn specialised<S, R>(state: &mut S, encoding: Encoding, body: impl FnOnce(&mut S, Encoding) -> R) -> R {
    body(state, encoding)
}
