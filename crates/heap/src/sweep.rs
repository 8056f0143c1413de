//! Sweeping, and the free lists that it feeds. It reads the bitmap, and of the heap touches only each gap's first word.
//!
//! Every free chunk is a filler, so the space stays walkable. The cards that lie wholly within one are clean, which
//! is why their entries in the table of starts may be stale.

use crate::tables::{Tables, cards};
use crate::{Address, KB, Span};

/// A smaller gap is not worth listing. It counts as used until a neighbour dies.
const SMALLEST_CHUNK: usize = 32;
/// Buffers come from chunks of at least this size while there are any, so that promoted objects stay together.
const ROOMY_CHUNK: usize = 2 * KB;
/// How much one step of a sweep covers.
const STEP: usize = 256 * KB;
/// How many chunks of the size class that may or may not fit are tried, for a small request.
const TRIES: usize = 16;

/// Turns the unmarked parts of `span` into fillers.
pub fn fill_gaps(tables: Tables, span: Span) {
    tables.bitmap.runs(span, false).for_each(|gap| tables.fill_old(gap));
}

/// A chunk's first granule and its length in granules.
#[derive(Clone, Copy)]
struct Chunk(u32, u32);

impl Chunk {
    fn span(self, shift: u8) -> Span {
        Span::at(Address((self.0 as usize) << shift), (self.1 as usize) << shift)
    }
}

pub struct FreeLists {
    tables: Tables,
    /// Class `n` holds the chunks of at least `1 << n` bytes.
    classes: [Vec<Chunk>; 40],
    listed: usize,
    /// What has been marked and not yet swept, and its unmarked bytes.
    unswept: (Span, usize),
}

impl FreeLists {
    pub fn new(tables: Tables) -> Self {
        Self { tables, classes: std::array::from_fn(|_| Vec::new()), listed: 0, unswept: Default::default() }
    }

    /// The free bytes, counting those that the sweep has yet to reach.
    pub fn bytes(&self) -> usize {
        self.listed + self.unswept.1
    }

    /// What [`FreeLists::bytes`] counts, in address order.
    pub fn spans(&self) -> Vec<Span> {
        let listed = self.classes.iter().flatten().map(|chunk| chunk.span(self.tables.encoding.shift));
        let mut spans: Vec<_> = listed.chain(self.tables.bitmap.runs(self.unswept.0, false)).collect();
        spans.sort_unstable_by_key(|span| span.start);
        spans
    }

    pub fn unswept(&self) -> Span {
        self.unswept.0
    }

    pub fn clear(&mut self) {
        self.classes.iter_mut().for_each(Vec::clear);
        (self.listed, self.unswept) = Default::default();
    }

    /// Adds memory whose cards are clean.
    pub fn add(&mut self, span: Span) {
        self.tables.fill(span);
        if span.bytes() >= SMALLEST_CHUNK {
            self.tables.starts.record_last(span);
            let granules = |bytes: usize| (bytes >> self.tables.encoding.shift) as u32;
            self.classes[span.bytes().ilog2() as usize].push(Chunk(granules(span.start.0), granules(span.bytes())));
            self.listed += span.bytes();
        } else if !span.is_empty() {
            self.tables.starts.record(span);
        }
    }

    /// From `least` to `wanted` bytes. Sweeps on, if what has been swept has no room.
    pub fn take(&mut self, least: usize, wanted: usize) -> Option<Span> {
        debug_assert!(least <= wanted);
        let chunk = loop {
            if let Some(chunk) = self.find(least, wanted) {
                break chunk;
            } else if !self.sweep_step() {
                return None;
            }
        };
        self.listed -= chunk.bytes();
        let end = chunk.end.min(chunk.start + wanted);
        self.add(Span { start: end, end: chunk.end });
        Some(Span { start: chunk.start, end })
    }

    /// Moves chunks to `borrower` until that has `bytes`, a power of two, or these lists have none left. No chunk is cut small.
    pub fn lend(&mut self, borrower: &mut Self, bytes: usize) {
        while borrower.listed < bytes
            && let Some(span) = self.take(SMALLEST_CHUNK, bytes.max(ROOMY_CHUNK))
        {
            borrower.add(span);
        }
    }

    /// Takes over the chunks of `other`, which has nothing to sweep.
    pub fn merge(&mut self, other: Self) {
        self.classes.iter_mut().zip(other.classes).for_each(|(mine, theirs)| mine.extend(theirs));
        self.listed += other.listed;
    }

    fn find(&mut self, least: usize, wanted: usize) -> Option<Span> {
        let shift = self.tables.encoding.shift;
        let span = |chunk: Chunk| chunk.span(shift);
        let (doubtful, certain) = (least.ilog2() as usize, least.next_power_of_two().ilog2() as usize);
        let preferred = certain.max(wanted.min(ROOMY_CHUNK).ilog2() as usize);
        let best_of_doubtful = |classes: &mut [Vec<Chunk>], tries: usize| {
            let class = classes.get_mut(doubtful)?;
            let from_end = class.iter().rev().take(tries).position(|&chunk| span(chunk).bytes() >= least)?;
            Some(class.swap_remove(class.len() - 1 - from_end))
        };
        // A large object takes the tightest class, to leave larger chunks whole.
        let tight = if least >= ROOMY_CHUNK { best_of_doubtful(&mut self.classes, usize::MAX) } else { None };
        let mut order = (preferred..self.classes.len()).chain((certain..preferred).rev());
        let chunk = tight.or_else(|| order.find_map(|class| self.classes.get_mut(class)?.pop()));
        chunk.or_else(|| best_of_doubtful(&mut self.classes, TRIES)).map(span)
    }

    /// Forgets every chunk: the sweep of `marked` will find them again, joined with their dead neighbours.
    pub fn start_sweep(&mut self, marked: Span) {
        self.clear();
        self.unswept = (marked, marked.bytes() - self.tables.bitmap.marked_bytes(marked));
    }

    /// Sweeps a little, and says whether there was anything left.
    pub fn sweep_step(&mut self) -> bool {
        let (rest, bitmap) = (self.unswept.0, self.tables.bitmap);
        if rest.is_empty() {
            return false;
        }
        // The step ends at a live granule, so that no gap is cut in two.
        let end = bitmap.find(Span { start: rest.end.min(rest.start + STEP), end: rest.end }, true);
        for gap in bitmap.runs(Span { start: rest.start, end }, false) {
            let whole_cards = Span { start: gap.start.align_up(cards::BYTES), end: gap.end.align_down(cards::BYTES) };
            self.tables.cards.clean_span(whole_cards);
            self.unswept.1 -= gap.bytes();
            self.add(gap);
        }
        self.unswept.0.start = end;
        true
    }
}
