//! Marking: setting the bits of all that is reachable in the markable zones, in a pause or alongside the program.
//!
//! A task is an object that was unmarked when a reference to it was read. Shapes are marked too: the first sight of
//! one that can die makes it live, and the root slots that it owns become roots.

use std::sync::atomic::Ordering::Relaxed;

use crate::address::Slot;
use crate::heap::Core;
use crate::pause::Record;
use crate::references::{self, Discovered, Reach, SoftPolicy};
use crate::tables::Tables;
use crate::tables::layouts::{self, Form, Layout};
use crate::work::trace::{Bulk, Crew, SHORT_ARRAY, Stack, Task, Tracer};
use crate::{Address, Encoding, MB, ObjRef, RootVisitor, ShapeId, Span, Strength, World, header};

/// Marking reads its tables at random. Below this many bytes of objects, the TLB covers their small pages.
const LARGE_MARKING: usize = 3072 * MB;

/// The work that a marking has yet to do, which outlasts its workers.
#[derive(Default)]
pub struct Backlog {
    stack: Stack,
    discovered: Discovered,
}

impl Backlog {
    pub fn append(&mut self, other: &mut Self) {
        self.stack.append(&mut other.stack);
        self.discovered.append(&mut other.discovered);
    }
}

pub struct Marker<'a> {
    tables: Tables,
    pub backlog: Backlog,
    soft: SoftPolicy,
    core: &'a Core,
}

/// The task that a field value needs, if any.
#[inline(always)]
fn task_for(tables: &Tables, narrow: u32) -> Option<Task> {
    tables.is_unmarked(narrow).then(|| Task::at(tables.encoding.address(narrow as usize)))
}

impl<'a> Marker<'a> {
    pub fn team(core: &'a Core, size: usize, soft: SoftPolicy) -> Vec<Self> {
        (0..size).map(|_| Self { tables: core.tables, backlog: Backlog::default(), soft, core }).collect()
    }

    #[inline(always)]
    pub fn push(&mut self, narrow: u32) {
        if let Some(task) = task_for(&self.tables, narrow) {
            self.backlog.stack.push(task);
        }
    }

    pub fn push_object(&mut self, object: ObjRef) {
        self.push(self.tables.encoding.encode(Some(object)));
    }

    #[cold]
    fn revive(&mut self, shape: ShapeId) {
        if !self.tables.layouts.get(shape).live.swap(true, Relaxed) {
            self.core.roots.for_each_owned(shape, |object| self.push_object(object));
        }
    }

    #[inline(always)]
    fn scan(&mut self, tables: &Tables, object: ObjRef, layout: &Layout, discovers: bool) {
        if !layout.live.load(Relaxed)
            && let Some(shape) = ShapeId::new(header::shape(object.header()))
        {
            self.revive(shape);
        }
        if layout.form == Form::Plain {
            self.scan_plain(tables, object, layout);
        } else if layout.form != Form::PrimitiveArray {
            self.scan_rare(object, layout, discovers);
        }
    }

    #[inline(always)]
    fn scan_plain(&mut self, tables: &Tables, object: ObjRef, layout: &Layout) {
        self.backlog.stack.push_fields(layout.near, |offset| task_for(tables, object.slot(offset).load()));
    }

    #[inline(never)]
    fn scan_rare(&mut self, object: ObjRef, layout: &Layout, discovers: bool) {
        if layout.form == Form::ReferenceArray {
            let elements = layouts::elements(object);
            // Only markable objects are sure to stay in place while a task waits.
            return if discovers && elements.bytes() > SHORT_ARRAY {
                self.backlog.stack.push_elements(elements);
            } else {
                self.visit_bulk(Bulk::Elements(elements));
            };
        }
        if layout.form == Form::Reference {
            let referent = layout.referent(object).load();
            if self.tables.is_unmarked(referent)
                && !(discovers && self.backlog.discovered.add(object, layout, self.soft, self.tables.encoding))
            {
                self.push(referent);
            }
        }
        if let Some(described) = layout.described(object) {
            self.shape(described);
        }
        layout.fields(object, |slot| self.follow(slot));
    }

    /// Takes every object that starts in `span` as a root, and returns the end of the last.
    pub fn scan_as_roots(&mut self, span: Span) -> Address {
        let tables = self.tables;
        tables.walk(span, |object, layout, _| self.scan(&tables, object, layout, false))
    }
}

