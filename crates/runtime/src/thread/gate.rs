//! Waiting for another thread's work without holding up a collection.

use parking_lot::{Condvar, Mutex};

use super::Thread;

/// A condition variable for conditions that keep their own state.
#[derive(Default)]
pub struct Gate {
    lock: Mutex<()>,
    changed: Condvar,
}

impl Gate {
    pub const fn new() -> Gate {
        Gate { lock: Mutex::new(()), changed: Condvar::new() }
    }

    /// Blocks until `is_open`, which must not touch the heap.
    pub fn wait(&self, thread: &mut Thread, is_open: impl Fn() -> bool) {
        thread.blocking(|| self.changed.wait_while(&mut self.lock.lock(), |()| !is_open()));
    }

    /// Makes the waiters test their conditions again.
    pub fn notify(&self) {
        let _ordered_after_their_tests = self.lock.lock();
        self.changed.notify_all();
    }
}
