//! G1's predictions: how large eden may be, when to mark, and which old regions to evacuate.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Average, Reason, share, time_goal};
use crate::tables::remsets::MOST_GROUPS;
use crate::{Config, MB};

/// The cycles that must have run before their length is trusted.
const CYCLES_TO_ADAPT: u32 = 2;

/// A share of the time so small that a larger eden is not worth its memory.
const NEGLIGIBLE_SHARE: f64 = 0.01;

/// The share of the goal that pauses are planned to take.
const AIM: f64 = 0.6;

/// The size of a region: about a 2048th of the heap, unless it is given.
pub fn region_size(config: &Config) -> usize {
    let by_heap = (config.max_heap / 2048).next_power_of_two().clamp(MB, 32 * MB);
    // A tiny heap still needs a few regions to copy between.
    config.g1.region_size.unwrap_or(by_heap).min((config.max_heap / 8).next_power_of_two())
}

/// How many groups the candidates for evacuation are sorted into. More allow shorter pauses, and take more memory.
pub(crate) fn groups(config: &Config) -> usize {
    config.g1.mixed_count_target.saturating_mul(4).clamp(MOST_GROUPS / 2, MOST_GROUPS)
}

/// What one evacuation pause did. Sizes are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// When it ended.
    pub end: Duration,
    /// Its whole length.
    pub pause: Duration,
    /// The part spent scanning and copying.
    pub tracing: Duration,
    /// What eden held.
    pub eden: usize,
    /// What was copied from eden.
    pub eden_survived: usize,
    /// What was copied in all.
    pub copied: usize,
    /// What lay under dirty cards.
    pub scanned: usize,
    /// What the old generation has taken in from eden and in humongous objects since the pause before.
    pub tenured: usize,
    /// Whether it evacuated old regions.
    pub is_mixed: bool,
}

/// The heap, counted in regions of `region` bytes.
#[derive(Clone, Copy, Debug)]
pub struct Census {
    /// The size of a region.
    pub region: usize,
    /// The present capacity.
    pub capacity: usize,
    /// The survivor regions.
    pub survivor: usize,
    /// The old and humongous regions.
    pub old: usize,
}

/// Old regions that are evacuated together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Yield {
    /// How many.
    pub regions: usize,
    /// Their live bytes.
    pub live: usize,
    /// The bytes that evacuating them frees.
    pub garbage: usize,
    /// The bytes under the cards of their remembered set.
    pub remembered: usize,
}

/// Learns what pauses cost.
#[derive(Clone, Debug, Default)]
pub struct Predictor {
    overhead: Average,
    seconds_per_byte: Average,
    survival: Average,
    scanned_per_eden_byte: Average,
    tenured_per_second: Average,
    cycle: Average,
    pause: Average,
    period: Average,
    last_evacuation: Duration,
    /// The most that eden has held lately.
    latest_eden: usize,
    /// The start and end of each recent pause.
    recent: VecDeque<(Duration, Duration)>,
}

/// The work of a pause, in bytes copied. Scanning a byte costs about a third as much.
fn work(copied: f64, scanned: f64) -> f64 {
    copied + scanned / 3.0
}

/// The goal for a pause, and the interval within which pauses should total no more.
fn goals(config: &Config) -> (Duration, Duration) {
    let goal = config.pause_goal.unwrap_or(Duration::from_millis(200));
    (goal, config.g1.pause_interval.unwrap_or(goal + Duration::from_millis(1)))
}

/// The least and greatest number of young regions.
pub fn young_bounds(census: Census, config: &Config) -> (usize, usize) {
    let [least, most] = [config.initial_young, config.max_young].map(|bytes| Some((bytes? / census.region).max(1)));
    let by_share = |percent| share(census.capacity, percent).max(1);
    let most = most.unwrap_or(by_share(config.g1.max_young_percent).max(least.unwrap_or(0)));
    (least.unwrap_or(by_share(config.g1.min_young_percent)).min(most), most)
}

impl Predictor {
    /// Learns from an evacuation pause.
    pub fn add(&mut self, sample: Sample) {
        let work = work(sample.copied as f64, sample.scanned as f64);
        // In a pause with little to do, the roots would pass for a high cost of copying.
        let is_telling = work >= (MB / 4) as f64;
        if is_telling {
            self.seconds_per_byte.add(sample.tracing.as_secs_f64() / work);
        }
        self.overhead.add((sample.pause - if is_telling { sample.tracing } else { Duration::ZERO }).as_secs_f64());
        if sample.eden > 0 {
            self.survival.add(sample.eden_survived as f64 / sample.eden as f64);
            if !sample.is_mixed {
                self.scanned_per_eden_byte.add(sample.scanned as f64 / sample.eden as f64);
            }
        }
        let period = (sample.end - std::mem::replace(&mut self.last_evacuation, sample.end)).as_secs_f64();
        self.tenured_per_second.add(sample.tenured as f64 / period.max(1e-6));
        self.latest_eden = sample.eden.max(self.latest_eden - self.latest_eden / 16);
        self.pause.add(sample.pause.as_secs_f64());
        self.period.add(period);
    }

