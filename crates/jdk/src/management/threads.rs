//! What `ThreadMXBean` asks about threads. An id of zero means the calling thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use tenure_runtime::known::boot_class;
use tenure_runtime::thread::Waits;
use tenure_runtime::{Handle, Peer, Result, Status, Thread, args, known, vm};

use super::UNAVAILABLE;
use super::snapshot::{self, Activity};
use crate::threads::{fields, peer_of};

/// Whether `ThreadInfo` reports the time spent blocked and waiting.
pub(super) static TIMES_CONTENTION: AtomicBool = AtomicBool::new(false);

/// The bit of a `ThreadInfo`'s state for a thread in native code.
const IN_NATIVE: i32 = 0x0040_0000;

/// One for each id: `None` if no such thread is alive.
fn peers_with_ids(thread: &mut Thread, ids: &[i64]) -> Vec<Option<Arc<Peer>>> {
    thread.scope(|thread| {
        let all = if ids.iter().all(|&id| id == 0) { Vec::new() } else { vm().threads.all(thread) };
        let by_id: FxHashMap<_, _> = all.into_iter().map(|object| (thread.load(object, fields().id), object)).collect();
        let find = |id| if id == 0 { Some(Arc::clone(&thread.peer)) } else { peer_of(thread, *by_id.get(&id)?) };
        ids.iter().copied().map(find).collect()
    })
}

