//! The stopped world, in which collections run and are recorded.

use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use crate::event::{Collection, Kind, Pause, Snapshot, Times};
use crate::heap::Core;
use crate::map::{Map, Moment};
use crate::policy::Reason;
use crate::roots::Block;
use crate::tables::layouts::Form;
use crate::work::safepoint::Member;
use crate::{Cause, Event, Mutator, Obj, RootVisitor, Strength, os, verify};

/// A thread that takes part in safepoints.
#[derive(Clone, Copy)]
pub(crate) enum Participant {
    Mutator(NonNull<Mutator>),
    /// The thread of concurrent cycles, which has a poll word and no roots.
    Background(NonNull<AtomicU32>),
}

// SAFETY: other threads touch only the poll word, except in a pause, when the owner touches nothing.
unsafe impl Send for Participant {}
// SAFETY: as above.
unsafe impl Sync for Participant {}

impl Participant {
    /// Only for a pause.
    fn mutator(&self) -> Option<&Mutator> {
        let Self::Mutator(mutator) = self else { return None };
        // SAFETY: an attached mutator stays in place, and its thread is stopped or is this one.
        Some(unsafe { mutator.as_ref() })
    }
}

impl Member for Participant {
    fn word(&self) -> &AtomicU32 {
        // SAFETY: a participant stays in place until it has left the safepoint's list.
        unsafe {
            match self {
                Self::Mutator(mutator) => mutator.as_ref().poll_word(),
                Self::Background(word) => word.as_ref(),
            }
        }
    }

    fn out(&self) -> Option<&AtomicU32> {
        // SAFETY: as above.
        if let Self::Mutator(mutator) = self { Some(unsafe { &mutator.as_ref().out }) } else { None }
    }
}

/// Proof that every other attached thread is stopped. They resume when it is dropped.
pub struct World<'h> {
    pub(crate) core: &'h Core,
    participants: Vec<Participant>,
    pause: Pause,
}

