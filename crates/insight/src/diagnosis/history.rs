//! The sums that a diagnosis is read from. Their size depends on the number of sites, not on the length of the run.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::record::{Census, Collection, Collector, Entry, Flow, Kind, Lifetime, Rule, Settings, Site, Trigger};
use crate::tuning::{Survival, Workload};

/// Some collections, and the time that they took.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Pauses {
    pub count: u64,
    pub seconds: f64,
    pub longest: f64,
}

impl Pauses {
    fn add(&mut self, collection: &Collection) {
        *self = Self {
            count: self.count + 1,
            seconds: self.seconds + collection.took,
            longest: self.longest.max(collection.took),
        };
    }
}

/// The fate of all that one frame allocated. The fields are those of [`Flow`]; `live` is as of the latest marking.
#[derive(Clone, Debug, Default, Serialize)]
pub struct SiteTotals {
    pub frame: String,
    /// What it allocated most of.
    pub class: String,
    /// The part of `allocated` that has finalizers.
    pub finalizable: u64,
    pub allocated: u64,
    pub largest: u64,
    pub survived: u64,
    pub promoted: [u64; 6],
    pub died_old: [u64; 6],
    pub live: u64,
    pub live_recent: u64,
    /// All that had died old by that marking.
    pub died_by_marking: u64,
}

impl SiteTotals {
    fn add(&mut self, other: &Flow) {
        let sums = [
            (&mut self.allocated, other.allocated),
            (&mut self.survived, other.survived),
            (&mut self.live, other.live),
            (&mut self.live_recent, other.live_recent),
        ];
        let by_route = self.promoted.iter_mut().zip(other.promoted).chain(self.died_old.iter_mut().zip(other.died_old));
        sums.into_iter().chain(by_route).for_each(|(sum, bytes)| *sum = sum.saturating_add(bytes));
        self.largest = self.largest.max(other.largest);
    }

    fn flow(&self) -> Flow {
        let Self { allocated, largest, survived, promoted, died_old, live, live_recent, .. } = *self;
        Flow { site: 0, allocated, largest, survived, promoted, died_old, live, live_recent }
    }
}

/// The state after a marking of the whole heap.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Marking {
    pub live: u64,
    pub metaspace: u64,
    pub loaders: u64,
}

/// The first, the latest, and one from about the middle of the run.
#[derive(Default)]
pub(super) struct Trend {
    pub count: u64,
    pub first: Marking,
    pub middle: Marking,
    pub last: Marking,
    next_middle: Marking,
    pub peak_live: u64,
}

impl Trend {
    fn add(&mut self, marking: Marking) {
        self.count += 1;
        if self.count == 1 {
            (self.first, self.next_middle) = (marking, marking);
        }
        if self.count.is_power_of_two() {
            self.middle = std::mem::replace(&mut self.next_middle, marking);
        }
        (self.last, self.peak_live) = (marking, self.peak_live.max(marking.live));
    }
}

/// The full collections that allocation forced.
#[derive(Default)]
pub(super) struct Forced {
    pub all: Pauses,
    pub promotion_failed: u64,
    pub interrupted_cycle: u64,
    /// The old generation had free bytes enough, but not in one piece.
    pub fragmented: u64,
    /// The heap had not yet grown to its limit.
    pub while_growing: u64,
    pub last_resort: u64,
    /// What those last resorts freed, which only soft references had held.
    pub freed_by_last_resort: u64,
    /// They left the old generation nearly full.
    pub in_vain: u64,
    /// Much of the heap was in humongous regions, or such an allocation came just before.
    pub humongous: u64,
    pub last_reason: String,
    /// The largest allocation that found no room.
    pub largest_request: u64,
}

#[derive(Default)]
pub struct History {
    pub settings: Settings,
    pub young: Pauses,
    pub full: Pauses,
    /// The pauses of concurrent cycles.
    pub other: Pauses,
    pub elapsed: f64,
    pub allocated: u64,
    pub promoted: u64,
    pub(super) forced: Forced,
    /// Full collections on request, by trigger and caller.
    pub(super) requested: Vec<(Trigger, Option<String>, Pauses)>,
    pub(super) markings: Trend,
    pub(super) humongous_pauses: Pauses,
    pub(super) failed_evacuations: u64,
    /// Young collections that filled the survivor space, and that lowered the threshold without filling it.
    pub(super) survivors_full: u64,
    pub(super) threshold_lowered: u64,
    pub(super) most_survivors: u64,
    /// What reached the old generation between collections, and so was born there.
    pub(super) born_old: u64,
    /// All the class metadata that was ever defined.
    pub(super) defined_metadata: u64,
    pub(super) most_references: [u64; 4],
    pub(super) census: Census,
    /// The message of the first `OutOfMemoryError`.
    pub(super) failure: Option<String>,
    copied: f64,
    shortest_young: f64,
    marked_in_fulls: f64,
    last: Collection,
    sites: BTreeMap<u32, (Site, SiteTotals)>,
    deaths: BTreeMap<(u8, Option<u8>), u64>,
}

