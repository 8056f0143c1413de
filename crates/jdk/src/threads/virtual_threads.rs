//! `VirtualThread`. The library schedules them; the VM only tells it when one waits for a monitor, and when to go on.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering, fence};
use std::time::Duration;

use parking_lot::Mutex;
use tenure_runtime::native::Builtin;
use tenure_runtime::thread::{Ticket, Unmounter};
use tenure_runtime::{Gate, Global, Handle, Offset, Result, Status, Thread, Thrown, builtin, members};

use super::continuation;

members! {
    Preemptible = "java/lang/VirtualThread" {
        state: Offset<i32> = "state",
        is_notified: Offset<bool> = "notified",
        is_on_waiting_list: Offset<bool> = "onWaitingList",
        timeout: Offset<i64> = "timeout",
    }
}

/// Values of `VirtualThread.state`. The library turns each "-ING" into the state after it once the thread has left.
const BLOCKING: i32 = 12;
const BLOCKED: i32 = 13;
const WAITING: i32 = 15;
const WAIT: i32 = 16;
const TIMED_WAITING: i32 = 17;
const TIMED_WAIT: i32 = 18;

static FIELDS: OnceLock<&'static Preemptible> = OnceLock::new();
static TO_UNBLOCK: Mutex<VecDeque<Global>> = Mutex::new(VecDeque::new());
static UNBLOCKED: Gate = Gate::new();

fn fields() -> &'static Preemptible {
    FIELDS.get().expect("a virtual thread has been frozen")
}

pub(crate) struct Scheduler;

impl Unmounter for Scheduler {
    fn freeze(&self, thread: &mut Thread) -> Option<Handle> {
        let frozen = Preemptible::get(thread).and_then(|found| {
            thread.store(thread.java_thread().ok_or(Thrown)?, FIELDS.get_or_init(|| found).is_notified, false);
            continuation::freeze(thread)
        });
        thread.exception.set(None);
        frozen.ok()?.ok()
    }

    fn unmount(
        &self,
        thread: &mut Thread,
        frozen: Handle,
        ticket: Box<Ticket>,
        status: Status,
        timeout: Option<Duration>,
    ) -> Thrown {
        let object = thread.java_thread().expect("a virtual thread is mounted");
        timeout.inspect(|timeout| thread.store(object, fields().timeout, timeout.as_millis() as i64));
        let state = match status {
            Status::Waiting => WAITING,
            Status::WaitingTimed => TIMED_WAITING,
            _ => BLOCKING,
        };
        thread.store_volatile(object, fields().state, state);
        continuation::leave(thread, frozen, Some(ticket))
    }

    fn notify(&self, thread: &Thread, object: Handle) {
        thread.store_volatile(object, fields().is_notified, true);
        // SAFETY: the field is a volatile `int`, and no safepoint comes before its last use.
        let state = unsafe { AtomicI32::from_ptr(thread.get(object).field_ptr(fields().state.bytes())) };
        let _still_leaving = state.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |state| {
            matches!(state, WAIT | TIMED_WAIT).then_some(BLOCKED)
        });
    }

    fn unblock(&self, thread: &Thread, object: Handle) {
        TO_UNBLOCK.lock().push_back(Global::new(thread, object));
        UNBLOCKED.notify();
    }
}

/// For the library's unblocker thread: a list of one.
fn next_to_unblock(thread: &mut Thread) -> Result<Option<Handle>> {
    let next = loop {
        if let Some(next) = TO_UNBLOCK.lock().pop_front() {
            break next;
        }
        UNBLOCKED.wait(thread, || !TO_UNBLOCK.lock().is_empty());
    };
    thread.store(next.handle(), fields().is_on_waiting_list, true);
    fence(Ordering::SeqCst);
    Ok(Some(thread.handle(thread.get(next.handle()))))
}

pub(crate) fn builtin(name: &str) -> Option<Builtin> {
    match name {
        "takeVirtualThreadListToUnblock" => Some(builtin!(next_to_unblock)),
        // Events for debuggers and for Flight Recorder, neither of which can be listening.
        _ if name.starts_with("notifyJvmti") || name == "postPinnedEvent" => Some(builtin!(|_: &mut Thread| Ok(()))),
        _ => None,
    }
}
