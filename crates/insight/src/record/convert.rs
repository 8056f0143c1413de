//! From the heap's events to a record's entries.

use std::collections::BTreeMap;

use tenure_heap::event::{self, Snapshot};
use tenure_heap::policy::generations::Bounds;
use tenure_heap::policy::{Reason, g1};
use tenure_heap::sampling::{Fate, Place, Sample};
use tenure_heap::{Cause, Collectors, Config, Event, Usage};

use super::{Collection, Collector, Entry, Flow, Kind, Lifetime, Pause, Phase, Rule, Settings, Spaces, Trigger};
use crate::tuning::age_step;

impl From<&Config> for Settings {
    fn from(config: &Config) -> Self {
        let collector = match config.collectors {
            Collectors::Serial => Collector::Serial,
            Collectors::ParNew => Collector::ParNew,
            Collectors::Parallel | Collectors::ParallelSerialOld => Collector::Parallel,
            Collectors::Cms | Collectors::SerialCms => Collector::Cms,
            Collectors::G1 => Collector::G1,
        };
        let is_g1 = collector == Collector::G1;
        Self {
            collector,
            initial_heap: config.initial_heap as u64,
            max_heap: config.max_heap as u64,
            max_young: if is_g1 { config.max_young.unwrap_or(0) } else { Bounds::new(config).max_young } as u64,
            survivor_ratio: config.survivor_ratio as u64,
            target_survivor_percent: config.target_survivor_percent as u64,
            max_tenuring_threshold: config.max_tenuring_threshold,
            pretenure_threshold: config.pretenure_threshold.unwrap_or(0) as u64,
            region_size: if is_g1 { g1::region_size(config) as u64 } else { 0 },
            is_adaptive: collector == Collector::Parallel && config.parallel.adaptive,
            distrusts_history: !config.handle_promotion_failure,
            initiating_percent: if is_g1 { config.g1.initiating_percent } else { config.cms.initiating_percent } as u64,
            workers: config.parallel_threads as u64,
            ..Self::default()
        }
    }
}

/// The entries lack what only the VM knows: callers and class loaders.
pub fn entries_of(event: &Event<'_>) -> Vec<Entry> {
    match event {
        Event::Pause(pause) => {
            let [requested, reached, ended] = [pause.requested, pause.reached, pause.ended].map(seconds);
            let stop = Entry::Pause(Pause { operation: pause.operation.to_owned(), requested, reached, ended });
            let maps = pause.collections.iter().flat_map(super::Map::all_of).map(Entry::Map);
            pause
                .collections
                .iter()
                .map(|it| Entry::Collection(Box::new(collection(it))))
                .chain(maps)
                .chain([stop])
                .collect()
        }
        Event::PhaseEnd { phase, at, took, .. } => {
            let (at, took) = (seconds(at.saturating_sub(took.real)), seconds(took.real));
            vec![Entry::Phase(Phase { name: format!("{phase:?}"), at, took })]
        }
        _ => Vec::new(),
    }
}

/// To the microsecond, which keeps the text short.
fn seconds(time: std::time::Duration) -> f64 {
    time.as_micros() as f64 / 1e6
}

impl Spaces {
    pub fn of(snapshot: &Snapshot, measure: fn(Usage) -> usize) -> Self {
        let [eden, survivor, old] = snapshot.pools.map(|pool| measure(pool) as u64);
        Self { eden, survivor, old, metaspace: snapshot.metadata.0 as u64 }
    }
}

