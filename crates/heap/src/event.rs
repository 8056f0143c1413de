//! The one stream of events from which logs, beans and notifications are made. Times count from the heap's creation.

use std::fmt;
use std::time::Duration;

use crate::{ReferenceKind, Span};

/// Something that the heap reports to [`Runtime::event`](crate::Runtime::event).
#[derive(Debug)]
pub enum Event<'a> {
    /// The world was stopped, and is about to resume.
    Pause(&'a Pause),
    /// A concurrent phase begins.
    PhaseStart {
        /// The id of its cycle.
        id: u64,
        /// Which one.
        phase: Phase,
        /// When.
        at: Duration,
    },
    /// A concurrent phase is over.
    PhaseEnd {
        /// The id of its cycle.
        id: u64,
        /// Which one.
        phase: Phase,
        /// When.
        at: Duration,
        /// How long it took.
        took: Times,
        /// Whether a full collection cut it short.
        aborted: bool,
    },
    /// A CMS cycle is over, and counts as one collection of the old collector.
    Cycle(&'a Collection),
}

/// One stop of the world.
#[derive(Clone, Debug)]
pub struct Pause {
    /// What it was for, by the name of HotSpot's operation.
    pub operation: &'static str,
    /// When the threads were asked to stop.
    pub requested: Duration,
    /// When all had stopped.
    pub reached: Duration,
    /// When they were let go.
    pub ended: Duration,
    /// The collections that ran, in order.
    pub collections: Vec<Collection>,
}

/// One collection, or one pause of a concurrent cycle.
#[derive(Clone, Debug)]
pub struct Collection {
    /// Counts from zero. The pauses and phases of one cycle share an id.
    pub id: u64,
    /// What it did.
    pub kind: Kind,
    /// What set it off.
    pub cause: Cause,
    /// Why the policy chose this kind.
    pub reason: Option<Reason>,
    /// The index in [`Heap::collectors`](crate::Heap::collectors) of the collector that counts it, and its count.
    pub counted: Option<(usize, u64)>,
    /// When it began.
    pub start: Duration,
    /// How long it took.
    pub took: Times,
    /// The heap before.
    pub before: Snapshot,
    /// The heap after.
    pub after: Snapshot,
    /// The workers that took part.
    pub workers: usize,
    /// Its steps in order, and the time of each.
    pub steps: Vec<(&'static str, Duration)>,
    /// The reference objects examined, by [`ReferenceKind`].
    pub references: [usize; ReferenceKind::Phantom as usize + 1],
    /// The bytes moved from the young generation to the old.
    pub promoted: usize,
    /// Whether some objects found no room and stayed where they were.
    pub promotion_failed: bool,
    /// Whether it abandoned a concurrent cycle.
    pub interrupted_cycle: bool,
    /// The survivors' ages, after a young collection.
    pub tenuring: Option<Tenuring>,
    /// What the policies decided for the time to come.
    pub decisions: Vec<Reason>,
    /// The bytes allocated so far, by the clock of the samples.
    pub allocated: u64,
    /// The samples that it looked at.
    pub fates: Vec<crate::sampling::Fate>,
    /// Pictures of the heap, if [`Config::mapped_collections`](crate::Config::mapped_collections) asks for them.
    pub maps: Vec<crate::map::Map>,
}

/// Elapsed time, and the process's CPU time within it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    /// By the clock.
    pub real: Duration,
    /// In user mode.
    pub user: Duration,
    /// In the kernel.
    pub system: Duration,
}

/// The kinds of collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Eden and the survivors were evacuated.
    Young,
    /// G1: a young collection that started marking.
    ConcurrentStart,
    /// G1: old regions were evacuated with the young ones.
    Mixed,
    /// The whole heap was marked and compacted.
    Full,
    /// CMS: the whole heap was marked, and the old generation swept.
    FullSweep,
    /// CMS: the pause that starts marking.
    InitialMark,
    /// The pause that ends marking.
    Remark,
    /// G1: the pause that ends a cycle.
    Cleanup,
    /// CMS: a whole background cycle.
    Cycle,
}

impl Kind {
    /// Whether it evacuates the young generation.
    pub fn is_young(self) -> bool {
        matches!(self, Self::Young | Self::ConcurrentStart | Self::Mixed)
    }

    /// Whether it collects the whole heap in one pause.
    pub fn is_full(self) -> bool {
        matches!(self, Self::Full | Self::FullSweep)
    }

    /// What a sentence calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Young => "Young collection",
            Self::ConcurrentStart | Self::InitialMark => "Start of marking",
            Self::Mixed => "Mixed collection",
            Self::Full => "Full collection",
            Self::FullSweep => "Full collection without compaction",
            Self::Remark => "Remark",
            Self::Cleanup => "Cleanup",
            Self::Cycle => "Concurrent cycle",
        }
    }

    /// The action that a notification names.
    pub fn action(self) -> &'static str {
        if self.is_young() { "end of minor GC" } else { "end of major GC" }
    }
}