    /// Notes a pause of any kind, against the budget for its interval.
    pub fn add_pause(&mut self, start: Duration, end: Duration, config: &Config) {
        self.recent.push_back((start, end));
        while self.recent.pop_front_if(|&mut (_, ended)| ended + goals(config).1 < end).is_some() {}
    }

    /// Notes the time from the start of a cycle to its cleanup pause.
    pub fn add_cycle(&mut self, took: Duration) {
        self.cycle.add(took.as_secs_f64());
    }

    /// The share of eden that is expected to survive.
    pub fn survival(&self) -> f64 {
        self.survival.predict(0.5).min(1.0)
    }

    /// The bytes that are expected to survive of so many, without a margin.
    pub fn survivors_of(&self, eden: usize) -> usize {
        (eden as f64 * self.survival.mean()) as usize
    }

    fn seconds(&self, copied: f64, scanned: f64) -> f64 {
        self.seconds_per_byte.predict(1e-9) * work(copied, scanned)
    }

    /// The length of a pause that evacuates so many bytes of eden and survivors.
    pub fn young_pause(&self, eden: usize, survivors: usize) -> Duration {
        let (copied, scanned) =
            (eden as f64 * self.survival() + survivors as f64, self.scanned_per_eden_byte.predict(0.0));
        Duration::from_secs_f64(self.overhead.predict(0.0) + self.seconds(copied, scanned * eden as f64))
    }

    /// What evacuating some old regions adds to a pause.
    pub fn old_pause(&self, old: Yield) -> Duration {
        Duration::from_secs_f64(self.seconds(old.live as f64, old.remembered as f64))
    }

    /// The length to plan a pause for. Predictions err, so it is short of the goal. But a goal that the fixed costs put
    /// out of reach is not worth pausing ever more often for.
    fn aim(&self, config: &Config) -> Duration {
        goals(config).0.mul_f64(AIM).max(Duration::from_secs_f64(2.0 * self.overhead.mean()))
    }

    /// The regions of eden before the next pause, which will also evacuate `old`. They take at most `limit` bytes.
    pub fn eden_regions(&self, census: Census, old: Yield, limit: usize, config: &Config) -> (usize, Reason) {
        let Census { region, capacity, survivor, .. } = census;
        let (aim, (least, most)) = (self.aim(config), young_bounds(census, config));
        let predict = |eden: usize| self.young_pause(eden * region, survivor * region) + self.old_pause(old);
        let free = capacity.saturating_sub(census.old + survivor);
        let reserve = share(capacity, config.g1.reserve_percent);
        let fits = |eden: usize| {
            let copies = (eden as f64 * self.survival()).ceil() as usize + survivor + old.live.div_ceil(region);
            eden + copies + reserve <= free
        };
        let (least, most) = (least.saturating_sub(survivor).max(1), most.saturating_sub(survivor));
        // Eden grows by steps, since survival is learnt from the sizes tried, and only while that saves much time.
        let is_worth_growing = self.pause.mean() > self.period.mean() * NEGLIGIBLE_SHARE;
        let latest = self.latest_eden.div_ceil(region);
        let most = most.min(if is_worth_growing { 2 * latest } else { latest });
        let larger = (least + 1..=most).take_while(|&eden| fits(eden) && predict(eden) <= aim);
        let eden = larger.last().unwrap_or(least).min(free).min(limit.div_ceil(region));
        (eden, Reason::PauseGoal { predicted: predict(eden), goal: goals(config).0, eden: eden * region })
    }

    /// Why marking should start, if the old generation holds, or is about to hold, `used` bytes.
    pub fn reason_to_mark(&self, used: usize, census: Census, config: &Config) -> Option<Reason> {
        let heap = census.capacity * census.region;
        let threshold = if config.g1.adaptive_initiation && self.cycle.samples() >= CYCLES_TO_ADAPT {
            // The cycle starts at one pause, and its garbage goes at the first after its end.
            let seconds = self.cycle.padded(1.0) + 2.0 * self.period.padded(1.0);
            let young = (census.survivor + young_bounds(census, config).0) * census.region;
            let unusable = share(heap, config.g1.reserve_percent + config.g1.waste_percent) + 2 * young;
            heap.saturating_sub(unusable + (self.tenured_per_second.padded(1.0) * seconds) as usize)
        } else {
            share(heap, config.g1.initiating_percent)
        };
        (used > threshold).then_some(Reason::Occupancy { used, threshold })
    }