impl Core {
    /// Stops the world, or waits out another thread's pause and returns nothing.
    pub fn try_stop(&self, word: &AtomicU32, operation: &'static str) -> Option<World<'_>> {
        let requested = self.now();
        let participants = self.safepoint.stop(word)?;
        let reached = self.now();
        let pause = Pause { operation, requested, reached, ended: reached, collections: Vec::new() };
        Some(World { core: self, participants, pause })
    }

    pub fn stop(&self, word: &AtomicU32, operation: &'static str) -> World<'_> {
        std::iter::repeat_with(|| self.try_stop(word, operation)).flatten().next().expect("the iterator is endless")
    }

    fn full_snapshot(&self) -> Snapshot {
        Snapshot { metadata: self.runtime.metadata_usage(), ..self.plan.snapshot() }
    }
}

/// Measures elapsed and processor time.
pub(crate) struct Stopwatch {
    pub start: Duration,
    cpu: (Duration, Duration),
}

impl Stopwatch {
    fn cpu(core: &Core) -> (Duration, Duration) {
        if core.config.cpu_times { os::cpu_times() } else { Default::default() }
    }

    pub fn start(core: &Core) -> Self {
        Self { start: core.now(), cpu: Self::cpu(core) }
    }

    pub fn read(&self, core: &Core) -> Times {
        let (user, system) = Self::cpu(core);
        let (user, system) = (user.saturating_sub(self.cpu.0), system.saturating_sub(self.cpu.1));
        Times { real: core.now() - self.start, user, system }
    }
}

/// A collection in progress.
pub(crate) struct Record {
    pub collection: Collection,
    watch: Stopwatch,
    step_start: Duration,
}

impl Record {
    pub fn begin(core: &Core, id: u64, kind: Kind, cause: Cause, reason: Option<Reason>) -> Self {
        let watch = Stopwatch::start(core);
        let before = core.full_snapshot();
        let collection = Collection {
            id,
            kind,
            cause,
            reason,
            counted: None,
            start: watch.start,
            took: Times::default(),
            before,
            after: before,
            workers: 1,
            steps: Vec::new(),
            references: [0; 4],
            promoted: 0,
            promotion_failed: false,
            interrupted_cycle: false,
            tenuring: None,
            decisions: Vec::new(),
            allocated: 0,
            fates: Vec::new(),
            maps: Vec::new(),
        };
        Self { collection, step_start: watch.start, watch }
    }

    /// Notes that the step of this name has just ended, and returns its length.
    pub fn step(&mut self, core: &Core, name: &'static str) -> Duration {
        let now = core.now();
        let took = now - std::mem::replace(&mut self.step_start, now);
        self.collection.steps.push((name, took));
        took
    }

    pub fn elapsed(&self, core: &Core) -> Duration {
        core.now() - self.watch.start
    }

    pub fn end(mut self, core: &Core) -> Collection {
        self.collection.after = core.full_snapshot();
        self.collection.took = self.watch.read(core);
        core.stats.lock().count(&mut self.collection);
        self.collection
    }
}

impl<'h> World<'h> {
    /// Every attached mutator, the caller's included.
    pub fn mutators(&self) -> impl Iterator<Item = NonNull<Mutator>> {
        self.participants.iter().filter_map(|participant| match participant {
            Participant::Mutator(mutator) => Some(*mutator),
            Participant::Background(_) => None,
        })
    }

    pub(crate) fn for_each_mutator(&self, visit: impl FnMut(&Mutator)) {
        self.participants.iter().filter_map(Participant::mutator).for_each(visit);
    }

    /// Calls `visit` with every object. Some may be dead, unless a full collection has just run, and the references
    /// in those must not be followed.
    pub fn for_each_object(&self, mut visit: impl FnMut(Obj<'_>)) {
        self.for_each_mutator(Mutator::retire_buffer);
        let unloaded = self.core.shapes.lock().unloaded();
        for span in self.core.plan.used_spans() {
            self.core.tables.walk(span, |object, layout, _| {
                // SAFETY: the world is stopped while `visit` runs.
                let object = unsafe { Obj::new(object) };
                if layout.form != Form::Filler && !unloaded.contains(&object.shape()) {
                    visit(object);
                }
            });
        }
    }

    /// Calls `visit` with every root slot that holds an object.
    pub fn for_each_root_slot(&self, mut visit: impl FnMut(crate::RootSlot, Strength, crate::ObjRef)) {
        let slots = self.core.roots.blocks().into_iter().flat_map(Block::occupied);
        slots.for_each(|(slot, strength, object)| visit(slot, strength, object));
    }

    /// Starts a collection. The pauses of a concurrent cycle take its id.
    pub(crate) fn begin(&self, kind: Kind, cause: Cause, reason: Option<Reason>) -> Record {
        let core = self.core;
        self.for_each_mutator(Mutator::retire_buffer);
        if core.config.stress.verify_before && !self.is_half_evacuated(self.last()) {
            verify::heap(self, "before a collection", false);
        }
        let of_cycle = core.cycle.current().filter(|_| matches!(kind, Kind::Remark | Kind::Cleanup));
        let id = of_cycle.unwrap_or_else(|| core.stats.lock().next_id());
        let is_mapped = id < core.config.mapped_collections && !self.is_half_evacuated(self.last());
        let map = is_mapped.then(|| Map::take(core, Moment::Before));
        let mut record = Record::begin(core, id, kind, cause, reason);
        record.collection.maps.extend(map);
        record
    }

    pub(crate) fn end(&mut self, record: Record) {
        let core = self.core;
        let mut collection = record.end(core);
        collection.allocated = core.sampler.clock();
        if !self.is_half_evacuated(Some(&collection)) {
            core.sampler.follow(core, &mut collection);
            collection
                .maps
                .extend((collection.id < core.config.mapped_collections).then(|| Map::take(core, Moment::After)));
        }
        if core.config.stress.verify_after && !self.is_half_evacuated(Some(&collection)) {
            verify::heap(self, "after a collection", collection.kind == Kind::Remark);
        }
        core.runtime.set_soft_clock(core.soft_clock.lock().advance(core, collection.after.used()));
        self.pause.collections.push(collection);
    }

    /// Whether a failed promotion has left spaces that cannot be walked until the full collection that follows.
    fn is_half_evacuated(&self, last: Option<&Collection>) -> bool {
        last.is_some_and(|last| last.promotion_failed) && self.core.config.collectors != crate::Collectors::G1
    }

    /// The latest collection of this pause.
    pub(crate) fn last(&self) -> Option<&Collection> {
        self.pause.collections.last()
    }

    /// Every root.
    pub(crate) fn roots(&self) -> Roots<'h> {
        Roots { core: self.core, participants: self.participants.clone(), blocks: self.core.roots.blocks() }
    }

    /// The roots that may refer to an object that a young collection moves or frees.
    pub(crate) fn roots_at_risk(&self) -> Roots<'h> {
        let mut roots = self.roots();
        roots.blocks.retain(|block| block.is_dirty());
        roots.participants.retain(|it| it.mutator().is_some_and(|mutator| !mutator.is_settled()));
        roots
    }
}

impl Drop for World<'_> {
    fn drop(&mut self) {
        self.pause.ended = self.core.now();
        self.core.report(&Event::Pause(&self.pause));
        self.core.pager.review();
        self.core.cycle.make_way();
        self.core.safepoint.resume();
    }
}

/// The roots of one pause, cut into jobs that workers can take.
pub(crate) struct Roots<'h> {
    core: &'h Core,
    participants: Vec<Participant>,
    pub blocks: Vec<&'h Block>,
}

impl Roots<'_> {
    pub fn jobs(&self) -> std::ops::Range<usize> {
        0..self.participants.len() + self.blocks.len()
    }

    /// The thread whose roots a job visits.
    pub fn mutator(&self, job: usize) -> Option<&Mutator> {
        self.participants.get(job)?.mutator()
    }

    /// Visits the roots of one job. Of root slots, only those whose strength is `wanted`.
    pub fn visit(&self, job: usize, wanted: impl Fn(Strength) -> bool, visitor: &mut impl RootVisitor) {
        if let Some(participant) = self.participants.get(job) {
            if let Participant::Mutator(mutator) = participant {
                self.core.runtime.visit_mutator_roots(*mutator, visitor);
            }
        } else {
            let block = self.blocks[job - self.participants.len()];
            for (slot, _, object) in block.occupied().filter(|&(_, strength, _)| wanted(strength)) {
                let mut value = Some(object);
                visitor.root(&mut value);
                if value != Some(object) {
                    slot.update(value);
                }
            }
        }
    }
}
