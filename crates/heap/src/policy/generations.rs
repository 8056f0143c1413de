//! The sizes of the generations, and when objects and collections pass from one to the other.

use super::{Reason, share};
use crate::event::Tenuring;
use crate::{Cause, Config, KB, MB};

/// Every space's capacity is a multiple of this.
pub const GRAIN: usize = 64 * KB;
/// CMS keeps a default young generation to this much for each worker, so that its pauses stay short.
const CMS_YOUNG_PER_WORKER: usize = 64 * MB * 13 / 10;

/// The least and greatest sizes of the two generations. They start at the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Bounds {
    pub min_young: usize,
    pub max_young: usize,
    pub min_old: usize,
    pub max_old: usize,
}

/// Rounds a size down to a whole number of grains, one at least.
pub fn grains(bytes: usize) -> usize {
    (bytes / GRAIN).max(1) * GRAIN
}

impl Bounds {
    /// Shares the heap between the generations.
    pub fn new(config: &Config) -> Self {
        let (max_heap, min_heap) = (grains(config.max_heap), grains(config.initial_heap.max(MB)));
        let cap = if config.collectors.is_cms() { CMS_YOUNG_PER_WORKER * config.parallel_threads } else { usize::MAX };
        let by_ratio = |heap: usize| (heap / config.new_ratio.saturating_add(1)).min(cap);
        let max_young = config.max_young.unwrap_or(by_ratio(max_heap).max(config.initial_young.unwrap_or(0)));
        let max_young = grains(max_young).clamp(3 * GRAIN, max_heap - GRAIN);
        let min_young = grains(config.initial_young.unwrap_or(by_ratio(min_heap))).clamp(3 * GRAIN, max_young);
        let min_young = min_young.min(config.first_young.map_or(usize::MAX, |first| grains(first).max(3 * GRAIN)));
        let max_old = max_heap - max_young;
        let min_old =
            if min_heap == max_heap { max_old } else { grains(min_heap.saturating_sub(min_young)).min(max_old) };
        Self { min_young, max_young, min_old, max_old }
    }
}

/// The size of one survivor space in a young generation of `young` bytes.
pub fn survivor_size(young: usize, survivor_ratio: usize) -> usize {
    grains(young / survivor_ratio.saturating_add(2))
}

/// The threshold for the next collection: the first age at which survivors, youngest first, exceed their share.
pub fn tenuring(bytes_by_age: [usize; 16], survivor_capacity: usize, config: &Config) -> Tenuring {
    let desired_bytes = share(survivor_capacity, config.target_survivor_percent);
    let mut kept = 0;
    let over = bytes_by_age.iter().position(|bytes| {
        kept += bytes;
        kept > desired_bytes
    });
    let threshold = over.map_or(u8::MAX, |age| age as u8).min(config.max_tenuring_threshold);
    Tenuring { desired_bytes, threshold, bytes_by_age }
}

/// The threshold for a young collection with this cause. One that makes way for unloading promotes everything, since
/// a concurrent cycle takes whatever is young to be live, and its shapes with it.
pub fn threshold_for(cause: Cause, usual: u8) -> u8 {
    if cause == Cause::MetadataThreshold { 0 } else { usual }
}

/// The space allocation guarantee: why a young collection may go ahead, or why a full one must run in its place.
pub fn guarantee(young: usize, expected: usize, free: usize, trusts_history: bool) -> Result<Reason, Reason> {
    if young <= free {
        Ok(Reason::YoungFits { young, free })
    } else if trusts_history && expected <= free {
        Ok(Reason::HistoryFits { expected, free })
    } else {
        Err(Reason::NoGuarantee { young, expected, free })
    }
}

/// The capacity nearest to the present one that leaves the configured share free.
pub fn capacity_for(used: usize, capacity: usize, config: &Config) -> usize {
    let leaving = |free_percent: usize| match 100usize.saturating_sub(free_percent) {
        0 => usize::MAX / 2,
        used_percent => used * 100 / used_percent,
    };
    capacity.min(leaving(config.max_free_percent)).max(leaving(config.min_free_percent))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Collectors;

    #[test]
    fn the_threshold_counts_all_younger_ages() {
        let mut ages = [0; 16];
        ages[1..4].fill(4 * MB);
        assert_eq!(tenuring(ages, 20 * MB, &Config::default()).threshold, 3);
        assert_eq!(tenuring(ages, 24 * MB, &Config::default()).threshold, 15);
    }

    #[test]
    fn the_guarantee_trusts_history_only_if_allowed() {
        assert!(guarantee(4, 20, 12, false).is_ok());
        assert!(guarantee(26, 4, 12, true).is_ok());
        assert!(guarantee(26, 4, 12, false).is_err());
        assert!(guarantee(26, 20, 12, true).is_err());
    }

    #[test]
    fn a_third_of_the_heap_is_young() {
        let bounds = Bounds::new(&Config::new(Collectors::Serial, 30 * MB, 120 * MB));
        assert_eq!(bounds, Bounds { min_young: 10 * MB, max_young: 40 * MB, min_old: 20 * MB, max_old: 80 * MB });
    }

    #[test]
    fn capacity_moves_only_outside_the_free_ratios() {
        let config = Config::default();
        assert_eq!([50, 120, 900].map(|capacity| capacity_for(60, capacity, &config)), [100, 120, 200]);
    }
}
