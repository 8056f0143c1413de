//! Finding better settings without running the program: its lifetimes are replayed through the heap's own policies.

mod replay;
mod survival;

pub use self::replay::{Forecast, Workload};
pub use self::survival::{Survival, age_step};
use crate::record::{Collector, Settings};

pub(crate) const MB: u64 = 1 << 20;

/// A size as a flag takes it, rounded up.
pub(crate) fn flag_size(bytes: u64) -> String {
    if bytes.is_multiple_of(MB) || bytes > 16 * MB {
        format!("{}m", bytes.div_ceil(MB))
    } else {
        format!("{}k", bytes.div_ceil(1024))
    }
}

const COLLECTOR_FLAGS: [(Collector, &str); 5] = [
    (Collector::Serial, "UseSerialGC"),
    (Collector::ParNew, "UseParNewGC"),
    (Collector::Parallel, "UseParallelGC"),
    (Collector::Cms, "UseConcMarkSweepGC"),
    (Collector::G1, "UseG1GC"),
];

/// The flags that, after those which gave `from`, give `to`.
pub fn flags_between(from: &Settings, to: &Settings) -> Vec<String> {
    let is_switching = from.collector != to.collector;
    let mut flags = Vec::new();
    for (collector, sign) in [(from.collector, '-'), (to.collector, '+')].into_iter().filter(|_| is_switching) {
        flags
            .extend(COLLECTOR_FLAGS.iter().filter(|it| it.0 == collector).map(|(_, name)| format!("-XX:{sign}{name}")));
    }
    let mut set = |prefix: &str, field: fn(&Settings) -> u64, is_size: bool, is_needed: bool| {
        if is_needed || field(from) != field(to) {
            flags.push(format!(
                "{prefix}{}",
                if is_size && field(to) > 0 { flag_size(field(to)) } else { field(to).to_string() }
            ));
        }
    };
    set("-Xms", |it| it.initial_heap, true, false);
    set("-Xmx", |it| it.max_heap, true, false);
    if to.collector != Collector::G1 {
        // Each collector has defaults of its own, and the young generation's size follows the heap's.
        let is_unsettled = is_switching || from.is_adaptive && !to.is_adaptive;
        set(
            "-Xmn",
            |it| it.max_young,
            true,
            is_unsettled || (from.initial_heap, from.max_heap) != (to.initial_heap, to.max_heap),
        );
        set("-XX:SurvivorRatio=", |it| it.survivor_ratio, false, is_unsettled);
        set("-XX:TargetSurvivorRatio=", |it| it.target_survivor_percent, false, false);
        set("-XX:MaxTenuringThreshold=", |it| it.max_tenuring_threshold.into(), false, is_switching);
        set("-XX:PretenureSizeThreshold=", |it| it.pretenure_threshold, true, false);
        flags.extend(
            (from.distrusts_history && !to.distrusts_history).then(|| "-XX:+HandlePromotionFailure".to_owned()),
        );
        flags.extend(
            (to.collector == Collector::Parallel && is_unsettled && !to.is_adaptive)
                .then(|| "-XX:-UseAdaptiveSizePolicy".to_owned()),
        );
    }
    flags
}

/// Ways to share a heap of `max_heap` bytes, fixed at that size, under a collector with contiguous spaces.
pub fn layouts(from: &Settings, collector: Collector, max_heap: u64) -> Vec<Settings> {
    let shares = [5, 10, 20, 33, 45, 55, 66, 75, 85].map(|percent| (max_heap * percent / 100).next_multiple_of(MB));
    let own = Some(from.max_young).filter(|&young| young > 0 && young < max_heap);
    let mut layouts = Vec::new();
    for max_young in own.into_iter().chain(shares).filter(|&young| young < max_heap) {
        for survivor_ratio in [from.survivor_ratio.max(1), 30, 8, 4, 3, 2, 1] {
            for target_survivor_percent in [from.target_survivor_percent, 90] {
                for max_tenuring_threshold in [from.max_tenuring_threshold, 15, 1] {
                    let layout = Settings {
                        collector,
                        initial_heap: max_heap,
                        max_heap,
                        max_young,
                        survivor_ratio,
                        target_survivor_percent,
                        max_tenuring_threshold,
                        pretenure_threshold: 0,
                        is_adaptive: false,
                        distrusts_history: false,
                        ..from.clone()
                    };
                    if !layouts.contains(&layout) {
                        layouts.push(layout);
                    }
                }
            }
        }
    }
    layouts
}

