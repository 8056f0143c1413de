//! The safepoint handshake and work stealing, compiled against `loom`, which tries every order of their steps.

#[path = "../../src/work/safepoint.rs"]
mod safepoint;
#[path = "../../src/work/stealing.rs"]
#[expect(dead_code, reason = "one method is only a hint")]
mod stealing;

mod sync {
    pub use loom::sync::atomic::{AtomicU32, AtomicUsize};
    pub use loom::sync::{Condvar, Mutex, MutexGuard};

    pub use self::heavy_fence as light_fence;

    pub const SPINS: usize = 0;

    pub fn heavy_fence() {
        loom::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    }
}

use std::sync::Arc;

use loom::cell::UnsafeCell;
use safepoint::{Member, NATIVE, Safepoint};
use stealing::Shelves;
use sync::AtomicU32;

impl Member for Arc<[AtomicU32; 2]> {
    fn word(&self) -> &AtomicU32 {
        &self[0]
    }

    fn out(&self) -> Option<&AtomicU32> {
        Some(&self[1])
    }
}

/// Counters whose accesses `loom` reports unless they are ordered.
struct Counters([UnsafeCell<u32>; 2]);

// SAFETY: `loom` checks every access.
unsafe impl Sync for Counters {}

impl Counters {
    fn bump(&self, index: usize) -> u32 {
        // SAFETY: as above.
        self.0[index].with_mut(|count| unsafe { count.replace(*count + 1) })
    }
}

/// Runs `body` as threads 0 and 1 in every order, and checks the final counts.
fn model<S: Send + Sync + 'static>(shared: fn() -> S, body: fn(&S, &Counters, usize), expected: [u32; 2]) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        let state = Arc::new((shared(), Counters([0, 0].map(UnsafeCell::new))));
        let theirs = Arc::clone(&state);
        let other = loom::thread::spawn(move || body(&theirs.0, &theirs.1, 1));
        body(&state.0, &state.1, 0);
        other.join().unwrap();
        assert_eq!([0, 1].map(|index| state.1.bump(index)), expected);
    });
}

type Members = Safepoint<Arc<[AtomicU32; 2]>>;

/// Each thread leaves the heap once by `excursion`, and then stops the world.
fn take_turns(safepoint: &Members, counters: &Counters, own: usize, excursion: impl Fn(&AtomicU32, &AtomicU32)) {
    let member = Arc::new([NATIVE, 0].map(AtomicU32::new));
    let [word, out] = &*member;
    safepoint.join(member.clone());
    counters.bump(own);
    excursion(word, out);
    counters.bump(own);
    while safepoint.stop(word).is_none() {}
    counters.bump(1 - own);
    safepoint.resume();
    safepoint.leave(word);
}

#[test]
fn a_pause_excludes_every_running_thread() {
    let body = |safepoint: &Members, counters: &Counters, own: usize| {
        take_turns(safepoint, counters, own, |word, _| {
            safepoint.enter_native(word);
            safepoint.leave_native(word);
        });
    };
    model(Safepoint::new, body, [3, 3]);
}

#[test]
fn a_pause_excludes_a_thread_that_steps_out_and_in() {
    let body = |safepoint: &Members, counters: &Counters, own: usize| {
        safepoint.allow_stepping_out();
        take_turns(safepoint, counters, own, |word, out| {
            safepoint.step_out(word, out);
            safepoint.step_in(word, out);
        });
    };
    model(Safepoint::new, body, [3, 3]);
}

#[test]
fn each_packet_is_done_once_and_a_lone_worker_sees_it() {
    let body = |shelves: &Shelves<usize>, counters: &Counters, worker: usize| {
        if worker == 0 {
            (0..2).for_each(|packet| shelves.offer(worker, packet));
            if shelves.is_alone() {
                // SAFETY: `loom` checks every access.
                assert_eq!(counters.0.each_ref().map(|count| count.with(|count| unsafe { *count })), [1, 1]);
            }
            shelves.rest();
        }
        while let Some(packet) = shelves.steal(worker) {
            counters.bump(packet);
            shelves.rest();
        }
    };
    model(|| Shelves::new(2), body, [1, 1]);
}
