//! G1: a heap of equal regions, of which a pause evacuates the young ones and the old ones that yield the most.
//!
//! The write barrier is the plain card mark of the other plans, and nothing refines cards concurrently. A pause
//! scans the dirty cards, and moves those that refer to a candidate for evacuation into its remembered set.

mod full;
mod marking;
mod regions;
mod young;

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use self::marking::{Candidates, Rebuild};
use self::regions::{Regions, Role};
use super::{Concurrent, Plan};
use crate::event::{Layout, Snapshot};
use crate::heap::Core;
use crate::os::{self, Mapping};
use crate::pause::Record;
use crate::policy::g1::{self, Census, Predictor};
use crate::policy::thrift::Thrift;
use crate::policy::{Reason, generations, paging, share};
use crate::space::Block;
use crate::tables::Tables;
use crate::tables::remsets::Remsets;
use crate::{Cause, Config, OutOfMemory, Span, Usage, World};

pub struct Regional {
    regions: Regions,
    remsets: Remsets,
    /// The bytes of eden at which the next collection runs, and the most bytes of survivors that it may fill.
    eden_target: AtomicUsize,
    survivor_limit: AtomicUsize,
    /// What the next evacuation is expected to copy to old regions.
    forecast: AtomicUsize,
    /// The humongous bytes allocated since the last evacuation.
    born: AtomicUsize,
    state: Mutex<State>,
}

/// What pauses and the background thread keep. It is locked before the regions' ledger, if both are.
struct State {
    thrift: Thrift,
    predictor: Predictor,
    threshold: u8,
    candidates: Candidates,
    rebuild: Rebuild,
    cycle_start: Duration,
}

pub fn reservation(config: &Config) -> (usize, usize) {
    let region = g1::region_size(config);
    (config.max_heap.next_multiple_of(region), region)
}

impl Regional {
    pub fn new(config: &Config, memory: &Mapping, tables: Tables, owner: &mut Vec<Mapping>) -> io::Result<Self> {
        let (bytes, size) = reservation(config);
        let heap = Span::at(memory.span().start, bytes);
        let this = Self {
            regions: Regions::new(heap, size, config, tables),
            remsets: Remsets::new(heap, g1::groups(config), tables.zones, owner)?,
            eden_target: AtomicUsize::new(0),
            survivor_limit: AtomicUsize::new(0),
            forecast: AtomicUsize::new(0),
            born: AtomicUsize::new(0),
            state: Mutex::new(State {
                thrift: Thrift::new(config),
                predictor: Predictor::default(),
                threshold: config.max_tenuring_threshold,
                candidates: Candidates::default(),
                rebuild: Rebuild::default(),
                cycle_start: Duration::ZERO,
            }),
        };
        if paging::has_huge_tables(config) {
            this.remsets.prefer_huge_pages();
        }
        if config.pretouch {
            os::populate(Span::at(heap.start, this.census().capacity * size));
        }
        this.size_young(&this.state.lock(), config);
        Ok(this)
    }

    fn census(&self) -> Census {
        let ledger = self.regions.ledger();
        let (survivor, old) = (ledger.count(Role::Survivor), ledger.count(Role::Old) + ledger.humongous());
        Census { region: self.regions.size, capacity: ledger.capacity, survivor, old }
    }

    /// Sets the size of eden, and of the survivors, for the next evacuation.
    fn size_young(&self, state: &State, config: &Config) -> Reason {
        let census = self.census();
        let old = state.candidates.least_for_one_pause();
        let (eden, reason) = state.predictor.eden(census, old, state.thrift.limit(), config);
        let survivor_limit = g1::survivor_limit(eden, census, config);
        self.forecast.store(state.predictor.copies(eden, census).saturating_sub(survivor_limit) + old.live, Relaxed);
        self.eden_target.store(eden, Relaxed);
        self.survivor_limit.store(survivor_limit, Relaxed);
        reason
    }

    /// Keeps the free share of the heap within its bounds, once it is known what is live.
    fn resize_by_free_ratio(&self, core: &Core, record: &mut Record) {
        let Census { region, capacity, survivor, old } = self.census();
        let (used, from) = ((survivor + old) * region, capacity * region);
        let wanted = generations::capacity_for(used, from, &core.config).max(core.config.initial_heap);
        let eden = if record.collection.kind.is_full() { 0 } else { self.eden_capacity() };
        let to = self.regions.set_capacity(wanted.max(from.min(used + 2 * eden)), &core.memory);
        record.collection.decisions.extend((to != from).then_some(Reason::FreeRatio { used, from, to }));
    }

    fn is_humongous(&self, bytes: usize) -> bool {
        bytes > self.regions.size / 2
    }

    /// Why marking should start now that `bytes` more are to be born old, if it should and can.
    fn reason_to_mark(&self, core: &Core, state: &State, bytes: usize) -> Option<Reason> {
        let (census, is_idle) = (self.census(), core.cycle.current().is_none() && state.candidates.is_empty());
        state.predictor.reason_to_mark(census.old * census.region + bytes, census, &core.config).filter(|_| is_idle)
    }

    /// Allocates whatever the policies would prefer. With `may_expand`, the heap grows if it must.
    fn allocate_regardless(&self, core: &Core, bytes: usize, may_expand: bool) -> Option<Block> {
        if !self.is_humongous(bytes) {
            let limit = self.eden_target.load(Relaxed).max(1);
            return self.regions.take(Role::Eden, bytes, bytes, limit, may_expand);
        }
        let block = self.regions.take_humongous(bytes, may_expand)?;
        core.tables.starts.record(block.span);
        self.born.fetch_add(bytes, Relaxed);
        Some(block)
    }

