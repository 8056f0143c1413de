//! Samples of allocations, each followed by a weak root until its object dies.
//!
//! A thread samples the object that covers a random byte, by lowering its buffer's limit to that byte, so the fast path
//! pays nothing. The gaps are exponential, and a sample's weight makes up for its chance of being taken. The mean gap
//! follows the rate of allocation, so that the cost in time stays fixed.
//!
//! Lifetimes are measured by a clock that counts the bytes that all threads have allocated.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use crate::event::{Collection, Kind};
use crate::heap::Core;
use crate::tables::zones::YOUNG;
use crate::{Collectors, KB, Mutator, Obj, ObjRef, RootSlot, Strength};

const LEAST_GAP: u64 = 8 * KB as u64;
const FIRST_GAP: u64 = 64 * KB as u64;
/// Beyond so many old samples, every other one goes and the rest count double.
const MOST_OLD: usize = 8192;

/// The rule by which an object came to be in the old generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// It reached the greatest tenuring threshold.
    Age,
    /// It reached a threshold that had been lowered.
    DynamicAge,
    /// The survivor space was full.
    Overflow,
    /// It was born there for its size.
    Large,
    /// It was born in regions of its own.
    Humongous,
    /// A full collection emptied the young generation.
    FullCollection,
}

impl Route {
    /// Why a collection promoted an object of this age, when `threshold` was in force.
    pub fn of_promotion(config: &crate::Config, kind: Kind, age: u8, threshold: u8) -> Route {
        match age {
            _ if kind.is_full() => Route::FullCollection,
            _ if age >= config.max_tenuring_threshold => Route::Age,
            _ if age >= threshold => Route::DynamicAge,
            _ => Route::Overflow,
        }
    }
}

/// Where an object is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In eden or, at any age but zero, in a survivor space.
    Young {
        /// The collections that it has survived.
        age: u8,
    },
    /// In the old generation.
    Old(Route),
}

/// One sampled object.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// What [`Runtime::allocation_site`](crate::Runtime::allocation_site) gave.
    pub site: u32,
    /// The object's own size.
    pub bytes: u64,
    /// The bytes of allocation that it stands for.
    pub weight: u64,
    /// The clock at its birth.
    pub born: u64,
    /// The clock when a collection last found it alive.
    pub seen: u64,
    /// Where it was then.
    pub place: Place,
}

/// What a collection found of one sample.
#[derive(Clone, Copy, Debug)]
pub struct Fate {
    /// The sample before the collection.
    pub sample: Sample,
    /// Whether this is the first that is heard of it.
    pub is_new: bool,
    /// `None` if it has died.
    pub now: Option<Place>,
}

struct Followed {
    sample: Sample,
    root: RootSlot,
    is_new: bool,
}

#[derive(Default)]
struct Lists {
    /// What a young collection may move or free, and what has not yet been reported.
    young: Vec<Followed>,
    old: Vec<Followed>,
    /// The threshold that the next young collection promotes at.
    threshold: Option<u8>,
    /// The time and the clock when the gap was last set.
    paced: (Duration, u64),
}

pub(crate) struct Sampler {
    clock: AtomicU64,
    mean_gap: AtomicU64,
    lists: Mutex<Lists>,
}

impl Sampler {
    pub fn new() -> Self {
        Self { clock: AtomicU64::new(0), mean_gap: AtomicU64::new(FIRST_GAP), lists: Mutex::default() }
    }

    pub fn clock(&self) -> u64 {
        self.clock.load(Relaxed)
    }

    pub fn alive(&self) -> Vec<(Sample, RootSlot)> {
        let lists = self.lists.lock();
        lists.young.iter().chain(&lists.old).map(|it| (it.sample, it.root)).collect()
    }

    /// Finds what `collection`, which has just ended, did to the samples.
    pub fn follow(&self, core: &Core, collection: &mut Collection) {
        let (lists, clock, kind) = (&mut *self.lists.lock(), self.clock(), collection.kind);

        let threshold = lists.threshold.unwrap_or(core.config.max_tenuring_threshold);
        let route = |age| Route::of_promotion(&core.config, kind, age, threshold);
        let is_marked = kind.is_full() || kind == Kind::Remark;
        let mut examine = |followed: &mut Followed| {
            let sample = &mut followed.sample;
            let now = followed.root.peek().map(|object| match sample.place {
                Place::Young { age } if !is_young(core, object) => Place::Old(route(age)),
                Place::Young { age } if kind.is_young() => Place::Young { age: age.saturating_add(1) },
                place => place,
            });
            collection.fates.push(Fate { sample: *sample, is_new: std::mem::take(&mut followed.is_new), now });
            if kind.is_full() || is_marked == matches!(sample.place, Place::Old(_)) {
                sample.seen = clock;
            }
            match now {
                Some(now) => sample.place = now,
                // SAFETY: the list has the only copy, and drops it.
                None => unsafe { followed.root.free() },
            }
            now.is_some()
        };
        if is_marked {
            lists.old.retain_mut(&mut examine);
        }
        if is_marked || kind.is_young() {
            lists.young.retain_mut(&mut examine);
        }
        let is_settled =
            |it: &mut Followed| !it.is_new && matches!(it.sample.place, Place::Old(route) if route != Route::Humongous);
        lists.old.extend(lists.young.extract_if(.., is_settled));
        lists.thin();
        lists.threshold = collection.tenuring.map(|tenuring| tenuring.threshold).or(lists.threshold);
    }

