//! Zones: equal, aligned parts of the address space, each with a byte of flags and a marking limit.
//!
//! A G1 region is one zone; a contiguous space is several. The mechanisms learn all they know about a plan's layout
//! from here, which is why one evacuator and one marker serve every collector. The zone of null has no flags.

use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};

use super::Table;
use crate::{Address, Encoding, Span};

/// The present pause evacuates it.
pub const COLLECTED: u8 = 1;
/// Eden or a survivor space.
pub const YOUNG: u8 = 2;
/// References into it go in its remembered set.
pub const TRACKED: u8 = 4;
/// It starts a humongous array that any young collection may free. The cards that refer to it are kept dirty.
pub const WATCHED: u8 = 8;
/// It is watched, and the present pause has found no reference to it yet.
pub const UNSEEN: u8 = 16;
/// Any young collection may move or free what it holds.
pub const AT_RISK: u8 = YOUNG | WATCHED;

#[derive(Clone, Copy)]
pub struct Zones {
    flags: Table<AtomicU8>,
    /// Marking covers the granules below its zone's limit, and takes all others to be live.
    limits: Table<AtomicUsize>,
    /// From a granule to its zone.
    shift: u8,
    encoding: Encoding,
}

impl Zones {
    pub(super) fn new(flags: Table<AtomicU8>, limits: Table<AtomicUsize>, bytes: usize, encoding: Encoding) -> Self {
        Self { flags, limits, shift: bytes.ilog2() as u8 - encoding.shift, encoding }
    }

    #[inline(always)]
    pub fn index(self, narrow: u32) -> usize {
        narrow as usize >> self.shift
    }

    #[inline(always)]
    pub fn index_at(self, address: Address) -> usize {
        self.encoding.granule(address) >> self.shift
    }

    #[inline(always)]
    pub fn flags(self, narrow: u32) -> u8 {
        self.flags.at(self.index(narrow)).load(Relaxed)
    }

    #[inline(always)]
    pub fn flags_at(self, address: Address) -> u8 {
        self.flags.at(self.index_at(address)).load(Relaxed)
    }

    fn covering(self, span: Span) -> std::ops::Range<usize> {
        if span.is_empty() { 0..0 } else { self.index_at(span.start)..self.index_at(span.end - 1) + 1 }
    }

    /// Sets the flags of every zone that holds any of `span`.
    pub fn set(self, span: Span, flags: u8) {
        self.covering(span).for_each(|zone| self.flags.at(zone).store(flags, Relaxed));
    }

    pub fn note_seen(self, narrow: u32) {
        if self.flags(narrow) & UNSEEN != 0 {
            self.flags.at(self.index(narrow)).fetch_and(!UNSEEN, Relaxed);
        }
    }

    /// Whether marking covers this reference. It never covers null.
    #[inline(always)]
    pub fn is_markable(self, narrow: u32) -> bool {
        (narrow as usize) < self.limits.at(self.index(narrow)).load(Relaxed)
    }

    /// The part of `span`, which lies in one zone, that marking covers.
    pub fn markable_part(self, span: Span) -> Span {
        let limit = self.encoding.address(self.limits.at(self.index_at(span.start)).load(Relaxed));
        Span { start: span.start, end: limit.clamp(span.start, span.end) }
    }

    /// Makes marking cover exactly `spans`, each of which starts a zone of `heap`.
    pub fn set_markable(self, heap: Span, spans: impl IntoIterator<Item = Span>) {
        self.limits.set_bytes(self.covering(heap), 0);
        for span in spans {
            self.covering(span).for_each(|zone| self.limits.at(zone).store(self.encoding.granule(span.end), Relaxed));
        }
    }

    pub fn clear_markable(self, span: Span) {
        self.covering(span).for_each(|zone| self.limits.at(zone).store(0, Relaxed));
    }
}
