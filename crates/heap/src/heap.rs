//! A heap: its memory, its tables, its plan and its threads.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::cpu;
use crate::cycle::Cycle;
use crate::event::Snapshot;
use crate::os::Mapping;
use crate::pause::Participant;
use crate::plan::{self, Plan};
use crate::policy::paging;
use crate::references::SoftClock;
use crate::roots::RootTable;
use crate::sampling::{Sample, Sampler};
use crate::stats::Stats;
use crate::tables::layouts::Registry;
use crate::tables::{Tables, cards};
use crate::work::gang::Gang;
use crate::work::pager::Pager;
use crate::work::safepoint::Safepoint;
use crate::{
    Address, Barriers, CollectorStats, Config, Encoding, Event, MB, Obj, Pool, RootSlot, Runtime, Shape, ShapeId,
    Strength, header,
};

/// No heap lies below this address, which leaves references the same room for a boot space under every setting.
const BOOT_SPACE_END: usize = 256 * MB;
const LARGEST_ALIGNMENT: usize = 256;
/// Leaves the policies room to add and multiply times.
const LONGEST_GOAL: Duration = Duration::from_millis(u64::MAX);
const MOST_WORKERS: usize = 1024;
const LARGEST_RATIO: usize = 1_000_000;

/// Why a heap could not be made.
#[derive(Debug, thiserror::Error)]
pub enum HeapError {
    /// The settings contradict each other, or one is out of range.
    #[error("{0}")]
    Settings(String),
    /// The system refused the memory or a thread.
    #[error("could not reserve {megabytes} MB for the heap: {source}")]
    System {
        /// The size of the heap.
        megabytes: usize,
        /// The system's answer.
        source: io::Error,
    },
    /// The processor is older than x86-64-v2.
    #[error("this processor lacks the POPCNT instruction")]
    Processor,
}

/// Why an allocation failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OutOfMemory {
    /// There is no room even after a full collection that cleared soft references.
    #[error("the heap is full")]
    HeapSpace,
    /// Collection takes nearly all the time and frees nearly nothing.
    #[error("collection takes nearly all the time and frees nearly nothing")]
    OverheadLimit,
}

/// What every mechanism and plan works on. The background thread shares it with the [`Heap`].
pub(crate) struct Core {
    pub config: Config,
    pub runtime: Arc<dyn Runtime>,
    pub plan: Box<dyn Plan>,
    pub tables: Tables,
    pub shapes: Mutex<Registry>,
    pub roots: RootTable,
    /// The head of the list of pending reference objects.
    pub pending: RootSlot,
    pub soft_clock: Mutex<SoftClock>,
    pub safepoint: Safepoint<Participant>,
    pub gang: Gang,
    pub pager: Pager,
    pub cycle: Cycle,
    pub stats: Mutex<Stats>,
    pub sampler: Sampler,
    epoch: Instant,
    reporting: Mutex<()>,
    allocations: AtomicUsize,
    // Last, since the fields above use them as they are dropped.
    pub memory: Mapping,
    _side_tables: Vec<Mapping>,
}

impl Core {
    pub fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    pub fn report(&self, event: &Event<'_>) {
        let _one_at_a_time = self.reporting.lock();
        self.runtime.event(event);
    }

    /// Counts an allocation, and says whether the stress mode wants a collection before it.
    pub fn is_stress_due(&self) -> bool {
        let every = self.config.stress.collect_every;
        every != 0 && (self.allocations.fetch_add(1, Relaxed) + 1).is_multiple_of(every)
    }
}

/// A garbage-collected heap. A process may have several.
pub struct Heap {
    core: Arc<Core>,
}

/// Finds `bytes` of address space that references can reach, with the finest alignment that allows it.
fn reserve(bytes: usize, zone: usize, least_alignment: usize) -> io::Result<(Mapping, Encoding)> {
    let step = (bytes / 8).max(32 * MB).next_multiple_of(zone);
    for shift in least_alignment.ilog2()..=LARGEST_ALIGNMENT.ilog2() {
        // The end of the heap must have a 32-bit number too.
        for start in (BOOT_SPACE_END..(1usize << (32 + shift)).saturating_sub(bytes)).step_by(step) {
            match Mapping::at(Address(start), bytes) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                outcome => return Ok((outcome?, Encoding { shift: shift as u8 })),
            }
        }
    }
    Err(io::Error::other("no free addresses are within reach of 32-bit references"))
}

impl Heap {
    /// The greatest `max_heap`.
    pub const LIMIT: usize = 128 << 30;

