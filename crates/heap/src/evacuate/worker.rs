//! One worker of an evacuation: the copy loop.

use std::sync::atomic::Ordering::Relaxed;

use super::buffer::{Buffer, Generation};
use super::{Outcome, Shared};
use crate::address::Slot;
use crate::references::{Discovered, Reach};
use crate::tables::layouts::{self, Form, Layout};
use crate::tables::remsets::Remsets;
use crate::tables::{Tables, zones};
use crate::work::trace::{Bulk, SHORT_ARRAY, Stack, Task, Tracer};
use crate::{Address, ObjRef, RootVisitor, Span, Strength, header};

/// Small objects are copied in whole steps of this size, so a buffer must have this much to spare.
const STEP: usize = 32;

/// `REGIONS` is true for G1, whose zones have more kinds than collected and not.
pub struct Evacuator<'a, const REGIONS: bool> {
    tables: Tables,
    stack: Stack,
    /// By generation.
    buffers: [Buffer; 2],
    threshold: u8,
    bystanders: Bystanders,
    discovered: Discovered,
    outcome: Outcome,
    shared: &'a Shared<'a>,
}

/// Takes note of references to the regions that are not collected now, but may be freed or collected later.
struct Bystanders {
    remsets: Option<Remsets>,
    sightings: Vec<u32>,
}

impl Bystanders {
    #[inline(never)]
    fn note(&mut self, tables: &Tables, slot: Slot, narrow: u32, flags: u8) {
        if let Some(remsets) = self.remsets.filter(|_| flags & zones::TRACKED != 0) {
            return remsets.add(slot, narrow);
        }
        tables.zones.note_seen(narrow);
        if tables.zones.flags_at(slot.0) & zones::YOUNG == 0 {
            tables.cards.dirty(slot);
            self.sightings.push(narrow);
        }
    }

    /// Whether a slot that holds `narrow` must become a task.
    #[inline(always)]
    fn is_collected<const REGIONS: bool>(&mut self, tables: &Tables, slot: Slot, narrow: u32) -> bool {
        let flags = tables.zones.flags(narrow);
        if REGIONS && flags & (zones::TRACKED | zones::WATCHED) != 0 {
            self.note(tables, slot, narrow, flags);
        }
        flags & zones::COLLECTED != 0
    }
}

/// Where an object whose header is `header` has gone, if anywhere.
#[inline(always)]
fn destination(narrow: u32, header: u64) -> Option<u32> {
    if header::is_forwarded(header) {
        Some(header::payload(header))
    } else {
        (header & header::SELF_FORWARDED != 0).then_some(narrow)
    }
}

/// Replaces a header, or returns the one that another worker has put there first.
#[inline(always)]
fn claim<const SHARED: bool>(object: ObjRef, old: u64, new: u64) -> Result<u64, u64> {
    if SHARED {
        return object.header_word().compare_exchange(old, new, Relaxed, Relaxed);
    }
    object.set_header(new);
    Ok(old)
}

/// Copies `bytes`, and with `OVERSHOOT` perhaps up to a [`STEP`] more.
#[inline(always)]
fn copy<const OVERSHOOT: bool>(from: Address, to: Address, bytes: usize) {
    // SAFETY: the target is this worker's own, with a step to spare if it overshoots, and the heap's mapping has as
    // much slack. The only bytes of the source that another worker may write are ones that are not kept.
    let copy = |offset: usize, count: usize| unsafe {
        (to + offset).as_ptr::<u8>().copy_from_nonoverlapping((from + offset).as_ptr(), count);
    };
    if OVERSHOOT && bytes <= 2 * STEP {
        copy(0, STEP);
        if bytes > STEP {
            copy(STEP, STEP);
        }
    } else {
        copy(0, bytes);
    }
}

impl<'a, const REGIONS: bool> Evacuator<'a, REGIONS> {
    pub(super) fn new(shared: &'a Shared<'a>) -> Self {
        Self {
            tables: shared.core.tables,
            stack: Stack::default(),
            buffers: [Generation::Young, Generation::Old].map(Buffer::new),
            threshold: shared.order.threshold,
            bystanders: Bystanders { remsets: shared.order.remsets, sightings: Vec::new() },
            discovered: Discovered::default(),
            outcome: Outcome::default(),
            shared,
        }
    }

    pub fn finish(mut self) -> Outcome {
        let [_, promoted] = self.buffers.each_mut().map(|buffer| buffer.retire(self.shared.order.destinations));
        Outcome { promoted, sightings: self.bystanders.sightings, ..self.outcome }
    }

