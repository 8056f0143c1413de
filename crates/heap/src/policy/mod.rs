//! Policies: pure functions from numbers to a decision and its reason. None touches a heap or reads a clock.

#![forbid(unsafe_code)]

mod average;
pub mod cms;
pub mod g1;
pub mod generations;
pub(crate) mod paging;
pub mod parallel;
mod reason;
pub(crate) mod thrift;

pub use average::Average;
pub use reason::Reason;

/// `percent` hundredths of `whole`, rounded down.
pub(crate) fn share(whole: usize, percent: usize) -> usize {
    (whole as u128 * percent as u128 / 100) as usize
}

/// The share of time that collection may take, under a goal given as the program's time over the collector's.
pub(crate) fn time_goal(time_ratio: u32) -> f64 {
    1.0 / (1.0 + f64::from(time_ratio))
}
