//! Pictures of the heap in address order: before a collection, once it has marked, and after it.

use crate::event::Layout;
use crate::heap::Core;
use crate::tables::layouts::Form;
use crate::tables::zones;
use crate::{Address, KB, Span};

/// About how many cells a picture has.
const CELLS: usize = 1024;

/// When a picture was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// As the collection began.
    Before,
    /// When it knew what is live, and had moved nothing.
    Marked,
    /// As it ended.
    After,
}

/// One picture.
#[derive(Clone, Debug)]
pub struct Map {
    /// When it was taken.
    pub moment: Moment,
    /// The bytes that each cell stands for.
    pub cell_bytes: usize,
    /// The spaces, or G1's regions, in address order.
    pub areas: Vec<Area>,
}

/// A space, a region, a humongous object's regions, or a run of free ones.
#[derive(Clone, Debug)]
pub struct Area {
    /// `eden`, `survivor`, `old`, `humongous` or `free`.
    pub name: &'static str,
    /// Where it lies.
    pub span: Span,
    /// Whether it is one of the regions that G1 chose to evacuate. Only at [`Moment::Before`].
    pub is_chosen: bool,
    /// The bytes of each cell that objects take, live or dead.
    pub occupied: Vec<usize>,
    /// The bytes of each cell that are live. Empty except at [`Moment::Marked`].
    pub live: Vec<usize>,
    /// What counts as used and is no object: the ends of buffers, slivers between objects, and the rest of a humongous
    /// object's last region. With the objects it makes up what the pools report.
    pub padding: usize,
    /// The longest stretch without an object.
    pub largest_gap: usize,
}

/// The areas in address order.
fn areas(core: &Core) -> Vec<(&'static str, Span)> {
    let mut areas = match core.plan.snapshot().layout {
        Layout::Spaces { eden, from, to, old } => {
            vec![("eden", eden), ("survivor", from), ("survivor", to), ("old", old)]
        }
        Layout::Regions { reserved, size, .. } => {
            let (mut areas, mut next) = (Vec::new(), reserved.start);
            for (name, used) in core.plan.regions_in_use() {
                let span = Span::at(used.start, used.bytes().max(1).next_multiple_of(size));
                areas.extend([("free", Span { start: next, end: span.start }), (name, span)]);
                next = span.end;
            }
            areas
                .push(("free", Span { start: next, end: next.max(reserved.start + core.plan.snapshot().committed()) }));
            areas
        }
    };
    areas.retain(|(_, span)| !span.is_empty());
    areas.sort_by_key(|(_, span)| span.start);
    areas
}

/// The part of `span` in each cell of `area` that it touches, with that cell's index.
fn pieces(area: Address, span: Span, cell_bytes: usize) -> impl Iterator<Item = (usize, Span)> {
    ((span.start - area) / cell_bytes..(span.end - area).div_ceil(cell_bytes)).map(move |index| {
        let cell = Span::at(area + index * cell_bytes, cell_bytes);
        (index, Span { start: cell.start.max(span.start), end: cell.end.min(span.end) })
    })
}

impl Map {
    /// The world is stopped, and the heap can be walked.
    pub(crate) fn take(core: &Core, moment: Moment) -> Map {
        let areas = areas(core);
        let total: usize = areas.iter().map(|(_, span)| span.bytes()).sum();
        let (cell_bytes, used) = ((total / CELLS).next_power_of_two().max(4 * KB), core.plan.counted_spans());
        let survey = |(name, span): (&'static str, Span)| {
            let cells = span.bytes().div_ceil(cell_bytes);
            let live = vec![0; if moment == Moment::Marked { cells } else { 0 }];
            let (mut area, mut gap_start) = (
                Area { name, span, is_chosen: false, occupied: vec![0; cells], live, padding: 0, largest_gap: 0 },
                span.start,
            );
            for &used in used.iter().filter(|used| span.contains(used.start)) {
                core.tables.walk(used, |object, layout, size| {
                    if layout.form == Form::Filler {
                        area.padding += size;
                    } else {
                        area.largest_gap = area.largest_gap.max(object.address() - gap_start);
                        gap_start = object.address() + size;
                        area.add(Span::at(object.address(), size), cell_bytes, is_live(core, object));
                    }
                });
            }
            if name == "humongous" {
                area.padding = span.end - gap_start;
            }
            area.largest_gap = area.largest_gap.max(span.end - gap_start);
            area
        };
        Map { moment, cell_bytes, areas: areas.into_iter().map(survey).collect() }
    }

    /// Marks the regions that the present pause evacuates.
    pub(crate) fn mark_chosen(&mut self, core: &Core) {
        for area in &mut self.areas {
            area.is_chosen = core.tables.zones.flags_at(area.span.start) & zones::COLLECTED != 0;
        }
    }
}

/// What marking does not cover counts as live.
fn is_live(core: &Core, object: crate::ObjRef) -> bool {
    let narrow = core.tables.encoding.encode(Some(object));
    !core.tables.zones.is_markable(narrow) || core.tables.bitmap.is_marked(narrow as usize)
}

impl Area {
    fn add(&mut self, object: Span, cell_bytes: usize, is_live: bool) {
        for (index, piece) in pieces(self.span.start, object, cell_bytes) {
            self.occupied[index] += piece.bytes();
            if let Some(live) = self.live.get_mut(index).filter(|_| is_live) {
                *live += piece.bytes();
            }
        }
    }
}