    /// Notes that a root refers to `object`, and returns the flags of its zone.
    #[inline(always)]
    pub fn sight_root(&self, object: ObjRef) -> u8 {
        let flags = self.tables.zones.flags_at(object.address());
        if REGIONS && flags & zones::UNSEEN != 0 {
            self.tables.zones.note_seen(self.tables.encoding.encode(Some(object)));
        }
        flags
    }

    #[inline(always)]
    fn generation_for(&self, narrow: u32, header: u64) -> Generation {
        let is_old = REGIONS && self.tables.zones.flags(narrow) & zones::YOUNG == 0;
        if is_old || header::age(header) >= self.threshold { Generation::Old } else { Generation::Young }
    }

    /// Where an object in a collected zone is from now on.
    #[inline(always)]
    fn forward<const SHARED: bool>(&mut self, narrow: u32) -> u32 {
        let encoding = self.tables.encoding;
        let from = encoding.object(narrow);
        let header = from.header();
        if let Some(moved) = destination(narrow, header) {
            return moved;
        }
        let layout = self.tables.layouts.of(header);
        let size = layout.size_of(from, header, encoding);
        let generation = self.generation_for(narrow, header);
        let room = &mut self.buffers[generation as usize].room;
        let to = Span::at(room.start, size);
        if to.end + STEP > room.end {
            return self.forward_slowly(from, header, size);
        }
        copy::<true>(from.address(), to.start, size);
        let moved = encoding.granule(to.start) as u32;
        if let Err(rival) = claim::<SHARED>(from, header, header::forwarding(moved)) {
            return destination(narrow, rival).unwrap_or(narrow);
        }
        room.start = to.end;
        self.adopt(from, to, header, layout, generation);
        moved
    }

    /// Finds room for an object that does not fit in its buffer, or leaves it where it is.
    #[inline(never)]
    fn forward_slowly(&mut self, from: ObjRef, header: u64, size: usize) -> u32 {
        let (narrow, layout) = (self.tables.encoding.encode(Some(from)), self.tables.layouts.of(header));
        let room = self.find_room(self.generation_for(narrow, header), size);
        let claimed = room.map_or(header | header::SELF_FORWARDED, |(to, _)| {
            header::forwarding(self.tables.encoding.granule(to.start) as u32)
        });
        // Claiming first spares the loser of a race from copying a large array in vain.
        if let Err(rival) = claim::<true>(from, header, claimed) {
            if let Some((to, generation)) = room {
                self.buffers[generation as usize].undo(self.shared.order.destinations, to);
            }
            return destination(narrow, rival).unwrap_or(narrow);
        }
        if let Some((to, generation)) = room {
            copy::<false>(from.address(), to.start, size);
            self.adopt(from, to, header, layout, generation);
        } else {
            self.outcome.stayed.push(from);
            self.scan(from, from, layout);
        }
        destination(narrow, claimed).unwrap_or(narrow)
    }

    fn find_room(&mut self, generation: Generation, size: usize) -> Option<(Span, Generation)> {
        let destinations = self.shared.order.destinations;
        let [young, old] = &mut self.buffers;
        if generation == Generation::Young {
            if let Some(room) = young.allocate(destinations, size, false) {
                return Some((room, generation));
            }
            self.outcome.overflowed = true;
            if young.is_exhausted() {
                self.threshold = 0;
            }
        }
        let every = self.shared.core.config.stress.fail_promotion_every;
        if every != 0 && (self.shared.promotions.fetch_add(1, Relaxed) + 1).is_multiple_of(every) {
            return None;
        }
        Some((old.allocate(destinations, size, every != 0)?, Generation::Old))
    }

    /// Completes a copy that this worker has made and claimed.
    #[inline(always)]
    fn adopt(&mut self, from: ObjRef, to: Span, header: u64, layout: &Layout, generation: Generation) {
        let copy = ObjRef::at(to.start);
        if generation == Generation::Old {
            copy.set_header(header);
            self.tables.starts.record(to);
        } else {
            let header = header::older(header);
            copy.set_header(header);
            self.outcome.bytes_by_age[usize::from(header::age(header))] += to.bytes();
        }
        self.scan(from, copy, layout);
    }

    /// Queues the slots of `copy`. Their values are read from the original, which need not wait for the copying.
    #[inline(always)]
    fn scan(&mut self, original: ObjRef, copy: ObjRef, layout: &Layout) {
        if layout.form == Form::Plain {
            let Self { stack, tables, bystanders, .. } = self;
            stack.push_fields(layout.mask, |offset| {
                let slot = copy.slot(offset);
                (Task::at(slot.0), bystanders.is_collected::<REGIONS>(tables, slot, original.slot(offset).load()))
            });
        } else if layout.form != Form::PrimitiveArray {
            self.scan_rare(copy, layout);
        }
    }