    /// Reserves a heap, to be used through the raw interface. [`safe::Heap`](crate::safe::Heap) needs no promises.
    ///
    /// # Errors
    /// If a setting is out of range, or the system refuses the memory.
    ///
    /// # Safety
    /// For the sake of speed the raw interface checks none of these, and all code that is given the heap keeps them:
    ///
    /// - `runtime` reports every root, and does what [`Runtime`] asks.
    /// - Objects, references, shape ids and root slots go only to the heap that made them, and only while they live.
    /// - A shape's special fields are aligned, distinct and inside it. It is allocated by the method for its kind.
    /// - A [`Mutator`](crate::Mutator) touches the heap only while it is attached and not in native code.
    /// - Of a header, and of a poll word, only the bits that belong to the runtime are changed.
    /// - Nothing goes on using the heap after a panic in a collection.
    pub unsafe fn new(config: Config, runtime: Arc<dyn Runtime>) -> Result<Arc<Self>, HeapError> {
        if !cpu::is_supported() {
            return Err(HeapError::Processor);
        }
        Self::check(&config).map_err(HeapError::Settings)?;
        let megabytes = config.max_heap / MB;
        Self::build(config, runtime).map(Arc::new).map_err(|source| HeapError::System { megabytes, source })
    }

    fn check(config: &Config) -> Result<(), String> {
        let alignment = config.object_alignment;
        let region = config.g1.region_size.unwrap_or(MB);
        let (cms, g1) = (&config.cms, &config.g1);
        let percentages = [
            config.target_survivor_percent,
            config.dead_percent,
            config.min_free_percent,
            config.max_free_percent,
            config.parallel.time_limit_percent,
            config.parallel.free_limit_percent,
            cms.initiating_percent,
            cms.bootstrap_percent,
            g1.min_young_percent,
            g1.max_young_percent,
            g1.reserve_percent,
            g1.initiating_percent,
            g1.live_threshold_percent,
            g1.old_regions_percent,
            g1.waste_percent,
        ];
        Err(if !(2 * MB..=Self::LIMIT).contains(&config.max_heap) {
            format!("the maximum heap size is {} bytes, and must be from 2 MB to 128 GB", config.max_heap)
        } else if config.initial_heap > config.max_heap {
            "the initial heap size is larger than the maximum heap size".into()
        } else if !alignment.is_power_of_two() || !(8..=LARGEST_ALIGNMENT).contains(&alignment) {
            format!("the object alignment is {alignment}, and must be a power of two from 8 to {LARGEST_ALIGNMENT}")
        } else if !region.is_power_of_two() || !(MB / 16..=32 * MB).contains(&region) {
            format!("the region size is {region} bytes, and must be a power of two from 64 KB to 32 MB")
        } else if config.max_tenuring_threshold > header::MAX_AGE + 1 {
            "the tenuring threshold must be at most 16".into()
        } else if [config.new_ratio, config.survivor_ratio].iter().any(|ratio| !(1..=LARGEST_RATIO).contains(ratio)) {
            format!("the new ratio and the survivor ratio must be from 1 to {LARGEST_RATIO}")
        } else if [config.parallel_threads, config.concurrent_threads].iter().any(|n| !(1..=MOST_WORKERS).contains(n)) {
            format!("a pause and a concurrent cycle must each have from 1 to {MOST_WORKERS} workers")
        } else if config.pause_goal.max(g1.pause_interval) > Some(LONGEST_GOAL) {
            format!("the pause goal and its interval must be at most {LONGEST_GOAL:?}")
        } else if let Some(percentage) = percentages.into_iter().find(|&percentage| percentage > 100) {
            format!("a percentage is {percentage}, and must be at most 100")
        } else {
            return Ok(());
        })
    }

    fn build(config: Config, runtime: Arc<dyn Runtime>) -> io::Result<Self> {
        let (bytes, zone) = plan::reservation(&config);
        let (memory, encoding) = reserve(bytes, zone, config.object_alignment)?;
        let pager = Pager::new(memory.span(), config.huge_pages, config.pretouch);
        let mut side_tables = Vec::new();
        let tables = Tables::new(memory.span(), encoding, zone, &mut side_tables)?;
        if paging::has_huge_tables(&config) {
            tables.prefer_huge_cards(memory.span());
        }
        let plan = plan::new(&config, &memory, tables, &mut side_tables)?;
        let roots = RootTable::default();
        let core = Arc::new(Core {
            runtime,
            tables,
            shapes: Mutex::new(Registry::new(tables.layouts)),
            pending: roots.allocate(Strength::Strong),
            roots,
            soft_clock: Mutex::new(SoftClock::new(&config)),
            safepoint: Safepoint::new(),
            gang: Gang::new("GC Thread", config.parallel_threads, config.dynamic_threads),
            pager,
            cycle: Cycle::new(&config),
            sampler: Sampler::new(),
            stats: Mutex::new(Stats::new(config.collectors, &plan.snapshot())),
            plan,
            config,
            epoch: Instant::now(),
            reporting: Mutex::new(()),
            allocations: AtomicUsize::new(0),
            memory,
            _side_tables: side_tables,
        });
        if core.config.collectors.is_concurrent() {
            Cycle::start_thread(&core)?;
        }
        Ok(Self { core })
    }

