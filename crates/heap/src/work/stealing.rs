//! Work stealing between the workers of one trace.
//!
//! A worker keeps its tasks on a private stack, which costs no atomics. When others are idle it sets part of the
//! stack out on its own shelf, from which any worker may take it. `outstanding` counts the busy workers and the
//! packets on shelves; a thief inherits its packet's count. So zero means that the trace is over, and a worker that
//! reads one is alone and stays so until it offers work itself.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::sync::{AtomicUsize, Condvar, Mutex, MutexGuard, SPINS};

pub struct Shelves<P> {
    shelves: Vec<Mutex<Vec<P>>>,
    outstanding: AtomicUsize,
    shelved: AtomicUsize,
    sleepers: Mutex<usize>,
    changed: Condvar,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<P> Shelves<P> {
    /// Shelves for `workers` workers, of which one starts busy and the rest idle.
    pub fn new(workers: usize) -> Self {
        Self {
            shelves: (0..workers).map(|_| Mutex::new(Vec::new())).collect(),
            outstanding: AtomicUsize::new(1),
            shelved: AtomicUsize::new(0),
            sleepers: Mutex::new(0),
            changed: Condvar::new(),
        }
    }

    /// For a busy worker: whether no other has work or can get any. If so, all that they did is visible.
    #[inline]
    pub fn is_alone(&self) -> bool {
        self.outstanding.load(Acquire) == 1
    }

    /// Whether some worker has neither work nor a packet to steal.
    #[inline]
    pub fn is_anyone_idle(&self) -> bool {
        self.outstanding.load(Relaxed) < self.shelves.len()
    }

    /// Sets out some of a busy worker's tasks.
    pub fn offer(&self, worker: usize, packet: P) {
        self.outstanding.fetch_add(1, AcqRel);
        let mut shelf = lock(&self.shelves[worker]);
        shelf.push(packet);
        self.shelved.fetch_add(1, AcqRel);
        drop(shelf);
        if *lock(&self.sleepers) > 0 {
            self.changed.notify_one();
        }
    }

    /// A busy worker has run out of tasks, or gives up.
    pub fn rest(&self) {
        if self.outstanding.fetch_sub(1, AcqRel) == 1 && *lock(&self.sleepers) > 0 {
            self.changed.notify_all();
        }
    }

    /// Waits for a packet, which makes an idle worker busy, or for the end of the trace.
    pub fn steal(&self, thief: usize) -> Option<P> {
        let nothing_to_do = || self.shelved.load(Acquire) == 0 && self.outstanding.load(Acquire) != 0;
        loop {
            for _ in (0..SPINS).take_while(|_| nothing_to_do()) {
                std::hint::spin_loop();
            }
            if nothing_to_do() {
                let mut sleepers = lock(&self.sleepers);
                *sleepers += 1;
                while nothing_to_do() {
                    sleepers = self.changed.wait(sleepers).unwrap_or_else(PoisonError::into_inner);
                }
                *sleepers -= 1;
            }
            if self.outstanding.load(Acquire) == 0 {
                return None;
            }
            for victim in (thief..self.shelves.len()).chain(0..thief) {
                let mut shelf = lock(&self.shelves[victim]);
                if let Some(packet) = shelf.pop() {
                    self.shelved.fetch_sub(1, AcqRel);
                    return Some(packet);
                }
            }
        }
    }
}
