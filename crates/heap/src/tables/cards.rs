//! The card table: one byte for each 512 bytes of the heap.
//!
//! Outside a pause, every old slot that refers to a young object lies on a dirty card. Under G1 so does every slot
//! that refers into a tracked region and is not yet in its remembered set. Mutators only dirty cards; only a pause
//! cleans them. The cards of young spaces mean nothing.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::Table;
use crate::address::Slot;
use crate::{Address, Span};

pub const SHIFT: u8 = 9;
pub const BYTES: usize = 1 << SHIFT;
pub const DIRTY: u8 = 1;
const CLEAN: u8 = 0;
/// The cards that one test can find clean.
const STRETCH: usize = 512;

#[derive(Clone, Copy)]
pub struct Cards(pub(super) Table<AtomicU8>);

/// The number of the card that holds `address`.
#[inline(always)]
pub fn index(address: Address) -> usize {
    address.0 >> SHIFT
}

/// The cards that hold any of `span`.
fn covering(span: Span) -> Range<usize> {
    if span.is_empty() { 0..0 } else { index(span.start)..index(span.end.align_up(BYTES)) }
}

impl Cards {
    pub fn base(self) -> Address {
        self.0.address(0)
    }

    #[inline(always)]
    pub fn dirty(self, slot: Slot) {
        self.dirty_card(index(slot.0));
    }

    #[inline(always)]
    pub fn dirty_card(self, card: usize) {
        self.0.at(card).store(DIRTY, Relaxed);
    }

    pub fn dirty_span(self, span: Span) {
        covering(span).for_each(|card| self.dirty_card(card));
    }

    pub fn is_dirty(self, slot: Slot) -> bool {
        self.0.at(index(slot.0)).load(Relaxed) == DIRTY
    }

    pub fn clean_span(self, span: Span) {
        self.0.set_bytes(covering(span), CLEAN);
    }

    /// Cleans the cards of `span`, and calls `visit` with the parts that were dirty, of 64 cards at most. Only for a pause.
    #[inline(always)]
    pub fn take_dirty(self, span: Span, mut visit: impl FnMut(Span)) {
        let cards = covering(span);
        for stretch in cards.clone().step_by(STRETCH).filter(|&first| !are_clean(&self.words::<{ STRETCH / 8 }>(first)))
        {
            for first in (stretch..cards.end.min(stretch + STRETCH)).step_by(64) {
                let count = (cards.end - first).min(64);
                let mut dirty = self.dirty_bits(first) & (u64::MAX >> (64 - count));
                if dirty != 0 {
                    self.0.set_bytes(first..first + count, CLEAN);
                }
                while dirty != 0 {
                    let skipped = dirty.trailing_zeros() as usize;
                    let length = (dirty >> skipped).trailing_ones() as usize;
                    dirty &= dirty.wrapping_add(1 << skipped);
                    visit(Span::at(Address((first + skipped) << SHIFT), length << SHIFT).within(span));
                }
            }
        }
    }

    /// The cards from `first`, eight to a word.
    #[inline(always)]
    fn words<const COUNT: usize>(self, first: usize) -> [u64; COUNT] {
        // SAFETY: the table has a page of slack. The world is stopped, and the cards that another worker may be
        // cleaning lie beyond the span in hand, so their values are not used.
        unsafe { self.0.address(first).as_ptr::<[u64; COUNT]>().read_unaligned() }
    }

    /// One bit for each of the 64 cards from `first`.
    #[inline(always)]
    fn dirty_bits(self, first: usize) -> u64 {
        let words = self.words::<8>(first);
        if are_clean(&words) {
            return 0;
        }
        // The product gathers the low bit of each byte in its top byte.
        let gather = |word: &u64| word.to_le().wrapping_mul(0x0102_0408_1020_4080) >> 56;
        words.iter().rev().fold(0, |bits, word| bits << 8 | gather(word))
    }
}

#[inline(always)]
fn are_clean(words: &[u64]) -> bool {
    words.iter().fold(0, |any, word| any | word) == 0
}
