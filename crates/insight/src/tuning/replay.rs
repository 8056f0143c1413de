//! Runs a generational heap on paper. Objects are a fluid whose ages follow a [`Survival`], and the decisions are made
//! by the same functions that the real heap calls.

use tenure_heap::policy::Average;
use tenure_heap::policy::generations::{self, Bounds};
use tenure_heap::{Collectors, Config};

use super::{MB, Survival};
use crate::record::{Collector, Settings};

/// A longer run is replayed in part, and the result scaled.
const MOST_COLLECTIONS: f64 = 3000.0;
/// A second worker does not halve a pause.
const GAIN_PER_WORKER: f64 = 0.5;

/// What a program asks of a heap.
pub struct Workload {
    pub survival: Survival,
    pub allocated: f64,
    /// The most that a marking found alive, if one ran.
    pub peak_live: f64,
    /// The size of the largest object that was born old, and the share of bytes in such objects.
    pub large: (f64, f64),
    /// The seconds that one worker takes for a young collection: at least, and for each byte that it copies.
    pub young_cost: (f64, f64),
    /// The seconds that one worker takes for each live byte in a full collection.
    pub full_cost: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Forecast {
    pub fulls: f64,
    pub seconds: f64,
    pub longest: f64,
}

impl Settings {
    /// How much faster than one worker the collector is.
    pub(crate) fn speedup(&self) -> f64 {
        if self.collector == Collector::Serial {
            1.0
        } else {
            1.0 + GAIN_PER_WORKER * self.workers.saturating_sub(1) as f64
        }
    }
}

impl Workload {
    /// The bytes that stay. They are all taken to be there from the start.
    fn base(&self) -> f64 {
        (self.survival.lasting() * self.allocated).max(self.peak_live - self.survival.mortal_within(self.allocated))
    }

    pub(super) fn smaller_heaps(&self, limit: u64) -> Vec<u64> {
        let live = self.base() + self.survival.mortal_within(self.allocated) + self.large.0;
        let heaps = [1.5, 2.0, 3.0, 5.0, 8.0].map(|factor| ((live * factor) as u64 + 4 * MB).next_multiple_of(MB));
        heaps.into_iter().filter(|&heap| heap < limit).collect()
    }

    /// `None` if the program would run out of memory. `caution` scales what survives, to allow for sampling error.
    pub fn replay(&self, settings: &Settings, caution: f64) -> Option<Forecast> {
        let heap = settings.max_heap as usize;
        let config = Config {
            initial_young: Some(settings.max_young as usize),
            max_young: Some(settings.max_young as usize),
            target_survivor_percent: settings.target_survivor_percent as usize,
            max_tenuring_threshold: settings.max_tenuring_threshold,
            ..Config::new(Collectors::Serial, heap, heap)
        };
        let bounds = Bounds::new(&config);
        let survivor = generations::survivor_size(bounds.max_young, settings.survivor_ratio as usize);
        let (eden, old_capacity) =
            (bounds.max_young.checked_sub(2 * survivor).filter(|&eden| eden > 0)? as f64, bounds.max_old as f64);
        let limit = match settings.pretenure_threshold {
            _ if settings.collector == Collector::Parallel => eden / 2.0,
            0 => eden,
            threshold => eden.min(threshold as f64),
        };
        let born_old = if self.large.0 >= limit { self.large.1 * eden } else { 0.0 };
        // The bytes of one eden that are alive at each later collection.
        let alive: [f64; 17] = std::array::from_fn(|age| {
            let within = |edens: usize| self.survival.mortal_within(edens as f64 * eden);
            caution * (within(age + 1) - within(age))
        });
        let (base, mortal) = (caution.sqrt() * self.base(), caution * self.survival.mortal_within(self.allocated));
        if base + mortal + self.large.0 > old_capacity {
            return None;
        }

        let collections = (self.allocated / eden).ceil().max(1.0);
        let mut forecast = Forecast::default();
        let mut pause = |seconds: f64| {
            forecast.seconds += seconds / settings.speedup();
            forecast.longest = forecast.longest.max(seconds / settings.speedup());
        };
        pause(self.young_cost.1 * base.min(eden));
        // The share of each age's living bytes that is still young.
        let (mut young, mut old, mut fulls) = ([0.0; 16], base, 0.0);
        let (mut threshold, mut promotions) = (config.max_tenuring_threshold, Average::default());
        for _ in 0..collections.min(MOST_COLLECTIONS) as usize {
            old += born_old;
            let free = (old_capacity - old).max(0.0);
            let expected = promotions.padded(config.promoted_padding.into()) as usize;
            let (mut room, mut promoted, mut bytes_by_age, mut next) = (survivor as f64, 0.0, [0; 16], [0.0; 16]);
            young[0] = 1.0;
            for age in (0..16).rev().filter(|&age| young[age] * alive[age] > 0.0) {
                let (living, older) = (young[age] * alive[age], (age + 1).min(15));
                let kept = if age < usize::from(threshold) { living.min(room) } else { 0.0 };
                (room, promoted) = (room - kept, promoted + living - kept);
                next[older] += kept / alive[age];
                bytes_by_age[older] += kept as usize;
            }
            let may_run =
                generations::guarantee(eden as usize + survivor, expected, free as usize, !settings.distrusts_history)
                    .is_ok();
            if may_run && promoted <= free {
                pause(self.young_cost.0 + self.young_cost.1 * (survivor as f64 - room + promoted));
                (young, old) = (next, old + promoted);
                promotions.add(promoted);
                if settings.collector != Collector::Parallel {
                    threshold = generations::tenuring(bytes_by_age, survivor, &config).threshold;
                }
            } else {
                pause(self.young_cost.0 + self.full_cost * (base + mortal));
                (young, old, fulls) = ([0.0; 16], base + mortal, fulls + 1.0);
            }
        }
        let scale = collections / collections.min(MOST_COLLECTIONS);
        // What has gathered by the end of a partial replay is on its way to a full collection.
        let pending = if scale > 1.0 { (old - base) / (old_capacity - base) } else { 0.0 };
        let seconds =
            (forecast.seconds + pending * self.full_cost * (base + mortal)) * scale + self.young_cost.1 * base;
        Some(Forecast { fulls: ((fulls + pending) * scale).floor(), seconds, longest: forecast.longest })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Lifetime;
    use crate::tuning::age_step;

    #[test]
    fn survivors_that_pass_their_target_are_promoted_until_the_target_is_raised() {
        let step = age_step(24 * MB);
        let survival =
            Survival::estimate([Lifetime(step, Some(step), 7), Lifetime(0, Some(0), 93)].into_iter()).unwrap();
        let workload = Workload {
            survival,
            allocated: 2e9,
            peak_live: 0.0,
            large: (0.0, 0.0),
            young_cost: (1e-4, 1e-9),
            full_cost: 1e-9,
        };
        let settings = Settings {
            max_heap: 28 * MB,
            max_young: 20 * MB,
            survivor_ratio: 8,
            target_survivor_percent: 50,
            max_tenuring_threshold: 15,
            ..Settings::default()
        };
        assert!(workload.replay(&settings, 1.0).unwrap().fulls >= 5.0);
        assert_eq!(
            workload.replay(&Settings { target_survivor_percent: 90, ..settings.clone() }, 1.0).unwrap().fulls,
            0.0
        );
        assert!(workload.replay(&Settings { max_young: 27 * MB, ..settings }, 1.0).is_none());
    }
}