    #[inline]
    pub(crate) fn core(&self) -> &Core {
        &self.core
    }

    /// Its settings.
    pub fn config(&self) -> &Config {
        &self.core.config
    }

    /// How its fields hold references.
    #[inline]
    pub fn encoding(&self) -> Encoding {
        self.core.tables.encoding
    }

    /// Its barriers, for a compiler to emit.
    pub fn barriers(&self) -> Barriers {
        Barriers {
            encoding: self.encoding(),
            snapshot: self.config().collectors.is_concurrent(),
            card_base: self.core.tables.cards.base().0,
            card_shift: cards::SHIFT,
            dirty: cards::DIRTY,
            conditional: self.config().conditional_card_mark,
        }
    }

    /// Adds a shape, or returns `None` if every id is taken. One that is not `permanent` is unloaded by the first
    /// marking that finds no instance of it, no descriptor for it, no pin on it and no mention by a root visitor.
    ///
    /// # Panics
    /// If a reference lies outside the object, or is not aligned.
    pub fn define_shape(&self, shape: Shape<'_>, permanent: bool) -> Option<ShapeId> {
        self.define_shape_at(None, shape, permanent)
    }

    /// Keeps ids from [`Heap::define_shape`], so that an embedder can give its types the ids of an earlier run.
    ///
    /// # Panics
    /// If a shape has been defined.
    pub fn reserve_shapes(&self, ids: impl Iterator<Item = ShapeId>) {
        self.core.shapes.lock().reserve(ids);
    }

    /// As [`Heap::define_shape`], but takes `wanted` if that is reserved. It is then an id like any other.
    pub fn define_shape_at(&self, wanted: Option<ShapeId>, shape: Shape<'_>, permanent: bool) -> Option<ShapeId> {
        self.core.shapes.lock().define(wanted, shape, permanent || !self.config().unload_shapes, self.encoding())
    }

    /// Keeps a live shape alive until a matching [`Heap::unpin_shape`].
    pub fn pin_shape(&self, shape: ShapeId) {
        self.core.shapes.lock().pin(shape);
    }

    /// Undoes one [`Heap::pin_shape`].
    pub fn unpin_shape(&self, shape: ShapeId) {
        self.core.shapes.lock().unpin(shape);
    }

    /// The aligned size of an instance.
    pub fn instance_size(&self, shape: ShapeId) -> usize {
        self.core.tables.layouts.get(shape).size as usize
    }

    /// Whether an object is in the young generation.
    pub fn is_young(&self, object: crate::ObjRef) -> bool {
        crate::sampling::is_young(&self.core, object)
    }

    /// The bytes that an object takes.
    pub fn size_of(&self, object: Obj<'_>) -> usize {
        self.core.tables.measure(object.raw()).1
    }

    /// A new root slot, which holds null.
    pub fn new_root(&self, strength: Strength) -> RootSlot {
        self.core.roots.allocate(match strength {
            Strength::Owned(owner) if !self.core.shapes.lock().is_mortal(owner) => Strength::Strong,
            _ => strength,
        })
    }

    /// Whether [`Mutator::take_pending_references`](crate::Mutator::take_pending_references) has any to return.
    pub fn has_pending_references(&self) -> bool {
        self.core.pending.peek().is_some()
    }

    /// The present state of the spaces.
    pub fn snapshot(&self) -> Snapshot {
        self.core.plan.snapshot()
    }

    /// The sampled objects that no collection has found dead, each with its weak root. The next one may free the roots.
    pub fn samples(&self) -> Vec<(Sample, RootSlot)> {
        self.core().sampler.alive()
    }

    /// The most that it can ever hold, which leaves out an empty survivor space.
    pub fn max_capacity(&self) -> usize {
        self.core.plan.max_capacity()
    }

    /// The time since it was made, from which events count.
    pub fn uptime(&self) -> Duration {
        self.core.now()
    }

    /// The time since the whole heap was last marked.
    pub fn since_full_collection(&self) -> Duration {
        let last = self.core.stats.lock().last_full;
        self.core.now().saturating_sub(last)
    }

    /// Eden, the survivor space and the old generation.
    pub fn pools(&self) -> [Pool; 3] {
        let snapshot = self.snapshot();
        let mut stats = self.core.stats.lock();
        stats.observe(&snapshot);
        stats.pools
    }

    /// Makes a pool's peak its present state.
    pub fn reset_peak(&self, pool: usize) {
        let usage = self.snapshot().pools[pool];
        self.core.stats.lock().pools[pool].peak = usage;
    }

    /// The young and the old collector.
    pub fn collectors(&self) -> [CollectorStats; 2] {
        self.core.stats.lock().collectors.clone()
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        self.core.cycle.shut_down();
    }
}
