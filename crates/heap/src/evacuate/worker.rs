//! One worker of an evacuation: the copy loop.

use std::sync::atomic::Ordering::Relaxed;

use super::buffer::{Buffer, Destinations, Generation};
use super::cards::fetch_ahead;
use super::{Geography, Outcome, Shared};
use crate::address::Slot;
use crate::cpu::{self, Lookahead};
use crate::references::{Discovered, Reach};
use crate::tables::layouts::{self, Form, Layout};
use crate::tables::remsets::Remsets;
use crate::tables::{Tables, cards, zones};
use crate::work::trace::{Bulk, SHORT_ARRAY, Stack, Task, Tracer};
use crate::{Address, Encoding, ObjRef, RootVisitor, Span, Strength, header};

/// Small objects are copied in whole steps of this size, so a buffer must have this much to spare.
const STEP: usize = 32;

/// `REGIONS` is true for G1, whose zones have more kinds than collected and not.
pub struct Evacuator<'a, const REGIONS: bool> {
    tables: Tables,
    stack: Stack,
    /// By generation.
    buffers: [Buffer; 2],
    destinations: &'a mut dyn Destinations,
    threshold: u8,
    filter: Filter,
    discovered: Discovered,
    outcome: Outcome,
    /// Whether a root of the present job refers to an object that the next young collection may move or free.
    has_root_at_risk: bool,
    shared: &'a Shared<'a>,
}

/// Decides which slots need a task. Under G1 it also takes note of references to the regions that are not collected
/// now, but may be freed or collected later.
struct Filter {
    tables: Tables,
    /// No lower reference needs a task. Without regions, all others are young.
    lowest: u32,
    remsets: Option<Remsets>,
    sightings: Vec<u32>,
}

impl Filter {
    #[inline(never)]
    fn note(&mut self, slot: Slot, narrow: u32, flags: u8) {
        if let Some(remsets) = self.remsets.as_ref().filter(|_| flags & zones::TRACKED != 0) {
            return remsets.add(slot, narrow);
        }
        self.tables.zones.note_seen(narrow);
        if self.tables.zones.flags_at(slot.0) & zones::YOUNG == 0 {
            self.tables.cards.dirty(slot);
            self.sightings.push(narrow);
        }
    }

    #[inline(always)]
    fn is_young<const REGIONS: bool>(&self, tables: &Tables, narrow: u32) -> bool {
        if REGIONS { tables.zones.flags(narrow) & zones::YOUNG != 0 } else { narrow >= self.lowest }
    }

    /// The task that a slot which holds `narrow`, and has not been updated, needs.
    #[inline(always)]
    fn task_for<const REGIONS: bool>(&mut self, tables: &Tables, slot: Slot, narrow: u32) -> Option<Task> {
        if !REGIONS {
            return (narrow >= self.lowest).then_some(Task::at(slot.0));
        }
        let flags = tables.zones.flags(narrow);
        if flags & zones::COLLECTED != 0 {
            return Some(Task::at(slot.0));
        }
        if flags & (zones::TRACKED | zones::WATCHED) != 0 {
            self.note(slot, narrow, flags);
        }
        None
    }
}

