//! The body of a loop over arrays, as operations on whole vectors.

use tenure_classfile::descriptor::Kind;

use super::{Access, Binary};

/// What an [`super::Op::Vector`] does for each group of indices. Each step's result is named by its place in the list.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The bytes of each lane.
    pub lane: usize,
    pub steps: Vec<Step>,
    /// Folds this step's lanes, over all the groups, into the node's third input.
    pub reduction: Option<(Combine, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// The node's input with this number, in every lane.
    Broadcast(usize),
    /// Narrower elements are extended as Java extends them.
    Load(Elements),
    Store(Elements, usize),
    /// Of floats if the kind is one, and otherwise of integers as wide as a lane.
    Combine(Combine, Kind, usize, usize),
    /// By a constant.
    Shift(Binary, usize, u8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Combine {
    Binary(Binary),
    Min,
    Max,
}

/// `array[offset + index]`, where the first two are numbers of the node's inputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Elements {
    pub access: Access,
    pub array: usize,
    pub offset: usize,
}