/// A program that calls `System.gc()` from more places than this has the rest counted with the last.
const MOST_CALLERS: usize = 256;

impl History {
    pub fn add(&mut self, entry: &Entry) {
        match entry {
            Entry::Start(start) => self.settings = start.settings.clone(),
            Entry::Site(site) => self.sites.entry(site.id).or_default().0 = site.clone(),
            Entry::Collection(collection) => self.add_collection(collection),
            Entry::Census(census) => {
                self.elapsed = self.elapsed.max(census.at);
                self.foresee(census);
                // By the time of the exit, what caused the error may have been let go.
                if self.census.out_of_memory.is_none() {
                    self.census = census.clone();
                }
            }
            Entry::Pause(_) | Entry::Phase(_) | Entry::Map(_) | Entry::Unknown => {}
        }
    }

    /// Takes note of an error before the census that tells of it is complete.
    pub fn foresee(&mut self, census: &Census) {
        self.failure = self.failure.take().or_else(|| census.out_of_memory.clone());
    }

    pub(super) fn has_exhausted_the_heap(&self) -> bool {
        self.failure
            .as_deref()
            .is_some_and(|message| message.starts_with("Java heap space") || message.starts_with("GC overhead"))
    }

    pub(super) fn has_failed_with(&self, words: &str) -> bool {
        self.failure.as_deref().is_some_and(|message| message.contains(words))
    }

    /// The size of the one allocation that the heap was exhausted by, if it dwarfs what was alive.
    pub(super) fn oversized_request(&self) -> Option<u64> {
        Some(self.forced.largest_request)
            .filter(|&bytes| self.has_exhausted_the_heap() && bytes / 4 > self.markings.last.live)
    }

    pub fn has_run_out_of_memory(&self) -> bool {
        self.failure.is_some()
    }

    /// The most that the old generation can hold.
    pub(super) fn old_limit(&self) -> u64 {
        match self.settings.collector {
            Collector::G1 => self.settings.max_heap,
            _ => self.settings.max_heap.saturating_sub(self.settings.max_young),
        }
    }

    fn add_collection(&mut self, collection: &Collection) {
        self.elapsed = self.elapsed.max(collection.at + collection.took);
        self.allocated = collection.allocated;
        self.born_old = self.born_old.saturating_add(collection.before.old.saturating_sub(self.last.after.old));
        self.defined_metadata =
            self.defined_metadata.saturating_add(collection.before.metaspace.saturating_sub(self.last.after.metaspace));
        self.most_references = std::array::from_fn(|kind| self.most_references[kind].max(collection.references[kind]));
        match collection.kind {
            Kind::Young | Kind::Mixed => self.add_young(collection),
            Kind::Full => self.add_full(collection),
            _ => self.other.add(collection),
        }
        // What is alive at the error is what explains it.
        let is_marking = matches!(collection.kind, Kind::Full | Kind::Remark) && self.census.out_of_memory.is_none();
        if is_marking {
            self.sites.values_mut().for_each(|(_, totals)| (totals.live, totals.live_recent) = (0, 0));
            let sampled = collection.flows.iter().fold(0u64, |sum, flow| sum.saturating_add(flow.live));
            let live = if collection.kind == Kind::Full { collection.after.heap() } else { sampled };
            if live > 0 {
                self.markings.add(Marking { live, metaspace: collection.after.metaspace, loaders: collection.loaders });
            }
        }
        for flow in &collection.flows {
            let flow = if is_marking { flow } else { &Flow { live: 0, live_recent: 0, ..flow.clone() } };
            self.sites.entry(flow.site).or_default().1.add(flow);
        }
        for (_, totals) in self.sites.values_mut().filter(|_| is_marking) {
            totals.died_by_marking = totals.died_old.into_iter().fold(0, u64::saturating_add);
        }
        for &Lifetime(alive, dead, bytes) in &collection.deaths {
            let sum = self.deaths.entry((alive, dead)).or_default();
            *sum = sum.saturating_add(bytes);
        }
        let Collection { kind, trigger, before, after, promoted, promotion_failed, .. } = *collection;
        let trigger = if matches!(kind, Kind::Remark | Kind::Cleanup) { self.last.trigger } else { trigger };
        self.last = Collection { kind, trigger, before, after, promoted, promotion_failed, ..Collection::default() };
    }

    fn add_young(&mut self, collection: &Collection) {
        self.shortest_young =
            if self.young.count == 0 { collection.took } else { self.shortest_young.min(collection.took) };
        self.young.add(collection);
        self.promoted = self.promoted.saturating_add(collection.promoted);
        self.copied += collection.promoted as f64 + collection.after.survivor as f64;
        self.most_survivors = self.most_survivors.max(collection.after.survivor);
        self.failed_evacuations += u64::from(collection.promotion_failed);
        if collection.trigger == Trigger::Humongous {
            self.humongous_pauses.add(collection);
        }
        // An old log gives the young generation's capacity as a whole, of which a survivor space is a ninth by default.
        let capacity =
            Some(collection.capacity.survivor).filter(|&bytes| bytes > 0).unwrap_or(collection.capacity.eden / 9);
        if collection.promoted > 0 && capacity > 0 && collection.after.survivor >= capacity / 100 * 95 {
            self.survivors_full += 1;
        } else if collection.promoted > 0 {
            let by_share = collection.after.survivor > capacity / 2;
            self.threshold_lowered +=
                u64::from(collection.threshold.map_or(by_share, |it| it < self.settings.max_tenuring_threshold));
        }
    }

