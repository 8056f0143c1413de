//! Monitors for virtual threads, which give up their carrier instead of blocking it (JEP 491).
//!
//! Such a thread joins a monitor's queue with a [`Ticket`], and its frames are frozen. When it is mounted again the
//! instruction runs anew, finds the ticket, and goes on from there.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

use super::monitor::{QUEUED, WOKEN_ALONE, Waiter, duty_of};
use super::{Global, Handle, Peer, Status, Thread};
use crate::{Result, Thrown, vm};

/// How the library takes virtual threads off their carriers, and puts them back.
pub trait Unmounter: Sync {
    /// Copies the current virtual thread's frames into an object. `None` if it is pinned, or memory is short.
    fn freeze(&self, thread: &mut Thread) -> Option<Handle>;

    /// Leaves those frames. The error stands for no exception, and the caller only passes it on.
    fn unmount(
        &self,
        thread: &mut Thread,
        frozen: Handle,
        ticket: Box<Ticket>,
        status: Status,
        timeout: Option<Duration>,
    ) -> Thrown;

    /// The thread has been moved from a wait set to the entry queue.
    fn notify(&self, thread: &Thread, virtual_thread: Handle);

    /// The thread is to try for its monitor again.
    fn unblock(&self, thread: &Thread, virtual_thread: Handle);
}

/// A virtual thread's place in a monitor's queues.
pub struct Ticket {
    peer: Arc<Peer>,
    object: Global,
    virtual_thread: Global,
    /// `None` until a wait has ended.
    was_notified: Option<bool>,
}

impl Ticket {
    /// The object whose monitor the thread is entering or waiting on.
    pub fn blocker(&self) -> Handle {
        self.object.handle()
    }

    /// The ticket outlives the waiter, because its thread goes on only once it is off the queue.
    fn waiter(&self) -> Waiter {
        self.peer.dequeued.store(QUEUED, Relaxed);
        let java_thread = Some(self.virtual_thread.handle());
        Waiter { object: self.blocker(), java_thread, peer: Arc::clone(&self.peer), is_unmounted: true }
    }
}

impl Thread {
    fn unmounter(&self) -> Option<&'static dyn Unmounter> {
        self.is_virtual().then(|| vm().library.unmounter()).flatten()
    }

    fn new_ticket(&self, object: Handle) -> Box<Ticket> {
        let virtual_thread = Global::new(self, self.java_thread().expect("a virtual thread is mounted"));
        let peer = Peer::new(true);
        peer.dequeued.store(WOKEN_ALONE, Relaxed);
        Box::new(Ticket { peer, object: Global::new(self, object), virtual_thread, was_notified: None })
    }

    /// `monitorenter` for compiled code. False, with nothing done, if the interpreter is to do it instead.
    pub fn lock_unless_unmountable(&mut self, object: Handle) -> bool {
        if self.unmounter().is_some() {
            return self.try_lock(object);
        }
        self.lock(object);
        true
    }

    /// `monitorenter` for the interpreter, which runs the instruction again after an unmount.
    pub fn lock_or_unmount(&mut self, object: Handle) -> Result<()> {
        if self.ticket.is_none() && self.lock_unless_unmountable(object) {
            return Ok(());
        }
        let ticket = self.ticket.take().unwrap_or_else(|| self.new_ticket(object));
        self.acquire_or_unmount(object, ticket)?;
        self.adopt_lock(object);
        Ok(())
    }

    fn acquire_or_unmount(&mut self, object: Handle, ticket: Box<Ticket>) -> Result<()> {
        loop {
            // The scheduler may mount a thread that is still queued.
            let duty = duty_of(ticket.peer.dequeued.load(Acquire));
            if duty.is_some_and(|duty| self.spin_to_acquire(object, duty)) {
                return Ok(());
            }
            match (self.unmounter().and_then(|it| Some((it, it.freeze(self)?))), duty) {
                (Some((unmounter, frozen)), _)
                    if duty.is_none() || self.join_entry_queue(object, || ticket.waiter()) =>
                {
                    return Err(unmounter.unmount(self, frozen, ticket, Status::Blocked, None));
                }
                (Some(_), _) => {}
                (None, None) => self.blocking(|| std::thread::sleep(Duration::from_millis(1))),
                (None, Some(duty)) => {
                    self.held_up(Status::Blocked, Some(object), |thread| thread.acquire(object, duty));
                    return Ok(());
                }
            }
        }
    }

    /// Begins `Object.wait` by unmounting, if the thread can.
    pub(super) fn wait_unmounted(&mut self, object: Handle, status: Status, timeout: Option<Duration>) -> Result<()> {
        let Some((unmounter, frozen)) = self.unmounter().and_then(|it| Some((it, it.freeze(self)?))) else {
            return Ok(());
        };
        let ticket = self.new_ticket(object);
        self.start_waiting(object, ticket.waiter());
        Err(unmounter.unmount(self, frozen, ticket, status, timeout))
    }

    /// Takes the monitor back after [`Thread::wait_unmounted`], and says whether the thread was notified.
    pub(super) fn finish_wait(&mut self, object: Handle, mut ticket: Box<Ticket>) -> Result<bool> {
        let peer = &ticket.peer;
        let was_notified = *ticket.was_notified.get_or_insert_with(|| {
            let has_left = self.stop_waiting(object, peer);
            if has_left {
                peer.dequeued.store(WOKEN_ALONE, Relaxed);
            }
            !has_left
        });
        self.acquire_or_unmount(object, ticket).map(|()| was_notified)
    }
}