/// The processor time of the kernel's thread `tid`, unless it has ended.
pub(super) fn time_of(tid: libc::pid_t, includes_system: bool) -> Option<Duration> {
    // Linux's clock for one thread. Unlike `pthread_getcpuclockid`, naming it is safe after the thread has gone.
    let clock = !tid << 3 | if includes_system { 6 } else { 5 };
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is good.
    (unsafe { libc::clock_gettime(clock, &mut time) } == 0)
        .then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

fn nanos_used_by(peer: Option<&Peer>, includes_system: bool) -> i64 {
    let time = peer.and_then(|peer| time_of(peer.native_ids()?.1, includes_system));
    time.map_or(UNAVAILABLE, |time| time.as_nanos() as i64)
}

pub(super) fn cpu_time(thread: &mut Thread, id: i64, includes_system: bool) -> Result<i64> {
    Ok(match id {
        0 => nanos_used_by(Some(&thread.peer), includes_system),
        _ => nanos_used_by(peers_with_ids(thread, &[id])[0].as_deref(), includes_system),
    })
}

pub(super) fn fill_cpu_times(thread: &mut Thread, ids: Handle, times: Handle, includes_system: bool) -> Result<()> {
    for (index, peer) in peers_with_ids(thread, &thread.elements(ids)).iter().enumerate() {
        thread.set_element(times, index, nanos_used_by(peer.as_deref(), includes_system));
    }
    Ok(())
}

/// The names and kernel ids of the threads that run no Java: the collectors' and the compilers'.
pub(super) fn internal(thread: &mut Thread) -> Vec<(String, libc::pid_t)> {
    let java: FxHashSet<_> =
        thread.inspect_all("ThreadDump", |_, all| all.iter().filter_map(|it| Some(it.peer.native_ids()?.1)).collect());
    let describe = |task: std::fs::DirEntry| {
        let tid = task.file_name().to_str()?.parse().ok().filter(|tid| !java.contains(tid))?;
        Some((std::fs::read_to_string(task.path().join("comm")).ok()?.trim_end().to_owned(), tid))
    };
    std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter_map(describe).collect()
}

pub(super) fn internal_times(thread: &mut Thread, names: Handle, times: Handle) -> Result<i32> {
    let mut threads = internal(thread);
    threads.truncate(thread.length(names).min(thread.length(times)));
    for (index, (name, tid)) in threads.iter().enumerate() {
        let name = thread.new_string(name)?;
        thread.set_element(names, index, Some(name));
        thread.set_element(times, index, time_of(*tid, true).map_or(UNAVAILABLE, |time| time.as_nanos() as i64));
    }
    Ok(threads.len() as i32)
}

fn allocations(thread: &mut Thread, ids: &[i64]) -> Result<Vec<i64>> {
    let peers = peers_with_ids(thread, ids);
    let among = |threads: &[&Thread]| {
        let by_peer: FxHashMap<_, _> = threads.iter().map(|other| (Arc::as_ptr(&other.peer), other)).collect();
        let find = |peer: &Option<Arc<Peer>>| by_peer.get(&Arc::as_ptr(peer.as_ref()?));
        peers.iter().map(|peer| find(peer).map_or(UNAVAILABLE, |it| it.mutator.allocated_bytes() as i64)).collect()
    };
    let is_own = peers.iter().flatten().all(|peer| Arc::ptr_eq(peer, &thread.peer));
    Ok(if is_own { among(&[thread]) } else { thread.inspect_all("ThreadDump", |_, all| among(all)) })
}

pub(super) fn allocated_bytes(thread: &mut Thread, id: i64) -> Result<i64> {
    allocations(thread, &[id]).map(|bytes| bytes[0])
}

pub(super) fn fill_allocated_bytes(thread: &mut Thread, ids: Handle, sizes: Handle) -> Result<()> {
    let bytes = allocations(thread, &thread.elements(ids))?;
    bytes.into_iter().enumerate().for_each(|(index, bytes)| thread.set_element(sizes, index, bytes));
    Ok(())
}

pub(super) fn total_allocated_bytes(thread: &mut Thread) -> Result<i64> {
    let total = |_: &Thread, all: &[&Thread]| {
        all.iter().map(|it| it.mutator.allocated_bytes()).sum::<u64>() + vm().threads.allocated_by_ended()
    };
    Ok(thread.inspect_all("ThreadDump", total) as i64)
}

/// Here an id of zero means every thread.
pub(super) fn reset_contention_times(thread: &mut Thread, id: i64) -> Result<()> {
    let peers: Vec<_> = match id {
        0 => vm().threads.all(thread).into_iter().filter_map(|object| peer_of(thread, object)).collect(),
        _ => peers_with_ids(thread, &[id]).into_iter().flatten().collect(),
    };
    peers.iter().flat_map(|peer| [&peer.blocked, &peer.waited]).for_each(|waits| waits.nanos.store(0, Relaxed));
    Ok(())
}

/// What a `ThreadInfo` is to hold besides the state and the stack.
#[derive(Default)]
struct Locks {
    has_monitors: bool,
    /// Each with its owner.
    synchronizers: Vec<(Handle, Handle)>,
}

fn new_info(thread: &mut Thread, all: &[Activity], activity: &Activity, locks: &Locks) -> Result<Handle> {
    let identity = |_: &mut Thread, object: Handle| Ok(object);
    let carrying = activity.carrying.as_ref();
    let trace = crate::stack::new_trace(thread, carrying.map_or(&activity.frames, |it| &it.own_frames))?;
    let is_shown = |&&(_, frame): &&(Handle, Option<usize>)| {
        locks.has_monitors && carrying.is_none() && frame.is_none_or(|it| it < activity.frames.len())
    };
    let (monitors, depths): (Vec<_>, Vec<_>) = activity
        .monitors
        .iter()
        .filter(is_shown)
        .map(|&(monitor, frame)| (monitor, frame.map_or(-1, |it| it as i32)))
        .unzip();
    let (monitors, depths) =
        (thread.new_object_array(known().object, monitors, identity)?, thread.new_primitive_array(&depths)?);
    let owned: Vec<_> =
        locks.synchronizers.iter().filter(|it| thread.same(it.1, activity.object)).map(|it| it.0).collect();
    let synchronizers = thread.new_object_array(known().object, owned, identity)?;

    let totals = |waits: &Waits| {
        let millis =
            if TIMES_CONTENTION.load(Relaxed) { (waits.nanos.load(Relaxed) / 1_000_000) as i64 } else { UNAVAILABLE };
        (waits.count.load(Relaxed) as i64, millis)
    };
    let (blocked, waited) = (totals(&activity.peer.blocked), totals(&activity.peer.waited));
    let state = activity.status | if activity.is_in_native { IN_NATIVE } else { 0 };
    // A carrier is said to wait for its virtual thread.
    let (state, blocker, owner) = match carrying {
        Some(carrying) => (Status::Waiting as i32, Some(carrying.passenger), Some(carrying.passenger)),
        None => (state, activity.blocker, activity.owner.map(|owner| all[owner].object)),
    };
    let class = boot_class(thread, "java/lang/management/ThreadInfo")?;
    thread.construct(
        class,
        "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;[Ljava/lang/Object;[I[Ljava/lang/Object;)V",
        args![activity.object, state, blocker, owner, blocked.0, blocked.1, waited.0, waited.1, trace, monitors, depths, synchronizers],
    )
}

/// A `ThreadInfo[]` for the threads with these ids, with null for each that is not alive, or for all threads.
/// A negative `depth` has no limit.
pub(super) fn dump(
    thread: &mut Thread,
    ids: Option<Handle>,
    has_monitors: bool,
    has_synchronizers: bool,
    depth: i32,
) -> Result<Handle> {
    let synchronizers = if has_synchronizers { snapshot::held_synchronizers(thread)? } else { Vec::new() };
    let locks = Locks { has_monitors, synchronizers };
    let all = snapshot::take(thread, depth.try_into().unwrap_or(usize::MAX))?;
    let with_id = |id| all.binary_search_by_key(&id, |activity| activity.id).ok().map(|index| &all[index]);
    let wanted: Vec<_> = match ids {
        Some(ids) => thread.elements::<i64>(ids).into_iter().map(with_id).collect(),
        None => all.iter().map(Some).collect(),
    };
    let class = boot_class(thread, "java/lang/management/ThreadInfo")?;
    thread.new_object_array(class, wanted, |thread, activity| {
        activity.map(|it| new_info(thread, &all, it, &locks)).transpose()
    })
}

pub(super) fn fill_infos(thread: &mut Thread, ids: Handle, depth: i32, infos: Handle) -> Result<i32> {
    let found = dump(thread, Some(ids), false, false, depth)?;
    thread.array_copy(Some(found), 0, Some(infos), 0, thread.length(found) as i32).map(|()| 0)
}

/// A `Thread[]`, or null if there is no deadlock.
pub(super) fn deadlocked(thread: &mut Thread, monitors_only: bool) -> Result<Option<Handle>> {
    let (all, class) = (snapshot::take(thread, 0)?, fields().class);
    let stuck = snapshot::deadlocks(&all, monitors_only).concat();
    (!stuck.is_empty()).then(|| thread.new_object_array(class, stuck, |_, index| Ok(all[index].object))).transpose()
}
