//! When CMS starts a cycle, and when its full collections compact.

use std::time::Duration;

use super::{Average, Reason, share};
use crate::CmsConfig;

/// The state of the old generation, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Occupancy {
    /// What is in use.
    pub used: usize,
    /// The present capacity.
    pub capacity: usize,
    /// What the next young collection may promote.
    pub expected: usize,
    /// Whether the space allocation guarantee would let a young collection run.
    pub is_guaranteed: bool,
    /// Whether it has had to grow since it was last collected.
    pub has_expanded: bool,
}

/// How fast cycles run and the old generation fills.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    cycle: Average,
    bytes_per_second: Average,
    last_young: Duration,
}

impl Pace {
    /// Notes a cycle that ran to its end.
    pub fn add_cycle(&mut self, took: Duration) {
        self.cycle.add(took.as_secs_f64());
    }

    /// Notes a young collection at `now`, and what the old generation has taken in since the one before.
    pub fn add_young(&mut self, now: Duration, bytes: usize) {
        let period = now - std::mem::replace(&mut self.last_young, now);
        self.bytes_per_second.add(bytes as f64 / period.as_secs_f64().max(1e-6));
    }

    /// Why a cycle should start now, if it should.
    pub fn reason_to_start(&self, old: Occupancy, config: &CmsConfig) -> Option<Reason> {
        let (used, free) = (old.used, old.capacity.saturating_sub(old.used));
        let past = |percent| {
            let threshold = share(old.capacity, percent);
            (used > threshold).then_some(Reason::Occupancy { used, threshold })
        };
        if past(config.initiating_percent).is_some() || config.occupancy_only {
            return past(config.initiating_percent);
        }
        if old.has_expanded {
            return Some(Reason::OldExpanded);
        }
        // The next chance to start comes one promotion later, and the cycle must end with room for another.
        let needed = 2 * old.expected + (self.bytes_per_second.padded(1.0) * self.cycle.padded(2.0)) as usize;
        if !old.is_guaranteed || self.cycle.samples() > 0 && free < needed {
            return Some(Reason::RunningOut { free, needed });
        }
        past(config.bootstrap_percent).filter(|_| self.cycle.samples() == 0)
    }
}

/// What a full collection is for.
#[derive(Clone, Copy, Debug)]
pub struct FullCollection {
    /// The program or a tool asked for it, or a young collection could not run.
    pub is_pressing: bool,
    /// It is the last attempt before running out of memory.
    pub is_last_resort: bool,
    /// Both survivor spaces hold objects. No young collection can run again until one has been emptied.
    pub is_stuck: bool,
    /// The full collections before it since the last compaction or finished cycle.
    pub earlier: usize,
}

/// Whether a full collection compacts, rather than only sweeps.
pub fn compacts(full: FullCollection, config: &CmsConfig) -> bool {
    config.compact_at_full && (full.is_pressing || full.earlier >= config.fulls_before_compaction)
        || full.is_last_resort && config.compact_when_clearing_soft
        || full.is_stuck
}

#[cfg(test)]
mod tests {
    use super::*;

    fn starts(pace: &Pace, used: usize, occupancy_only: bool) -> bool {
        let old = Occupancy { used, capacity: 100, expected: 5, is_guaranteed: true, has_expanded: false };
        pace.reason_to_start(old, &CmsConfig { occupancy_only, ..CmsConfig::default() }).is_some()
    }

    #[test]
    fn the_first_cycle_starts_at_half_and_later_ones_by_prediction() {
        let mut pace = Pace::default();
        assert_eq!([49, 51].map(|used| starts(&pace, used, false)), [false, true]);
        pace.add_cycle(Duration::from_secs(2));
        pace.add_young(Duration::from_secs(1), 5);
        assert_eq!([79, 81].map(|used| starts(&pace, used, false)), [false, true]);
        assert_eq!([91, 93].map(|used| starts(&pace, used, true)), [false, true]);
    }
}
