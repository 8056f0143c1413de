//! Sliding compaction of a marked heap, in one pass over the objects.
//!
//! A plan lists moves in order of address, each to the same address or a lower one. Listing them fills the table of
//! destinations from the bitmap alone, after which an object's new place is its word's destination plus the marked
//! bits before it. Workers then take chunks in order: each updates the chunk's references where they are, waits for
//! the chunks that it will overwrite, and moves it while it is still in the cache.

mod layout;

pub use layout::dense_prefix;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::address::Slot;
use crate::cpu::{self, Lookahead, popcount};
use crate::pause::Record;
use crate::tables::bitmap::{WORD, below};
use crate::tables::layouts::{self, Form};
use crate::tables::{Tables, zones};
use crate::{Address, KB, MB, ObjRef, RootVisitor, Span, World};

/// About the most that a worker takes at a time. It should fit in the second-level cache.
const CHUNK_BYTES: usize = 128 * KB;
/// What lies this far below the objects that are moving has left the cache.
const FAR: usize = 16 * MB;

/// The moves of one compaction.
pub struct Compaction {
    tables: Tables,
    /// Where objects are. Each span starts at an object or in a gap.
    sources: Vec<Span>,
    /// No object below this address moves.
    first_moved: Option<Address>,
}

/// Maps references to their new values.
#[derive(Clone, Copy)]
struct Forwarder {
    tables: Tables,
    first_moved: u32,
}

impl Forwarder {
    #[inline(always)]
    fn forward(&self, narrow: u32) -> u32 {
        let granule = narrow as usize;
        let before = popcount(self.tables.bitmap.word(granule / WORD) & below(granule));
        self.tables.destinations.at(granule / WORD).load(Relaxed).wrapping_add(before as u32)
    }

    #[inline(always)]
    fn redirect(&self, slot: Slot) {
        slot.store(self.forward(slot.load()));
    }

    fn new_address(&self, object: Address) -> Address {
        let encoding = self.tables.encoding;
        encoding.address(self.forward(encoding.granule(object) as u32) as usize)
    }

    /// Updates the references in a chunk's objects and records their new starts. Returns where they will lie.
    #[inline(always)]
    fn update(self, chunk: Span) -> Span {
        let tables = self.tables;
        let start = self.new_address(chunk.start);
        let (mut end, mut lookahead) = (start, Lookahead::default());
        for run in tables.bitmap.runs(chunk, true) {
            tables.walk(
                run,
                #[inline(always)]
                |object, layout, size| {
                    lookahead.pass(object.address());
                    if layout.form == Form::ReferenceArray {
                        layouts::slots_upward(layouts::elements(object), self.first_moved, |slot| self.redirect(slot));
                    } else {
                        layout.slots(object, |slot| {
                            if slot.load() >= self.first_moved {
                                self.redirect(slot);
                            }
                        });
                    }
                    tables.starts.record(Span::at(end, size));
                    end += size;
                },
            );
        }
        Span { start, end }
    }

    fn slide(&self, chunk: Span, mut to: Address) {
        for run in self.tables.bitmap.runs(chunk, true) {
            if to != run.start {
                // SAFETY: both ranges are in the heap, and whatever was live in the target has moved already.
                unsafe { cpu::move_bytes(run, to, run.start - to > FAR) };
            }
            to += run.bytes();
        }
    }
}

impl RootVisitor for Forwarder {
    fn root(&mut self, slot: &mut Option<ObjRef>) {
        *slot = slot.map(|object| ObjRef::at(self.new_address(object.address())));
    }
}

impl Compaction {
    pub fn new(tables: Tables) -> Self {
        Self { tables, sources: Vec::new(), first_moved: None }
    }

    /// Leaves the objects of `span` where they are, and turns the gaps between them into fillers.
    pub fn keep(&mut self, span: Span) {
        for gap in self.tables.bitmap.runs(span, false) {
            self.tables.fill_old(gap);
            self.tables.bitmap.mark_span(gap);
        }
        self.add(span, span.start);
    }

