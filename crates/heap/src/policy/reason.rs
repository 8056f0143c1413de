use std::fmt;
use std::time::Duration;

use crate::KB;

/// Why a policy decided as it did. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "each variant's sentence explains its fields")]
pub enum Reason {
    /// The old generation has room for all that the young one holds.
    YoungFits { young: usize, free: usize },
    /// The old generation has room for what past promotions suggest.
    HistoryFits { expected: usize, free: usize },
    /// The old generation may not have room for what a young collection would promote.
    NoGuarantee { young: usize, expected: usize, free: usize },
    /// Both survivor spaces hold objects, so a young collection has nowhere to copy to.
    SurvivorsOccupied,
    /// A young collection has just run out of room.
    PromotionFailed,
    /// The old generation had to grow to take a promotion.
    OldExpanded,
    /// A request fits nowhere.
    NoRoom { bytes: usize },
    /// The last attempt before giving up: soft references go, and everything is compacted.
    LastResort,
    /// The capacity changed to keep the free share within its bounds.
    FreeRatio { used: usize, from: usize, to: usize },
    /// The capacity changed because collection takes more, or less, than its share of the time.
    Throughput { share: f64, goal: f64, from: usize, to: usize },
    /// Eden was sized to keep pauses within their goal.
    PauseGoal { predicted: Duration, goal: Duration, eden: usize },
    /// The survivor spaces were resized for what is expected to survive.
    Survivors { expected: usize, from: usize, to: usize },
    /// Old data has passed the threshold for a concurrent cycle.
    Occupancy { used: usize, threshold: usize },
    /// A concurrent cycle that started any later would not end before the old generation filled.
    RunningOut { free: usize, needed: usize },
    /// Old regions are worth evacuating.
    Reclaimable { regions: usize, bytes: usize },
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let k = |bytes: usize| format!("{}K", bytes / KB);
        match *self {
            Self::YoungFits { young, free } => {
                write!(f, "all {} of young fits in {} of free old space", k(young), k(free))
            }
            Self::HistoryFits { expected, free } => {
                write!(f, "the expected promotion of {} fits in {} of free old space", k(expected), k(free))
            }
            Self::NoGuarantee { young, expected, free } => write!(
                f,
                "{} of free old space is too little for {} of young, with {} expected to be promoted",
                k(free),
                k(young),
                k(expected)
            ),
            Self::SurvivorsOccupied => f.write_str("neither survivor space is empty"),
            Self::PromotionFailed => f.write_str("the young collection ran out of room"),
            Self::OldExpanded => f.write_str("the old generation had to grow"),
            Self::NoRoom { bytes } => write!(f, "there is no room for {bytes} bytes"),
            Self::LastResort => f.write_str("this is the last attempt before running out of memory"),
            Self::FreeRatio { used, from, to } => {
                write!(f, "resized from {} to {} for {} in use", k(from), k(to), k(used))
            }
            Self::Throughput { share, goal, from, to } => {
                let (share, goal) = (share * 100.0, goal * 100.0);
                write!(
                    f,
                    "resized from {} to {}: collection takes {share:.2}% of the time, goal {goal:.2}%",
                    k(from),
                    k(to)
                )
            }
            Self::PauseGoal { predicted, goal, eden } => {
                write!(f, "eden is {}: a pause should take {predicted:.1?}, goal {goal:.1?}", k(eden))
            }
            Self::Survivors { expected, from, to } => {
                write!(f, "survivors resized from {} to {}: {} is expected to survive", k(from), k(to), k(expected))
            }
            Self::Occupancy { used, threshold } => write!(f, "old data of {} has passed {}", k(used), k(threshold)),
            Self::RunningOut { free, needed } => {
                write!(f, "{} of old space is free, and a cycle needs {} to end in time", k(free), k(needed))
            }
            Self::Reclaimable { regions, bytes } => write!(f, "{regions} old regions hold {} of garbage", k(bytes)),
        }
    }
}
