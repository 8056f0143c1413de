//! The plan with contiguous spaces: Serial, ParNew and Parallel Scavenge, over Serial Old, Parallel Old or CMS.
//!
//! ```text
//! | old ...        | eden ...      | survivor ... | survivor ... |
//! ```
//! Each space has addresses of its own to grow into. The old generation lies lowest, so that a full collection only
//! ever slides objects down. The pairings differ in their workers, their policies, and whether the old generation
//! allocates from its top or from free lists.

mod cms;
mod full;
mod old;
mod young;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use self::old::Old;
use super::{Concurrent, Plan};
use crate::event::{Layout, Snapshot};
use crate::heap::Core;
use crate::os::{self, HUGE_PAGE, Mapping};
use crate::policy::generations::{self, Bounds};
use crate::policy::parallel::{Costs, YoungSizes};
use crate::policy::thrift::Thrift;
use crate::policy::{Average, Reason, cms::Pace};
use crate::space::{Block, Space};
use crate::tables::{Tables, zones};
use crate::{Cause, Collectors, Config, MB, OutOfMemory, Span, Usage, World};

pub struct Generational {
    old: Old,
    eden: Space,
    survivors: [Space; 2],
    /// Which survivor space is occupied.
    from: AtomicUsize,
    /// What the next young collection is expected to copy to the survivor space and to the old generation.
    forecast: [AtomicUsize; 2],
    /// Whether the tables of a full collection still have their pages.
    holds_marks: AtomicBool,
    /// Whether the latest collection had to leave objects in eden. Another would gain little, so whatever room the old
    /// generation has is used first.
    is_crowded: AtomicBool,
    bounds: Bounds,
    /// The greatest size of a survivor space while eden is at its greatest.
    max_survivor: usize,
    collectors: Collectors,
    history: Mutex<History>,
}

/// What the policies remember. Only pauses and the background thread use it.
struct History {
    sizes: YoungSizes,
    promoted: Average,
    costs: Costs,
    pace: Pace,
    thrift: Thrift,
    /// CMS's full collections since its last compaction or finished cycle.
    sweeps: usize,
}

/// The addresses that the old generation, eden and the two survivors each need, and the size of a zone.
fn extents(config: &Config) -> ([usize; 4], usize) {
    let bounds = Bounds::new(config);
    let zone = (config.max_heap / 256).next_power_of_two().clamp(HUGE_PAGE, 32 * MB);
    let ratio = if is_adaptive(config) { config.survivor_ratio.min(3) } else { config.survivor_ratio };
    let survivor = generations::survivor_size(bounds.max_young, ratio);
    ([bounds.max_old, bounds.max_young, survivor, survivor].map(|bytes| bytes.next_multiple_of(zone)), zone)
}

pub fn reservation(config: &Config) -> (usize, usize) {
    let (extents, zone) = extents(config);
    (extents.iter().sum(), zone)
}

fn is_adaptive(config: &Config) -> bool {
    config.collectors.is_parallel_scavenge() && config.parallel.adaptive
}

impl Generational {
    pub fn new(config: &Config, memory: &Mapping, tables: Tables) -> Self {
        let (bounds, mut next) = (Bounds::new(config), memory.span().start);
        let [old, eden, lower, upper] = extents(config).0.map(|bytes| {
            next += bytes;
            Span::at(next - bytes, bytes)
        });
        tables.zones.set(Span { start: eden.start, end: upper.end }, zones::YOUNG);
        let survivor = generations::survivor_size(bounds.min_young, config.survivor_ratio);
        let first = if is_adaptive(config) { config.parallel.initial_tenuring_threshold } else { u8::MAX };
        let sizes =
            YoungSizes { total: bounds.min_young, survivor, threshold: first.min(config.max_tenuring_threshold) };
        let (promoted, costs, pace) = Default::default();
        let this = Self {
            old: Old::new(Span::at(old.start, bounds.max_old), bounds.min_old, config.collectors.is_cms(), tables),
            eden: Space::new(eden, sizes.total - 2 * survivor),
            survivors: [lower, upper].map(|span| Space::new(span, survivor)),
            from: AtomicUsize::new(0),
            forecast: Default::default(),
            holds_marks: AtomicBool::new(false),
            is_crowded: AtomicBool::new(false),
            bounds,
            max_survivor: generations::survivor_size(bounds.max_young, config.survivor_ratio),
            collectors: config.collectors,
            history: Mutex::new(History { sizes, promoted, costs, pace, thrift: Thrift::new(config), sweeps: 0 }),
        };
        if config.pretouch {
            this.young_spaces().iter().for_each(|space| os::populate(space.committed()));
            os::populate(this.old.committed());
        }
        this
    }

    /// The occupied survivor space.
    fn from(&self) -> &Space {
        &self.survivors[self.from.load(Relaxed)]
    }

    /// The survivor space that is empty, unless the heap is nearly full.
    fn to(&self) -> &Space {
        &self.survivors[1 - self.from.load(Relaxed)]
    }

    /// In order of address.
    fn young_spaces(&self) -> [&Space; 3] {
        [&self.eden, &self.survivors[0], &self.survivors[1]]
    }

    fn young_used(&self) -> usize {
        self.young_spaces().iter().map(|space| space.used().bytes()).sum()
    }

