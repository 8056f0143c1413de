//! Monitors: three bits in the header, the owner's lock stack, and queues that exist only while a thread is in one.
//!
//! While a monitor is [`LOCKED`], some thread's lock stack holds the object. That thread frees it, and then looks
//! whether it is [`CONTENDED`]. If so it wakes one thread, which competes with any newcomer, and makes the monitor
//! `CONTENDED` again if others were queued behind it. So a busy monitor has one wake-up in flight at a time. Queues are
//! keyed by identity hash, because objects move.
//!
//! Most monitors are never contended, so compiled code frees one with a plain store, and puts a fence between that and
//! its look only if the monitor is [`FENCED`]. The thread that sets this bit makes up for the missing fence, once for
//! each object, by having the kernel run one on every processor.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::{FxBuildHasher, FxHashMap};
use tenure_heap::{header, heavy_fence, prepare_heavy_fence};

use super::lock_stack::RECURSIVE;
use super::{Handle, Peer, Status, Thread};
use crate::{Result, throw, vm};

/// In the header's first byte, which nothing else changes outside a pause.
pub const LOCKED: u64 = 1;
/// In its second byte, as is the next.
pub const CONTENDED: u64 = 1 << 8;
/// It has been contended. This bit is never cleared.
pub const FENCED: u64 = 1 << 9;

/// The bits of a monitor that is held, and whose owner must look at the queues.
const AWAITED: u64 = LOCKED | CONTENDED | FENCED;

/// Values of [`Peer::dequeued`].
pub(super) const QUEUED: i32 = 0;
pub(super) const WOKEN_ALONE: i32 = 1;
const WOKEN_WITH_OTHERS_QUEUED: i32 = 2;

/// The state in which a woken thread must take the monitor; `None` while it is queued.
pub(super) fn duty_of(dequeued: i32) -> Option<u64> {
    (dequeued != QUEUED).then_some(if dequeued == WOKEN_ALONE { LOCKED } else { AWAITED })
}

/// Most critical sections end sooner than a sleep and a wake would.
const SPINS: u32 = 100;

pub(super) struct Waiter {
    /// Handles of the waiting thread, which stays in their scope until it is off the queue.
    pub object: Handle,
    pub java_thread: Option<Handle>,
    pub peer: Arc<Peer>,
    /// A virtual thread, which the library wakes.
    pub is_unmounted: bool,
}

// SAFETY: the handles are read only by threads that are in the VM, while their owner is blocked.
unsafe impl Send for Waiter {}

impl Waiter {
    fn unmounter(&self) -> Option<&'static dyn super::Unmounter> {
        self.is_unmounted.then(|| vm().library.unmounter()).flatten()
    }
}

/// The waiters of all objects with one hash.
#[derive(Default)]
struct Queues {
    entering: VecDeque<Waiter>,
    waiting: VecDeque<Waiter>,
}

type Shard = FxHashMap<u32, Queues>;

static SHARDS: [Mutex<Shard>; 64] = [const { Mutex::new(Shard::with_hasher(FxBuildHasher)) }; 64];

/// The queues of one hash, locked. They are dropped when the last waiter has gone.
struct Locked {
    shard: MutexGuard<'static, Shard>,
    hash: u32,
}

impl Locked {
    fn queues(&mut self) -> &mut Queues {
        self.shard.entry(self.hash).or_default()
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        if self.shard.get(&self.hash).is_some_and(|queues| queues.entering.is_empty() && queues.waiting.is_empty()) {
            self.shard.remove(&self.hash);
        }
    }
}

impl Thread {
    /// `monitorenter`.
    pub fn lock(&mut self, object: Handle) {
        if !self.try_lock(object) {
            self.held_up(Status::Blocked, Some(object), |thread| thread.acquire(object, LOCKED));
            self.lock_stack.push(self.get(object).address().0);
        }
    }

    pub(super) fn try_lock(&mut self, object: Handle) -> bool {
        let reference = self.get(object).raw();
        let is_free = self.take_if_free(object, LOCKED);
        let is_recursive = !is_free && self.lock_stack.holds(reference);
        let is_entered = is_free || is_recursive || self.spin_to_acquire(object, LOCKED);
        if is_entered {
            self.lock_stack.push(reference.address().0 | if is_recursive { RECURSIVE } else { 0 });
        }
        is_entered
    }

    /// Records that this thread holds a monitor which is locked on its behalf.
    pub fn adopt_lock(&mut self, object: Handle) {
        let mark = if self.holds_lock(object) { RECURSIVE } else { 0 };
        self.lock_stack.push(self.get(object).address().0 | mark);
    }

