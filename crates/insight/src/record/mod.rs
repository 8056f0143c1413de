//! The GC record: JSON Lines, one [`Entry`] on each. `docs/gc-record.md` describes it for users.
//!
//! Sizes are in bytes, and times in seconds since the heap was created. A reader skips what it does not know, so fields
//! and types of entry can be added within a version.

mod convert;
mod file;
mod map;
mod read;

use serde::{Deserialize, Serialize};

pub use self::convert::entries_of;
pub use self::file::RecordFile;
pub use self::map::{Area, Map};
pub use self::read::{ReadError, Reading, read};

pub const FORMAT: &str = "tenure-gc-record";
pub const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Entry {
    Start(Start),
    Site(Site),
    Collection(Box<Collection>),
    Pause(Pause),
    Phase(Phase),
    Census(Census),
    Map(Map),
    #[serde(other)]
    Unknown,
}

/// The first line of every file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    pub format: String,
    pub version: u32,
    pub pid: u32,
    /// How many files of this run came before.
    pub part: u32,
    pub settings: Settings,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Collector {
    #[default]
    Serial,
    ParNew,
    Parallel,
    Cms,
    G1,
}

/// What the heap was built from. A size of zero is unknown, or left to the collector.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub collector: Collector,
    pub initial_heap: u64,
    pub max_heap: u64,
    pub max_young: u64,
    pub survivor_ratio: u64,
    pub target_survivor_percent: u64,
    pub max_tenuring_threshold: u8,
    pub pretenure_threshold: u64,
    pub region_size: u64,
    /// Parallel Scavenge sizes its own spaces.
    pub is_adaptive: bool,
    /// `HandlePromotionFailure` is off.
    pub distrusts_history: bool,
    /// The occupancy at which a concurrent cycle starts.
    pub initiating_percent: u64,
    pub max_metaspace: u64,
    pub max_direct_memory: u64,
    pub workers: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Site {
    pub id: u32,
    /// `Class.method:line`.
    pub frame: String,
    pub class: String,
    pub is_finalizable: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    Young,
    Mixed,
    Full,
    InitialMark,
    Remark,
    Cleanup,
}

/// What set a collection off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trigger {
    #[default]
    Allocation,
    Humongous,
    Explicit,
    /// The library's `System.gc()` when direct buffers reach their limit.
    DirectMemory,
    Metaspace,
    /// A tool, a stress mode, or a concurrent cycle.
    #[serde(other)]
    Other,
}

/// Why a full collection ran, where a policy chose it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    NoGuarantee,
    PromotionFailed,
    OldExpanded,
    NoRoom,
    LastResort,
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spaces {
    pub eden: u64,
    pub survivor: u64,
    pub old: u64,
    pub metaspace: u64,
}

impl Spaces {
    pub fn heap(&self) -> u64 {
        self.eden + self.survivor + self.old
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Collection {
    pub id: u64,
    pub kind: Kind,
    pub trigger: Trigger,
    /// HotSpot's words for the trigger.
    pub cause: String,
    #[serde(skip_serializing_if = "is_default")]
    pub rule: Option<Rule>,
    /// The policy's own account.
    pub reason: String,
    /// The frame that asked for it.
    #[serde(skip_serializing_if = "is_default")]
    pub caller: Option<String>,
    /// The size of the allocation that found no room.
    #[serde(skip_serializing_if = "is_default")]
    pub request: u64,
    pub at: f64,
    pub took: f64,
    pub before: Spaces,
    pub after: Spaces,
    pub capacity: Spaces,
    pub promoted: u64,
    /// The bytes in humongous regions before it.
    #[serde(skip_serializing_if = "is_default")]
    pub humongous: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub promotion_failed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub interrupted_cycle: bool,
    /// The tenuring threshold that it set.
    #[serde(skip_serializing_if = "is_default")]
    pub threshold: Option<u8>,
    /// The survivors' bytes, from age one up.
    #[serde(skip_serializing_if = "is_default")]
    pub ages: Vec<u64>,
    /// The soft, weak, final and phantom references that it examined.
    pub references: [u64; 4],
    /// The class loaders that are left, of those that can be unloaded.
    pub loaders: u64,
    /// The bytes allocated so far, which is the clock of lifetimes.
    pub allocated: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub flows: Vec<Flow>,
    #[serde(skip_serializing_if = "is_default")]
    pub deaths: Vec<Lifetime>,
}

/// The ways into the old generation, in the order of [`Flow::promoted`].
pub const ROUTES: [&str; 6] = ["age", "dynamic age", "survivor overflow", "large", "humongous", "full collection"];

/// What one collection found of one site's objects, estimated from samples.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flow {
    pub site: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub allocated: u64,
    /// The size of the largest that was born old.
    #[serde(skip_serializing_if = "is_default")]
    pub largest: u64,
    /// Copied out of eden into a survivor space.
    #[serde(skip_serializing_if = "is_default")]
    pub survived: u64,
    /// By [`ROUTES`].
    #[serde(skip_serializing_if = "is_default")]
    pub promoted: [u64; 6],
    /// Found dead in the old generation, by the route that had taken them there.
    #[serde(skip_serializing_if = "is_default")]
    pub died_old: [u64; 6],
    /// Found alive by a marking of the whole heap.
    #[serde(skip_serializing_if = "is_default")]
    pub live: u64,
    /// The part of `live` that was born in the second half of the run so far.
    #[serde(skip_serializing_if = "is_default")]
    pub live_recent: u64,
}

/// Objects that were alive at one age and, unless they still are, dead by another; and their bytes. Ages are steps of
/// [`crate::tuning::age_step`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lifetime(pub u8, pub Option<u8>, pub u64);

/// One stop of the world.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pause {
    pub operation: String,
    pub requested: f64,
    pub reached: f64,
    pub ended: f64,
}

/// A concurrent phase that has ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Phase {
    pub name: String,
    pub at: f64,
    pub took: f64,
}

/// A look at what is alive: at exit, at the first `OutOfMemoryError`, or on request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Census {
    pub at: f64,
    /// The error's message.
    #[serde(skip_serializing_if = "is_default")]
    pub out_of_memory: Option<String>,
    /// The frame that got the error.
    #[serde(skip_serializing_if = "is_default")]
    pub caller: Option<String>,
    pub alive: Vec<Lifetime>,
    /// What keeps the objects of the sites that matter alive.
    pub paths: Vec<Path>,
    /// The frame that has put the most live class loaders to use, and what keeps them alive.
    #[serde(skip_serializing_if = "is_default")]
    pub loaders: Option<Path>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Path {
    pub frame: String,
    /// Root first.
    pub steps: Vec<String>,
    /// Only through a soft reference, or only for finalization.
    #[serde(skip_serializing_if = "is_default")]
    pub hold: Hold,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hold {
    Soft,
    Finalizer,
    #[default]
    #[serde(other)]
    Strong,
}