/// The concurrent phases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The objects that were young at the start are scanned as roots.
    ScanRoots,
    /// The old generation is traced.
    Mark,
    /// The references that the program overwrote meanwhile are traced, so that the remark pause is short.
    Preclean,
    /// CMS: unmarked space goes to the free lists.
    Sweep,
    /// G1: dead objects become fillers, and the remembered sets of the regions worth evacuating are built.
    Rebuild,
    /// The mark bitmap is cleared.
    Reset,
}

/// What sets a collection off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// An allocation found no room.
    Allocation,
    /// The program asked.
    Explicit,
    /// The runtime's metadata passed its high-water mark. CMS and G1 answer with a concurrent cycle.
    MetadataThreshold,
    /// The runtime's metadata is at its limit: a full collection that clears soft references.
    MetadataLimit,
    /// A tool asked for a full collection.
    Diagnostic,
    /// A stress mode or a test asked for a young collection.
    Scavenge,
    /// Parallel's policy ran a full collection in place of a young one, or after it.
    Ergonomics,
    /// G1: eden is full.
    Evacuation,
    /// G1: a humongous object needed room, or took old data past the threshold for marking.
    Humongous,
    /// G1: evacuation freed too little.
    Compaction,
    /// CMS: the pause that starts marking.
    InitialMark,
    /// CMS: the pause that ends marking.
    FinalRemark,
    /// Part of a concurrent cycle.
    Concurrent,
}

impl Cause {
    /// HotSpot's words for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allocation => "Allocation Failure",
            Self::Explicit => "System.gc()",
            Self::MetadataThreshold => "Metadata GC Threshold",
            Self::MetadataLimit => "Metadata GC Clear Soft References",
            Self::Diagnostic => "Diagnostic Command",
            Self::Scavenge => "ScavengeAlot",
            Self::Ergonomics => "Ergonomics",
            Self::Evacuation => "G1 Evacuation Pause",
            Self::Humongous => "G1 Humongous Allocation",
            Self::Compaction => "G1 Compaction Pause",
            Self::InitialMark => "CMS Initial Mark",
            Self::FinalRemark => "CMS Final Remark",
            Self::Concurrent => "No GC",
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

pub use crate::policy::Reason;

/// The ages of the survivors, and the threshold that follows from them.
#[derive(Clone, Copy, Debug)]
pub struct Tenuring {
    /// The bytes that a survivor space should hold.
    pub desired_bytes: usize,
    /// The age at which the next collection promotes.
    pub threshold: u8,
    /// The bytes of each age.
    pub bytes_by_age: [usize; 16],
}

/// The state of one space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The bytes in objects, live or dead, and in threads' buffers.
    pub used: usize,
    /// Its present capacity.
    pub committed: usize,
    /// Its greatest capacity, if it has one of its own.
    pub max: Option<usize>,
}

/// The state of the heap.
#[derive(Clone, Copy, Debug, Default)]
pub struct Snapshot {
    /// Eden, the occupied survivor space and the old generation, in the order of [`Heap::pools`](crate::Heap::pools).
    pub pools: [Usage; 3],
    /// Where the spaces lie.
    pub layout: Layout,
    /// The bytes that the runtime uses and has committed for metadata. Zero outside events.
    pub metadata: (usize, usize),
}

impl Snapshot {
    /// The index of eden in `pools`.
    pub const EDEN: usize = 0;
    /// The index of the survivor space in `pools`.
    pub const SURVIVOR: usize = 1;
    /// The index of the old generation in `pools`.
    pub const OLD: usize = 2;

    /// The bytes in use.
    pub fn used(&self) -> usize {
        self.pools.iter().map(|pool| pool.used).sum()
    }

    /// The present capacity, which leaves out the empty survivor space.
    pub fn committed(&self) -> usize {
        self.pools.iter().map(|pool| pool.committed).sum()
    }
}

/// Where the spaces lie.
#[derive(Clone, Copy, Debug)]
pub enum Layout {
    /// Contiguous spaces, each given up to its capacity.
    Spaces {
        /// Eden.
        eden: Span,
        /// The occupied survivor space.
        from: Span,
        /// The empty survivor space.
        to: Span,
        /// The old generation.
        old: Span,
    },
    /// G1's regions.
    Regions {
        /// The whole heap.
        reserved: Span,
        /// The size of a region.
        size: usize,
        /// The number of eden regions.
        eden: usize,
        /// The number of eden regions at which the next collection runs.
        eden_target: usize,
        /// The number of survivor regions.
        survivor: usize,
        /// The greatest number of survivor regions.
        survivor_limit: usize,
        /// The number of old regions.
        old: usize,
        /// The number of humongous regions.
        humongous: usize,
    },
}

impl Default for Layout {
    fn default() -> Self {
        let none = Span::default();
        Self::Spaces { eden: none, from: none, to: none, old: none }
    }
}
