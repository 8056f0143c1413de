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

/// The share of the goal that pauses are planned to take, and the most that late pauses can take from that share.
const AIM: f64 = 0.6;
const MOST_CAUTION: f64 = 0.3;
/// What a late pause adds to the caution, and the timely pauses that it takes to undo that.
const CAUTION_STEP: f64 = 0.05;
const TIMELY_PER_LATE: f64 = 300.0;
/// The steps in which a young space of less than one region is sized.
const PARTS_OF_REGION: usize = 8;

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
    /// What was copied to survivor regions.
    pub survived: usize,
    /// What was copied to old regions.
    pub promoted: usize,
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

impl Yield {
    /// Both together.
    pub fn and(self, other: Self) -> Self {
        Self {
            regions: self.regions + other.regions,
            live: self.live + other.live,
            garbage: self.garbage + other.garbage,
            remembered: self.remembered + other.remembered,
        }
    }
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
    /// What the latest evacuation left in survivor regions.
    survived: usize,
    /// What late pauses have taken from [`AIM`].
    caution: f64,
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

/// The most bytes that may stay young when an eden of so many bytes is evacuated.
pub fn survivor_limit(eden: usize, census: Census, config: &Config) -> usize {
    let bytes = (eden + census.survivor * census.region) / config.survivor_ratio;
    bytes.next_multiple_of(if bytes < census.region { census.region / PARTS_OF_REGION } else { census.region })
}

impl Predictor {
    /// Learns from an evacuation pause.
    pub fn add(&mut self, sample: Sample, config: &Config) {
        let step = if sample.pause > goals(config).0 { CAUTION_STEP } else { -CAUTION_STEP / TIMELY_PER_LATE };
        (self.caution, self.survived) = ((self.caution + step).clamp(0.0, MOST_CAUTION), sample.survived);
        let work = work((sample.survived + sample.promoted) as f64, sample.scanned as f64);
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

    /// The bytes in survivor regions.
    fn survivors(&self, census: Census) -> usize {
        self.survived.min(census.survivor * census.region)
    }

    /// The young bytes that are expected to be copied along with an eden of this size, without a margin.
    pub fn copies(&self, eden: usize, census: Census) -> usize {
        (eden as f64 * self.survival.mean()) as usize + self.survivors(census)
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
        goals(config).0.mul_f64(AIM - self.caution).max(Duration::from_secs_f64(2.0 * self.overhead.mean()))
    }

    /// The bytes of eden before the next pause, which will also evacuate `old`. They are about `limit` at most.
    pub fn eden(&self, census: Census, old: Yield, limit: usize, config: &Config) -> (usize, Reason) {
        let Census { region, capacity, survivor, .. } = census;
        let (aim, (least, most)) = (self.aim(config), young_bounds(census, config));
        let predict = |eden: usize| self.young_pause(eden, self.survivors(census)) + self.old_pause(old);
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
        let larger = (least + 1..=most).take_while(|&eden| fits(eden) && predict(eden * region) <= aim);
        let mut eden = larger.last().unwrap_or(least).min(free).min(limit.div_ceil(region)) * region;
        let (has_floor, part) =
            (config.initial_young.is_some() || config.g1.min_young_percent > 0, region / PARTS_OF_REGION);
        while !has_floor && (2 * part + 1..=region).contains(&eden) && predict(eden) > aim {
            eden -= part;
        }
        (eden, Reason::PauseGoal { predicted: predict(eden), goal: goals(config).0, eden })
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

    /// How many of the first `groups` the next pause takes. It must take `least`, and may have `spare` bytes.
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
        let mut sum = Yield::default();
        let taken = groups.iter().enumerate().take_while(|&(index, &group)| {
            sum = sum.and(group);
            let is_affordable = sum.regions <= most && young + self.old_pause(sum) <= self.aim(config);
            index == 0 || sum.live <= spare && (index < least || is_affordable)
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

/// Cuts candidates and their live bytes into at most `count` groups that take about equally long to evacuate.
pub fn equal_groups(
    candidates: &[(usize, usize)],
    region: usize,
    count: usize,
) -> impl Iterator<Item = &[(usize, usize)]> {
    let cost = move |&(_, live): &(usize, usize)| live + region / 4;
    let (each, mut before) = (candidates.iter().map(cost).sum::<usize>().div_ceil(count), 0);
    candidates.chunk_by(move |one, _| {
        let group = before / each;
        before += cost(one);
        before / each == group
    })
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

    /// Learns that evacuating 40 MB, of which a tenth survives, took this long.
    fn learn(predictor: &mut Predictor, millis: u64, config: &Config) {
        let (pause, eden, promoted) = (Duration::from_millis(millis), 40 * MB, 4 * MB);
        let end = predictor.last_evacuation + pause;
        let sample = Sample {
            end,
            pause,
            tracing: pause,
            eden,
            eden_survived: promoted,
            survived: 0,
            promoted,
            scanned: 0,
            tenured: 0,
            is_mixed: false,
        };
        predictor.add(sample, config);
    }

    fn eden(predictor: &Predictor, config: &Config) -> usize {
        predictor.eden(CENSUS, Yield::default(), usize::MAX, config).0
    }

    #[test]
    fn eden_is_as_large_as_the_goal_allows() {
        let mut predictor = Predictor::default();
        learn(&mut predictor, 10, &config(200));
        let megabytes = |goal| eden(&predictor, &config(goal)) / MB;
        assert_eq!((megabytes(1), megabytes(1000)), (5, 60));
        assert!((11..=12).contains(&megabytes(5)));
    }

    #[test]
    fn without_a_floor_eden_shrinks_to_a_quarter_of_a_region() {
        let (mut predictor, mut config) = (Predictor::default(), config(1));
        config.g1.min_young_percent = 0;
        learn(&mut predictor, 1000, &config);
        assert_eq!(eden(&predictor, &config), MB / 4);
    }

    #[test]
    fn late_pauses_lower_the_aim_until_many_have_been_timely() {
        let (mut predictor, config) = (Predictor::default(), config(10));
        let first = predictor.aim(&config);
        learn(&mut predictor, 11, &config);
        (0..100).for_each(|_| learn(&mut predictor, 5, &config));
        assert!(predictor.aim(&config) < first);
        (0..300).for_each(|_| learn(&mut predictor, 5, &config));
        assert_eq!(predictor.aim(&config), first);
    }

    #[test]
    fn emptier_regions_make_larger_groups() {
        let candidates: Vec<_> = (0..10).map(|index| (index, if index < 8 { 0 } else { 3 * MB / 4 })).collect();
        assert_eq!(equal_groups(&candidates, MB, 4).map(<[_]>::len).collect::<Vec<_>>(), [4, 4, 1, 1]);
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