    /// Moves as many objects from the start of `source` as fit in `room`, and leaves what remains of each. Says
    /// whether any objects remain.
    pub fn slide(&mut self, source: &mut Span, room: &mut Span) -> bool {
        let cut = layout::cut(self.tables, *source, room.bytes());
        room.start = self.add(Span { start: source.start, end: cut }, room.start);
        source.start = cut;
        !source.is_empty()
    }

    /// Sends the objects of `source` to `to`, and returns where they will end.
    fn add(&mut self, source: Span, to: Address) -> Address {
        let Tables { encoding, bitmap, destinations, .. } = self.tables;
        let source = Span { start: bitmap.find(source, true), end: source.end };
        if source.is_empty() {
            return to;
        }
        let first = encoding.granule(source.start);
        let (mut next, mut skipped) = (encoding.granule(to), popcount(bitmap.word(first / WORD) & below(first)));
        for (index, mask) in bitmap.words(source) {
            let live = bitmap.word(index) & mask;
            // Long gaps then bring no pages into the table.
            if live != 0 {
                destinations.at(index).store((next - std::mem::take(&mut skipped)) as u32, Relaxed);
                next += popcount(live);
            }
        }
        let end = encoding.address(next);
        if self.first_moved.is_none() {
            let moved = if to == source.start { bitmap.find(source, false) } else { source.start };
            self.first_moved = (moved < source.end).then_some(moved);
        }
        self.sources.push(source);
        end
    }

    /// Cuts the sources into chunks that each start at an object.
    fn chunks(&self) -> Vec<Span> {
        let Tables { encoding, bitmap, starts, zones, .. } = self.tables;
        let mut chunks = Vec::new();
        for &source in &self.sources {
            let mut rest = source;
            for boundary in source.pieces(CHUNK_BYTES).map(|piece| piece.end) {
                let cut = if boundary == source.end || !bitmap.is_marked(encoding.granule(boundary)) {
                    boundary
                } else if zones.flags_at(boundary) & zones::YOUNG == 0 {
                    starts.before(boundary)
                } else {
                    bitmap.find(Span { start: boundary.max(rest.start), end: source.end }, false)
                };
                if cut > rest.start {
                    chunks.push(Span { start: rest.start, end: cut });
                    rest.start = bitmap.find(Span { start: cut, end: source.end }, true);
                }
            }
        }
        chunks
    }

    /// Updates every reference and moves the objects.
    pub fn run(self, world: &World<'_>, workers: usize, record: &mut Record) {
        let core = world.core;
        let first_moved = self.first_moved.map_or(u32::MAX, |first| self.tables.encoding.granule(first) as u32);
        let mut forwarders = vec![Forwarder { tables: self.tables, first_moved }; workers];
        let mut chunks = self.chunks();
        if self.first_moved.is_none() {
            // Young objects that are kept in place still need their starts recorded.
            chunks.retain(|chunk| self.tables.zones.flags_at(chunk.start) & zones::YOUNG != 0);
        }
        record.step(core, "Compute Addresses");

        let roots = world.roots();
        core.gang.for_each(&mut forwarders, roots.jobs().end, |forwarder, job| roots.visit(job, |_| true, forwarder));
        record.step(core, "Adjust Roots");

        let vacated: Vec<_> = chunks.iter().map(|_| AtomicBool::new(false)).collect();
        core.gang.for_each(&mut forwarders, chunks.len(), |forwarder, index| {
            let (chunk, earlier) = (chunks[index], &chunks[..index]);
            let target = cpu::specialised(
                forwarder,
                self.tables.encoding,
                #[inline(always)]
                |it, encoding| Forwarder { tables: it.tables.with_encoding(encoding), ..*it }.update(chunk),
            );
            let overwritten = earlier.partition_point(|other| other.end <= target.start)
                ..earlier.partition_point(|other| other.start < target.end);
            for other in overwritten {
                while !vacated[other].load(Acquire) {
                    std::thread::yield_now();
                }
            }
            forwarder.slide(chunk, target.start);
            vacated[index].store(true, Release);
        });
        record.step(core, "Compact");
    }
}
