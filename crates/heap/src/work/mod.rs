//! Threads: stopping the program's, and sharing a collection between workers.
//!
//! `safepoint` and `stealing` name their primitives through `sync`, so that the tests can compile the same files
//! against `loom`.

pub mod gang;
pub mod pager;
pub mod safepoint;
pub mod stealing;
pub mod trace;

mod sync {
    pub use std::sync::atomic::{AtomicU32, AtomicUsize};
    pub use std::sync::{Condvar, Mutex, MutexGuard};

    pub use crate::os::heavy_fence;

    /// A full fence with respect to [`heavy_fence`], and otherwise none.
    #[inline(always)]
    pub fn light_fence() {
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
    }

    /// How often a worker looks for work before it sleeps: about a hundred microseconds, the cost of being woken.
    pub const SPINS: usize = 6000;
}

/// Ends the process if `body` panics, since a collection that is left half done must not be survived.
#[inline(always)]
pub fn without_unwinding<R>(body: impl FnOnce() -> R) -> R {
    struct Abort;

    impl Drop for Abort {
        fn drop(&mut self) {
            std::process::abort();
        }
    }

    // Not `catch_unwind`, which passes the result through memory and so doubles the cost of an allocation.
    let unless_forgotten = Abort;
    let result = body();
    std::mem::forget(unless_forgotten);
    result
}
