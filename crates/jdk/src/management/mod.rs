//! The management interface of `jmm.h`, on which the JDK builds its platform beans.

mod commands;
mod dump;
mod flags;
mod memory;
mod notifier;
mod snapshot;
mod threads;

use std::ffi::c_void;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tenure_runtime::known::boot_class;
use tenure_runtime::{Handle, Result, Thread, args, throw, vm};

pub(crate) use self::dump::thread_dump;
pub(crate) use self::memory::Pool;
use crate::jni::entry::{Entry, FromC, entry, passed, put};
use crate::release::release;
use crate::tools::hprof;

/// The version from which the total of allocated bytes is the tenth entry.
const VERSION_4: i32 = 0x2004_0000;

/// The bits of `jmmOptionalSupport`: all of them.
const SUPPORTED: u32 = 0x1ff;

/// What the interface answers for a figure that the VM does not keep.
const UNAVAILABLE: i64 = -1;

#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement(version: i32) -> *const c_void {
    static TABLE: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        let mut entries = table().to_vec();
        if release().management_version >= VERSION_4 {
            entries.insert(9, entry(threads::total_allocated_bytes));
        }
        entries
    });
    if version == release().management_version { TABLE.as_ptr().cast() } else { std::ptr::null() }
}

/// `JmmInterface`, in the order of `jmm.h`.
fn table() -> [Entry; 40] {
    [
        Entry::RESERVED,
        Entry::RESERVED,
        entry(|_: &mut Thread| Ok(release().management_version)),
        entry(optional_support),
        entry(threads::fill_infos),
        entry(memory::pools),
        entry(memory::managers),
        entry(memory::pool_usage),
        entry(memory::peak_usage),
        entry(threads::allocated_bytes),
        entry(threads::fill_allocated_bytes),
        entry(memory::total_usage),
        entry(long_attribute),
        entry(|thread: &mut Thread, attribute| Ok(switch(thread, attribute)?.load(Relaxed))),
        entry(set_switch),
        entry(long_attributes),
        entry(|thread: &mut Thread| threads::deadlocked(thread, true)),
        entry(|thread: &mut Thread, id| threads::cpu_time(thread, id, true)),
        entry(flags::names),
        Entry::of(flags::describe as _),
        entry(threads::internal_times),
        entry(reset_statistic),
        entry(notifier::set_sensor),
        entry(notifier::set_threshold),
        entry(memory::usage_after_collection),
        entry(memory::extra_attributes),
        entry(memory::last_collection),
        entry(threads::cpu_time),
        entry(threads::fill_cpu_times),
        entry(dump_heap),
        entry(threads::deadlocked),
        entry(flags::set),
        entry(threads::total_allocated_bytes),
        entry(threads::dump),
        entry(notifier::announce_collections),
        entry(commands::names),
        entry(commands::describe),
        entry(commands::describe_arguments),
        entry(commands::execute),
        // The set of commands never changes, so there is nothing to announce.
        entry(|_: &mut Thread| Ok(())),
    ]
}

fn optional_support(_: &mut Thread, bits: *mut u32) -> Result<i32> {
    put(bits, SUPPORTED);
    Ok(0)
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis() as i64
}

/// `jmmLongAttribute`. `manager` is given for those of a collector.
fn long_attribute(thread: &mut Thread, manager: Option<Handle>, attribute: i32) -> Result<i64> {
    let (vm, threads) = (vm(), || vm().threads.counts());
    Ok(match (attribute, manager) {
        (1, _) => vm.classes.counts().loaded as i64,
        (2, _) => vm.classes.counts().unloaded as i64,
        (3, _) => threads().started as i64,
        (4, _) => threads().live as i64,
        (5, _) => threads().peak as i64,
        (6, _) => threads().daemons as i64,
        (7, _) => millis(crate::system::since_epoch().saturating_sub(vm.heap.uptime())),
        (8, _) => vm.engine.compilation_millis().map_or(UNAVAILABLE, |millis| millis as i64),
        (9, Some(manager)) => millis(memory::collector_stats(thread, manager)?.time),
        (10, Some(manager)) => memory::collector_stats(thread, manager)?.count as i64,
        (11, _) => millis(vm.heap.uptime()),
        (104, _) => tenure_options::flags::TABLE.len() as i64,
        (109, _) => threads::internal(thread).len() as i64,
        (201, _) => std::process::id().into(),
        (202, _) => tenure_options::Host::current().memory as i64,
        (401, _) => memory::EXTRA_ATTRIBUTES.into(),
        _ => UNAVAILABLE,
    })
}

fn long_attributes(
    thread: &mut Thread,
    manager: Option<Handle>,
    attributes: *const i32,
    count: i32,
    values: *mut i64,
) -> Result<i32> {
    let mut available = 0;
    for (index, &attribute) in passed(attributes, count).iter().enumerate() {
        let value = long_attribute(thread, manager, attribute)?;
        put(values.wrapping_add(index), value);
        available += i32::from(value != UNAVAILABLE);
    }
    Ok(available)
}

const VERBOSE_GC: i32 = 21;
const VERBOSE_CLASS: i32 = 22;

/// Returns the old setting.
fn set_switch(thread: &mut Thread, attribute: i32, is_on: bool) -> Result<bool> {
    let was_on = switch(thread, attribute)?.swap(is_on, Relaxed);
    if matches!(attribute, VERBOSE_GC | VERBOSE_CLASS) {
        let (collections, classes) =
            (switch(thread, VERBOSE_GC)?.load(Relaxed), switch(thread, VERBOSE_CLASS)?.load(Relaxed));
        vm().notify(|observer| observer.set_verbose(collections, classes));
    }
    Ok(was_on)
}

/// `jmmBoolAttribute`.
fn switch(thread: &mut Thread, attribute: i32) -> Result<&'static AtomicBool> {
    static VERBOSE: LazyLock<[AtomicBool; 2]> = LazyLock::new(|| vm().options.verbosity().map(AtomicBool::new));
    static ALLOCATED_BYTES: AtomicBool = AtomicBool::new(true);
    static CPU_TIME: AtomicBool = AtomicBool::new(true);
    Ok(match attribute {
        VERBOSE_GC => &VERBOSE[0],
        VERBOSE_CLASS => &VERBOSE[1],
        23 => &threads::TIMES_CONTENTION,
        24 => &CPU_TIME,
        25 => &ALLOCATED_BYTES,
        _ => return throw!(thread, IllegalArgument, "Unknown management attribute {attribute}"),
    })
}

/// `jmmStatisticType`. `subject` is a `jvalue`.
fn reset_statistic(thread: &mut Thread, subject: usize, statistic: i32) -> Result<bool> {
    match statistic {
        801 => vm().threads.reset_peak(),
        803 => threads::reset_contention_times(thread, subject as i64)?,
        805 => {
            // SAFETY: for this statistic the value is a reference.
            let pool = unsafe { Handle::from_c(thread, subject) }?;
            memory::Pool::of(thread, pool)?.reset_peak();
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn dump_heap(thread: &mut Thread, file: Handle, live_only: bool) -> Result<i32> {
    let Err(error) = hprof::dump(thread, thread.text(file).as_ref(), live_only) else { return Ok(0) };
    let (class, message) = (boot_class(thread, "java/io/IOException")?, thread.new_string(&error.to_string())?);
    let exception = thread.construct(class, "(Ljava/lang/String;)V", args![message])?;
    Err(thread.throw_object(exception))
}