fn collection(from: &event::Collection) -> Collection {
    let kind = match from.kind {
        event::Kind::Young | event::Kind::ConcurrentStart => Kind::Young,
        event::Kind::Mixed => Kind::Mixed,
        event::Kind::Full | event::Kind::FullSweep => Kind::Full,
        event::Kind::InitialMark => Kind::InitialMark,
        event::Kind::Remark => Kind::Remark,
        event::Kind::Cleanup | event::Kind::Cycle => Kind::Cleanup,
    };
    let trigger = match from.cause {
        Cause::Allocation | Cause::Ergonomics | Cause::Evacuation | Cause::Compaction => Trigger::Allocation,
        Cause::Humongous => Trigger::Humongous,
        Cause::Explicit => Trigger::Explicit,
        Cause::MetadataThreshold | Cause::MetadataLimit => Trigger::Metaspace,
        _ => Trigger::Other,
    };
    let rule = from.reason.filter(|_| kind == Kind::Full).map(|reason| match reason {
        Reason::NoGuarantee { .. } => Rule::NoGuarantee,
        Reason::PromotionFailed | Reason::SurvivorsOccupied => Rule::PromotionFailed,
        Reason::OldExpanded => Rule::OldExpanded,
        Reason::NoRoom { .. } => Rule::NoRoom,
        Reason::LastResort => Rule::LastResort,
        _ => Rule::Other,
    });
    let mut ages =
        from.tenuring.map_or(Vec::new(), |it| it.bytes_by_age[1..].iter().map(|&bytes| bytes as u64).collect());
    while ages.pop_if(|bytes| *bytes == 0).is_some() {}
    let dead = from.fates.iter().filter(|fate| fate.now.is_none());
    Collection {
        id: from.id,
        kind,
        trigger,
        cause: from.cause.name().to_owned(),
        rule,
        reason: from.reason.map(|reason| reason.to_string()).unwrap_or_default(),
        request: if let Some(Reason::NoRoom { bytes }) = from.reason { bytes as u64 } else { 0 },
        at: seconds(from.start),
        took: seconds(from.took.real),
        before: Spaces::of(&from.before, |pool| pool.used),
        after: Spaces::of(&from.after, |pool| pool.used),
        capacity: Spaces::of(&from.after, |pool| pool.committed),
        promoted: from.promoted as u64,
        humongous: if let event::Layout::Regions { humongous, size, .. } = from.before.layout {
            (humongous * size) as u64
        } else {
            0
        },
        promotion_failed: from.promotion_failed,
        interrupted_cycle: from.interrupted_cycle,
        threshold: from.tenuring.map(|tenuring| tenuring.threshold),
        ages,
        references: from.references.map(|count| count as u64),
        allocated: from.allocated,
        flows: flows(&from.fates, matches!(kind, Kind::Full | Kind::Remark).then_some(from.allocated)),
        deaths: Lifetime::tally(dead.map(|fate| (fate.sample, Some(from.allocated)))),
        ..Collection::default()
    }
}

/// `marked_at` is the clock, if the whole heap was marked.
fn flows(fates: &[Fate], marked_at: Option<u64>) -> Vec<Flow> {
    let mut flows = BTreeMap::new();
    for &Fate { sample: Sample { site, bytes, weight, born, place, .. }, is_new, now } in fates {
        let flow = flows.entry(site).or_insert_with(|| Flow { site, ..Flow::default() });
        flow.allocated += if is_new { weight } else { 0 };
        match (place, now) {
            (Place::Young { age: 0 }, Some(Place::Young { age: 1 })) => flow.survived += weight,
            (Place::Young { .. }, Some(Place::Old(route))) => flow.promoted[route as usize] += weight,
            (Place::Old(route), _) => {
                if is_new {
                    flow.promoted[route as usize] += weight;
                    flow.largest = flow.largest.max(bytes);
                }
                flow.died_old[route as usize] += if now.is_none() { weight } else { 0 };
            }
            _ => {}
        }
        if let Some(clock) = marked_at.filter(|_| now.is_some()) {
            flow.live += weight;
            flow.live_recent += if born > clock / 2 { weight } else { 0 };
        }
    }
    flows.into_values().collect()
}

impl Lifetime {
    /// Each sample comes with the clock at which it was found dead, if it was.
    pub fn tally(samples: impl Iterator<Item = (Sample, Option<u64>)>) -> Vec<Lifetime> {
        let mut bytes = BTreeMap::new();
        for (sample, dead_by) in samples {
            let age = |clock: u64| age_step(clock.saturating_sub(sample.born));
            *bytes.entry((age(sample.seen), dead_by.map(age))).or_default() += sample.weight;
        }
        bytes.into_iter().map(|((alive, dead), bytes)| Lifetime(alive, dead, bytes)).collect()
    }
}
