//! What every thread is doing at one moment, and who is waiting for whom.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tenure_heap::{Cause, ObjRef};
use tenure_runtime::class::rows;
use tenure_runtime::known::Reference;
use tenure_runtime::{Frame, Handle, Peer, Result, Status, Thread, members, vm};

use crate::threads::{settings, settings_of};

members! {
    Synchronizer = "java/util/concurrent/locks/AbstractOwnableSynchronizer" {
        owner: Reference = "exclusiveOwnerThread",
    }
}

/// Until it is loaded it has no instances, and a full heap may have no room to load it.
fn synchronizer_if_loaded(thread: &mut Thread) -> Result<Option<&'static Synchronizer>> {
    let name = tenure_classfile::Name::new("java/util/concurrent/locks/AbstractOwnableSynchronizer");
    vm().boot_loader.find(name).map(|_| Synchronizer::get(thread)).transpose()
}

/// One thread. The handles are local to the thread that took the snapshot, and keep the frames' classes loaded.
pub(super) struct Activity {
    pub object: Handle,
    pub id: i64,
    pub status: i32,
    pub is_in_native: bool,
    pub peer: Arc<Peer>,
    /// Innermost first, without the hidden ones.
    pub frames: Vec<Frame>,
    /// The monitors that it holds, innermost first, each with the index of the frame that entered it, if one did.
    pub monitors: Vec<(Handle, Option<usize>)>,
    /// The monitor that it is entering or waiting on, or what it is parked for.
    pub blocker: Option<Handle>,
    /// The index in the snapshot of the thread that owns `blocker`.
    pub owner: Option<usize>,
    /// If it carries a virtual thread, then the status, frames, monitors and blocker above are that thread's.
    pub carrying: Option<Carrying>,
}

pub(super) struct Carrying {
    pub passenger: Handle,
    pub id: i64,
    pub own_frames: Vec<Frame>,
}

impl Activity {
    pub fn is(&self, status: Status) -> bool {
        self.status == status as i32
    }

    pub fn is_parked(&self) -> bool {
        self.is(Status::Parked) || self.is(Status::ParkedTimed)
    }
}

/// The live threads, oldest first, with at most `depth` frames each.
pub(super) fn take(thread: &mut Thread, depth: usize) -> Result<Vec<Activity>> {
    let synchronizer = synchronizer_if_loaded(thread)?;
    Ok(thread.inspect_all("ThreadDump", |this, all| {
        let mut activities: Vec<_> = all.iter().filter_map(|other| observe(this, other, depth)).collect();
        activities.sort_by_key(|activity| activity.id);
        let address = |object| this.word_of(Some(object));
        let places: FxHashMap<_, _> = activities.iter().map(|activity| address(activity.object)).zip(0..).collect();
        let holders: FxHashMap<_, _> = (activities.iter().enumerate())
            .flat_map(|(index, activity)| activity.monitors.iter().map(move |&(monitor, _)| (address(monitor), index)))
            .collect();
        for activity in &mut activities {
            let Some(blocker) = activity.blocker else { continue };
            activity.owner = if activity.is_parked() {
                let owner = synchronizer
                    .filter(|it| this.is_instance(blocker, it.class))
                    .and_then(|it| this.load(blocker, it.owner));
                owner.and_then(|owner| places.get(&address(owner)).copied())
            } else {
                holders.get(&address(blocker)).copied()
            };
        }
        activities
    }))
}

/// `None` for a thread that is still attaching, or has ended.
fn observe(this: &Thread, other: &Thread, depth: usize) -> Option<Activity> {
    let fields = crate::threads::fields();
    // SAFETY: the references come from roots, and the world is stopped.
    let handle = |object: ObjRef| this.handle(unsafe { this.mutator.bind(object) });
    let object = Some(handle(other.carrier.get()?)).filter(|&object| this.load(object, fields.number) != 0)?;
    let status = Some(this.load(settings_of(this, object), settings().status)).filter(|&status| status & 1 != 0)?;

    let (mut frames, mut monitors) = (Vec::new(), Vec::new());
    let mut locked = other.lock_stack.objects().rev();
    let mut is_in_native = None;
    other.find_frame(|frame| {
        is_in_native.get_or_insert(frame.method.access.is_native() && frame.method.builtin().is_none());
        monitors.extend(locked.by_ref().take(frame.locks.into()).map(|monitor| (monitor, Some(frames.len()))));
        if !frame.is_hidden() && frames.len() < depth {
            this.pin(frame.method.class());
            frames.push(frame);
        }
        (frames.len() == depth).then_some(())
    });
    monitors.extend(locked.map(|monitor| (monitor, None)));
    let held = monitors.into_iter().filter(|&(monitor, _)| other.blocker() != Some(monitor));

    let passenger = other.object.get().filter(|_| other.is_virtual() && other.object != other.carrier).map(handle);
    let carrying = passenger.map(|passenger| {
        let own_frames: Vec<_> = other.carrier_frames().into_iter().filter(|it| !it.is_hidden()).take(depth).collect();
        own_frames.iter().for_each(|frame| _ = this.pin(frame.method.class()));
        Carrying { passenger, id: this.load(passenger, fields.id), own_frames }
    });

    let mut activity = Activity {
        object,
        id: this.load(object, fields.id),
        status,
        is_in_native: status == Status::Runnable as i32 && is_in_native == Some(true) && !std::ptr::eq(this, other),
        peer: Arc::clone(&other.peer),
        frames,
        monitors: held.map(|(monitor, frame)| (handle(monitor), frame)).collect(),
        blocker: other.blocker().map(handle),
        owner: None,
        carrying,
    };
    if activity.is_parked() {
        activity.blocker = this.load(passenger.unwrap_or(object), fields.park_blocker);
    }
    Some(activity)
}

/// Each cycle of threads that wait for one another, as indices into `activities`.
pub(super) fn deadlocks(activities: &[Activity], monitors_only: bool) -> Vec<Vec<usize>> {
    let next = |index: usize| {
        let activity = &activities[index];
        activity.owner.filter(|_| activity.is(Status::Blocked) || activity.is_parked() && !monitors_only)
    };
    let mut is_seen = vec![false; activities.len()];
    let cycle_from = |start| {
        let chain = std::iter::successors(Some(start), |&index| next(index));
        let path: Vec<_> = chain.take_while(|&index| !std::mem::replace(&mut is_seen[index], true)).collect();
        let closing = next(*path.last()?)?;
        path.iter().position(|&index| index == closing).map(|entry| path[entry..].to_vec())
    };
    (0..activities.len()).filter_map(cycle_from).collect()
}

/// Every lock of `java.util.concurrent` that is held, with the thread that holds it. Nothing records these, so it
/// takes a walk of the heap.
pub(super) fn held_synchronizers(thread: &mut Thread) -> Result<Vec<(Handle, Handle)>> {
    let Some(fields) = synchronizer_if_loaded(thread)? else { return Ok(Vec::new()) };
    // After a concurrent cycle, a dead object may refer to freed memory, and must not be brought back to life.
    if vm().heap.config().collectors.is_concurrent() {
        thread.mutator.collect(Cause::Diagnostic);
    }
    let mut held = Vec::new();
    thread.inspect_heap("ThreadDump", |census| {
        let this = census.thread;
        census.for_each_object(|object| {
            if rows::class(object.shape()).is_subtype_of(fields.class) {
                held.extend(this.load_direct(object, fields.owner).map(|owner| (this.handle(object), owner)));
            }
        });
    });
    Ok(held)
}
