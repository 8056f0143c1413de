//! What Tenure tells people about its heap. It knows the heap's events and policies, and nothing of the VM.

pub mod log;
