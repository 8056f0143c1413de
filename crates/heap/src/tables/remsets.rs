//! G1's remembered sets: for each group of regions that will be evacuated together, the cards that may refer into it.
//!
//! A set is one bit for each card of the heap. Adding to it takes no lock and no search, references within a group
//! cost nothing, and all the sets together can never take more than 1/64 of the heap's size. Their words are
//! interleaved, so that scanning one card adds to a few neighbouring lines.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::zones::{self, Zones};
use super::{Table, cards, layouts};
use crate::address::Slot;
use crate::cpu::popcount;
use crate::os::{self, Mapping};
use crate::{Address, Span};

/// The most groups that there can be at a time.
pub const MOST_GROUPS: usize = 64;
/// The cards that one word describes.
const WORD: usize = 64;

#[derive(Clone, Copy)]
pub struct Remsets {
    /// For each zone, the bit of its group if it is [`zones::TRACKED`], and otherwise zero.
    memberships: Table<AtomicU64>,
    bits: Table<AtomicU64>,
    first_card: usize,
    words_per_set: usize,
    pub groups: usize,
    zones: Zones,
}

/// The positions of the bits that are set.
fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}

impl Remsets {
    pub fn new(heap: Span, groups: usize, zones: Zones, owner: &mut Vec<Mapping>) -> io::Result<Self> {
        let words_per_set = (heap.bytes() / cards::BYTES).div_ceil(WORD);
        let memberships = Table::new(zones.index_at(heap.end) + 1, owner)?;
        let bits = Table::new(groups * words_per_set, owner)?;
        Ok(Self { memberships, bits, first_card: cards::index(heap.start), words_per_set, groups, zones })
    }

    /// Starts remembering references into a region.
    pub fn track(self, region: Span, group: usize) {
        self.memberships.at(self.zones.index_at(region.start)).store(1 << group, Relaxed);
        self.zones.set(region, zones::TRACKED);
    }

    /// Stops doing so, and gives the region these flags.
    pub fn untrack(self, region: Span, flags: u8) {
        self.memberships.at(self.zones.index_at(region.start)).store(0, Relaxed);
        self.zones.set(region, flags);
    }

    #[inline(always)]
    fn membership(&self, target: u32) -> u64 {
        self.memberships.at(self.zones.index(target)).load(Relaxed)
    }

    /// The groups that need not remember references from `place`.
    #[inline(always)]
    fn exempt(&self, place: Address) -> u64 {
        let is_young = self.zones.flags_at(place) & zones::YOUNG != 0;
        if is_young { u64::MAX } else { self.memberships.at(self.zones.index_at(place)).load(Relaxed) }
    }

    /// The index of the first group's word for the card of `place`, and the card's bit in it.
    #[inline(always)]
    fn position(&self, place: Address) -> (usize, u64) {
        let card = cards::index(place) - self.first_card;
        (card / WORD * self.groups, 1 << (card % WORD))
    }

    #[inline(always)]
    fn add_card(&self, place: Address, groups: u64) {
        let (first, bit) = self.position(place);
        for word in ones(groups & !self.exempt(place)).map(|group| self.bits.at(first + group)) {
            if word.load(Relaxed) & bit == 0 {
                word.fetch_or(bit, Relaxed);
            }
        }
    }

    /// Remembers a slot, if its target is tracked.
    #[inline]
    pub fn add(&self, slot: Slot, target: u32) {
        self.add_card(slot.0, self.membership(target));
    }

    /// Does the same for a span of slots, without a branch for each.
    #[inline(never)]
    pub fn add_all(&self, slots: Span) {
        for card in slots.pieces(cards::BYTES).filter(|card| self.exempt(card.start) != u64::MAX) {
            self.add_card(
                card.start,
                layouts::slots(card).fold(0, |groups, slot| groups | self.membership(slot.load())),
            );
        }
    }

    pub fn prefer_huge_pages(self) {
        os::prefer_huge_pages(self.bits.span(0..self.groups * self.words_per_set), true);
    }

    pub fn covers(self, slot: Slot, target: u32) -> bool {
        let (first, bit) = self.position(slot.0);
        ones(self.membership(target) & !self.exempt(slot.0)).all(|it| self.bits.at(first + it).load(Relaxed) & bit != 0)
    }

    /// A group's words for the part of the heap below `end`.
    fn words<'a>(self, group: usize, end: Address) -> impl Iterator<Item = &'a AtomicU64> {
        let count = (cards::index(end) - self.first_card).div_ceil(WORD).min(self.words_per_set);
        (0..count).map(move |index| self.bits.at(index * self.groups + group))
    }

    /// The number of cards in a group's set, all of which lie below `end`.
    pub fn len(self, group: usize, end: Address) -> usize {
        self.words(group, end).map(|word| popcount(word.load(Relaxed))).sum()
    }

    /// Empties a group's set, calling `visit` with the address of each card. They all lie below `end`.
    pub fn drain(self, group: usize, end: Address, mut visit: impl FnMut(Address)) {
        for (index, word) in self.words(group, end).enumerate() {
            let bits = word.load(Relaxed);
            if bits != 0 {
                word.store(0, Relaxed);
            }
            ones(bits).for_each(|card| visit(Address((self.first_card + index * WORD + card) << cards::SHIFT)));
        }
    }
}
