//! What a heap is built from. Sizes are in bytes, and names follow HotSpot's flags.

use std::time::Duration;

/// One kibibyte.
pub const KB: usize = 1 << 10;
/// One mebibyte.
pub const MB: usize = 1 << 20;

/// The legal pairings of a young and an old collector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collectors {
    /// Serial and Serial Old.
    Serial,
    /// ParNew and Serial Old.
    ParNew,
    /// Parallel Scavenge and Parallel Old.
    Parallel,
    /// Parallel Scavenge and Serial Old.
    ParallelSerialOld,
    /// ParNew and CMS.
    Cms,
    /// Serial and CMS.
    SerialCms,
    /// G1.
    G1,
}

impl Collectors {
    /// Every pairing.
    pub const ALL: [Self; 7] =
        [Self::Serial, Self::ParNew, Self::Parallel, Self::ParallelSerialOld, Self::Cms, Self::SerialCms, Self::G1];

    /// Whether the young collector is Parallel Scavenge.
    pub fn is_parallel_scavenge(self) -> bool {
        matches!(self, Self::Parallel | Self::ParallelSerialOld)
    }

    /// Whether the old collector is CMS.
    pub fn is_cms(self) -> bool {
        matches!(self, Self::Cms | Self::SerialCms)
    }

    /// Whether marking runs alongside the program.
    pub fn is_concurrent(self) -> bool {
        self.is_cms() || self == Self::G1
    }

    /// The names of the young and the old collector's beans.
    pub fn names(self) -> [&'static str; 2] {
        match self {
            Self::Serial => ["Copy", "MarkSweepCompact"],
            Self::ParNew => ["ParNew", "MarkSweepCompact"],
            Self::Parallel | Self::ParallelSerialOld => ["PS Scavenge", "PS MarkSweep"],
            Self::Cms => ["ParNew", "ConcurrentMarkSweep"],
            Self::SerialCms => ["Copy", "ConcurrentMarkSweep"],
            Self::G1 => ["G1 Young Generation", "G1 Old Generation"],
        }
    }

    /// The names of the eden, survivor and old pools.
    pub fn pool_names(self) -> [&'static str; 3] {
        match self {
            Self::Serial => ["Eden Space", "Survivor Space", "Tenured Gen"],
            Self::ParNew => ["Par Eden Space", "Par Survivor Space", "Tenured Gen"],
            Self::Parallel | Self::ParallelSerialOld => ["PS Eden Space", "PS Survivor Space", "PS Old Gen"],
            Self::Cms => ["Par Eden Space", "Par Survivor Space", "CMS Old Gen"],
            Self::SerialCms => ["Eden Space", "Survivor Space", "CMS Old Gen"],
            Self::G1 => ["G1 Eden Space", "G1 Survivor Space", "G1 Old Gen"],
        }
    }
}

/// Declares a group of settings with their defaults.
macro_rules! settings {
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty = $default:expr;)* }) => {
        $(#[$about])*
        #[derive(Clone, Debug)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)* }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }
    };
}

settings! {
    /// A heap's settings. Start from [`Config::new`].
    Config {
        /// Which collectors run.
        collectors: Collectors = Collectors::Serial;
        /// The size that the heap starts at and never shrinks below.
        initial_heap: usize = 16 * MB;
        /// The size that the heap never exceeds.
        max_heap: usize = 256 * MB;
        /// The young generation's starting and least size, if not the collector's choice.
        initial_young: Option<usize> = None;
        /// A smaller size than the collector's choice for it to start at, and to outgrow only if that saves time.
        first_young: Option<usize> = None;
        /// The young generation's greatest size, if not the collector's choice.
        max_young: Option<usize> = None;
        /// The old generation's size over the young one's.
        new_ratio: usize = 2;
        /// Eden's size over one survivor's.
        survivor_ratio: usize = 8;
        /// The least alignment of objects. The heap raises it if references could not otherwise reach every byte.
        object_alignment: usize = 8;
        /// Whether to ask the kernel for transparent huge pages.
        huge_pages: bool = true;
        /// Whether events carry CPU times, which are slow to read in a process with thousands of threads.
        cpu_times: bool = false;
        /// Whether to touch all memory as it is committed.
        pretouch: bool = false;
        /// Whether compiled code should test a card before dirtying it.
        conditional_card_mark: bool = false;
        /// Whether threads allocate from private buffers.
        use_tlab: bool = true;
        /// The size of those buffers at first, if not the collector's choice.
        tlab_size: Option<usize> = None;
        /// Whether a thread's buffers grow with its rate of allocation.
        resize_tlab: bool = true;
        /// Objects this large are born old, under Serial and ParNew.
        pretenure_threshold: Option<usize> = None;
        /// The most young collections that an object survives before promotion; 16 means never by age.
        max_tenuring_threshold: u8 = 15;
        /// The percentage of a survivor space that should be in use after a collection.
        target_survivor_percent: usize = 50;
        /// The deviations added to the mean of past promotions.
        promoted_padding: u32 = 3;
        /// Whether a young collection may go ahead on the strength of past promotions alone.
        handle_promotion_failure: bool = true;
        /// The percentage of the old generation that a full collection may leave dead to avoid moving objects.
        dead_percent: usize = 5;
        /// The heap grows when less than this percentage is free after a full collection.
        min_free_percent: usize = 40;
        /// The heap shrinks when more than this percentage is free after a full collection.
        max_free_percent: usize = 70;
        /// How long an idle soft reference is kept, in milliseconds for each free megabyte.
        soft_millis_per_mb: u64 = 1000;
        /// Whether shapes that are not permanent can die.
        unload_shapes: bool = true;
        /// Whether an explicit request starts a concurrent cycle, under CMS and G1.
        explicit_concurrent: bool = false;
        /// The workers of a parallel pause.
        parallel_threads: usize = 1;
        /// Whether a pause starts with one worker and recruits the others only if it runs long.
        dynamic_threads: bool = true;
        /// The workers of concurrent marking.
        concurrent_threads: usize = 1;
        /// The goal for one pause, under Parallel Scavenge and G1.
        pause_goal: Option<Duration> = None;
        /// The goal is to spend at most `1 / (1 + time_ratio)` of the time collecting.
        time_ratio: u32 = 99;
        /// About how many allocations a second are sampled and followed; zero for none.
        samples_per_second: u32 = 0;
        /// The mean bytes between samples are no more than this, however fast the program allocates.
        greatest_sample_gap: usize = usize::MAX;
        /// Whether every allocation is shown to [`Runtime::allocated`](crate::Runtime::allocated), which is slow.
        reports_allocations: bool = false;
        /// How many of the first collections come with pictures of the heap.
        mapped_collections: u64 = 0;
        /// Parallel Scavenge's settings.
        parallel: ParallelConfig = ParallelConfig::default();
        /// CMS's settings.
        cms: CmsConfig = CmsConfig::default();
        /// G1's settings.
        g1: G1Config = G1Config::default();
        /// Checks and injected faults.
        stress: Stress = Stress::default();
    }
}

