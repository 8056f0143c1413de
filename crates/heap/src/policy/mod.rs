//! Policies: pure functions from numbers to a decision and its reason.

/// Why a policy decided as it did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {}