    /// Whether no young collection could make an object of this size be born in eden.
    fn is_born_old(&self, core: &Core, bytes: usize) -> bool {
        bytes > self.eden.capacity() || core.config.pretenure_threshold().is_some_and(|threshold| bytes >= threshold)
    }

    /// After a collection: room wherever there is any.
    fn allocate_anywhere(&self, core: &Core, bytes: usize) -> Option<Block> {
        let in_eden = || self.eden.take(bytes, bytes);
        let in_old = || self.old.allocate(core, bytes, true);
        if self.is_born_old(core, bytes) { in_old().or_else(in_eden) } else { in_eden().or_else(in_old) }
    }

    /// Grows eden for an object that the old generation could never hold.
    fn allocate_in_grown_eden(&self, bytes: usize) -> Option<Block> {
        let limit = self.bounds.max_young - self.from().capacity() - self.to().capacity();
        let needed = (self.eden.used().bytes() + bytes).next_multiple_of(generations::GRAIN);
        (needed <= limit).then(|| self.eden.grow_to(needed))?;
        self.eden.take(bytes, bytes)
    }
}

impl Plan for Generational {
    fn buffer(&self, core: &Core, least: usize, wanted: usize) -> Option<Block> {
        let block = self.eden.take(least, wanted)?;
        if block.is_milestone() {
            self.prepare_destinations(core);
        }
        Some(block)
    }

    fn allocate(&self, core: &Core, bytes: usize) -> Option<Block> {
        if self.is_born_old(core, bytes) {
            return self.old.allocate(core, bytes, false);
        }
        let is_crowded = self.is_crowded.load(Relaxed);
        let may_be_old = is_crowded || self.collectors.is_parallel_scavenge() && bytes >= self.eden.capacity() / 2;
        self.buffer(core, bytes, bytes).or_else(|| may_be_old.then(|| self.old.allocate(core, bytes, is_crowded))?)
    }

    fn collect_and_allocate(&self, world: &mut World<'_>, bytes: usize) -> Result<Block, OutOfMemory> {
        let core = world.core;
        if !self.is_born_old(core, bytes) {
            self.young_or_full(world, Cause::Allocation);
        }
        for reason in [None, Some(Reason::NoRoom { bytes }), Some(Reason::LastResort)] {
            let has_run_full = world.last().is_some_and(|last| last.kind.is_full());
            match reason {
                Some(Reason::NoRoom { .. }) if has_run_full => continue,
                Some(_) => self.full(world, Cause::Allocation, reason, bytes),
                None if world.last().is_none() => continue,
                None => {}
            }
            if self.is_over_limit(world) {
                return Err(OutOfMemory::OverheadLimit);
            }
            if let Some(block) = self.allocate_anywhere(core, bytes) {
                return Ok(block);
            }
        }
        self.allocate_in_grown_eden(bytes).ok_or(OutOfMemory::HeapSpace)
    }

    fn collect(&self, world: &mut World<'_>, cause: Cause) {
        if matches!(cause, Cause::Scavenge | Cause::FinalRemark) {
            return self.young_or_full(world, cause);
        }
        let mut reason = (cause == Cause::MetadataLimit).then_some(Reason::LastResort);
        if self.collectors.is_parallel_scavenge()
            && world.core.config.parallel.scavenge_before_full
            && let Ok(allowed) = self.guarantee(world.core)
            && !self.young(world, cause, allowed)
        {
            reason = reason.or(Some(Reason::PromotionFailed));
        }
        self.full(world, cause, reason, 0);
    }

    fn operation(&self, cause: Cause) -> &'static str {
        match (cause, self.collectors.is_parallel_scavenge()) {
            (Cause::MetadataThreshold | Cause::MetadataLimit, _) => "CollectForMetadataAllocation",
            (Cause::Allocation, false) => "GenCollectForAllocation",
            (Cause::Allocation, true) => "ParallelGCFailedAllocation",
            (_, false) => "GenCollectFull",
            (_, true) => "ParallelGCSystemGC",
        }
    }

    fn snapshot(&self) -> Snapshot {
        let usage = |used: usize, committed: usize, max: usize| Usage {
            used: used.min(committed),
            committed,
            max: Some(max.max(committed)),
        };
        let young = |space: &Space, max| usage(space.used().bytes(), space.capacity(), max);
        let [eden, from, to] = [&self.eden, self.from(), self.to()].map(Space::committed);
        let old = self.old.committed();
        Snapshot {
            pools: [
                young(&self.eden, self.bounds.max_young - 2 * self.max_survivor),
                young(self.from(), self.max_survivor),
                usage(self.old.used(), old.bytes(), self.bounds.max_old),
            ],
            layout: Layout::Spaces { eden, from, to, old },
            metadata: (0, 0),
        }
    }

    fn used_spans(&self) -> Vec<Span> {
        std::iter::once(self.old.walkable()).chain(self.young_spaces().map(Space::used)).collect()
    }

    fn counted_spans(&self) -> Vec<Span> {
        self.old.counted_spans().into_iter().chain(self.young_spaces().map(Space::used)).collect()
    }

    fn max_capacity(&self) -> usize {
        self.bounds.max_old + self.bounds.max_young - self.max_survivor
    }

    fn eden_capacity(&self) -> usize {
        self.eden.capacity()
    }

    fn concurrent(&self) -> Option<&dyn Concurrent> {
        self.collectors.is_cms().then_some(self)
    }
}
