//! The part of a thread that others may touch while it runs: waking, parking, sleeping and its status.
//!
//! Every wait is a loop around [`std::thread::park`] that tests a condition of its own, so a stray wake is harmless.

use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Global, Handle, Thread};
use crate::{Result, throw, vm};

/// The values of `Thread.threadStatus`, which are JVMTI's state bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Status {
    Runnable = 0x005,
    Sleeping = 0x0e1,
    Waiting = 0x191,
    WaitingTimed = 0x1a1,
    Parked = 0x291,
    ParkedTimed = 0x2a1,
    Blocked = 0x401,
    Terminated = 0x002,
}

/// How often, and for how long in all, a thread has been held up in one way.
#[derive(Default)]
pub struct Waits {
    pub count: AtomicU64,
    pub nanos: AtomicU64,
}

#[derive(Default)]
pub struct Peer {
    pub is_daemon: bool,
    /// Set when the native thread has attached.
    native: OnceLock<(std::thread::Thread, libc::pthread_t, libc::pid_t)>,
    /// `LockSupport`'s permit.
    permit: AtomicBool,
    /// Set by the thread that takes this one off a monitor's queue; see [`super::monitor`].
    pub(super) dequeued: AtomicI32,
    asynchronous: Mutex<Option<Global>>,
    /// The thread's poll word, for as long as it is attached.
    pub(super) poll: Mutex<Option<&'static AtomicU32>>,
    pub blocked: Waits,
    pub waited: Waits,
}

/// The bit of the poll word that says an asynchronous exception is waiting.
const THROW_REQUESTED: u32 = 1 << tenure_heap::Mutator::POLL_RUNTIME_BITS.trailing_zeros();
/// The bit that holds the thread at its next poll.
const SUSPENDED: u32 = THROW_REQUESTED << 1;
/// The bit that says an access to a mapped file has failed.
pub(super) const FAULTED: u32 = THROW_REQUESTED << 2;

impl Peer {
    pub fn new(is_daemon: bool) -> Arc<Peer> {
        Arc::new(Peer { is_daemon, ..Peer::default() })
    }

    pub(super) fn bind_to_current_thread(&self) {
        // SAFETY: neither call has a precondition.
        self.native.get_or_init(|| unsafe { (std::thread::current(), libc::pthread_self(), libc::gettid()) });
    }

    /// The thread's identities for the C library and for the kernel.
    pub fn native_ids(&self) -> Option<(libc::pthread_t, libc::pid_t)> {
        self.native.get().map(|&(_, pthread, tid)| (pthread, tid))
    }

    pub(super) fn wake(&self) {
        if let Some((thread, ..)) = self.native.get() {
            thread.unpark();
        }
    }

    /// Grants the permit. It also makes a sleeping or waiting thread look for an interrupt.
    pub fn unpark(&self) {
        self.permit.store(true, Ordering::SeqCst);
        self.wake();
    }

    /// `Thread.suspend` and `resume`.
    pub fn set_suspended(&self, is_suspended: bool) {
        match *self.poll.lock() {
            Some(poll) if is_suspended => poll.fetch_or(SUSPENDED, Ordering::SeqCst),
            Some(poll) => poll.fetch_and(!SUSPENDED, Ordering::SeqCst),
            None => return,
        };
        self.wake();
    }

    /// Makes the thread throw `exception` at its next poll.
    pub fn throw_asynchronously(&self, exception: Global) {
        *self.asynchronous.lock() = Some(exception);
        if let Some(poll) = &*self.poll.lock() {
            poll.fetch_or(THROW_REQUESTED, Ordering::SeqCst);
        }
        self.unpark();
    }
}

impl Thread {
    /// Does what other threads have asked of this one: to stay suspended, or to throw.
    pub(crate) fn obey_requests(&mut self) -> Result<()> {
        while self.mutator.poll_word().load(Ordering::Acquire) & SUSPENDED != 0 {
            self.blocking(std::thread::park);
        }
        if self.mutator.poll_word().load(Ordering::Acquire) & FAULTED != 0 {
            self.mutator.poll_word().fetch_and(!FAULTED, Ordering::SeqCst);
            super::bus_error::restore_pages();
            return throw!(self, Internal, "a fault occurred in a recent unsafe memory access operation");
        }
        if self.mutator.poll_word().load(Ordering::Acquire) & THROW_REQUESTED == 0 {
            return Ok(());
        }
        self.mutator.poll_word().fetch_and(!THROW_REQUESTED, Ordering::SeqCst);
        match self.peer.asynchronous.lock().take() {
            Some(exception) => Err(self.throw_object(exception.handle())),
            None => Ok(()),
        }
    }

    pub fn set_status(&self, status: Status) {
        if let Some(object) = self.carrier.get() {
            vm().library.set_thread_status(self, self.borrow(object), status);
        }
    }

    /// Runs `wait` with `status` showing, and adds it to the thread's totals.
    pub(super) fn held_up<R>(&mut self, status: Status, on: Option<Handle>, wait: impl FnOnce(&mut Thread) -> R) -> R {
        fn totals(peer: &Peer, status: Status) -> &Waits {
            if status == Status::Blocked { &peer.blocked } else { &peer.waited }
        }
        totals(&self.peer, status).count.fetch_add(1, Ordering::Relaxed);
        self.blocker.set(on.map(|object| self.get(object).raw()));
        self.set_status(status);
        let start = Instant::now();
        let result = wait(self);
        totals(&self.peer, status).nanos.fetch_add(start.elapsed().as_nanos() as u64, Ordering::Relaxed);
        self.set_status(Status::Runnable);
        self.blocker.set(None);
        result
    }

    /// Blocks until `is_done`, an interrupt or the end of `timeout`.
    pub(super) fn block_interruptibly(&mut self, timeout: Option<Duration>, is_done: impl Fn(&Peer) -> bool) {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        while !is_done(&self.peer)
            && !vm().library.is_interrupted(self, false)
            && self.peer.asynchronous.lock().is_none()
        {
            match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
                None => self.blocking(std::thread::park),
                Some(Duration::ZERO) => break,
                Some(left) => self.blocking(|| std::thread::park_timeout(left)),
            }
        }
    }

    /// `Unsafe.park`.
    pub fn park(&mut self, timeout: Option<Duration>) -> Result<()> {
        if self.peer.permit.swap(false, Ordering::SeqCst) {
            return Ok(());
        }
        let status = if timeout.is_some() { Status::ParkedTimed } else { Status::Parked };
        self.held_up(status, None, |thread| {
            thread.block_interruptibly(timeout, |peer| peer.permit.swap(false, Ordering::SeqCst));
        });
        self.obey_requests()
    }

    /// `Thread.sleep`.
    pub fn sleep(&mut self, duration: Duration) -> Result<()> {
        if duration.is_zero() {
            self.blocking(std::thread::yield_now);
        } else {
            self.held_up(Status::Sleeping, None, |thread| thread.block_interruptibly(Some(duration), |_| false));
        }
        self.obey_requests()?;
        if vm().library.is_interrupted(self, true) {
            return throw!(self, Interrupted, "sleep interrupted");
        }
        Ok(())
    }
}
