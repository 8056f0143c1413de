//! What to do about each cause. Flags that resize the generations are offered only if a replay under them has no Full GC.

use super::causes::Case;
use super::{Bytes, Cause, Remedy};
use crate::record::{Collector, Settings};
use crate::tuning::{MB, flag_size, flags_between, layouts};

/// The margins for sampling error and for bursts that a replay must leave, the safest first.
const CAUTIONS: [f64; 2] = [1.6, 1.25];
const LARGEST_REGION: u64 = 512 * MB;

fn advice(text: impl Into<String>) -> Remedy {
    Remedy { text: text.into(), flags: Vec::new() }
}

fn with_flags(text: &str, flags: impl IntoIterator<Item = String>) -> Remedy {
    Remedy { text: text.to_owned(), flags: flags.into_iter().collect() }
}

fn fixed_heap(bytes: u64) -> [String; 2] {
    ["-Xms", "-Xmx"].map(|flag| format!("{flag}{}", flag_size(bytes.next_multiple_of(MB))))
}

impl Case<'_> {
    pub(super) fn remedies(&self, cause: Cause, site: Option<&str>) -> Vec<Remedy> {
        let history = self.history;
        let (settings, place) = (&history.settings, site.unwrap_or("the code that allocates them"));
        let largest = self.sites.iter().find(|it| Some(it.frame.as_str()) == site).map_or(0, |it| it.largest);
        let roomy = history.markings.peak_live.saturating_mul(4).max(settings.max_heap.saturating_mul(2));
        let resized = || self.resizing().into_iter();
        match cause {
            Cause::Leak => vec![advice(
                "Remove the objects from what holds them once they are done with. No flag cures a leak; a larger heap only delays it.",
            )],
            Cause::ClassLoaderLeak => vec![advice(
                "Drop every reference to a retired loader, its classes and their instances. No flag cures a leak.",
            )],
            Cause::Finalizers => vec![advice(format!(
                "Release what {place} allocates with try-with-resources, and delete the finalizer; a Cleaner can guard against forgetting."
            ))],
            Cause::SoftReferences => {
                {
                    // Even if each Full GC then empties the cache, one comes whenever the old generation has filled again.
                    let promoted: u64 = self.sites.iter().flat_map(|it| it.promoted).sum();
                    let is_cure = promoted / history.old_limit().max(1) * 12 <= history.forced.all.count;
                    let flag = is_cure.then(|| {
                        with_flags(
                            "clear whatever has not been used since the last collection",
                            ["-XX:SoftRefLRUPolicyMSPerMB=0".to_owned()],
                        )
                    });
                    [advice("Bound the cache by size or by count, rather than leave that to the collector.")]
                        .into_iter()
                        .chain(flag)
                        .collect()
                }
            }
            Cause::ExplicitGc => {
                let needs_the_call = history.requested.iter().any(|it| it.0 == crate::record::Trigger::DirectMemory);
                let flag = (!needs_the_call).then(|| {
                    with_flags(
                        "ignore the call; unsafe if direct buffers rely on it",
                        ["-XX:+DisableExplicitGC".to_owned()],
                    )
                });
                [advice("Remove the call.")].into_iter().chain(flag).collect()
            }
            Cause::DirectBuffers if history.has_failed_with("direct") => vec![advice(
                "Let go of the buffers once they are done with; `jcmd PID GC.why_alive java.nio.DirectByteBuffer` says what holds them.",
            )],
            Cause::LargeObjects if history.has_failed_with("array size") => {
                vec![advice("Check the length that is computed there, or split the array.")]
            }
            Cause::HeapTooSmall if let Some(bytes) = history.oversized_request() => {
                let heap = bytes
                    .saturating_add(history.markings.last.live)
                    .saturating_mul(2)
                    .saturating_add(settings.max_young);
                vec![
                    advice("Check that size, or work in smaller pieces."),
                    with_flags("room for it", [format!("-Xmx{}", flag_size(heap.next_multiple_of(MB)))]),
                ]
            }
            Cause::DirectBuffers => {
                let fulls: u64 = history.requested.iter().map(|it| it.2.count).sum();
                let between_collections = fulls.div_ceil(history.young.count.saturating_sub(fulls) + 1);
                let limit = settings
                    .max_direct_memory
                    .saturating_mul(16.min(2 * between_collections).max(between_collections / 8 + 4));
                let text = format!("let {} of dead buffers wait for an ordinary collection", Bytes(limit));
                vec![
                    advice(format!("Reuse the buffers that {place} allocates.")),
                    with_flags(&text, [format!("-XX:MaxDirectMemorySize={}", flag_size(limit))]),
                ]
            }
            Cause::Metaspace => {
                let size = history.defined_metadata.saturating_mul(2).max(64 * MB).next_multiple_of(MB);
                let limit = (settings.max_metaspace > 0 && settings.max_metaspace < size)
                    .then(|| format!("-XX:MaxMetaspaceSize={}", flag_size(size)));
                let flags = [format!("-XX:MetaspaceSize={}", flag_size(size))].into_iter().chain(limit);
                vec![
                    with_flags("look for classes to unload only at this size", flags),
                    advice("If classes are generated again and again, cache them."),
                ]
            }
            Cause::HumongousAllocation => {
                let region = largest
                    .max(settings.region_size.max(MB))
                    .saturating_mul(2)
                    .saturating_add(1)
                    .checked_next_power_of_two()
                    .unwrap_or(u64::MAX);
                let flag = (region <= LARGEST_REGION.min(settings.max_heap / 16)).then(|| {
                    with_flags(
                        "they become ordinary young objects",
                        [format!("-XX:G1HeapRegionSize={}", flag_size(region))],
                    )
                });
                flag.into_iter()
                    .chain([advice(format!("Reuse the arrays of {place}, or keep each under half a region."))])
                    .collect()
            }
            Cause::EvacuationFailure => vec![
                resized()
                    .next()
                    .filter(|_| !self.sites.is_empty())
                    .unwrap_or(with_flags("room to copy into, and time to mark", fixed_heap(roomy))),
                advice(format!("Keep fewer of the objects of {place} alive at once.")),
            ],
            Cause::CmsLateStart => {
                let live_percent = history.markings.peak_live.saturating_mul(100) / history.old_limit().max(1);
                let early = [
                    format!("-XX:CMSInitiatingOccupancyFraction={}", (live_percent + 10).min(70)),
                    "-XX:+UseCMSInitiatingOccupancyOnly".to_owned(),
                ];
                let is_late = settings.initiating_percent == 0 || settings.initiating_percent > live_percent + 30;
                let start = is_late.then(|| {
                    if self.sites.is_empty() {
                        with_flags("start each cycle sooner", early)
                    } else {
                        advice(format!(
                            "Starting each cycle sooner, with {}, helps if a processor is free to run it.",
                            early.join(" ")
                        ))
                    }
                });
                resized().chain(start).collect()
            }
            Cause::CmsFragmentation => resized()
                .chain([advice(format!(
                    "Reuse or split the large objects of {place}, or use a collector that compacts."
                ))])
                .collect(),
            Cause::HeapTooSmall if history.forced.while_growing * 2 > history.forced.all.count => {
                vec![with_flags("start at the full size", [format!("-Xms{}", flag_size(settings.max_heap))])]
            }
            Cause::HeapTooSmall => {
                let by_rule = with_flags("four times what is alive", fixed_heap(roomy));
                let is_measured = history.failure.is_none() && !self.sites.is_empty();
                vec![resized().next().filter(|_| is_measured).unwrap_or(by_rule)]
            }
            Cause::LargeObjects => {
                resized().chain([advice(format!("Reuse the arrays of {place}, or work in smaller pieces."))]).collect()
            }
            Cause::DynamicTenuring | Cause::SurvivorOverflow | Cause::GuaranteeFailure | Cause::PromotionFailure => {
                resized().collect()
            }
        }
    }

    /// The least change of layout that cures the Full GCs: in the same heap if that can be done.
    fn resizing(&self) -> Option<Remedy> {
        let settings = &self.history.settings;
        let Some(workload) = self.history.workload() else { return Some(self.resizing_by_rule()) };
        // CMS and G1 reclaim old objects before they run out of room, so a replay that never does is on the safe side.
        // Given the same flags, G1 has much the same young generation as the others.
        let is_g1 = settings.collector == Collector::G1;
        let collector = if is_g1 { Collector::ParNew } else { settings.collector };
        let settings = &Settings { collector, ..settings.clone() };
        // It copies survivors into free regions, which must be left outside that generation.
        let leaves_room = |layout: &Settings| {
            !is_g1 || layout.max_young + layout.max_young / layout.survivor_ratio <= layout.max_heap / 10 * 9
        };
        let cures = |heap: u64, caution: f64| {
            let scored = layouts(settings, collector, heap).into_iter().filter(leaves_room).filter_map(|layout| {
                let forecast = workload
                    .replay(&layout, caution)
                    .filter(|forecast| forecast.fulls <= (self.history.forced.all.count / 40) as f64)?;
                Some((flags_between(settings, &layout), forecast.seconds))
            });
            scored
                .filter(|(flags, _)| !flags.is_empty())
                .min_by(|one, other| one.0.len().cmp(&other.0.len()).then(one.1.total_cmp(&other.1)))
        };
        let heaps = [1.0, 1.5, 2.0, 3.0, 4.0, 8.0, 16.0]
            .map(|factor| ((settings.max_heap as f64 * factor) as u64).next_multiple_of(MB));
        let (heap, (flags, _)) = heaps
            .into_iter()
            .find_map(|heap| Some((heap, CAUTIONS.into_iter().find_map(|caution| cures(heap, caution))?)))?;
        let text = if heap == heaps[0] {
            "in the same heap; a replay of this run then needs no Full GC"
        } else {
            "a replay needs Full GCs under every layout of the present heap"
        };
        Some(with_flags(text, flags))
    }

    /// A log has no lifetimes, only what each collection kept and promoted.
    fn resizing_by_rule(&self) -> Remedy {
        let (history, settings) = (self.history, &self.history.settings);
        let survivors = history.most_survivors.saturating_add(history.promoted / history.young.count.max(1));
        let young = settings.max_young.max(settings.max_heap / 3).max(survivors.saturating_mul(6)).next_multiple_of(MB);
        let heap = settings
            .max_heap
            .max(young.saturating_add(history.markings.peak_live.saturating_mul(3)))
            .next_multiple_of(MB);
        let ratio = (young / survivors.saturating_mul(2).max(1)).clamp(3, 10) - 2;
        let to = Settings {
            initial_heap: heap,
            max_heap: heap,
            max_young: young,
            survivor_ratio: ratio,
            target_survivor_percent: 90,
            ..settings.clone()
        };
        with_flags("an estimate from the log: survivor spaces of twice what survives", flags_between(settings, &to))
    }
}
