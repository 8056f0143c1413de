//! The handshake that stops the world.
//!
//! Each member thread has one word. It is *running* while `NATIVE` is clear, and only then touches the heap. A thread
//! that wants a pause sets `STOP` in every word, and waits for those that it found running. A member cannot clear
//! `NATIVE` while `STOP` is set, so it is counted at most once and stays out until the pause is over.
//!
//! Those two atomic operations are most of the cost of a short foreign call. So a member may instead *step out*, by a
//! plain store to a second word, and then look for `STOP`. The stopping thread pays for the missing fence: it has the
//! kernel run one on every processor, and then sets `NATIVE` for each member that it finds out. Either it sees the
//! store, or the member sees `STOP` and settles the matter under the lock.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::sync::{AtomicU32, Condvar, Mutex, MutexGuard, heavy_fence, light_fence};

pub const STOP: u32 = 1;
pub const NATIVE: u32 = 2;

/// A handle to a thread that takes part.
pub trait Member: Clone {
    fn word(&self) -> &AtomicU32;
    /// Its second word, if it may step out.
    fn out(&self) -> Option<&AtomicU32>;
}

struct State<M> {
    members: Vec<M>,
    stopped: bool,
    awaited: usize,
    allows_stepping_out: bool,
}

pub struct Safepoint<M> {
    state: Mutex<State<M>>,
    arrived: Condvar,
    resumed: Condvar,
}

impl<M: Member> Safepoint<M> {
    pub fn new() -> Self {
        let state = Mutex::new(State { members: Vec::new(), stopped: false, awaited: 0, allows_stepping_out: false });
        Self { state, arrived: Condvar::new(), resumed: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, State<M>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock_between_pauses(&self) -> MutexGuard<'_, State<M>> {
        let mut state = self.lock();
        while state.stopped {
            state = self.resumed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        state
    }

    /// Adds a member, which is running when this returns.
    pub fn join(&self, member: M) {
        let mut state = self.lock_between_pauses();
        member.word().fetch_and(!(STOP | NATIVE), Relaxed);
        state.members.push(member);
    }

    /// Removes the running member that owns `word`.
    pub fn leave(&self, word: &AtomicU32) {
        self.enter_native(word);
        self.lock_between_pauses().members.retain(|member| !std::ptr::eq(member.word(), word));
    }

    #[inline]
    pub fn enter_native(&self, word: &AtomicU32) {
        // Adding is one instruction where or-ing is a loop, and the bit is clear.
        if word.fetch_add(NATIVE, AcqRel) & STOP != 0 {
            self.arrive(self.lock());
        }
    }

    #[cold]
    fn arrive(&self, mut state: MutexGuard<'_, State<M>>) {
        state.awaited -= 1;
        if state.awaited == 0 {
            self.arrived.notify_one();
        }
    }

    /// Must come before any [`Safepoint::step_out`], and after [`heavy_fence`] has been made ready.
    pub fn allow_stepping_out(&self) {
        self.lock().allows_stepping_out = true;
    }

    /// As [`Safepoint::enter_native`], until [`Safepoint::step_in`].
    #[inline]
    pub fn step_out(&self, word: &AtomicU32, out: &AtomicU32) {
        out.store(1, Release);
        light_fence();
        if word.load(Relaxed) & STOP != 0 {
            self.become_native(word);
        }
    }

    #[inline]
    pub fn step_in(&self, word: &AtomicU32, out: &AtomicU32) {
        out.store(0, Relaxed);
        light_fence();
        if word.load(Acquire) & (STOP | NATIVE) != 0 {
            self.become_native(word);
            self.leave_native_slowly(word);
        }
    }

    /// Sets `NATIVE`, unless a stopping thread has.
    #[cold]
    fn become_native(&self, word: &AtomicU32) {
        let state = self.lock();
        if word.fetch_or(NATIVE, AcqRel) & (STOP | NATIVE) == STOP {
            self.arrive(state);
        }
    }

    #[inline]
    pub fn leave_native(&self, word: &AtomicU32) {
        let seen = word.load(Relaxed) & !STOP;
        if word.compare_exchange(seen, seen & !NATIVE, Acquire, Relaxed).is_err() {
            self.leave_native_slowly(word);
        }
    }

    #[cold]
    fn leave_native_slowly(&self, word: &AtomicU32) {
        let _no_pause = self.lock_between_pauses();
        word.fetch_and(!NATIVE, Acquire);
    }

    /// Waits out a pause, if one is wanted.
    #[inline]
    pub fn poll(&self, word: &AtomicU32) {
        if word.load(Relaxed) & STOP != 0 {
            self.enter_native(word);
            self.leave_native(word);
        }
    }

    /// Stops every member but the running one that owns `word`, and returns them all. If another thread has asked
    /// first, waits out its pause and returns nothing, since that pause may have done what this one was for.
    pub fn stop(&self, word: &AtomicU32) -> Option<Vec<M>> {
        let mut state = self.lock();
        if state.stopped {
            drop(state);
            self.poll(word);
            return None;
        }
        state.stopped = true;
        let others = state.members.iter().map(M::word).filter(|other| !std::ptr::eq(*other, word));
        state.awaited = others.filter(|other| other.fetch_or(STOP, AcqRel) & NATIVE == 0).count();
        if state.allows_stepping_out && state.awaited > 0 {
            heavy_fence();
            let out = state.members.iter().filter(|member| member.out().is_some_and(|out| out.load(Acquire) != 0));
            let stopped = out.filter(|member| member.word().fetch_or(NATIVE, AcqRel) & NATIVE == 0).count();
            state.awaited -= stopped;
        }
        while state.awaited > 0 {
            state = self.arrived.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        Some(state.members.clone())
    }

    pub fn resume(&self) {
        let mut state = self.lock();
        state.stopped = false;
        for member in &state.members {
            member.word().fetch_and(!STOP, Release);
        }
        drop(state);
        self.resumed.notify_all();
    }
}