    #[inline(never)]
    fn scan_rare(&mut self, object: ObjRef, layout: &Layout) {
        if layout.form == Form::ReferenceArray {
            return self.follow_elements(layouts::elements(object));
        }
        if layout.form == Form::Reference {
            let referent = layout.referent(object);
            let is_collected = self.tables.zones.flags(referent.load()) & zones::COLLECTED != 0;
            if !is_collected || !self.discovered.add(object, layout, self.shared.soft) {
                self.follow(referent);
            }
        }
        layout.fields(object, |slot| self.follow(slot));
    }

    #[inline(always)]
    fn follow_elements(&mut self, elements: Span) {
        if elements.bytes() <= SHORT_ARRAY {
            self.follow_slice(elements);
        } else {
            self.stack.push_elements(elements);
        }
    }

    #[inline(always)]
    fn follow_slice(&mut self, elements: Span) {
        let Self { stack, tables, bystanders, .. } = self;
        stack.push_slots(elements, |slot| {
            (Task::at(slot.0), bystanders.is_collected::<REGIONS>(tables, slot, slot.load()))
        });
    }

    /// Queues the slots under one batch of dirty cards. Referents count as strong, since their holders may be dead.
    #[inline(never)]
    pub fn scan_cards(&mut self, batch: usize) {
        let (tables, shared) = (self.tables, self.shared);
        for run in shared.cards.batch(tables, batch) {
            tables.walk(Span { start: tables.starts.before(run.start), end: run.end }, |object, layout, size| {
                if REGIONS && shared.skips_dead && tables.is_unmarked(tables.encoding.encode(Some(object))) {
                    return;
                }
                if layout.form == Form::Plain && object.address() >= run.start && object.address() + size <= run.end {
                    self.scan(object, object, layout);
                } else if layout.form == Form::ReferenceArray {
                    self.follow_elements(layouts::elements(object).within(run));
                } else {
                    // No slot may be queued twice, and the rest of this object may be in another run.
                    layout.slots(object, |slot| {
                        if run.contains(slot.0) {
                            self.follow(slot);
                        }
                    });
                }
            });
        }
    }
}

impl<const REGIONS: bool> Tracer for Evacuator<'_, REGIONS> {
    #[inline(always)]
    fn stack(&mut self) -> &mut Stack {
        &mut self.stack
    }

    #[inline(always)]
    fn target(&self, slot: Address) -> Address {
        self.tables.encoding.address(Slot(slot).load() as usize)
    }

    #[inline(always)]
    fn visit<const SHARED: bool>(&mut self, slot: Address) {
        let slot = Slot(slot);
        let moved = self.forward::<SHARED>(slot.load());
        slot.store(moved);
        // The slot may be young itself, but testing that would cost more than the store.
        if self.tables.zones.flags(moved) & zones::YOUNG != 0 {
            self.tables.cards.dirty(slot);
        }
    }

    #[inline(never)]
    fn visit_bulk(&mut self, bulk: Bulk) {
        let roots = &self.shared.roots;
        match bulk {
            Bulk::Elements(elements) => self.follow_slice(elements),
            Bulk::Job(job) if roots.jobs().contains(&job) => roots.visit(job, |it| it != Strength::Weak, self),
            Bulk::Job(job) => self.scan_cards(job - roots.jobs().end),
        }
    }
}

impl<const REGIONS: bool> RootVisitor for Evacuator<'_, REGIONS> {
    fn root(&mut self, slot: &mut Option<ObjRef>) {
        if slot.is_some_and(|object| self.sight_root(object) & zones::COLLECTED != 0) {
            let encoding = self.tables.encoding;
            *slot = encoding.decode(self.forward::<true>(encoding.encode(*slot)));
        }
    }
}

impl<const REGIONS: bool> Reach for Evacuator<'_, REGIONS> {
    fn discovered(&mut self) -> &mut Discovered {
        &mut self.discovered
    }

    #[inline]
    fn reached(&self, narrow: u32) -> Option<u32> {
        if self.tables.zones.flags(narrow) & zones::COLLECTED == 0 {
            return Some(narrow);
        }
        destination(narrow, self.tables.encoding.object(narrow).header())
    }

    #[inline(always)]
    fn follow(&mut self, slot: Slot) {
        let wanted = self.bystanders.is_collected::<REGIONS>(&self.tables, slot, slot.load());
        self.stack.push_if(Task::at(slot.0), wanted);
    }
}
