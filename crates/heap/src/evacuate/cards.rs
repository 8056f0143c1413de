//! The parts of the old generation that lay under dirty cards when a pause began.

use crate::Span;
use crate::os::{CACHE_LINE, prefetch};
use crate::tables::remsets::Remsets;
use crate::tables::{Tables, cards};

/// About the most that one job scans.
const BATCH_BYTES: usize = 64 * cards::BYTES;
/// How many runs ahead their memory is prefetched. Their entries in the table of starts go twice as far ahead.
const AHEAD: usize = 5;

pub struct DirtyCards {
    runs: Vec<Span>,
    /// The index of each batch's first run, and then the number of runs.
    bounds: Vec<usize>,
    bytes: usize,
}

impl DirtyCards {
    /// Cleans the cards of `old`, and keeps what they covered.
    pub fn take(tables: Tables, old: &[Span]) -> Self {
        let mut this = Self { runs: Vec::new(), bounds: vec![0], bytes: 0 };
        let mut batched = 0;
        for piece in old.iter().flat_map(|span| span.pieces(BATCH_BYTES)) {
            this.bytes += tables.cards.take_dirty(piece, &mut this.runs);
            if this.bytes - batched >= BATCH_BYTES {
                batched = this.bytes;
                this.bounds.push(this.runs.len());
            }
        }
        if this.bytes > batched {
            this.bounds.push(this.runs.len());
        }
        this
    }

    pub fn batches(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The runs of one batch, with those to come being fetched meanwhile.
    #[inline(always)]
    pub fn batch(&self, tables: Tables, remsets: Option<Remsets>, batch: usize) -> impl Iterator<Item = Span> {
        (self.bounds[batch]..self.bounds[batch + 1]).map(move |index| {
            if let Some(far) = self.runs.get(index + 2 * AHEAD) {
                prefetch(tables.starts.entry(far.start));
                let near = self.runs[index + AHEAD].start;
                prefetch(tables.starts.before(near));
                remsets.inspect(|remsets| remsets.prefetch(near));
                (0..cards::BYTES).step_by(CACHE_LINE).for_each(|offset| prefetch(near + offset));
            }
            self.runs[index]
        })
    }
}