    /// How many of the first `groups` the next pause takes. It must take `least` regions, and may have `spare` bytes.
    pub fn groups_to_take(
        &self,
        groups: &[Yield],
        least: usize,
        young: Duration,
        spare: usize,
        census: Census,
        config: &Config,
    ) -> usize {
        let most = (census.capacity * config.g1.old_regions_percent).div_ceil(100);
        let (mut regions, mut live, mut pause) = (0, 0, young);
        let taken = groups.iter().take_while(|&&group| {
            let (is_first, is_needed) = (regions == 0, regions < least);
            (regions, live, pause) = (regions + group.regions, live + group.live, pause + self.old_pause(group));
            is_first || live <= spare && (is_needed || regions <= most && pause <= self.aim(config))
        });
        taken.count()
    }

    /// How long a pause of a concurrent cycle must wait at `now` to keep within the budget of its interval.
    pub fn delay(&self, now: Duration, config: &Config) -> Duration {
        let (goal, interval) = goals(config);
        let pause = Duration::from_secs_f64(self.overhead.predict(0.0)).min(goal);
        let mut budget = goal - pause;
        for &(start, end) in self.recent.iter().rev() {
            // The interval that ends with the new pause may reach only this far back.
            let Some(left) = budget.checked_sub(end - start) else {
                return (end - budget + interval).saturating_sub(now + pause);
            };
            budget = left;
        }
        Duration::ZERO
    }

    /// A larger capacity, if pauses take more than their share of the time.
    pub fn grown_capacity(&self, capacity: usize, config: &Config) -> Option<(usize, Reason)> {
        let (share, goal) = (self.pause.mean() / self.period.mean(), time_goal(config.time_ratio));
        let to = (capacity + (capacity as f64 * (share / goal / 10.0).min(0.5)) as usize).min(config.max_heap);
        (self.pause.samples() >= 3 && share > goal && to > capacity)
            .then_some((to, Reason::Throughput { share, goal, from: capacity, to }))
    }
}

/// Of old regions and their live bytes, keeps those worth evacuating, emptiest first.
pub fn choose_candidates(regions: &mut Vec<(usize, usize)>, census: Census, config: &Config) {
    regions.retain(|&(_, live)| live < share(census.region, config.g1.live_threshold_percent));
    regions.sort_by_key(|&(_, live)| live);
    let mut allowance = share(census.capacity * census.region, config.g1.waste_percent);
    while let Some(left) = regions.last().and_then(|&(_, live)| allowance.checked_sub(census.region - live)) {
        allowance = left;
        regions.pop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Collectors;

    const CENSUS: Census = Census { region: MB, capacity: 100, survivor: 0, old: 0 };

    fn config(goal_millis: u64) -> Config {
        Config {
            pause_goal: Some(Duration::from_millis(goal_millis)),
            ..Config::new(Collectors::G1, 100 * MB, 100 * MB)
        }
    }

    #[test]
    fn eden_is_as_large_as_the_goal_allows() {
        let (mut predictor, pause) = (Predictor::default(), Duration::from_millis(10));
        let (eden, copied) = (40 * MB, 4 * MB);
        predictor.add(Sample {
            end: pause,
            pause,
            tracing: pause,
            eden,
            eden_survived: copied,
            copied,
            scanned: 0,
            tenured: 0,
            is_mixed: false,
        });
        let eden = |goal| predictor.eden_regions(CENSUS, Yield::default(), usize::MAX, &config(goal)).0;
        assert_eq!((eden(1), eden(1000)), (5, 60));
        assert!((11..=12).contains(&eden(5)));
    }

    #[test]
    fn a_spent_budget_delays_the_next_pause() {
        let mut config = config(10);
        config.g1.pause_interval = Some(Duration::from_millis(100));
        let mut predictor = Predictor::default();
        predictor.add_pause(Duration::ZERO, Duration::from_millis(8), &config);
        assert_eq!(predictor.delay(Duration::from_millis(8), &config), Duration::ZERO);
        predictor.add_pause(Duration::from_millis(20), Duration::from_millis(40), &config);
        assert_eq!(predictor.delay(Duration::from_millis(40), &config), Duration::from_millis(90));
    }

    #[test]
    fn full_regions_and_tolerable_waste_are_left() {
        let mut regions: Vec<_> = (0..20).map(|index| (index, (19 - index) * MB / 20)).collect();
        choose_candidates(&mut regions, CENSUS, &config(200));
        assert_eq!(regions.iter().map(|&(index, _)| index).collect::<Vec<_>>(), [19, 18, 17, 16, 15, 14]);
    }
}
