//! The mark bitmap: one bit for every granule of every marked object. It is all clear between collections and cycles.
//!
//! With whole objects marked, sweeping finds free space and compaction computes addresses without reading the heap.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Table;
use crate::cpu::popcount;
use crate::os::PAGE;
use crate::{Address, Encoding, Span};

/// The granules that one word describes.
pub const WORD: usize = 64;

#[derive(Clone, Copy)]
pub struct Bitmap {
    pub(super) table: Table<AtomicU64>,
    pub(super) encoding: Encoding,
}

/// The bits of a word below that of `granule`.
#[inline(always)]
pub fn below(granule: usize) -> u64 {
    !(u64::MAX << (granule % WORD))
}

impl Bitmap {
    pub(super) fn new(table: Table<AtomicU64>, encoding: Encoding) -> Self {
        Self { table, encoding }
    }

    #[inline(always)]
    pub fn word(self, index: usize) -> u64 {
        self.table.at(index).load(Relaxed)
    }

    #[inline(always)]
    pub fn is_marked(self, granule: usize) -> bool {
        self.word(granule / WORD) >> (granule % WORD) & 1 != 0
    }

    /// Marks an object, and says whether it was unmarked. `SHARED` if other threads may be marking too.
    #[inline(always)]
    pub fn mark<const SHARED: bool>(self, first: usize, granules: usize) -> bool {
        self.mark_with::<SHARED>(first, granules, u64::MAX >> (WORD - granules.min(WORD)))
    }

    /// The same, for fewer granules than a word has bits.
    #[inline(always)]
    pub fn mark_small<const SHARED: bool>(self, first: usize, granules: usize) -> bool {
        self.mark_with::<SHARED>(first, granules, below(granules))
    }

    #[inline(always)]
    fn mark_with<const SHARED: bool>(self, first: usize, granules: usize, ones: u64) -> bool {
        let (word, offset) = (self.table.at(first / WORD), first % WORD);
        let old = word.load(Relaxed);
        if old >> offset & 1 != 0 {
            return false;
        }
        if !SHARED {
            word.store(old | ones << offset, Relaxed);
        } else if word.fetch_or(ones << offset, Relaxed) >> offset & 1 != 0 {
            return false;
        }
        if offset + granules > WORD {
            let (mut index, end) = (first / WORD + 1, first + granules);
            if index < end / WORD {
                self.table.set_bytes(index..end / WORD, u8::MAX);
                index = end / WORD;
            }
            let last = self.table.at(index);
            if SHARED {
                last.fetch_or(below(end), Relaxed);
            } else {
                last.store(last.load(Relaxed) | below(end), Relaxed);
            }
        }
        true
    }

    /// The words that describe `span`, each with the mask of the bits that do.
    #[inline(always)]
    pub fn words(self, span: Span) -> impl Iterator<Item = (usize, u64)> {
        let (first, end) = (self.encoding.granule(span.start), self.encoding.granule(span.end));
        // An empty span has no word, lest it bring a page into the table.
        (first / WORD..if span.is_empty() { 0 } else { end.div_ceil(WORD) }).map(move |index| {
            let head = if index == first / WORD { !below(first) } else { u64::MAX };
            (index, if index == end / WORD { head & below(end) } else { head })
        })
    }

    pub fn mark_span(self, span: Span) {
        for (index, mask) in self.words(span) {
            self.table.at(index).fetch_or(mask, Relaxed);
        }
    }

    pub fn unmark_span(self, span: Span) {
        for (index, mask) in self.words(span) {
            self.table.at(index).fetch_and(!mask, Relaxed);
        }
    }

    /// Clears every word that describes any of `span`. A page of them that is clear already is not written.
    pub fn clear(self, span: Span) {
        for piece in span.pieces((PAGE * u8::BITS as usize) << self.encoding.shift) {
            let words = self.encoding.granule(piece.start) / WORD..self.encoding.granule(piece.end).div_ceil(WORD);
            if words.clone().any(|index| self.word(index) != 0) {
                self.table.set_bytes(words, 0);
            }
        }
    }

    pub fn marked_bytes(self, span: Span) -> usize {
        self.words(span).map(|(index, mask)| popcount(self.word(index) & mask)).sum::<usize>() << self.encoding.shift
    }

    /// The first address of `span` that is marked (or unmarked), else its end.
    #[inline(always)]
    pub fn find(self, span: Span, marked: bool) -> Address {
        let flip = if marked { 0 } else { u64::MAX };
        let (first, end) = (self.encoding.granule(span.start), self.encoding.granule(span.end));
        let mut index = first / WORD;
        let mut bits = (self.word(index) ^ flip) & !below(first);
        while bits == 0 {
            index += 1;
            if index * WORD >= end {
                return span.end;
            }
            bits = self.word(index) ^ flip;
        }
        self.encoding.address((index * WORD + bits.trailing_zeros() as usize).min(end))
    }

    /// The longest runs of `span` that are all marked (or all unmarked), in order.
    #[inline(always)]
    pub fn runs(self, mut span: Span, marked: bool) -> impl Iterator<Item = Span> {
        std::iter::from_fn(move || {
            let start = self.find(span, marked);
            (start < span.end).then(|| {
                span.start = self.find(Span { start, end: span.end }, !marked);
                Span { start, end: span.start }
            })
        })
    }
}
