//! The thread that tells listeners of collections, and of pools that pass their thresholds.
//!
//! It starts when a program first asks for either. Pauses only queue what happened, since listeners are Java code.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tenure_heap::event::{Collection, Kind};
use tenure_heap::{Event, Usage};
use tenure_runtime::known::boot_class;
use tenure_runtime::{Global, Handle, Observer, Result, Thread, args, throw, vm};

use super::memory::{Beans, Pool, collector_of, new_gc_info};
use super::millis;
use crate::threads;

const NAME: &str = "Notification Thread";

/// How often pools with a usage threshold are looked at between collections.
const POLL_PERIOD: Duration = Duration::from_millis(20);

/// Beyond this many undelivered collections the oldest is dropped, so a stuck listener cannot exhaust memory.
const BACKLOG: usize = 1 << 16;

#[derive(Default)]
struct Sensor {
    /// A `sun.management.Sensor`.
    object: Option<Arc<Global>>,
    /// Zero is off.
    threshold: usize,
    is_on: bool,
}

#[derive(Default)]
struct State {
    is_started: bool,
    is_announced: [bool; 2],
    collections: VecDeque<Collection>,
    /// By pool: the sensor on its usage, and the one on its usage after a collection.
    sensors: [[Sensor; 2]; Pool::ALL.len()],
}

static STATE: std::sync::LazyLock<Mutex<State>> = std::sync::LazyLock::new(Mutex::default);
static CHANGED: Condvar = Condvar::new();

struct Listener;

impl Observer for Listener {
    fn heap_event(&self, event: &Event<'_>) {
        let collections = match event {
            Event::Pause(pause) => &pause.collections[..],
            Event::Cycle(cycle) => std::slice::from_ref(*cycle),
            _ => return,
        };
        let queue = &mut STATE.lock().collections;
        queue.extend(collections.iter().filter(|collection| collection.counted.is_some()).cloned());
        queue.drain(..queue.len().saturating_sub(BACKLOG));
        CHANGED.notify_one();
    }
}

/// Changes the state, and sees that the thread is running.
fn change<R>(thread: &mut Thread, change: impl FnOnce(&mut State) -> R) -> Result<R> {
    let mut state = STATE.lock();
    let (result, was_started) = (change(&mut state), std::mem::replace(&mut state.is_started, true));
    drop(state);
    CHANGED.notify_one();
    if !was_started {
        vm().observe(Box::new(Listener));
        let body = || threads::attach_system_thread(NAME).map_or((), serve);
        if let Err(error) = Thread::spawn(NAME, threads::default_stack_size(), body) {
            return throw!(thread, OutOfMemory, "unable to create the thread that sends notifications: {error}");
        }
    }
    Ok(result)
}

pub(super) fn announce_collections(thread: &mut Thread, manager: Handle, is_enabled: bool) -> Result<()> {
    let collector = collector_of(thread, manager)?;
    change(thread, |state| state.is_announced[collector] = is_enabled)
}

/// The index of the sensor that a `jmmThresholdType` is about, and whether it names the high threshold.
fn threshold_type(thread: &mut Thread, kind: i32) -> Result<(usize, bool)> {
    match kind {
        901..=904 => Ok((usize::from(kind >= 903), kind % 2 == 1)),
        _ => throw!(thread, IllegalArgument, "Unknown threshold type {kind}"),
    }
}

pub(super) fn set_sensor(thread: &mut Thread, pool: Handle, kind: i32, sensor: Handle) -> Result<()> {
    let (pool, (index, _)) = (Pool::of(thread, pool)?, threshold_type(thread, kind)?);
    let object = Some(Arc::new(Global::new(thread, sensor)));
    change(thread, |state| state.sensors[pool as usize][index].object = object)
}

