//! How long objects live, from samples that were looked at only now and then.
//!
//! A collection says only that an object died some time since the last look, and an old one may lie dead for long.
//! Turnbull's estimator finds the distribution under which all those intervals are likeliest.

use crate::record::Lifetime;

const STEPS_PER_DOUBLING: f64 = 4.0;
const FIRST_STEP: f64 = 1024.0;
/// The last stands for never dying.
const STEPS: usize = 200;
const ROUNDS: usize = 200;

/// The step of the logarithmic scale that an age, in bytes allocated, falls in.
pub fn age_step(bytes: u64) -> u8 {
    ((bytes as f64 / FIRST_STEP + 1.0).log2() * STEPS_PER_DOUBLING).min(STEPS as f64 - 2.0) as u8
}

/// The age at which a step begins.
fn age_at(step: usize) -> f64 {
    ((step as f64 / STEPS_PER_DOUBLING).exp2() - 1.0) * FIRST_STEP
}

pub struct Survival {
    /// The share of all bytes that dies in each step.
    shares: Vec<f64>,
}

impl Survival {
    /// `None` without any samples.
    pub fn estimate(lifetimes: impl Iterator<Item = Lifetime>) -> Option<Self> {
        let bounded = |step: u8| usize::from(step).min(STEPS - 2);
        let intervals: Vec<_> = lifetimes
            .filter(|lifetime| lifetime.2 > 0)
            .map(|Lifetime(alive, dead, bytes)| {
                (bounded(alive)..dead.map_or(STEPS, |dead| bounded(dead.max(alive)) + 1), bytes as f64)
            })
            .collect();
        let total = Some(intervals.iter().map(|(_, bytes)| bytes).sum::<f64>()).filter(|&total| total > 0.0)?;
        // Nothing is known of ages past the oldest death, so whatever gets that far is taken to stay.
        let oldest = intervals.iter().map(|(steps, _)| steps.end).filter(|&end| end < STEPS).max().unwrap_or(0);
        let mut shares: Vec<f64> = (0..STEPS).map(|step| f64::from(step < oldest || step == STEPS - 1)).collect();
        for _ in 0..ROUNDS {
            let mut next = vec![0.0; STEPS];
            for (steps, bytes) in &intervals {
                let likelihood: f64 = shares[steps.clone()].iter().sum();
                steps.clone().for_each(|step| next[step] += shares[step] / likelihood * bytes / total);
            }
            shares = next;
        }
        Some(Self { shares })
    }

    /// The share of bytes that never dies.
    pub fn lasting(&self) -> f64 {
        self.shares[STEPS - 1]
    }

    /// Of the last `window` bytes allocated, those that are alive and will die.
    pub fn mortal_within(&self, window: f64) -> f64 {
        let mean_age = |step: usize| (age_at(step) + age_at(step + 1)) / 2.0;
        self.shares[..STEPS - 1].iter().enumerate().map(|(step, share)| share * mean_age(step).min(window)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A tenth of the bytes live for 24 MB and the rest not at all. Young collections come every 16 MB, but what
    /// survives two is looked at only every 200.
    #[test]
    fn a_lifetime_is_recovered_from_late_and_rare_looks() {
        const MB: u64 = 1 << 20;
        let lifetimes = (0..2000).flat_map(|index| {
            let born = index * MB / 2 + 1;
            let [first, late] = [16 * MB, 200 * MB].map(|period| born.next_multiple_of(period) - born);
            let looks = [first, first + 16 * MB, late.max(first + 16 * MB), late + 200 * MB];
            let alive = looks.into_iter().filter(|&age| age < 24 * MB).max().unwrap_or(0);
            let dead = looks.into_iter().find(|&age| age >= 24 * MB);
            [Lifetime(age_step(alive), dead.map(age_step), 1), Lifetime(0, Some(age_step(first)), 9)]
        });
        let survival = Survival::estimate(lifetimes).unwrap();
        let live = survival.mortal_within(1e12) / MB as f64;
        assert!((2.0..3.2).contains(&live), "{live} MB are alive at a time, not 2.4");
        assert_eq!(survival.lasting(), 0.0);
    }
}
