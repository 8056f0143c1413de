//! Parallel Scavenge's adaptive sizing, and its limit on the time spent collecting.

use std::time::Duration;

use super::generations::{Bounds, grains};
use super::{Average, Reason, share, time_goal};
use crate::Config;

/// The full collections running that must be over both limits before an allocation fails.
const FRUITLESS_LIMIT: u32 = 5;
/// One kind of collection must cost this many times the other before the tenuring threshold moves.
const TOLERANCE: f64 = 1.1;

/// The least share of survivors that must die by the next collection for survivor spaces to be worth their room.
const USEFUL_MORTALITY: f64 = 0.4;

/// The shape of the young generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct YoungSizes {
    /// Eden and both survivor spaces.
    pub total: usize,
    /// One survivor space.
    pub survivor: usize,
    /// The tenuring threshold.
    pub threshold: u8,
}

/// The smallest that a survivor space gets, in a young generation of `total` bytes.
pub fn least_survivor(total: usize) -> usize {
    grains(total / 64)
}

/// What one young collection found, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scavenge {
    /// What wanted room in a survivor space.
    pub survivors: usize,
    /// Whether some of it found none.
    pub overflowed: bool,
    /// What the occupied survivor space held.
    pub held: usize,
    /// How much of that was still live.
    pub survived_again: usize,
}

/// What recent collections have cost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Costs {
    young_pause: Average,
    /// The time from the end of one young collection to the end of the next, and of that the full collections'.
    period: Average,
    full_in_period: Average,
    full_since_young: Duration,
    last_young: Duration,
    /// The share of the time between the ends of full collections that went to collections of either kind.
    overhead: Average,
    paused_since_full: Duration,
    last_full: Duration,
    survivors: Average,
    /// The share of a survivor space that dies there.
    mortality: Average,
    overflowed: bool,
    fruitless: u32,
}

impl Costs {
    /// Notes a young collection that ended at `now`.
    pub fn add_young(&mut self, now: Duration, pause: Duration, found: Scavenge) {
        self.young_pause.add(pause.as_secs_f64());
        self.period.add((now - std::mem::replace(&mut self.last_young, now)).as_secs_f64());
        self.full_in_period.add(std::mem::take(&mut self.full_since_young).as_secs_f64());
        self.paused_since_full += pause;
        self.survivors.add(found.survivors as f64);
        self.overflowed = found.overflowed;
        if found.held > 0 {
            self.mortality.add(1.0 - found.survived_again as f64 / found.held as f64);
        }
    }

    /// Notes a full collection that ended at `now`. `free_percent` is what it left, if an allocation caused it.
    pub fn add_full(&mut self, now: Duration, pause: Duration, free_percent: Option<usize>, config: &Config) {
        self.full_since_young += pause;
        let paused = std::mem::take(&mut self.paused_since_full) + pause;
        self.overhead.add(paused.div_duration_f64(now - std::mem::replace(&mut self.last_full, now)));
        if let Some(free_percent) = free_percent {
            let is_over = self.overhead.mean() * 100.0 > config.parallel.time_limit_percent as f64
                && free_percent < config.parallel.free_limit_percent;
            self.fruitless = if is_over { self.fruitless + 1 } else { 0 };
        }
    }

    /// Whether collection has for some time taken nearly all the time and freed nearly nothing.
    pub fn is_over_limit(&self) -> bool {
        self.fruitless >= FRUITLESS_LIMIT
    }

    /// Starts counting toward the limit anew, once the program has been told.
    pub fn forgive(&mut self) {
        self.fruitless = 0;
    }

    /// The shares of the time that young and full collections take.
    fn shares(&self) -> (f64, f64) {
        let period = self.period.mean().max(f64::MIN_POSITIVE);
        (self.young_pause.mean() / period, self.full_in_period.mean() / period)
    }