impl Tracer for Marker<'_> {
    #[inline(always)]
    fn stack(&mut self) -> &mut Stack {
        &mut self.backlog.stack
    }

    #[inline(always)]
    fn tables(&self) -> Tables {
        self.tables
    }

    #[inline(always)]
    fn target(_: Encoding, object: Address) -> Address {
        object
    }

    #[inline(always)]
    fn visit<const SHARED: bool>(&mut self, tables: &Tables, _: Address, object: ObjRef) {
        let (granule, layout) = (tables.encoding.granule(object.address()), tables.layouts.of(object.header()));
        if layout.form == Form::Plain && layout.live.load(Relaxed) {
            if tables.bitmap.mark_small::<SHARED>(granule, layout.size as usize >> tables.encoding.shift) {
                self.scan_plain(tables, object, layout);
            }
        } else if tables.bitmap.mark::<SHARED>(granule, tables.measure(object).1 >> tables.encoding.shift) {
            self.scan(tables, object, layout, true);
        }
    }

    #[inline(never)]
    fn visit_bulk(&mut self, bulk: Bulk) {
        let Bulk::Elements(elements) = bulk else { unreachable!("roots are queued before marking starts") };
        let (tables, mut latest) = (self.tables, 0);
        self.backlog.stack.push_slots(
            elements,
            1,
            #[inline(always)]
            |slot| {
                // An object stays unmarked while it waits, so a row of references to it would each queue it.
                let narrow = slot.load();
                if std::mem::replace(&mut latest, narrow) == narrow { None } else { task_for(&tables, narrow) }
            },
        );
    }
}

impl RootVisitor for Marker<'_> {
    fn root(&mut self, slot: &mut Option<ObjRef>) {
        self.push(self.tables.encoding.encode(*slot));
    }

    fn shape(&mut self, shape: ShapeId) {
        if !self.tables.layouts.get(shape).live.load(Relaxed) {
            self.revive(shape);
        }
    }
}

impl Reach for Marker<'_> {
    fn discovered(&mut self) -> &mut Discovered {
        &mut self.backlog.discovered
    }

    #[inline]
    fn reached(&self, narrow: u32) -> Option<u32> {
        (!self.tables.is_unmarked(narrow)).then_some(narrow)
    }

    #[inline(always)]
    fn follow(&mut self, slot: Slot) {
        self.push(slot.load());
    }
}

fn keep_pinned(core: &Core, marker: &mut Marker<'_>) {
    let pinned = core.shapes.lock().pinned();
    pinned.into_iter().for_each(|shape| marker.shape(shape));
}

/// Makes marking cover `spans`, and queues the roots.
pub fn start(world: &World<'_>, spans: &[Span], markers: &mut [Marker<'_>]) {
    let core = world.core;
    core.tables.zones.set_markable(core.memory.span(), spans.iter().copied());
    if core.config.huge_pages && spans.iter().map(|span| span.bytes()).sum::<usize>() >= LARGE_MARKING {
        core.tables.prefer_huge_marks(core.memory.span());
    }
    core.shapes.lock().start_marking();
    keep_pinned(core, &mut markers[0]);
    let roots = world.roots();
    core.gang.for_each(markers, roots.jobs().end, |marker, job| roots.visit(job, |it| it == Strength::Strong, marker));
}

/// Traces what is queued, settles references and weak roots, and unloads the shapes that were not reached.
pub fn finish(world: &World<'_>, markers: &mut [Marker<'_>], record: &mut Record) {
    let core = world.core;
    keep_pinned(core, &mut markers[0]);
    Crew::in_pause(&core.gang).trace(markers);
    record.collection.workers = markers.len();
    record.step(core, "Mark");

    record.collection.references = references::process(core, markers);
    record.step(core, "Reference Processing");
    let blocks = core.roots.blocks();
    core.gang
        .for_each(markers, blocks.len(), |marker, at| references::settle_weak_roots(core.tables, marker, blocks[at]));
    record.step(core, "Weak Roots");
    if !record.collection.maps.is_empty() {
        record.collection.maps.push(crate::map::Map::take(core, crate::map::Moment::Marked));
    }

    let dead = core.shapes.lock().take_dead();
    core.runtime.unload(&dead);
    core.roots.free_owned(&dead);
    record.step(core, "Class Unloading");
}

/// Marks all that is live in `spans`, which are all that the heap uses, within one pause.
pub fn whole_heap(world: &World<'_>, spans: &[Span], workers: usize, clear_soft: bool, record: &mut Record) {
    let core = world.core;
    record.collection.interrupted_cycle = core.cycle.abandon(world);
    let soft = if clear_soft { SoftPolicy::CLEAR_ALL } else { core.soft_clock.lock().policy() };
    let mut markers = Marker::team(core, workers, soft);
    start(world, spans, &mut markers);
    finish(world, &mut markers, record);
}

/// Forgets a marking whose dead objects are all gone.
pub fn reset(core: &Core, spans: &[Span]) {
    core.tables.zones.set_markable(core.memory.span(), []);
    spans.iter().for_each(|&span| core.tables.bitmap.clear(span));
    core.shapes.lock().recycle();
}
