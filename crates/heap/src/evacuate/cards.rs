//! The parts of the old generation that lay under dirty cards when a pause began.

use crate::cpu::{CACHE_LINE, prefetch};
use crate::heap::Core;
use crate::tables::{Tables, cards};
use crate::{MB, Span};

/// The heap bytes whose cards one worker searches at a time.
const STRIPE: usize = 16 * MB;
/// About the most that one job scans.
const BATCH_BYTES: usize = 128 * cards::BYTES;
/// How many runs ahead their memory is prefetched. Their entries in the table of starts go twice as far ahead.
const AHEAD: usize = 5;

/// What one worker has found.
#[derive(Clone, Default)]
struct Finds {
    runs: Vec<Span>,
    /// For each batch, the index that follows its last run.
    ends: Vec<usize>,
    bytes: usize,
    unbatched: usize,
}

impl Finds {
    fn add(&mut self, run: Span) {
        self.runs.push(run);
        self.bytes += run.bytes();
        self.unbatched += run.bytes();
        if self.unbatched >= BATCH_BYTES {
            self.end_batch();
        }
    }

    fn end_batch(&mut self) {
        if std::mem::take(&mut self.unbatched) > 0 {
            self.ends.push(self.runs.len());
        }
    }
}

pub struct DirtyCards(Vec<Finds>);

impl DirtyCards {
    /// Cleans the cards of `old`, and keeps what they covered.
    pub fn take(core: &Core, old: &[Span], workers: usize) -> Self {
        let pieces: Vec<_> = old.iter().flat_map(|span| span.pieces(STRIPE)).collect();
        let stripes: Vec<_> =
            pieces.chunk_by(|a, b| a.start.align_down(STRIPE) == b.start.align_down(STRIPE)).collect();
        let mut finds = vec![Finds::default(); workers];
        core.gang.for_each(&mut finds, stripes.len(), |finds, index| {
            stripes[index].iter().for_each(|&piece| core.tables.cards.take_dirty(piece, |run| finds.add(run)));
        });
        finds.iter_mut().for_each(Finds::end_batch);
        Self(finds)
    }

    pub fn batches(&self) -> usize {
        self.0.iter().map(|finds| finds.ends.len()).sum()
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|finds| finds.bytes).sum()
    }

    /// The runs of one batch.
    pub fn batch(&self, mut batch: usize) -> &[Span] {
        for Finds { runs, ends, .. } in &self.0 {
            match ends.get(batch) {
                Some(&end) => return &runs[batch.checked_sub(1).map_or(0, |before| ends[before])..end],
                None => batch -= ends.len(),
            }
        }
        &[]
    }
}

/// Starts fetching the runs that will be scanned soon after the one at `index`.
#[inline(always)]
pub fn fetch_ahead(tables: Tables, runs: &[Span], index: usize) {
    let due = |ahead: usize| runs.iter().take(index + ahead + 1).skip(if index == 0 { 0 } else { index + ahead });
    for far in due(2 * AHEAD) {
        prefetch(tables.starts.entry(far.start));
    }
    for near in due(AHEAD) {
        (0..cards::BYTES).step_by(CACHE_LINE).for_each(|offset| prefetch(near.start + offset));
        prefetch(tables.starts.before(near.start));
    }
}