    /// The young generation for the next collection. The pause goal comes first, then throughput, then footprint.
    pub fn young_sizes(&self, now: YoungSizes, bounds: Bounds, config: &Config) -> (YoungSizes, Vec<Reason>) {
        let ((young, full), goal) = (self.shares(), time_goal(config.time_ratio));
        let pause = Duration::from_secs_f64(self.young_pause.mean());
        let missed_pause_goal = config.pause_goal.filter(|&goal| pause > goal);
        let percent = if missed_pause_goal.is_some() {
            90
        } else if young + full > goal {
            150
        } else {
            97
        };
        let total = grains(share(now.total, percent)).clamp(bounds.min_young, bounds.max_young);

        // A survivor space takes room from eden and copies objects once more, which pays only if enough die there.
        let is_useful = self.mortality.mean() >= USEFUL_MORTALITY;
        let expected = self.survivors.padded(1.0) as usize;
        let wanted = match self.mortality.samples() {
            0 => now.survivor.min(grains(2 * expected)),
            _ if is_useful => grains(share(expected, 110)),
            _ => 0,
        };
        let wanted = wanted.max(least_survivor(total));
        // Each change costs page faults, so a small saving is not worth one.
        let is_close = (wanted..wanted + wanted / 4).contains(&now.survivor);
        let largest = grains(total / 5);
        let survivor = if is_close { now.survivor } else { wanted }.min(largest);

        let threshold = if self.overflowed || young > full * TOLERANCE {
            now.threshold.saturating_sub(1).max(1)
        } else {
            now.threshold + u8::from(full > young * TOLERANCE)
        };

        let resized = (total != now.total).then(|| match missed_pause_goal {
            Some(goal) => Reason::PauseGoal { predicted: pause, goal, eden: total - 2 * survivor },
            None => Reason::Throughput { share: young + full, goal, from: now.total, to: total },
        });
        let reshaped =
            (survivor != now.survivor).then_some(Reason::Survivors { expected, from: now.survivor, to: survivor });
        let threshold = threshold.min(config.max_tenuring_threshold);
        (YoungSizes { total, survivor, threshold }, resized.into_iter().chain(reshaped).collect())
    }

    /// The old generation's capacity after a full collection that an allocation caused.
    pub fn old_capacity(&self, used: usize, capacity: usize, config: &Config) -> (usize, Reason) {
        let (overhead, goal) = (self.overhead.mean(), time_goal(config.time_ratio));
        let free = capacity.saturating_sub(used);
        let to = used + if overhead > goal { (2 * free).min(3 * used).max(free).max(used) } else { share(free, 90) };
        (to, Reason::Throughput { share: overhead, goal, from: capacity, to })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Collectors, MB};

    fn resized(pause_millis: u64, pause_goal: Option<Duration>) -> usize {
        let config = Config { pause_goal, ..Config::new(Collectors::Parallel, 30 * MB, 900 * MB) };
        let mut costs = Costs::default();
        costs.add_young(Duration::from_secs(1), Duration::from_millis(pause_millis), Scavenge::default());
        let now = YoungSizes { total: 100 * MB, survivor: 10 * MB, threshold: 7 };
        costs.young_sizes(now, Bounds::new(&config), &config).0.total
    }

    #[test]
    fn young_follows_the_pause_goal_then_throughput_then_footprint() {
        assert!(resized(50, Some(Duration::from_millis(10))) < 100 * MB);
        assert!(resized(50, None) > 100 * MB);
        assert!(resized(1, None) < 100 * MB);
    }

    #[test]
    fn survivor_spaces_grow_only_if_objects_die_in_them() {
        let config = Config::new(Collectors::Parallel, 300 * MB, 300 * MB);
        let survivor = |survived_again| {
            let (mut costs, now) = (Costs::default(), YoungSizes { total: 100 * MB, survivor: 10 * MB, threshold: 7 });
            let found = Scavenge { survivors: 15 * MB, overflowed: true, held: 10 * MB, survived_again };
            costs.add_young(Duration::from_secs(1), Duration::from_millis(50), found);
            costs.young_sizes(now, Bounds::new(&config), &config).0.survivor / MB
        };
        assert_eq!([survivor(MB), survivor(9 * MB)], [16, 1]);
    }

    #[test]
    fn the_limit_needs_five_fruitless_collections_running() {
        let (config, mut costs) = (Config::default(), Costs::default());
        for (second, free_percent) in (1..).zip([1, 1, 30, 1, 1, 1, 1, 1]) {
            assert!(!costs.is_over_limit());
            costs.add_full(Duration::from_secs(second), Duration::from_millis(999), Some(free_percent), &config);
        }
        assert!(costs.is_over_limit());
    }
}
