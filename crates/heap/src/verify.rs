//! The heap verifier. It is slow and plain, shares no tracing code with the collectors, and names what is broken.

use std::collections::HashSet;
use std::fmt;

use crate::address::Slot;
use crate::heap::Core;
use crate::tables::layouts::Form;
use crate::tables::{cards, zones};
use crate::{Address, ObjRef, RootVisitor, ShapeId, Span, World, header};

/// One bit for each granule of the heap.
struct GranuleSet<'a>(Vec<u64>, &'a Core);

impl<'a> GranuleSet<'a> {
    fn new(core: &'a Core) -> Self {
        Self(vec![0; (core.memory.span().bytes() >> core.tables.encoding.shift).div_ceil(64)], core)
    }

    fn index(&self, object: ObjRef) -> usize {
        (object.address() - self.1.memory.span().start) >> self.1.tables.encoding.shift
    }

    fn contains(&self, object: ObjRef) -> bool {
        self.1.memory.span().contains(object.address())
            && object.address().0.is_multiple_of(self.1.tables.encoding.alignment())
            && self.0[self.index(object) / 64] >> (self.index(object) % 64) & 1 != 0
    }

    fn insert(&mut self, object: ObjRef) -> bool {
        let (is_new, index) = (!self.contains(object), self.index(object));
        self.0[index / 64] |= 1 << (index % 64);
        is_new
    }
}

struct Verifier<'a> {
    core: &'a Core,
    when: &'a str,
    objects: GranuleSet<'a>,
    reached: GranuleSet<'a>,
    pending: Vec<ObjRef>,
    unloaded: HashSet<ShapeId>,
}

/// Panics unless the heap is sound. If `marked`, all that is reachable and markable must be marked.
pub fn heap(world: &World<'_>, when: &str, marked: bool) {
    let core = world.core;
    let (objects, reached, unloaded) = (GranuleSet::new(core), GranuleSet::new(core), core.shapes.lock().unloaded());
    let mut verifier = Verifier { core, when, objects, reached, pending: Vec::new(), unloaded };
    core.plan.used_spans().into_iter().for_each(|span| verifier.walk(span));
    let roots = world.roots();
    roots.jobs().for_each(|job| roots.visit(job, |_| true, &mut verifier));
    for block in roots.blocks.iter().filter(|block| !block.is_dirty()) {
        for (slot, _, object) in block.occupied() {
            let is_young = core.tables.zones.flags_at(object.address()) & zones::YOUNG != 0;
            verifier.require(!is_young, format_args!("{slot:?} holds the young {object:?}, but its block is clean"));
        }
    }
    while let Some(object) = verifier.pending.pop() {
        verifier.check_live(object, marked);
    }
}

impl Verifier<'_> {
    fn require(&self, holds: bool, otherwise: fmt::Arguments<'_>) {
        assert!(holds, "the heap is broken {}: {otherwise}", self.when);
    }

    fn walk(&mut self, span: Span) {
        let tables = self.core.tables;
        let mut next = span.start;
        while next < span.end {
            let (object, header) = (ObjRef::at(next), ObjRef::at(next).header());
            let (layout, size) = tables.measure(object);
            let is_valid = !header::is_forwarded(header)
                && header & header::SELF_FORWARDED == 0
                && (layout.form != Form::Filler || header::shape(header) == 0);
            self.require(is_valid, format_args!("{object:?} has the header {header:#x}"));
            self.require(size > 0 && next + size <= span.end, format_args!("{object:?} has {size} bytes, in {span:?}"));
            if layout.form != Form::Filler {
                self.objects.insert(object);
                self.check_starts(Span::at(next, size));
            }
            next += size;
        }
    }

    fn check_starts(&self, object: Span) {
        let tables = self.core.tables;
        if tables.zones.flags_at(object.start) & zones::YOUNG == 0 {
            for card in (object.start.align_up(cards::BYTES).0..object.end.0).step_by(cards::BYTES).map(Address) {
                let found = tables.starts.before(card);
                self.require(
                    found == object.start,
                    format_args!("the card at {card:?} in {object:?} leads to {found:?}"),
                );
            }
        }
    }

    fn check_live(&mut self, object: ObjRef, marked: bool) {
        let tables = self.core.tables;
        let (layout, shape) = (tables.layouts.of(object.header()), header::shape(object.header()));
        let is_unloaded =
            ShapeId::new(shape).iter().chain(&layout.described(object)).any(|it| self.unloaded.contains(it));
        self.require(!is_unloaded, format_args!("{object:?} of shape {shape} needs an unloaded shape"));
        let is_missed = marked && tables.is_unmarked(tables.encoding.encode(Some(object)));
        self.require(!is_missed, format_args!("{object:?} of shape {shape} is reachable but unmarked"));
        layout.slots(object, |slot| {
            if let Some(target) = tables.encoding.decode(slot.load()) {
                let holder = format_args!("offset {} of {object:?} (shape {shape})", slot.0 - object.address());
                self.reach(target, holder);
                self.require(
                    self.is_remembered(slot),
                    format_args!("{holder} holds {target:?}, but its card is clean"),
                );
            }
        });
    }

    fn is_remembered(&self, slot: Slot) -> bool {
        let tables = self.core.tables;
        let flags = tables.zones.flags(slot.load());
        tables.zones.flags_at(slot.0) & zones::YOUNG != 0
            || tables.cards.is_dirty(slot)
            || flags & (zones::YOUNG | zones::WATCHED) == 0
                && self
                    .core
                    .plan
                    .remsets()
                    .is_none_or(|sets| flags & zones::TRACKED == 0 || sets.covers(slot, slot.load()))
    }

    fn reach(&mut self, target: ObjRef, holder: fmt::Arguments<'_>) {
        self.require(self.objects.contains(target), format_args!("{holder} holds {target:?}, where no object starts"));
        if self.reached.insert(target) {
            self.pending.push(target);
        }
    }
}

impl RootVisitor for Verifier<'_> {
    fn root(&mut self, slot: &mut Option<ObjRef>) {
        if let Some(target) = *slot {
            self.reach(target, format_args!("the root at {slot:p}"));
        }
    }

    fn shape(&mut self, shape: ShapeId) {
        self.require(!self.unloaded.contains(&shape), format_args!("a root names the unloaded {shape:?}"));
    }
}