    /// Sets the gap that would have given the configured rate since it was last set.
    fn pace(&self, core: &Core, lists: &mut Lists, clock: u64) {
        let (now, (then, clock_then)) = (core.now(), lists.paced);
        let due = (now - then).as_secs_f64() * f64::from(core.config.samples_per_second);
        let allocated = clock.saturating_sub(clock_then);
        if due >= 32.0 || allocated >= 32 * self.mean_gap.load(Relaxed) {
            let gap = ((allocated as f64 / due.max(1.0)) as u64).min(core.config.greatest_sample_gap as u64);
            self.mean_gap.store(gap.max(LEAST_GAP), Relaxed);
            lists.paced = (now, clock);
        }
    }
}

impl Lists {
    /// Pairs off the lightest samples. One of a pair, chosen by weight, stands for both, so no estimate is biased.
    fn thin(&mut self) {
        if self.old.len() <= MOST_OLD {
            return;
        }
        self.old.sort_unstable_by_key(|it| std::cmp::Reverse(it.sample.weight));
        let mut light = self.old.split_off(MOST_OLD / 2);
        light.sort_unstable_by_key(|it| (it.sample.site, it.sample.born));
        while let Some(mut kept) = light.pop() {
            if let Some(mut other) = light.pop() {
                let weight = kept.sample.weight + other.sample.weight;
                if fastrand::u64(..weight) < other.sample.weight {
                    std::mem::swap(&mut kept, &mut other);
                }
                kept.sample.weight = weight;
                // SAFETY: the list had the only copy.
                unsafe { other.root.free() };
            }
            self.old.push(kept);
        }
    }
}

pub(crate) fn is_young(core: &Core, object: ObjRef) -> bool {
    core.tables.zones.flags_at(object.address()) & YOUNG != 0
}

/// One thread's way to its next sample.
#[derive(Clone, Copy, Default)]
pub(crate) struct Countdown {
    /// The count of the thread's allocated bytes at which it is due.
    pub due: u64,
    /// That count at the last sample.
    start: u64,
    mean_gap: u64,
}

impl Countdown {
    pub fn new(core: &Core, allocated: u64) -> Self {
        let mean_gap = core.sampler.mean_gap.load(Relaxed);
        let gap = -(1.0 - fastrand::f64()).ln() * mean_gap as f64;
        let due = if core.config.samples_per_second == 0 { u64::MAX } else { allocated + gap as u64 };
        Self { due, start: allocated, mean_gap }
    }
}

impl Mutator {
    /// Follows `object`, which has just been given its place and its header, and has covered the byte that was due.
    #[cold]
    pub(crate) fn sample(&self, object: ObjRef, bytes: usize) {
        let (core, countdown, allocated) = (self.core(), self.countdown.get(), self.allocated_bytes());
        let born = core.sampler.clock.fetch_add(allocated - countdown.start, Relaxed) + allocated - countdown.start;
        let chance = -(-(bytes as f64) / countdown.mean_gap as f64).exp_m1();
        let place = match core.config.collectors {
            _ if is_young(core, object) => Place::Young { age: 0 },
            Collectors::G1 => Place::Old(Route::Humongous),
            _ => Place::Old(Route::Large),
        };
        // SAFETY: no safepoint has come since the object was placed.
        let object = unsafe { Obj::new(object) };
        let site = core.runtime.allocation_site(self, object.shape());
        let sample =
            Sample { site, bytes: bytes as u64, weight: (bytes as f64 / chance) as u64, born, seen: born, place };
        let root = self.heap().new_root(Strength::Weak);
        root.set(self, Some(object));
        let lists = &mut *core.sampler.lists.lock();
        lists.young.push(Followed { sample, root, is_new: true });
        core.sampler.pace(core, lists, born);
        self.countdown.set(Countdown::new(core, allocated));
    }
}