    fn add_full(&mut self, collection: &Collection) {
        self.full.add(collection);
        self.marked_in_fulls += collection.after.heap() as f64;
        if !matches!(collection.trigger, Trigger::Allocation | Trigger::Humongous) {
            let is_same =
                |it: &(Trigger, Option<String>, Pauses)| it.0 == collection.trigger && it.1 == collection.caller;
            let place = self.requested.iter().position(is_same).unwrap_or(self.requested.len().min(MOST_CALLERS));
            if place == self.requested.len() {
                self.requested.push((collection.trigger, collection.caller.clone(), Pauses::default()));
            }
            return self.requested[place].2.add(collection);
        }
        let (limit, last, forced) = (self.old_limit(), &self.last, &mut self.forced);
        let is = |rule: Rule| collection.rule == Some(rule);
        // A failed promotion has taken what room it could, so the young collection before it says what was free.
        let before = if last.promotion_failed { last.before } else { collection.before };
        let free_after_trying = collection.capacity.old.saturating_sub(collection.before.old);
        let has_failed = is(Rule::PromotionFailed) || is(Rule::NoRoom);
        let is_fragmented =
            self.settings.collector == Collector::Cms && has_failed && free_after_trying > collection.capacity.old / 5;
        let is_in_vain = collection.after.heap() >= limit / 100 * 75;
        let signs = [
            (&mut forced.promotion_failed, is(Rule::PromotionFailed)),
            (&mut forced.interrupted_cycle, collection.interrupted_cycle),
            (&mut forced.fragmented, is_fragmented),
            (
                &mut forced.while_growing,
                !is_in_vain
                    && (is(Rule::OldExpanded)
                        || before.heap() < limit / 2 && self.settings.initial_heap < self.settings.max_heap),
            ),
            (&mut forced.last_resort, is(Rule::LastResort)),
            (&mut forced.in_vain, is_in_vain),
            (
                &mut forced.humongous,
                collection.humongous > limit / 4 || [collection.trigger, last.trigger].contains(&Trigger::Humongous),
            ),
        ];
        signs.into_iter().for_each(|(count, holds)| *count += u64::from(holds));
        if is(Rule::LastResort) {
            forced.freed_by_last_resort =
                forced.freed_by_last_resort.max(collection.before.heap().saturating_sub(collection.after.heap()));
        } else {
            forced.last_reason.clone_from(&collection.reason);
        }
        forced.largest_request = forced.largest_request.max(collection.request);
        forced.all.add(collection);
    }

    /// One entry for each frame, whatever classes it allocates, those that allocate most first.
    pub fn sites(&self) -> Vec<SiteTotals> {
        let mut all: Vec<_> = self.sites.values().collect();
        all.sort_by_key(|(_, totals)| std::cmp::Reverse(totals.allocated));
        let mut frames: BTreeMap<&str, SiteTotals> = BTreeMap::new();
        for (site, totals) in all {
            let new = || SiteTotals { frame: site.frame.clone(), class: site.class.clone(), ..SiteTotals::default() };
            let frame = frames.entry(&site.frame).or_insert_with(new);
            frame.add(&totals.flow());
            frame.died_by_marking = frame.died_by_marking.saturating_add(totals.died_by_marking);
            frame.finalizable += if site.is_finalizable { totals.allocated } else { 0 };
        }
        let mut frames: Vec<_> = frames.into_values().collect();
        frames.sort_by_key(|totals| std::cmp::Reverse(totals.allocated));
        frames
    }

    /// `None` without samples.
    pub fn workload(&self) -> Option<Workload> {
        let deaths = self.deaths.iter().map(|(&(alive, dead), &bytes)| Lifetime(alive, dead, bytes));
        let survival = Survival::estimate(deaths.chain(self.census.alive.iter().copied()))?;
        let totals = || self.sites.values().map(|(_, totals)| totals);
        let large = totals().map(|it| it.promoted[3] as f64 + it.promoted[4] as f64).sum::<f64>()
            / self.allocated.max(1) as f64;
        let speedup = self.settings.speedup();
        let copying = (self.young.seconds - self.shortest_young * self.young.count as f64) / self.copied.max(1.0);
        let per_byte = (copying * speedup).clamp(1e-10, 2e-8);
        Some(Workload {
            survival,
            allocated: self.allocated as f64,
            peak_live: self.markings.peak_live as f64,
            large: (totals().map(|it| it.largest).max().unwrap_or(0) as f64, large),
            young_cost: (self.shortest_young.clamp(2e-5, 3e-4) * speedup, per_byte),
            full_cost: if self.full.count > 0 {
                self.full.seconds * speedup / self.marked_in_fulls.max(1.0)
            } else {
                2.0 * per_byte
            },
        })
    }
}
