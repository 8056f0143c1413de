//! Tenure as `libjvm.so`. It exports the C functions of the crates that it links.

extern crate tenure;
