//! What Tenure tells people about its heap. It knows the heap's events and policies, and nothing of the VM.

pub mod diagnosis;
mod hotspot;
pub mod log;
pub mod record;
mod recorder;
pub mod report;
pub mod tuning;

pub use recorder::{Recorder, Status};