/// Where an object that a worker has claimed is now.
#[inline(always)]
fn destination(narrow: u32, header: u64) -> u32 {
    if header::is_forwarded(header) { header::payload(header) } else { narrow }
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

/// Copies `bytes`, and perhaps up to a [`STEP`] more.
#[inline(always)]
fn copy_small(from: Address, to: Address, bytes: usize) {
    // SAFETY: the target is this worker's own, with a step to spare, and the heap's mapping has as
    // much slack. The only bytes of the source that another worker may write are ones that are not kept.
    let copy = |offset: usize, count: usize| unsafe {
        (to + offset).as_ptr::<u8>().copy_from_nonoverlapping((from + offset).as_ptr(), count);
    };
    if bytes <= 2 * STEP {
        copy(0, STEP);
        if bytes > STEP {
            copy(STEP, STEP);
        }
    } else {
        copy(0, bytes);
    }
}

impl<'a, const REGIONS: bool> Evacuator<'a, REGIONS> {
    pub(super) fn new(shared: &'a Shared<'a>, destinations: &'a mut dyn Destinations) -> Self {
        let tables = shared.core.tables;
        let (lowest, remsets) = match shared.order.geography {
            Geography::Contiguous { young } => (young, None),
            Geography::Regions { lowest, remsets } => (lowest, remsets),
        };
        let lowest = tables.encoding.granule(lowest) as u32;
        Self {
            tables,
            stack: Stack::default(),
            buffers: [Generation::Young, Generation::Old].map(Buffer::new),
            destinations,
            threshold: shared.order.threshold,
            filter: Filter { tables, lowest, remsets, sightings: Vec::new() },
            discovered: Discovered::default(),
            outcome: Outcome::default(),
            has_root_at_risk: false,
            shared,
        }
    }

    pub fn finish(mut self) -> Outcome {
        let [_, promoted] = self.buffers.each_mut().map(|buffer| buffer.retire(self.destinations));
        Outcome { promoted, sightings: self.filter.sightings, ..self.outcome }
    }

    /// Notes that a root refers to `object`, and returns the flags of its zone.
    #[inline(always)]
    fn sight_root(&self, object: ObjRef) -> u8 {
        let flags = self.tables.zones.flags_at(object.address());
        if REGIONS && flags & zones::UNSEEN != 0 {
            self.tables.zones.note_seen(self.tables.encoding.encode(Some(object)));
        }
        flags
    }

    #[inline(always)]
    fn generation_for(&self, tables: &Tables, from: ObjRef, header: u64) -> Generation {
        let is_old = REGIONS && !self.filter.is_young::<REGIONS>(tables, tables.encoding.encode(Some(from)));
        if header::is_as_old_as(header, self.threshold) || is_old { Generation::Old } else { Generation::Young }
    }

    /// Where an object in a collected zone is from now on, and whether that is young.
    #[inline(always)]
    fn forward<const SHARED: bool>(&mut self, tables: &Tables, from: ObjRef) -> (u32, bool) {
        let header = from.header();
        let moved = if header::is_claimed(header) {
            destination(tables.encoding.encode(Some(from)), header)
        } else {
            let layout = tables.layouts.of(header);
            // Plain objects get a copy of the fast path for each generation, with nothing left to test.
            let copied = match (layout.form == Form::Plain, self.generation_for(tables, from, header)) {
                (true, Generation::Old) => self.copy::<SHARED, true>(tables, from, header, layout, Generation::Old),
                (true, young) => self.copy::<SHARED, true>(tables, from, header, layout, young),
                (false, generation) => self.copy::<SHARED, false>(tables, from, header, layout, generation),
            };
            if let Some(copied) = copied {
                return copied;
            }
            self.forward_slowly(from)
        };
        (moved, self.filter.is_young::<REGIONS>(tables, moved))
    }

    /// Copies an object, unless its buffer is full or another worker is quicker.
    #[inline(always)]
    fn copy<const SHARED: bool, const PLAIN: bool>(
        &mut self,
        tables: &Tables,
        from: ObjRef,
        header: u64,
        layout: &Layout,
        generation: Generation,
    ) -> Option<(u32, bool)> {
        let size = if PLAIN { layout.size as usize } else { layout.size_of(from, header, tables.encoding) };
        let room = &mut self.buffers[generation as usize].room;
        let to = Span::at(room.start, size);
        if to.end + STEP > room.end {
            return None;
        }
        copy_small(from.address(), to.start, size);
        let moved = tables.encoding.granule(to.start) as u32;
        claim::<SHARED>(from, header, header::forwarding(moved)).ok()?;
        room.start = to.end;
        let copy = self.adopt(tables, to, header, generation);
        if PLAIN {
            self.scan_plain(tables, from, copy, layout);
        } else if layout.form != Form::PrimitiveArray {
            self.scan(copy, layout);
        }
        Some((moved, generation == Generation::Young))
    }

    /// Finds room for an object that does not fit in its buffer, or leaves it where it is.
    #[inline(never)]
    fn forward_slowly(&mut self, from: ObjRef) -> u32 {
        let (tables, header) = (self.tables, from.header());
        let (narrow, layout) = (tables.encoding.encode(Some(from)), tables.layouts.of(header));
        if header::is_claimed(header) {
            return destination(narrow, header);
        }
        let size = layout.size_of(from, header, tables.encoding);
        self.stack.spend(size);
        let room = self.find_room(self.generation_for(&tables, from, header), size);
        let claimed = room.map_or(header | header::SELF_FORWARDED, |(to, _)| {
            header::forwarding(self.tables.encoding.granule(to.start) as u32)
        });
        // Claiming first spares the loser of a race from copying a large array in vain.
        if let Err(rival) = claim::<true>(from, header, claimed) {
            if let Some((to, generation)) = room {
                self.buffers[generation as usize].undo(self.destinations, to);
            }
            return destination(narrow, rival);
        }
        if let Some((to, generation)) = room {
            // An array of references is about to be scanned, so only primitives bypass the cache.
            let is_cold = layout.form == Form::PrimitiveArray;
            // SAFETY: the room is this worker's own, and no worker reads the original again, apart from its header.
            unsafe { cpu::move_bytes(Span::at(from.address(), size), to.start, is_cold) };
            let copy = self.adopt(&tables, to, header, generation);
            self.scan(copy, layout);
        } else {
            self.outcome.stayed.push(from);
            self.scan(from, layout);
        }
        destination(narrow, claimed)
    }

    fn find_room(&mut self, generation: Generation, size: usize) -> Option<(Span, Generation)> {
        let [young, old] = &mut self.buffers;
        if generation == Generation::Young {
            if let Some(room) = young.allocate(self.destinations, size, false) {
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
        Some((old.allocate(self.destinations, size, every != 0)?, Generation::Old))
    }

    /// Completes a copy that this worker has made and claimed.
    #[inline(always)]
    fn adopt(&mut self, tables: &Tables, to: Span, header: u64, generation: Generation) -> ObjRef {
        let copy = ObjRef::at(to.start);
        if generation == Generation::Old {
            // An age tells an old object from one that is new, if it is ever evacuated again.
            copy.set_header(if REGIONS { header::older(header) } else { header });
            tables.starts.record(to);
            self.outcome.promoted_at_once += if header::age(header) == 0 { to.bytes() } else { 0 };
        } else {
            let header = header::older(header);
            copy.set_header(header);
            self.outcome.bytes_by_age[usize::from(header::age(header))] += to.bytes();
        }
        copy
    }

    /// Queues the slots of `copy`. Their values are read from the original, which need not wait for the copying.
    #[inline(always)]
    fn scan_plain(&mut self, tables: &Tables, original: ObjRef, copy: ObjRef, layout: &Layout) {
        let Self { stack, filter, .. } = self;
        stack.push_fields(layout.near, |offset| {
            filter.task_for::<REGIONS>(tables, copy.slot(offset), original.slot(offset).load())
        });
    }

    #[inline(never)]
    fn scan(&mut self, object: ObjRef, layout: &Layout) {
        if layout.form == Form::ReferenceArray {
            return self.follow_elements(layouts::elements(object));
        }
        if layout.form == Form::Reference {
            let referent = layout.referent(object);
            let is_collected = self.tables.zones.flags(referent.load()) & zones::COLLECTED != 0;
            if !is_collected || !self.discovered.add(object, layout, self.shared.soft, self.tables.encoding) {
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
        let Self { stack, tables, filter, .. } = self;
        if REGIONS && let Some(remsets) = &filter.remsets {
            remsets.add_all(elements);
        }
        stack.push_slots(
            elements,
            filter.lowest,
            #[inline(always)]
            |slot| {
                let narrow = slot.load();
                // Those into tracked zones have been seen to.
                if REGIONS && tables.zones.flags(narrow) & (zones::COLLECTED | zones::WATCHED) == 0 {
                    return None;
                }
                filter.task_for::<REGIONS>(tables, slot, narrow)
            },
        );
    }

    /// Queues the slots under one batch of dirty cards. Referents count as strong, since their holders may be dead.
    #[inline(never)]
    pub fn scan_cards(&mut self, batch: usize) {
        let encoding = self.tables.encoding;
        cpu::specialised(
            self,
            encoding,
            #[inline(always)]
            |it, encoding| it.scan_runs(it.tables.with_encoding(encoding), batch),
        );
    }

    #[inline(always)]
    fn scan_runs(&mut self, tables: Tables, batch: usize) {
        let shared = self.shared;
        let may_be_dead = !shared.order.unreclaimed.is_empty();
        let runs = shared.cards.batch(batch);
        for (index, &run) in runs.iter().enumerate() {
            fetch_ahead(tables, runs, index);
            let (mut lookahead, is_long) = (Lookahead::default(), run.bytes() > 2 * cards::BYTES);
            tables.walk(
                Span { start: tables.starts.before(run.start), end: run.end },
                #[inline(always)]
                |object, layout, size| {
                    if is_long {
                        lookahead.pass(object.address());
                    }
                    if may_be_dead
                        && shared.order.unreclaimed.contains(object.address())
                        && tables.is_unmarked(tables.encoding.encode(Some(object)))
                    {
                        return;
                    }
                    if layout.form == Form::Plain && object.address() >= run.start && object.address() + size <= run.end
                    {
                        self.scan_plain(&tables, object, object, layout);
                    } else if layout.form == Form::ReferenceArray {
                        self.follow_elements(layouts::elements(object).within(run));
                    } else if layout.form != Form::PrimitiveArray {
                        // No slot may be queued twice, and the rest of this object may be in another run.
                        layout.slots(object, |slot| {
                            if run.contains(slot.0) {
                                self.follow(slot);
                            }
                        });
                    }
                },
            );
        }
    }
}

impl<const REGIONS: bool> Tracer for Evacuator<'_, REGIONS> {
    #[inline(always)]
    fn stack(&mut self) -> &mut Stack {
        &mut self.stack
    }

    #[inline(always)]
    fn tables(&self) -> Tables {
        self.tables
    }

    #[inline(always)]
    fn target(encoding: Encoding, slot: Address) -> Address {
        encoding.address(Slot(slot).load() as usize)
    }

    #[inline(always)]
    fn visit<const SHARED: bool>(&mut self, tables: &Tables, slot: Address, target: ObjRef) {
        let (moved, is_young) = self.forward::<SHARED>(tables, target);
        Slot(slot).store(moved);
        // The slot may be young itself, but testing that would cost more than the store.
        if is_young {
            tables.cards.dirty(Slot(slot));
        }
    }

    #[inline(never)]
    fn visit_bulk(&mut self, bulk: Bulk) {
        let roots = &self.shared.roots;
        match bulk {
            Bulk::Elements(elements) => self.follow_slice(elements),
            Bulk::Job(job) if roots.jobs().contains(&job) => {
                self.has_root_at_risk = false;
                roots.visit(job, |it| it != Strength::Weak, self);
                roots.mutator(job).inspect(|mutator| mutator.set_settled(!self.has_root_at_risk));
            }
            Bulk::Job(job) => self.scan_cards(job - roots.jobs().end),
        }
    }
}

impl<const REGIONS: bool> RootVisitor for Evacuator<'_, REGIONS> {
    fn root(&mut self, slot: &mut Option<ObjRef>) {
        let (tables, Some(object)) = (self.tables, *slot) else { return };
        let flags = self.sight_root(object);
        if flags & zones::COLLECTED == 0 {
            self.has_root_at_risk |= flags & zones::AT_RISK != 0;
            return;
        }
        let (moved, is_young) = if self.shared.is_alone {
            self.forward::<false>(&tables, object)
        } else {
            self.forward::<true>(&tables, object)
        };
        *slot = tables.encoding.decode(moved);
        self.has_root_at_risk |= is_young;
    }
}

impl<const REGIONS: bool> Reach for Evacuator<'_, REGIONS> {
    fn discovered(&mut self) -> &mut Discovered {
        &mut self.discovered
    }

    #[inline]
    fn reached(&self, narrow: u32) -> Option<u32> {
        let flags = self.tables.zones.flags(narrow);
        if flags & zones::COLLECTED == 0 {
            return (flags & zones::UNSEEN == 0).then_some(narrow);
        }
        let header = self.tables.encoding.object(narrow).header();
        header::is_claimed(header).then(|| destination(narrow, header))
    }

    #[inline(always)]
    fn follow(&mut self, slot: Slot) {
        if let Some(task) = self.filter.task_for::<REGIONS>(&self.tables, slot, slot.load()) {
            self.stack.push(task);
        }
    }
}