/// Returns the old threshold. The JDK always sets the low one to the high one, so only that is kept.
pub(super) fn set_threshold(thread: &mut Thread, pool: Handle, kind: i32, threshold: i64) -> Result<i64> {
    let (pool, (index, is_high)) = (Pool::of(thread, pool)?, threshold_type(thread, kind)?);
    let Ok(threshold) = usize::try_from(threshold) else {
        return throw!(thread, IllegalArgument, "Invalid threshold value");
    };
    change(thread, |state| {
        let kept = &mut state.sensors[pool as usize][index].threshold;
        std::mem::replace(kept, if is_high { threshold } else { *kept }) as i64
    })
}

fn serve(thread: &mut Thread) {
    loop {
        let collection = thread.blocking(|| {
            let mut state = STATE.lock();
            if state.collections.is_empty() {
                if state.sensors.iter().any(|[usage, _]| usage.threshold != 0) {
                    CHANGED.wait_for(&mut state, POLL_PERIOD);
                } else {
                    CHANGED.wait(&mut state);
                }
            }
            state.collections.pop_front()
        });
        // There is no one to tell that a notification could not be made, as when the heap is full.
        if thread.scope(|thread| deliver(thread, collection.as_ref())).is_err() {
            thread.exception.set(None);
        }
    }
}

fn deliver(thread: &mut Thread, collection: Option<&Collection>) -> Result<()> {
    for pool in Pool::ALL {
        let after = collection.map(|collection| pool.usage_in(&collection.after));
        if pool.has_usage_threshold() {
            sense(thread, pool, 0, after.unwrap_or_else(|| pool.usage()))?;
        }
        if let Some(after) = after.filter(|_| collection.is_some_and(|collection| covers(collection.kind, pool))) {
            sense(thread, pool, 1, after)?;
        }
    }
    match collection.and_then(|collection| Some((collection, collection.counted?.0))) {
        Some((collection, collector)) if STATE.lock().is_announced[collector] => {
            announce(thread, collector, collection)
        }
        _ => Ok(()),
    }
}

fn covers(kind: Kind, pool: Pool) -> bool {
    match pool {
        Pool::Eden | Pool::Survivor => kind != Kind::Cycle,
        Pool::Old => !kind.is_young() || kind == Kind::Mixed,
        Pool::Metaspace | Pool::Code => false,
    }
}

/// The sensor on usage fires once when it passes the threshold; the other after every collection that ends above it.
fn sense(thread: &mut Thread, pool: Pool, index: usize, usage: Usage) -> Result<()> {
    let (object, was_on, is_on) = {
        let sensor = &mut STATE.lock().sensors[pool as usize][index];
        let Some(object) = sensor.object.clone() else { return Ok(()) };
        let is_on = sensor.threshold != 0 && usage.used >= sensor.threshold;
        (object, std::mem::replace(&mut sensor.is_on, is_on), is_on)
    };
    let class = boot_class(thread, "sun/management/Sensor")?;
    if is_on && (!was_on || index == 1) {
        let usage = pool.report(thread, usage)?;
        thread.call_named(
            class,
            "trigger",
            "(ILjava/lang/management/MemoryUsage;)V",
            args![object.handle(), 1, usage],
        )?;
    } else if was_on && !is_on {
        thread.call_named(class, "clear", "()V", args![object.handle()])?;
    }
    Ok(())
}

fn announce(thread: &mut Thread, collector: usize, collection: &Collection) -> Result<()> {
    let bean = Beans::get(thread)?.managers[collector].handle();
    let info = new_gc_info(thread, bean, collection)?;
    let name = thread.new_string(vm().heap.collectors()[collector].name)?;
    let (action, cause) = (thread.new_string(collection.kind.action())?, thread.new_string(collection.cause.name())?);
    let age = vm().heap.uptime().saturating_sub(collection.start + collection.took.real);
    let time = millis(crate::system::since_epoch().saturating_sub(age));
    let descriptor = "(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;Lcom/sun/management/GcInfo;)V";
    thread
        .call_named(
            thread.class_of(bean),
            "createGCNotification",
            descriptor,
            args![bean, time, name, action, cause, info],
        )
        .map(drop)
}
