//! The class-file format.

#![forbid(unsafe_code)]