    /// Whether a humongous object of this size leaves the next evacuation the regions that it is expected to fill. It
    /// may eat into the reserve while so little has been allocated that a pause could not restore it.
    fn leaves_room(&self, state: &State, bytes: usize, config: &Config) -> bool {
        let (census, eden) = (self.census(), self.regions.ledger().count(Role::Eden));
        let copies = census.survivor + (eden as f64 * state.predictor.survival()).ceil() as usize;
        let reserve = share(census.capacity, config.g1.reserve_percent);
        let reserve = if eden + self.born.load(Relaxed) / census.region < reserve { 0 } else { reserve };
        census.old + census.survivor + eden + copies + reserve + bytes.div_ceil(census.region) <= census.capacity
    }
}

impl Plan for Regional {
    fn buffer(&self, core: &Core, least: usize, wanted: usize) -> Option<Block> {
        // No object in a buffer may be large enough to be humongous.
        let wanted = wanted.min(self.regions.size / 2);
        let target = self.eden_target.load(Relaxed);
        let block = (least <= wanted).then(|| self.regions.take(Role::Eden, least, wanted, target, false))??;
        if block.span.start.0.is_multiple_of(self.regions.size) {
            let left = target.saturating_sub(self.regions.ledger().count(Role::Eden) * self.regions.size);
            let due = paging::due(self.forecast.load(Relaxed), left.saturating_sub(self.regions.size));
            self.regions.prefault(due, left, &core.pager);
        }
        Some(block)
    }

    fn allocate(&self, core: &Core, bytes: usize) -> Option<Block> {
        if !self.is_humongous(bytes) {
            return self.buffer(core, bytes, bytes);
        }
        let state = self.state.lock();
        let may_go_ahead =
            self.leaves_room(&state, bytes, &core.config) && self.reason_to_mark(core, &state, bytes).is_none();
        drop(state);
        may_go_ahead.then(|| self.allocate_regardless(core, bytes, false))?
    }

    fn collect_and_allocate(&self, world: &mut World<'_>, bytes: usize) -> Result<Block, OutOfMemory> {
        let core = world.core;
        let (cause, born_old) =
            if self.is_humongous(bytes) { (Cause::Humongous, bytes) } else { (Cause::Evacuation, 0) };
        self.young(world, cause, born_old);
        for reason in [Reason::NoRoom { bytes }, Reason::LastResort] {
            if let Some(block) = self.allocate_regardless(core, bytes, true) {
                return Ok(block);
            }
            self.full(world, Cause::Compaction, Some(reason));
        }
        self.allocate_regardless(core, bytes, true).ok_or(OutOfMemory::HeapSpace)
    }

    fn collect(&self, world: &mut World<'_>, cause: Cause) {
        match cause {
            Cause::Scavenge => self.young(world, cause, 0),
            _ => self.full(world, cause, (cause == Cause::MetadataLimit).then_some(Reason::LastResort)),
        }
    }

    fn operation(&self, cause: Cause) -> &'static str {
        match cause {
            Cause::MetadataThreshold | Cause::MetadataLimit => "CollectForMetadataAllocation",
            Cause::Allocation | Cause::Scavenge => "G1CollectForAllocation",
            _ => "G1CollectFull",
        }
    }

    fn snapshot(&self) -> Snapshot {
        let (ledger, size) = (self.regions.ledger(), self.regions.size);
        let [eden, survivor, old] = [Role::Eden, Role::Survivor, Role::Old].map(|role| ledger.count(role));
        let (humongous, eden_target) = (ledger.humongous(), self.eden_capacity().div_ceil(size));
        let eden_committed = eden_target.min(ledger.capacity - survivor - old - humongous).max(eden);
        let used = self.regions.used_by_pool(&ledger);
        let committed = [eden_committed, survivor, ledger.capacity - eden_committed - survivor];
        let (reserved, survivor_limit) = (self.regions.heap, self.survivor_limit.load(Relaxed).div_ceil(size));
        let max = [None, None, Some(reserved.bytes())];
        Snapshot {
            pools: std::array::from_fn(|pool| Usage {
                used: used[pool],
                committed: committed[pool] * size,
                max: max[pool],
            }),
            layout: Layout::Regions { reserved, size, eden, eden_target, survivor, survivor_limit, old, humongous },
            metadata: (0, 0),
        }
    }

    fn used_spans(&self) -> Vec<Span> {
        self.regions.spans(|_| true).into_iter().map(|(_, span)| span).collect()
    }

    fn regions_in_use(&self) -> Vec<(&'static str, Span)> {
        let name = |role| match role {
            Role::Eden => "eden",
            Role::Survivor => "survivor",
            Role::Old => "old",
            _ => "humongous",
        };
        self.regions.spans(|_| true).into_iter().map(|(role, span)| (name(role), span)).collect()
    }

    fn max_capacity(&self) -> usize {
        self.regions.heap.bytes()
    }

    fn eden_capacity(&self) -> usize {
        self.eden_target.load(Relaxed)
    }

    fn concurrent(&self) -> Option<&dyn Concurrent> {
        Some(self)
    }

    fn remsets(&self) -> Option<Remsets> {
        self.state.lock().candidates.are_ready().then_some(self.remsets)
    }
}
