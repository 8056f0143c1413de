//! The heap against a toy runtime, under every pairing of collectors.

mod graph;
mod interleavings;
mod references;
mod rules;
mod safe;
mod shadow;
mod shapes;
mod toy;