    /// The monitors that the thread holds, outermost first, once for each entry.
    pub fn locks(&self) -> Vec<Handle> {
        self.lock_stack.objects().map(|object| self.handle(self.borrow(object))).collect()
    }

    /// `monitorexit`.
    pub fn unlock(&mut self, object: Handle) -> Result<()> {
        match self.lock_stack.remove(self.get(object).raw()) {
            None => return self.not_the_owner(),
            Some(entry) if entry & RECURSIVE == 0 => self.relinquish(object),
            Some(_) => {}
        }
        Ok(())
    }

    /// Runs `work` as the body of `synchronized (object)`.
    pub fn synchronized<R>(&mut self, object: Handle, work: impl FnOnce(&mut Thread) -> Result<R>) -> Result<R> {
        self.lock(object);
        let result = work(self);
        self.unlock(object).and(result)
    }

    pub fn holds_lock(&self, object: Handle) -> bool {
        self.lock_stack.holds(self.get(object).raw())
    }

    /// `Object.wait`. The lock stack keeps its entries meanwhile; [`Thread::blocker`] says that they are not held.
    pub fn wait(&mut self, object: Handle, timeout: Option<Duration>) -> Result<()> {
        let was_notified = match self.ticket.take() {
            Some(ticket) => self.finish_wait(object, ticket)?,
            None => self.await_notification(object, timeout)?,
        };
        self.obey_requests()?;
        // A notification that was taken is not lost to an interrupt (JLS 17.2.4).
        if !was_notified && vm().library.is_interrupted(self, true) {
            return throw!(self, Interrupted);
        }
        Ok(())
    }

    fn await_notification(&mut self, object: Handle, timeout: Option<Duration>) -> Result<bool> {
        if !self.holds_lock(object) {
            return self.not_the_owner();
        }
        if vm().library.is_interrupted(self, true) {
            return throw!(self, Interrupted);
        }
        let status = if timeout.is_some() { Status::WaitingTimed } else { Status::Waiting };
        self.wait_unmounted(object, status, timeout)?;
        Ok(self.held_up(status, Some(object), |thread| {
            thread.start_waiting(object, thread.waiter(object));
            thread.block_interruptibly(timeout, |peer| peer.dequeued.load(Acquire) != QUEUED);
            let was_notified =
                thread.peer.dequeued.load(Acquire) != QUEUED || !thread.stop_waiting(object, &thread.peer);
            let duty = if was_notified { thread.await_dequeue() } else { LOCKED };
            if !thread.spin_to_acquire(object, duty) {
                thread.set_status(Status::Blocked);
                thread.acquire(object, duty);
            }
            was_notified
        }))
    }

    pub(super) fn start_waiting(&self, object: Handle, waiter: Waiter) {
        self.queues_of(object).queues().waiting.push_back(waiter);
        self.relinquish(object);
    }

    /// `Object.notify` or `notifyAll`. Waiters move to the entry queue, so none wakes only to find the monitor taken.
    pub fn notify(&mut self, object: Handle, all: bool) -> Result<()> {
        if !self.holds_lock(object) {
            return self.not_the_owner();
        }
        // Waiting on an object gives it a hash.
        if header::hash(self.get(object).header().load(Relaxed)) == 0 {
            return Ok(());
        }
        let mut locked = self.queues_of(object);
        let Some(queues) = locked.shard.get_mut(&locked.hash) else { return Ok(()) };
        while let Some(waiter) = self.take_first(&mut queues.waiting, object) {
            match (waiter.java_thread, waiter.unmounter()) {
                (Some(java_thread), Some(unmounter)) => unmounter.notify(self, java_thread),
                (Some(java_thread), None) => {
                    vm().library.set_thread_status(self, self.get(java_thread), Status::Blocked)
                }
                (None, _) => {}
            }
            waiter.peer.blocked.count.fetch_add(1, Relaxed);
            queues.entering.push_back(waiter);
            self.get(object).header().fetch_or(AWAITED, AcqRel);
            if !all {
                break;
            }
        }
        Ok(())
    }

    fn not_the_owner<T>(&mut self) -> Result<T> {
        throw!(self, IllegalMonitorState, "current thread is not owner")
    }

    #[inline]
    fn take_if_free(&self, object: Handle, duty: u64) -> bool {
        let taken = |header: u64| (header & LOCKED == 0).then_some(header | duty);
        self.get(object).header().fetch_update(AcqRel, Relaxed, taken).is_ok()
    }

