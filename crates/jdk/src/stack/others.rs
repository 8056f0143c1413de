//! The stacks of other threads, platform and virtual.

use rustc_hash::FxHashMap;
use tenure_runtime::known::Reference;
use tenure_runtime::{Frame, Handle, Offset, Result, Status, Thread, args, members};

use super::trace::{Element, new_trace};
use crate::threads::{self, Suspended};

members! {
    Snapshot = "jdk/internal/vm/ThreadSnapshot" {
        name: Reference = "name",
        status: Offset<i32> = "threadStatus",
        carrier: Reference = "carrierThread",
        trace: Reference = "stackTrace",
        locks: Reference = "locks",
        blocker_sort: Offset<i32> = "blockerTypeOrdinal",
        blocker: Reference = "blockerObject",
    }
    HeldLock = "jdk/internal/vm/ThreadSnapshot$ThreadLock" {
        depth: Offset<i32> = "depth",
        object: Reference = "obj",
    }
    VirtualThread = "java/lang/VirtualThread" {
        continuation: Reference = "cont",
        carrier: Reference = "carrierThread",
    }
}

/// What each of `objects` is doing, or `None` for a thread that has no carrier. A carrier shows only its own frames.
fn observe(thread: &mut Thread, objects: &[Option<Handle>]) -> Vec<Option<Suspended>> {
    thread.inspect_all("ThreadDump", |this, all| {
        let running = all.iter().flat_map(|&other| [(other.carrier.get(), other), (other.object.get(), other)]);
        let running: FxHashMap<_, _> = running.collect();
        // SAFETY: the references come from roots, and the world is stopped.
        let handle = |object| this.handle(unsafe { this.mutator.bind(object) });
        let observe = |object: &Option<Handle>| {
            let object = Some(this.get((*object)?).raw());
            let other = running.get(&object)?;
            let mut seen = Suspended { frames: other.frames(), ..Suspended::default() };
            if other.object.get() == object {
                seen.locks = other.lock_stack.objects().map(handle).collect();
                seen.blocker = other.blocker().map(handle);
            } else {
                seen.frames = other.carrier_frames();
            }
            seen.frames
                .iter()
                .filter(|frame| !frame.method.class().is_permanent)
                .for_each(|frame| _ = this.pin(frame.method.class()));
            Some(seen)
        };
        objects.iter().map(observe).collect()
    })
}

fn visible_trace(thread: &mut Thread, mut frames: Vec<Frame>) -> Result<Handle> {
    frames.retain(|frame| !frame.is_hidden());
    new_trace(thread, &frames)
}

/// A trace for each of `threads`, or null for one that is not alive.
pub(crate) fn traces_of(thread: &mut Thread, threads: Handle) -> Result<Handle> {
    let objects = thread.elements(threads);
    let (seen, class) = (observe(thread, &objects), Element::get(thread)?.class.array_class(thread)?);
    thread.new_object_array(class, seen, |thread, seen| seen.map(|seen| visible_trace(thread, seen.frames)).transpose())
}

pub(crate) fn trace_of(thread: &mut Thread, object: Handle) -> Result<Option<Handle>> {
    observe(thread, &[Some(object)]).pop().flatten().map(|seen| visible_trace(thread, seen.frames)).transpose()
}

/// `ThreadSnapshot.create`, for the thread dumps that include virtual threads.
pub(crate) fn snapshot(thread: &mut Thread, object: Handle) -> Result<Option<Handle>> {
    let (fields, lock, of_virtual) = (Snapshot::get(thread)?, HeldLock::get(thread)?, VirtualThread::get(thread)?);
    let is_virtual = thread.is_instance(object, of_virtual.class);
    let continuation = is_virtual.then(|| thread.load(object, of_virtual.continuation)).flatten();
    let seen = match (observe(thread, &[Some(object)]).pop().flatten(), continuation) {
        (Some(seen), _) => seen,
        (None, Some(continuation)) => threads::suspended(thread, continuation)?,
        (None, None) => return Ok(None),
    };
    let state =
        thread.call_named(threads::fields().class, "threadState", "()Ljava/lang/Thread$State;", args![object])?;
    let ordinal = tenure_runtime::known::boot_class(thread, "java/lang/Enum")?;
    let status = match i32::from(thread.call_named(ordinal, "ordinal", "()I", &[state])?) {
        0 => 0,
        ordinal => [Status::Runnable, Status::Blocked, Status::Waiting, Status::WaitingTimed, Status::Terminated]
            [ordinal as usize - 1] as i32,
    };
    let snapshot = thread.instantiate(fields.class)?;
    thread.store(snapshot, fields.name, thread.load(object, threads::fields().name));
    thread.store(snapshot, fields.status, status);
    thread.store(snapshot, fields.carrier, is_virtual.then(|| thread.load(object, of_virtual.carrier)).flatten());
    // The library's numbers: parked, entering, waiting.
    let sort = if seen.blocker.is_none() { 0 } else { 2 - i32::from(status == Status::Blocked as i32) };
    thread.store(snapshot, fields.blocker_sort, sort);
    thread.store(
        snapshot,
        fields.blocker,
        seen.blocker.or_else(|| thread.load(object, threads::fields().park_blocker)),
    );

    let depths = seen.frames.iter().scan(0, |depth, frame| {
        let own = std::mem::replace(depth, *depth + i32::from(!frame.is_hidden()));
        Some(std::iter::repeat_n(own, frame.locks.into()))
    });
    let is_held = |&(_, monitor): &(i32, Handle)| seen.blocker.is_none_or(|blocker| !thread.same(blocker, monitor));
    let held: Vec<_> = depths.flatten().zip(seen.locks.iter().rev().copied()).filter(is_held).collect();
    let locks = thread.new_object_array(lock.class, held, |thread, (depth, monitor)| {
        let entry = thread.instantiate(lock.class)?;
        thread.store(entry, lock.depth, depth);
        thread.store(entry, lock.object, Some(monitor));
        Ok(entry)
    })?;
    thread.store(snapshot, fields.locks, Some(locks));
    let trace = visible_trace(thread, seen.frames)?;
    thread.store(snapshot, fields.trace, Some(trace));
    Ok(Some(snapshot))
}
