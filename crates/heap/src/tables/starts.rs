//! For each card of the old generation, the start of the object or filler that covers its first byte.
//!
//! Inside a free chunk that has been split, an entry may name an earlier object, from which a walk still leads there.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{Table, cards};
use crate::{Address, Encoding, Span};

#[derive(Clone, Copy)]
pub struct Starts {
    pub(super) table: Table<AtomicU32>,
    pub(super) encoding: Encoding,
}

impl Starts {
    pub(super) fn new(table: Table<AtomicU32>, encoding: Encoding) -> Self {
        Self { table, encoding }
    }

    /// Notes that one object or filler occupies `span`.
    #[inline(always)]
    pub fn record(self, span: Span) {
        let (before, last) = (cards::index(span.start - 1), cards::index(span.end - 1));
        if before != last {
            let start = self.encoding.granule(span.start) as u32;
            self.table.at(last).store(start, Relaxed);
            for card in before + 1..last {
                self.table.at(card).store(start, Relaxed);
            }
        }
    }

    /// Notes only the last card of a free chunk: the one that it may share with an object.
    pub fn record_last(self, span: Span) {
        if cards::index(span.start - 1) != cards::index(span.end - 1) {
            self.table.at(cards::index(span.end - 1)).store(self.encoding.granule(span.start) as u32, Relaxed);
        }
    }

    /// Where to start walking to reach the card of `address`.
    #[inline(always)]
    pub fn before(self, address: Address) -> Address {
        self.encoding.address(self.table.at(cards::index(address)).load(Relaxed) as usize)
    }

    /// The address of the entry that [`Starts::before`] reads.
    #[inline(always)]
    pub fn entry(self, address: Address) -> Address {
        self.table.address(cards::index(address))
    }
}
