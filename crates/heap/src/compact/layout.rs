//! Where a compaction may start and stop moving.

use crate::tables::Tables;
use crate::tables::bitmap::WORD;
use crate::{Address, ObjRef, Span};

/// The end of the longest prefix of `span` that is worth leaving in place with at most `allowance` dead bytes.
pub fn dense_prefix(tables: Tables, span: Span, allowance: usize) -> Address {
    let (mut dead, mut end) = (0, span.start);
    for gap in tables.bitmap.runs(span, false).chain([Span::at(span.end, 0)]) {
        // Waste is only worth it if it spares moving several times as much.
        if dead <= (gap.start - span.start) / 8 {
            end = gap.start;
        }
        dead += gap.bytes();
        if dead > allowance || gap.end == span.end {
            break;
        }
    }
    end
}

/// The end of the longest prefix of `span` whose live objects fit in `room` bytes. Objects that start in one word of
/// the bitmap share a destination, so they are never parted.
pub fn cut(tables: Tables, span: Span, room: usize) -> Address {
    if span.bytes() <= room || tables.bitmap.marked_bytes(span) <= room {
        return span.end;
    }
    let word = |address: Address| tables.encoding.granule(address) / WORD;
    // First by whole runs, which reads only the bitmap.
    let (mut best, mut live_before_best) = (span.start, 0);
    let (mut live, mut previous) = (0, span.start);
    for run in tables.bitmap.runs(span, true) {
        if live > room {
            break;
        }
        if word(previous) != word(run.start) {
            (best, live_before_best) = (run.start, live);
        }
        (live, previous) = (live + run.bytes(), run.end - 1);
    }
    (live, previous) = (live_before_best, best);
    let mut next = tables.bitmap.find(Span { start: best, end: span.end }, true);
    while live <= room {
        if word(previous) != word(next) {
            best = next;
        }
        let (_, size) = tables.measure(ObjRef::at(next));
        (live, previous) = (live + size, next);
        next = tables.bitmap.find(Span { start: next + size, end: span.end }, true);
    }
    best
}