    /// `duty` is the state to take the monitor in: `AWAITED` when this thread must see that others get their turn.
    pub(super) fn spin_to_acquire(&self, object: Handle, duty: u64) -> bool {
        (0..SPINS).any(|_| {
            let acquired = self.take_if_free(object, duty);
            if !acquired {
                std::hint::spin_loop();
            }
            acquired
        })
    }

    pub(super) fn acquire(&mut self, object: Handle, mut duty: u64) {
        while !self.spin_to_acquire(object, duty) {
            if self.join_entry_queue(object, || self.waiter(object)) {
                duty = self.await_dequeue();
            }
        }
    }

    /// False if the monitor has become free meanwhile.
    pub(super) fn join_entry_queue(&self, object: Handle, waiter: impl FnOnce() -> Waiter) -> bool {
        let mut locked = self.queues_of(object);
        let header = self.get(object).header();
        let is_taken = match header.fetch_update(AcqRel, Acquire, |it| (it & LOCKED != 0).then_some(it | AWAITED)) {
            // The owner may have looked already, with its store not yet seen here.
            Ok(before) if before & FENCED == 0 && prepare_heavy_fence() => {
                heavy_fence();
                header.load(Acquire) & LOCKED != 0
            }
            outcome => outcome.is_ok(),
        };
        locked.queues().entering.extend(is_taken.then(waiter));
        is_taken
    }

    /// Blocks until an owner takes this thread off the entry queue, and returns its duty.
    fn await_dequeue(&mut self) -> u64 {
        loop {
            match duty_of(self.peer.dequeued.load(Acquire)) {
                None => self.blocking(std::thread::park),
                Some(duty) => return duty,
            }
        }
    }

    fn relinquish(&self, object: Handle) {
        if self.get(object).header().fetch_sub(LOCKED, AcqRel) & CONTENDED != 0 {
            self.wake_contender(object);
        }
    }

    /// This thread has freed the monitor, and has then found it `CONTENDED`.
    pub fn wake_contender(&self, object: Handle) {
        let mut locked = self.queues_of(object);
        self.get(object).header().fetch_and(!CONTENDED, AcqRel);
        let entering = &mut locked.queues().entering;
        let first = self.take_first(entering, object);
        // An unmounted thread may find no carrier, if those behind it have pinned them all. So one of those goes too.
        let is_rival = |waiter: &Waiter| !waiter.is_unmounted && self.same(waiter.object, object);
        let rival = first
            .as_ref()
            .filter(|first| first.is_unmounted)
            .and_then(|_| entering.remove(entering.iter().position(is_rival)?));
        let news = if entering.is_empty() { WOKEN_ALONE } else { WOKEN_WITH_OTHERS_QUEUED };
        let woken = [first, rival].map(|waiter| {
            let waiter = waiter?;
            // The waiter's handles may go as soon as it has the news.
            let unmounted =
                waiter.unmounter().zip(waiter.java_thread).map(|(it, object)| (it, self.handle(self.get(object))));
            waiter.peer.dequeued.store(news, Release);
            Some((waiter.peer, unmounted))
        });
        drop(locked);
        for (peer, unmounted) in woken.into_iter().flatten() {
            match unmounted {
                Some((unmounter, virtual_thread)) => unmounter.unblock(self, virtual_thread),
                None => peer.wake(),
            }
        }
    }

    /// Leaves the wait set. False if a notification took this thread out of it first.
    pub(super) fn stop_waiting(&self, object: Handle, peer: &Arc<Peer>) -> bool {
        let mut locked = self.queues_of(object);
        let waiting = &mut locked.queues().waiting;
        let place = waiting.iter().position(|waiter| Arc::ptr_eq(&waiter.peer, peer));
        place.and_then(|place| waiting.remove(place)).is_some()
    }

    fn waiter(&self, object: Handle) -> Waiter {
        self.peer.dequeued.store(QUEUED, Relaxed);
        // SAFETY: the field is a root of this thread.
        let java_thread = unsafe { Handle::of_slot(self.carrier.as_ptr()) };
        Waiter { object, java_thread, peer: Arc::clone(&self.peer), is_unmounted: false }
    }

    fn take_first(&self, queue: &mut VecDeque<Waiter>, object: Handle) -> Option<Waiter> {
        queue.iter().position(|waiter| self.same(waiter.object, object)).and_then(|place| queue.remove(place))
    }

    fn queues_of(&self, object: Handle) -> Locked {
        let hash = self.identity_hash(self.get(object));
        Locked { shard: SHARDS[hash as usize % SHARDS.len()].lock(), hash }
    }
}
