//! G1's remembered sets: for each group of regions that will be evacuated together, the cards that may refer into it.
//!
//! A set is one bit for each card of the heap. Adding to it takes no lock and no search, references within a group
//! cost nothing, and all the sets together can never take more than 1/64 of the heap's size.

use std::io;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use super::zones::{self, Zones};
use super::{Table, cards};
use crate::address::Slot;
use crate::os::{Mapping, popcount};
use crate::{Address, Span};

/// The most groups that there can be at a time.
pub const GROUPS: usize = 64;

#[derive(Clone, Copy)]
pub struct Remsets {
    /// The group of each zone that is [`zones::TRACKED`].
    groups: Table<AtomicU8>,
    bits: Table<AtomicU64>,
    first_card: usize,
    words_per_set: usize,
    zones: Zones,
}

impl Remsets {
    pub fn new(heap: Span, zones: Zones, owner: &mut Vec<Mapping>) -> io::Result<Self> {
        let words_per_set = (heap.bytes() / cards::BYTES).div_ceil(64);
        let groups = Table::new(zones.index_at(heap.end) + 1, owner)?;
        let bits = Table::new(GROUPS * words_per_set, owner)?;
        Ok(Self { groups, bits, first_card: cards::index(heap.start), words_per_set, zones })
    }

    /// Starts remembering references into a region.
    pub fn track(self, region: Span, group: usize) {
        self.groups.at(self.zones.index_at(region.start)).store(group as u8, Relaxed);
        self.zones.set(region, zones::TRACKED);
    }

    /// The bit that remembers this reference into a tracked zone, if it needs one.
    #[inline]
    fn bit<'a>(self, slot: Slot, target: u32) -> Option<(&'a AtomicU64, u64)> {
        let group = self.groups.at(self.zones.index(target)).load(Relaxed);
        let flags = self.zones.flags_at(slot.0);
        let is_sibling =
            flags & zones::TRACKED != 0 && self.groups.at(self.zones.index_at(slot.0)).load(Relaxed) == group;
        let card = cards::index(slot.0) - self.first_card;
        (flags & zones::YOUNG == 0 && !is_sibling)
            .then(|| (self.bits.at(usize::from(group) * self.words_per_set + card / 64), 1 << (card % 64)))
    }

    #[inline]
    pub fn add(self, slot: Slot, target: u32) {
        if let Some((word, bit)) = self.bit(slot, target).filter(|(word, bit)| word.load(Relaxed) & bit == 0) {
            word.fetch_or(bit, Relaxed);
        }
    }

    pub fn covers(self, slot: Slot, target: u32) -> bool {
        self.bit(slot, target).is_none_or(|(word, bit)| word.load(Relaxed) & bit != 0)
    }

    fn words<'a>(self, group: usize) -> impl Iterator<Item = &'a AtomicU64> {
        (0..self.words_per_set).map(move |index| self.bits.at(group * self.words_per_set + index))
    }

    /// The number of cards in a group's set.
    pub fn len(self, group: usize) -> usize {
        self.words(group).map(|word| popcount(word.load(Relaxed))).sum()
    }

    /// Empties a group's set, calling `visit` with the address of each card.
    pub fn drain(self, group: usize, mut visit: impl FnMut(Address)) {
        for (index, word) in self.words(group).enumerate() {
            let mut bits = word.load(Relaxed);
            if bits != 0 {
                word.store(0, Relaxed);
            }
            while bits != 0 {
                visit(Address((self.first_card + index * 64 + bits.trailing_zeros() as usize) << cards::SHIFT));
                bits &= bits - 1;
            }
        }
    }
}
