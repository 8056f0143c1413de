//! From a run's sums to its causes.
//!
//! Requested collections explain themselves. Forced ones share one cause: either the heap is full of what is alive, and
//! the question is what holds it; or the old generation is full of garbage, and the question is how that got there.

use tenure_heap::sampling::Route;

use super::history::Pauses;
use super::{Bytes, Cause, Diagnosis, Finding, History, SiteTotals};
use crate::record::{Collector, Hold, ROUTES, Trigger};

/// Fewer loaders than this come and go in any program that uses reflection.
const MANY_LOADERS: u64 = 50;
const LOADERS_TO_FILL_A_HEAP: u64 = 1000;

pub(super) struct Case<'a> {
    pub history: &'a History,
    pub sites: Vec<SiteTotals>,
}

/// A finding before its remedies.
struct Verdict<'a> {
    cause: Cause,
    summary: String,
    evidence: Vec<String>,
    site: Option<&'a str>,
}

impl<'a> Verdict<'a> {
    fn new(cause: Cause, site: Option<&'a SiteTotals>, summary: &str) -> Self {
        Self { cause, summary: summary.to_owned(), evidence: Vec::new(), site: site.map(|site| site.frame.as_str()) }
    }

    fn because(mut self, evidence: impl Into<Option<String>>) -> Self {
        self.evidence.extend(evidence.into());
        self
    }
}

fn sum(by_route: [u64; 6]) -> u64 {
    by_route.into_iter().fold(0, u64::saturating_add)
}

impl History {
    pub fn diagnose(&self) -> Diagnosis {
        let case = Case { history: self, sites: self.sites() };
        let mut findings: Vec<_> =
            case.verdicts().into_iter().map(|(verdict, pauses)| case.finding(verdict, pauses)).collect();
        // What ends in an error is worse than any pause.
        let is_fatal = |finding: &Finding| matches!(finding.cause, Cause::Leak | Cause::ClassLoaderLeak);
        findings.sort_by(|one, other| {
            is_fatal(other).cmp(&is_fatal(one)).then(other.pause_seconds.total_cmp(&one.pause_seconds))
        });
        let paused = self.young.seconds + self.full.seconds + self.other.seconds;
        let overview = format!(
            "{} young and {} full collections paused the program for {paused:.3} s of {:.3} s.",
            self.young.count, self.full.count, self.elapsed
        );
        Diagnosis { findings, overview, notes: Vec::new() }
    }

    /// The frames whose root paths would decide or support a finding. Finding paths is dear, so where they would only
    /// support one, they are wanted only in a small heap.
    pub fn suspects(&self, heap_used: u64) -> Vec<String> {
        let case = Case { history: self, sites: self.sites() };
        let [soft, _, finalizable, _] = self.most_references;
        let is_needed =
            case.is_crowded() || case.leaking().is_some() || self.forced.all.count > 0 && soft.max(finalizable) > 200;
        let blamed = case.verdicts().into_iter().filter_map(|(verdict, _)| verdict.site.map(str::to_owned));
        let heavy = [case.most(|site| site.live), case.most(|site| sum(site.promoted))]
            .into_iter()
            .flatten()
            .map(|site| site.frame.clone());
        let is_wanted = is_needed || self.forced.all.count > 0 && heap_used < 64 << 20;
        if is_wanted { blamed.chain(heavy).collect() } else { Vec::new() }
    }

    /// Whether class loaders keep gathering.
    pub fn is_leaking_loaders(&self) -> bool {
        let (first, last) = (self.markings.middle, self.markings.last);
        let is_rising = last.loaders > first.loaders + first.loaders / 4 && last.metaspace > first.metaspace;
        let has_failed = self.has_failed_with("Metaspace")
            || self.has_exhausted_the_heap() && last.loaders >= LOADERS_TO_FILL_A_HEAP;
        last.loaders >= MANY_LOADERS && (is_rising || has_failed)
    }
}

