//! The young generation of a heap whose starting size was left to the collector: it earns its memory.

use std::time::Duration;

use super::Reason;
use crate::{Config, MB};

/// Young collections may take this share of the time before it grows.
const TOLERATED_SHARE: f64 = 0.03;
/// They must also have taken this long for each of its megabytes, which is what touching as many again would cost.
const PAUSE_PER_MB: Duration = Duration::from_micros(750);

/// A limit on the young generation, which doubles whenever collecting it has cost enough.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Thrift {
    limit: usize,
    since: Duration,
    paused: Duration,
}

impl Thrift {
    pub fn new(config: &Config) -> Self {
        Self { limit: config.first_young.unwrap_or(usize::MAX), since: Duration::ZERO, paused: Duration::ZERO }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Notes a young collection that ended at `now`, and says why the limit has risen, if it has.
    pub fn add_pause(&mut self, now: Duration, pause: Duration, config: &Config) -> Option<Reason> {
        let from = Some(self.limit).filter(|&limit| limit < config.max_heap)?;
        self.paused += pause;
        if self.paused < PAUSE_PER_MB * (from / MB) as u32 {
            return None;
        }
        let share = std::mem::take(&mut self.paused).div_duration_f64(now - std::mem::replace(&mut self.since, now));
        (share > TOLERATED_SHARE).then(|| {
            self.limit *= 2;
            Reason::Throughput { share, goal: TOLERATED_SHARE, from, to: self.limit }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_after(pauses: u32, pause_micros: u64) -> usize {
        let config = Config { first_young: Some(8 * MB), ..Config::default() };
        let mut thrift = Thrift::new(&config);
        for count in 1..=pauses {
            thrift.add_pause(count * Duration::from_millis(10), Duration::from_micros(pause_micros), &config);
        }
        thrift.limit() / MB
    }

    #[test]
    fn only_pauses_that_are_frequent_and_add_up_raise_the_limit() {
        assert_eq!([limit_after(1000, 100), limit_after(2, 2000), limit_after(9, 2000)], [8, 8, 32]);
    }
}
