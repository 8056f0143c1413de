//! Which pages to ask the kernel for, and how early.
//!
//! A huge page is usually far cheaper than its small ones. But a hypervisor may take back every free block of that
//! size, and supplying one again then costs five times as much as the small pages that the guest has kept.

use std::time::Duration;

use crate::{Config, MB};

/// A program that touches no more than this gains nothing from huge pages.
const MODEST: usize = 4 * MB;
/// What a huge page is taken to save in TLB misses, in seconds for each byte.
const WORTH: f64 = 0.6e-3 / MB as f64;
/// The faults measured between two trials of the other size, at first and at most.
const FIRST_PATIENCE: u32 = 16;
const MOST_PATIENCE: u32 = 128;
/// The factor by which one measurement may move an estimate in favour of huge pages.
const MEMORY: f64 = 0.7;

/// A size of page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Pages {
    #[default]
    Small,
    Huge,
}

/// What page faults have cost lately, in seconds for each byte.
#[derive(Debug, Default)]
pub(crate) struct FaultCosts {
    touched: usize,
    /// A dear one counts at once and is forgotten by steps, since a lone cheap one is often followed by more dear ones.
    huge: Option<f64>,
    /// A cheap one counts at once and a dear one by steps, since so short a measurement is easily disturbed.
    small: Option<f64>,
    /// The faults measured since the dearer size was last tried, and how many trials it has failed running.
    since_trial: u32,
    failed_trials: u32,
}

impl FaultCosts {
    /// Notes that so many bytes are about to be touched for the first time.
    pub fn add_demand(&mut self, bytes: usize) {
        self.touched = self.touched.saturating_add(bytes);
    }

    /// Notes what it took to fault in `bytes`.
    pub fn add_faults(&mut self, pages: Pages, bytes: usize, took: Duration) {
        let (is_trial, cost) = (pages != self.cheaper(), took.as_secs_f64() / bytes as f64);
        match pages {
            Pages::Huge => self.huge = Some(cost.max(self.huge.unwrap_or(0.0) * MEMORY)),
            Pages::Small => self.small = Some(cost.min(self.small.unwrap_or(cost) / MEMORY)),
        }
        if pages == self.cheaper() {
            self.since_trial = if is_trial { 0 } else { self.since_trial.saturating_add(1) };
        } else if pages == Pages::Small || self.is_dear(cost) {
            // A size that has lasted has earned an early trial. Otherwise the wait doubles.
            let has_lasted = !is_trial && self.since_trial >= FIRST_PATIENCE;
            (self.since_trial, self.failed_trials) = (0, if has_lasted { 0 } else { self.failed_trials + 1 });
        }
    }

    fn is_dear(&self, huge: f64) -> bool {
        huge > self.small.unwrap_or(0.0) + WORTH
    }

    /// The size for faults that are not timed.
    pub fn cheaper(&self) -> Pages {
        if self.touched <= MODEST || self.huge.is_some_and(|huge| self.is_dear(huge)) {
            Pages::Small
        } else {
            Pages::Huge
        }
    }

    /// The size for the next faults that are timed.
    pub fn choice(&self) -> Pages {
        let is_trial_due = self.since_trial >= (FIRST_PATIENCE << self.failed_trials.min(8)).min(MOST_PATIENCE);
        match self.cheaper() {
            _ if self.touched <= MODEST => Pages::Small,
            Pages::Small if !is_trial_due => Pages::Small,
            Pages::Huge if is_trial_due && self.huge.is_some_and(|huge| huge > WORTH) => Pages::Small,
            _ => Pages::Huge,
        }
    }
}

/// Whether the tables that young collections read at random get huge pages. They outgrow the TLB beside a heap this large.
pub(crate) fn has_huge_tables(config: &Config) -> bool {
    config.huge_pages && config.initial_heap > 1536 * MB
}

/// How much of the `expected` bytes of a young collection's copies should have pages while eden has `eden_left`. Paging
/// starts as late as it can, since the program may end, or ask for a full collection, first.
pub(crate) fn due(expected: usize, eden_left: usize) -> usize {
    expected.saturating_sub(eden_left.saturating_sub(2 * MB) * 3 / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of a thousand megabytes that come in huge pages, at these microseconds for each.
    fn huge_percent(costs: &mut FaultCosts, huge: u64, small: u64) -> usize {
        let choices = (0..1000).map(|_| {
            costs.add_demand(MB);
            let pages = costs.choice();
            costs.add_faults(pages, MB, Duration::from_micros(if pages == Pages::Huge { huge } else { small }));
            pages
        });
        choices.filter(|&pages| pages == Pages::Huge).count() / 10
    }

    #[test]
    fn the_first_pages_are_small() {
        let mut costs = FaultCosts::default();
        costs.add_demand(MODEST);
        assert_eq!(costs.choice(), Pages::Small);
        costs.add_demand(MB);
        assert_eq!(costs.choice(), Pages::Huge);
    }

    #[test]
    fn a_cheap_huge_page_among_dear_ones_does_not_bring_many_more() {
        let (mut costs, mut huge) = (FaultCosts::default(), [50, 1900, 1900].into_iter().cycle());
        let choices = (0..1000).map(|_| {
            costs.add_demand(MB);
            let pages = costs.choice();
            let micros = if pages == Pages::Huge { huge.next().unwrap() } else { 400 };
            costs.add_faults(pages, MB, Duration::from_micros(micros));
            pages
        });
        assert!(choices.filter(|&pages| pages == Pages::Huge).count() <= 20);
    }

    #[test]
    fn one_slow_probe_of_small_pages_does_not_bring_dear_huge_ones() {
        let costs = &mut FaultCosts::default();
        huge_percent(costs, 1900, 400);
        costs.add_faults(Pages::Small, MB, Duration::from_millis(20));
        assert_eq!(costs.cheaper(), Pages::Small);
    }

    #[test]
    fn the_choice_follows_the_costs_as_they_change() {
        let costs = &mut FaultCosts::default();
        assert!(huge_percent(costs, 50, 400) >= 99);
        assert!(huge_percent(costs, 1900, 400) <= 2);
        assert!(huge_percent(costs, 1900, 2500) >= 95);
        assert!(huge_percent(costs, 1900, 400) <= 55);
        assert!(huge_percent(costs, 50, 400) >= 85);
    }
}