impl Case<'_> {
    pub fn most(&self, measure: impl Fn(&SiteTotals) -> u64) -> Option<&SiteTotals> {
        self.sites.iter().max_by_key(|site| measure(site)).filter(|site| measure(site) > 0)
    }

    fn total(&self, measure: impl Fn(&SiteTotals) -> u64) -> u64 {
        self.sites.iter().map(measure).fold(0, u64::saturating_add)
    }

    fn verdicts(&self) -> Vec<(Verdict<'_>, Pauses)> {
        let history = self.history;
        let mut verdicts: Vec<_> = [Trigger::Explicit, Trigger::DirectMemory, Trigger::Metaspace]
            .into_iter()
            .filter_map(|it| self.requested(it))
            .collect();
        if history.has_failed_with("array size") {
            let verdict =
                Verdict::new(Cause::LargeObjects, None, "an array was asked for that is longer than any can be.");
            verdicts.push((Verdict { site: history.census.caller.as_deref(), ..verdict }, Pauses::default()));
        }
        // Then it is the loaders that fill the heap.
        if history.is_leaking_loaders() && history.markings.last.loaders >= LOADERS_TO_FILL_A_HEAP && self.is_crowded()
        {
            return verdicts;
        }
        let forced = history.forced.all;
        if let Some(verdict) = (forced.count > 0).then(|| self.forced()).or_else(|| self.brewing()) {
            verdicts.push((
                verdict,
                if forced.count > 0 { forced } else { Pauses { count: 0, ..history.humongous_pauses } },
            ));
        }
        verdicts
    }

    fn finding(&self, verdict: Verdict<'_>, pauses: Pauses) -> Finding {
        let Verdict { cause, summary, mut evidence, site } = verdict;
        let census = &self.history.census;
        let path = census
            .paths
            .iter()
            .chain(census.loaders.as_ref().filter(|_| cause == Cause::ClassLoaderLeak))
            .rfind(|path| Some(path.frame.as_str()) == site);
        if pauses.count > 0 {
            evidence.insert(
                0,
                format!(
                    "Full GCs: {}, which took {:.3} s; the longest, {:.1} ms.",
                    pauses.count,
                    pauses.seconds,
                    pauses.longest * 1e3
                ),
            );
        }
        Finding {
            cause,
            summary,
            evidence,
            site: site.map(str::to_owned),
            root_path: path.map(|path| path.steps.clone()).unwrap_or_default(),
            remedies: self.remedies(cause, site),
            full_gcs: pauses.count,
            pause_seconds: pauses.seconds,
        }
    }

    fn requested(&self, trigger: Trigger) -> Option<(Verdict<'_>, Pauses)> {
        let history = self.history;
        let callers = || history.requested.iter().filter(|it| it.0 == trigger);
        let pauses = callers().fold(Pauses::default(), |sum, (.., it)| Pauses {
            count: sum.count + it.count,
            seconds: sum.seconds + it.seconds,
            longest: sum.longest.max(it.longest),
        });
        let caller = callers().max_by_key(|it| it.2.count);
        let (first, last) = (history.markings.first, history.markings.last);
        let mut verdict = match trigger {
            Trigger::Metaspace if history.is_leaking_loaders() => {
                let growth = format!(
                    "Live class loaders went from {} to {}, and metadata from {} to {}.",
                    first.loaders,
                    last.loaders,
                    Bytes(first.metaspace),
                    Bytes(last.metaspace)
                );
                let verdict = Verdict::new(
                    Cause::ClassLoaderLeak,
                    None,
                    "class loaders are made and never let go, and their classes fill the metaspace.",
                );
                Verdict {
                    site: history.census.loaders.as_ref().map(|path| path.frame.as_str()),
                    ..verdict.because(growth)
                }
            }
            _ if caller.is_none() => return None,
            Trigger::DirectMemory if history.has_failed_with("direct") => Verdict::new(
                Cause::DirectBuffers,
                None,
                "direct buffers that are still reachable have used up their limit.",
            )
            .because(format!("The limit is {}.", Bytes(history.settings.max_direct_memory))),
            Trigger::Metaspace => Verdict::new(
                Cause::Metaspace,
                None,
                "class metadata keeps reaching the size at which a collection looks for classes to unload.",
            )
            .because(format!("{} of metadata was left after the latest.", Bytes(last.metaspace))),
            Trigger::DirectMemory => Verdict::new(
                Cause::DirectBuffers,
                None,
                "direct buffers reach their limit, and the JDK calls System.gc() to free the dead ones.",
            )
            .because(format!("The limit is {}.", Bytes(history.settings.max_direct_memory))),
            _ => Verdict::new(Cause::ExplicitGc, None, "the program calls System.gc()."),
        };
        verdict.site = verdict.site.or_else(|| caller?.1.as_deref());
        let others = callers().count().saturating_sub(1);
        let share = caller
            .filter(|_| others > 0)
            .map(|it| format!("This caller caused {} of them; {others} others caused the rest.", it.2.count));
        Some((verdict.because(share), pauses))
    }

    /// Whether what is alive leaves the old generation little room.
    fn is_crowded(&self) -> bool {
        let forced = &self.history.forced;
        forced.in_vain * 2 > forced.all.count || forced.last_resort > 0 || self.history.has_exhausted_the_heap()
    }

    /// The site whose objects are born all through the run and hardly ever die.
    fn leaking(&self) -> Option<&SiteTotals> {
        let least = self.history.old_limit() / 20;
        let keeps_growing =
            |site: &SiteTotals| site.live_recent >= least.max(site.live / 4) && site.died_by_marking < site.live / 2;
        self.most(|site| if keeps_growing(site) { site.live_recent } else { 0 })
    }

    fn leak<'a>(&self, site: &'a SiteTotals) -> Verdict<'a> {
        let account = format!(
            "{} from this site is alive, {} of it born in the second half of the run; {} has died old.",
            Bytes(site.live),
            Bytes(site.live_recent),
            Bytes(site.died_by_marking)
        );
        Verdict::new(
            Cause::Leak,
            Some(site),
            &format!("objects from one site ({}) keep gathering, and are never let go.", site.class),
        )
        .because(account)
    }

    fn humongous(&self) -> Option<Verdict<'_>> {
        let History { settings, forced, humongous_pauses, .. } = self.history;
        let site = self.most(|site| site.died_old[Route::Humongous as usize]);
        let is_chief = match site {
            Some(_) => {
                self.total(|it| it.died_old[Route::Humongous as usize])
                    > settings.max_heap.max(self.total(|it| sum(it.died_old)) / 2)
            }
            None => self.sites.is_empty() && (forced.humongous * 2 > forced.all.count || forced.all.count == 0),
        };
        let account = site.map(|site| {
            format!(
                "It allocated {} in objects of up to {}; a region is {}.",
                Bytes(site.promoted[Route::Humongous as usize]),
                Bytes(site.largest),
                Bytes(settings.region_size)
            )
        });
        (is_chief && (forced.all.count > 0 || humongous_pauses.count >= 3)).then(|| {
            Verdict::new(
                Cause::HumongousAllocation,
                site,
                "short-lived objects of half a region or more each take whole old regions.",
            )
            .because(account)
            .because(
                (humongous_pauses.count > 0)
                    .then(|| format!("Such allocations set off {} young collections.", humongous_pauses.count)),
            )
        })
    }

    /// Trouble that has forced no full collection yet.
    fn brewing(&self) -> Option<Verdict<'_>> {
        let History { markings, .. } = self.history;
        let is_filling = markings.count >= 3
            && markings.last.live > self.history.old_limit() / 2
            && markings.last.live > markings.middle.live / 4 * 5;
        self.leaking().filter(|_| is_filling).map(|site| self.leak(site)).or_else(|| self.humongous())
    }

    fn held(&self, hold: Hold) -> Option<&SiteTotals> {
        let is_held = |site: &&SiteTotals| {
            self.history.census.paths.iter().any(|path| path.frame == site.frame && path.hold == hold)
        };
        [self.most(|site| site.live), self.most(|site| sum(site.promoted))].into_iter().flatten().find(is_held)
    }

    fn forced(&self) -> Verdict<'_> {
        let History { forced, markings, settings, .. } = self.history;
        let (limit, heaviest) = (self.history.old_limit(), self.most(|site| sum(site.promoted)));
        let occupancy = format!(
            "{} was alive after the latest; the old generation can hold {}.",
            Bytes(markings.last.live),
            Bytes(limit)
        );
        if let Some(bytes) = self.history.oversized_request() {
            let verdict = Verdict::new(
                Cause::HeapTooSmall,
                None,
                &format!("one allocation of {} does not fit in the heap.", Bytes(bytes)),
            );
            return Verdict { site: self.history.census.caller.as_deref(), ..verdict.because(occupancy) };
        }
        // A payload that is allocated by the finalizable object's own constructor belongs to it.
        let owns = |site: &SiteTotals| {
            site.finalizable > 0
                && heaviest
                    .is_some_and(|it| it.frame == site.frame || it.frame.starts_with(&format!("{}.<init>", site.class)))
        };
        if let Some(held) = self.held(Hold::Finalizer).or(self.sites.iter().find(|site| owns(site))) {
            let account = format!("One collection met {} objects with finalizers.", self.history.most_references[2]);
            let site = self.most(|site| site.finalizable).unwrap_or(held);
            return Verdict::new(
                Cause::Finalizers,
                Some(site),
                "objects with finalizers outlive their use, waiting for the one thread that finalizes them.",
            )
            .because(account);
        }
        if let Some(site) = self.held(Hold::Soft).or(heaviest.filter(|_| forced.freed_by_last_resort > limit / 4)) {
            return Verdict::new(
                Cause::SoftReferences,
                Some(site),
                "softly reachable objects fill the heap, and go only when it is nearly exhausted.",
            )
            .because(format!(
                "{} from this site was promoted; one collection met {} soft references.",
                Bytes(sum(site.promoted)),
                self.history.most_references[0]
            ));
        }
        if let Some(site) = self.leaking().filter(|_| {
            self.is_crowded() || markings.last.live > limit / 2 && forced.all.count >= forced.while_growing + 3
        }) {
            return self.leak(site).because(occupancy);
        }
        if let Some(verdict) = self.humongous() {
            return verdict;
        }
        if self.is_crowded() && !settings.distrusts_history {
            let rise = markings.last.live.saturating_sub(markings.middle.live);
            let is_rising = markings.count >= 3
                && (rise > 0
                    || self.history.has_exhausted_the_heap()
                    || markings.last.live > settings.max_heap / 10 * 9)
                && markings.last.live >= markings.peak_live / 100 * 99
                && markings.last.live > markings.first.live + limit / 25;
            return if self.sites.is_empty() && is_rising {
                Verdict::new(Cause::Leak, None, "each Full GC leaves more alive than the one before.")
                    .because(format!("The first left {}.", Bytes(markings.first.live)))
            } else {
                Verdict::new(
                    Cause::HeapTooSmall,
                    self.most(|site| site.live),
                    "what the program keeps alive leaves the heap too little room to work in.",
                )
            }
            .because(occupancy);
        }
        if forced.while_growing * 2 > forced.all.count {
            let sizes =
                format!("It starts at {} and may reach {}.", Bytes(settings.initial_heap), Bytes(settings.max_heap));
            return Verdict::new(
                Cause::HeapTooSmall,
                self.most(|site| site.live),
                "the heap starts too small, and grows only by Full GCs.",
            )
            .because(sizes);
        }
        let latest = Some(&forced.last_reason)
            .filter(|reason| !reason.is_empty())
            .map(|reason| format!("The latest ran because {reason}."));
        self.garbage_in_old().because(latest)
    }

    fn garbage_in_old(&self) -> Verdict<'_> {
        let History { forced, settings, survivors_full, threshold_lowered, .. } = self.history;
        let mut died: [u64; 6] = std::array::from_fn(|route| self.total(|site| site.died_old[route]));
        if self.sites.is_empty() {
            // A log tells only how often each thing happened.
            let each = self.history.promoted / self.history.young.count.max(1);
            died = [
                self.history.young.count.saturating_sub(survivors_full + threshold_lowered) * each / 2,
                threshold_lowered * each,
                survivors_full * each,
                self.history.born_old,
                0,
                0,
            ];
        }
        let [by_age, lowered, overflowed, large, ..] = died;
        let is_often = |count: u64| count * 2 >= forced.all.count;
        let (cause, summary) = match settings.collector {
            Collector::G1 => (
                Cause::EvacuationFailure,
                "G1 runs out of free regions to copy survivors into before marking has reclaimed any.",
            ),
            Collector::Cms if is_often(forced.fragmented) => (
                Cause::CmsFragmentation,
                "the old generation has free bytes enough, but sweeping has left no piece large enough.",
            ),
            Collector::Cms
                if is_often(forced.interrupted_cycle)
                    || !is_often(forced.promotion_failed)
                    || !self.sites.is_empty() =>
            {
                (Cause::CmsLateStart, "the old generation fills before a concurrent cycle can reclaim it.")
            }
            _ if settings.distrusts_history => (
                Cause::GuaranteeFailure,
                "a young collection runs only if the old generation could take the whole young one.",
            ),
            _ if large > by_age + lowered + overflowed
                && !(self.sites.is_empty() && is_often(forced.promotion_failed)) =>
            {
                (Cause::LargeObjects, "short-lived objects are born in the old generation, for their size.")
            }
            _ if is_often(forced.promotion_failed) => (
                Cause::PromotionFailure,
                "bursts of survivors find no room in the old generation, in the middle of a young collection.",
            ),
            // An overflow also lowers the threshold, so the two come together.
            _ if overflowed * 3 > lowered && overflowed + lowered > by_age => (
                Cause::SurvivorOverflow,
                "the survivor space is too small, so objects that are about to die spill into the old generation.",
            ),
            _ if lowered > by_age => (
                Cause::DynamicTenuring,
                "survivors pass their target share, so the tenuring threshold drops and objects that are about to die are promoted.",
            ),
            _ => (
                Cause::GuaranteeFailure,
                "objects are promoted by age and then die, until the old generation cannot promise room for a young collection.",
            ),
        };
        let site = match cause {
            Cause::CmsFragmentation => self.most(|site| site.largest),
            Cause::LargeObjects => self.most(|site| site.died_old[Route::Large as usize]),
            _ => None,
        };
        let site =
            site.or_else(|| self.most(|site| sum(site.died_old))).or_else(|| self.most(|site| sum(site.promoted)));
        let account = site.map(|site| {
            let (route, bytes) = ROUTES.iter().zip(site.promoted).max_by_key(|&(_, bytes)| bytes).unwrap_or((&"", 0));
            format!(
                "{} of its {} reached the old generation, {} by {route}; {} then died there.",
                Bytes(sum(site.promoted)),
                site.class,
                Bytes(bytes),
                Bytes(sum(site.died_old))
            )
        });
        let counts = format!(
            "Of {} young collections, {survivors_full} filled the survivor space and {threshold_lowered} more lowered the threshold.",
            self.history.young.count
        );
        Verdict::new(cause, site, summary)
            .because(account)
            .because(matches!(cause, Cause::DynamicTenuring | Cause::SurvivorOverflow).then_some(counts))
    }
}