settings! {
    /// The settings of Parallel Scavenge.
    ParallelConfig {
        /// Whether spaces and the tenuring threshold are tuned toward the goals.
        adaptive: bool = true;
        /// The tenuring threshold that tuning starts from.
        initial_tenuring_threshold: u8 = 7;
        /// Whether a young collection precedes an explicit full one.
        scavenge_before_full: bool = true;
        /// Whether allocation fails once collection takes nearly all the time and frees nearly nothing.
        overhead_limit: bool = true;
        /// The percentage of time that counts as nearly all.
        time_limit_percent: usize = 98;
        /// The percentage of the heap that counts as nearly nothing.
        free_limit_percent: usize = 2;
    }
}

settings! {
    /// The settings of CMS.
    CmsConfig {
        /// A cycle starts when this percentage of the old generation is in use.
        initiating_percent: usize = 92;
        /// Whether occupancy is the only reason to start a cycle.
        occupancy_only: bool = false;
        /// The occupancy that starts the first cycle, before there is anything to predict from.
        bootstrap_percent: usize = 50;
        /// How often to consider a cycle while no young collection happens.
        wait: Duration = Duration::from_secs(2);
        /// The longest that precleaning goes on.
        max_preclean: Duration = Duration::from_secs(5);
        /// Whether full collections compact.
        compact_at_full: bool = true;
        /// The full collections that only sweep before one compacts.
        fulls_before_compaction: usize = 0;
        /// Whether the last attempt before running out of memory compacts regardless.
        compact_when_clearing_soft: bool = true;
        /// Whether a young collection precedes the remark pause.
        scavenge_before_remark: bool = false;
    }
}

settings! {
    /// The settings of G1.
    G1Config {
        /// The size of a region, a power of two, if not the collector's choice.
        region_size: Option<usize> = None;
        /// The span of time within which pauses should total no more than the pause goal.
        pause_interval: Option<Duration> = None;
        /// The young generation's least share of the heap.
        min_young_percent: usize = 5;
        /// The young generation's greatest share of the heap.
        max_young_percent: usize = 60;
        /// The share of the heap that is kept free against evacuation failure.
        reserve_percent: usize = 10;
        /// Marking starts when old data passes this share of the heap.
        initiating_percent: usize = 45;
        /// Whether that share is later derived from the measured rates.
        adaptive_initiation: bool = true;
        /// Regions with a greater share of live data are not evacuated.
        live_threshold_percent: usize = 85;
        /// The share of the heap's regions that one mixed collection may take from the old generation.
        old_regions_percent: usize = 10;
        /// The number of mixed collections that should reclaim what a cycle found.
        mixed_count_target: usize = 8;
        /// The share of the heap that may stay unreclaimed.
        waste_percent: usize = 5;
        /// Whether young collections free dead humongous arrays of primitives.
        eager_reclaim: bool = true;
    }
}

settings! {
    /// Checks and injected faults, for finding bugs in collectors and embedders.
    Stress {
        /// Whether to verify the heap before each collection.
        verify_before: bool = false;
        /// Whether to verify the heap after each collection.
        verify_after: bool = false;
        /// Run a young collection at every so many allocations; zero for never. Turns thread buffers off.
        collect_every: usize = 0;
        /// Make those collections full ones.
        collect_fully: bool = false;
        /// Fail every so many promotions; zero for never.
        fail_promotion_every: usize = 0;
        /// Whether to overwrite evacuated space, so that a stale reference fails at once.
        poison: bool = false;
    }
}

impl Config {
    /// The size from which objects are born old, if these collectors honour one.
    pub(crate) fn pretenure_threshold(&self) -> Option<usize> {
        self.pretenure_threshold
            .filter(|_| !self.collectors.is_parallel_scavenge() && self.collectors != Collectors::G1)
    }

    /// HotSpot's defaults for these collectors, with one worker.
    pub fn new(collectors: Collectors, initial_heap: usize, max_heap: usize) -> Self {
        let mut config = Self { collectors, initial_heap, max_heap, ..Self::default() };
        if collectors.is_parallel_scavenge() {
            config.survivor_ratio = 6;
        } else if collectors.is_cms() {
            config.max_tenuring_threshold = 6;
        } else if collectors == Collectors::G1 {
            config.pause_goal = Some(Duration::from_millis(200));
            config.time_ratio = 12;
        }
        config
    }
}