/// What a tuner aims at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    Throughput,
    /// No pause longer than so many seconds, and then throughput.
    Pause(f64),
    /// The smallest heap that costs little more time.
    Footprint,
}

/// The settings worth a real run, most promising first. Only [`Goal::Footprint`] changes the heap's limit.
pub fn candidates(from: &Settings, workload: &Workload, goal: Goal) -> Vec<Vec<String>> {
    let heaps = if goal == Goal::Footprint { workload.smaller_heaps(from.max_heap) } else { vec![from.max_heap] };
    let mut collectors = vec![if from.collector == Collector::G1 { Collector::Serial } else { from.collector }];
    collectors.extend(Some(Collector::Parallel).filter(|parallel| from.workers > 1 && !collectors.contains(parallel)));
    let mut ranked = Vec::new();
    for (&collector, &heap) in collectors.iter().flat_map(|collector| heaps.iter().map(move |heap| (collector, heap))) {
        let mut scored: Vec<_> = layouts(from, collector, heap)
            .into_iter()
            .filter_map(|layout| Some((workload.replay(&layout, 1.0)?, layout)))
            .collect();
        let cost = |forecast: &Forecast| match goal {
            Goal::Pause(limit) => forecast.seconds * (forecast.longest / limit).max(1.0).powi(8),
            _ => forecast.seconds,
        };
        // A few Full GCs can be cheaper than much copying, but only a clear gain is worth their pauses.
        let cost = |forecast: &Forecast| cost(forecast) * if forecast.fulls > 0.0 { 1.5 } else { 1.0 };
        scored.sort_by(|(one, _), (other, _)| cost(one).total_cmp(&cost(other)));
        // Near twins would only repeat a measurement.
        let mut seen = Vec::new();
        for (forecast, layout) in scored {
            if !seen.contains(&layout.max_young) && seen.len() < if goal == Goal::Footprint { 1 } else { 3 } {
                ranked.push((
                    seen.len(),
                    if goal == Goal::Footprint { heap as f64 } else { cost(&forecast) },
                    flags_between(from, &layout),
                ));
                seen.push(layout.max_young);
            }
        }
    }
    ranked.sort_by(|one, other| one.0.cmp(&other.0).then(one.1.total_cmp(&other.1)));
    let mut candidates: Vec<_> =
        ranked.into_iter().map(|(.., flags)| flags).filter(|flags| !flags.is_empty()).collect();
    // G1 sizes itself toward a goal, so there is nothing to replay.
    let mut g1 =
        flags_between(from, &Settings { collector: Collector::G1, initial_heap: from.max_heap, ..from.clone() });
    if let Goal::Pause(limit) = goal {
        g1.push(format!("-XX:MaxGCPauseMillis={}", (limit * 700.0).max(1.0) as u64));
        candidates.insert(candidates.len().min(1), g1);
    }
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_of_collector_turns_the_old_one_off_and_fixes_the_layout() {
        let from = Settings {
            max_heap: 64 * MB,
            max_young: 20 * MB,
            survivor_ratio: 8,
            max_tenuring_threshold: 15,
            ..Settings::default()
        };
        assert_eq!(flags_between(&from, &Settings { survivor_ratio: 3, ..from.clone() }), ["-XX:SurvivorRatio=3"]);
        let expected = "-XX:-UseSerialGC -XX:+UseParallelGC -Xmn20m -XX:SurvivorRatio=8 -XX:MaxTenuringThreshold=15 -XX:-UseAdaptiveSizePolicy";
        assert_eq!(
            flags_between(&from, &Settings { collector: Collector::Parallel, ..from.clone() }).join(" "),
            expected
        );
    }
}
