//! `System` and `Runtime`: clocks, memory, processors and exit. Also the odds and ends that native libraries import.

use std::ffi::c_char;
use std::time::{Duration, SystemTime};

use parking_lot::RawMutex;
use parking_lot::lock_api::RawMutex as _;
use tenure_heap::Cause;
use tenure_runtime::{Handle, Thread, vm};

use crate::export::Unused;
use crate::jni::entry::in_vm;

pub(crate) fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub(crate) fn current_millis() -> i64 {
    since_epoch().as_millis() as i64
}

pub(crate) fn nano_time() -> i64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes one `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

pub(crate) fn identity_hash(thread: &Thread, object: Option<Handle>) -> i32 {
    object.map_or(0, |object| thread.identity_hash(thread.get(object)) as i32)
}

jvm! {
    fn JVM_IHashCode(thread, object: Option<Handle>) -> i32 {
        Ok(identity_hash(thread, object))
    }

    /// The nanoseconds since a second that the library names, or -1 if that is too far off.
    fn JVM_GetNanoTimeAdjustment(_, _class: Unused, offset: i64) -> i64 {
        let now = since_epoch();
        let seconds = (now.as_secs() as i64).checked_sub(offset).filter(|seconds| seconds.unsigned_abs() < 1 << 32);
        Ok(seconds.map_or(-1, |seconds| seconds * 1_000_000_000 + i64::from(now.subsec_nanos())))
    }
}

/// `libnet` calls the clocks with an environment that may be null.
#[unsafe(no_mangle)]
extern "C" fn JVM_NanoTime() -> i64 {
    nano_time()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_CurrentTimeMillis() -> i64 {
    current_millis()
}

/// Announces a halt that shutdown hooks may still precede. Nothing in Tenure has to happen that early.
#[unsafe(no_mangle)]
extern "C" fn JVM_BeforeHalt() {}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_Halt(status: i32) {
    // SAFETY: `Shutdown.halt0` calls it.
    unsafe { in_vm(|thread| crate::halt(thread, status)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_GC() {
    if !vm().options.flags.disable_explicit_gc {
        // SAFETY: `Runtime.gc` calls it.
        unsafe { in_vm(|thread| thread.mutator.collect(Cause::Explicit)) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_MaxObjectInspectionAge() -> i64 {
    vm().heap.since_full_collection().as_millis() as i64
}

#[unsafe(no_mangle)]
extern "C" fn JVM_TotalMemory() -> i64 {
    vm().heap.snapshot().committed() as i64
}

#[unsafe(no_mangle)]
extern "C" fn JVM_FreeMemory() -> i64 {
    let now = vm().heap.snapshot();
    now.committed().saturating_sub(now.used()) as i64
}

#[unsafe(no_mangle)]
extern "C" fn JVM_MaxMemory() -> i64 {
    vm().heap.max_capacity() as i64
}

#[unsafe(no_mangle)]
extern "C" fn JVM_ActiveProcessorCount() -> i32 {
    vm().options.flags.active_processor_count as i32
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsUseContainerSupport() -> u8 {
    vm().options.flags.use_container_support.into()
}

/// Whether a `long` can be compared and swapped in one instruction.
#[unsafe(no_mangle)]
extern "C" fn JVM_SupportsCX8() -> u8 {
    cfg!(target_has_atomic = "64").into()
}

/// Only Windows has paths to convert.
#[unsafe(no_mangle)]
extern "C" fn JVM_NativePath(path: *mut c_char) -> *mut c_char {
    path
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorCreate() -> Box<RawMutex> {
    Box::new(RawMutex::INIT)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorDestroy(_monitor: Option<Box<RawMutex>>) {}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorEnter(monitor: &RawMutex) -> i32 {
    monitor.lock();
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RawMonitorExit(monitor: &RawMutex) {
    // SAFETY: the caller entered it.
    unsafe { monitor.unlock() }
}

/// Whether a control group limits the process's memory.
#[unsafe(no_mangle)]
extern "C" fn JVM_IsContainerized() -> u8 {
    (vm().options.flags.use_container_support && tenure_options::Host::current().memory_limit.is_some()).into()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsPreviewEnabled() -> u8 {
    vm().options.preview.into()
}

/// Answers to the library's questions about what the VM can do, and how it was built.
macro_rules! capabilities {
    ($($name:ident = $answer:literal,)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> u8 {
            $answer.into()
        }
    )*};
}

capabilities! {
    JVM_IsContinuationsSupported = true,
    JVM_IsForeignLinkerSupported = true,
    JVM_PrintWarningAtDynamicAgentLoad = true,
    JVM_IsStaticallyLinked = false,
}

/// Feeds HotSpot's statistics of finalizers, which only Flight Recorder reads.
#[unsafe(no_mangle)]
extern "C" fn JVM_ReportFinalizationComplete() {}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsFinalizationEnabled() -> bool {
    vm().options.finalizes
}
