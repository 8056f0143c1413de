//! The natives of `java.lang.Thread`, under each name that a release gives them.

use std::ffi::CString;
use std::time::Duration;

use tenure_runtime::native::Builtin;
use tenure_runtime::{Global, Handle, Result, Thread, builtin, throw, vm};

use super::{NEXT_ID, fields, peer_of, settings, settings_of};
use crate::stack;

pub(crate) fn builtin(name: &str) -> Option<Builtin> {
    Some(match name {
        "currentThread" => builtin!(|thread: &mut Thread| Ok(thread.java_thread())),
        "currentCarrierThread" => builtin!(|thread: &mut Thread| Ok(thread.carrier_thread())),
        "setCurrentThread" => builtin!(|thread: &mut Thread, _carrier: Handle, current: Handle| {
            thread.object.set(Some(thread.get(current).raw()));
            Ok(())
        }),
        "start0" => builtin!(super::start),
        "stop0" => builtin!(stop),
        "suspend0" => builtin!(set_suspended::<true>),
        "resume0" => builtin!(set_suspended::<false>),
        // Linux lets no ordinary process raise a priority again, so the number is only recorded.
        "setPriority0" => builtin!(|thread: &mut Thread, this: Handle, priority: i32| {
            thread.store(settings_of(thread, this), settings().priority, priority);
            Ok(())
        }),
        "yield" | "yield0" => builtin!(|thread: &mut Thread| {
            thread.blocking(std::thread::yield_now);
            Ok(())
        }),
        "sleep" => builtin!(|thread: &mut Thread, millis: i64| sleep(thread, millis, Duration::from_millis)),
        "sleep0" | "sleepNanos0" => {
            builtin!(|thread: &mut Thread, nanos: i64| sleep(thread, nanos, Duration::from_nanos))
        }
        // The library has set the thread's flag.
        "interrupt0" => {
            builtin!(|thread: &mut Thread, this: Handle| {
                peer_of(thread, this).inspect(|peer| peer.unpark());
                Ok(())
            })
        }
        "holdsLock" => builtin!(|thread: &mut Thread, object: Handle| Ok(thread.holds_lock(object))),
        "getThreads" | "getAllThreads" => builtin!(all),
        "dumpThreads" => builtin!(stack::traces_of),
        "getStackTrace0" => builtin!(stack::trace_of),
        "setNativeName" => builtin!(set_native_name),
        "getNextThreadIdOffset" => builtin!(|_: &mut Thread| Ok(NEXT_ID.as_ptr().expose_provenance() as i64)),
        "scopedValueCache" => builtin!(|thread: &mut Thread| Ok(thread.scoped_value_cache())),
        "setScopedValueCache" => builtin!(|thread: &mut Thread, cache: Option<Handle>| {
            thread.set_scoped_value_cache(cache);
            Ok(())
        }),
        "findScopedValueBindings" => builtin!(stack::scoped_value_bindings),
        "ensureMaterializedForStackWalk" => builtin!(|_: &mut Thread| Ok(())),
        _ => return None,
    })
}

fn is_current(thread: &Thread, object: Handle) -> bool {
    thread.carrier.get() == Some(thread.get(object).raw())
}

fn stop(thread: &mut Thread, object: Handle, exception: Handle) -> Result<()> {
    match (peer_of(thread, object), fields().is_stillborn) {
        _ if is_current(thread, object) => return Err(thread.throw_object(exception)),
        (Some(peer), _) => peer.throw_asynchronously(Global::new(thread, exception)),
        (None, Some(is_stillborn)) => thread.store(object, is_stillborn, true),
        (None, None) => {}
    }
    Ok(())
}

fn set_suspended<const IS_SUSPENDED: bool>(thread: &mut Thread, object: Handle) -> Result<()> {
    peer_of(thread, object).inspect(|peer| peer.set_suspended(IS_SUSPENDED));
    thread.poll()
}

fn sleep(thread: &mut Thread, length: i64, unit: fn(u64) -> Duration) -> Result<()> {
    match length.try_into() {
        Ok(length) => thread.sleep(unit(length)),
        Err(_) => throw!(thread, IllegalArgument, "timeout value is negative"),
    }
}

fn all(thread: &mut Thread) -> Result<Handle> {
    let all = vm().threads.all(thread);
    thread.new_object_array(fields().class, all, |_, object| Ok(object))
}

/// The kernel keeps the first 15 bytes.
fn set_native_name(thread: &mut Thread, object: Handle, name: Handle) -> Result<()> {
    if let Ok(name) = CString::new(thread.name_in(name).0)
        && is_current(thread, object)
    {
        // SAFETY: the option takes a C string.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    }
    Ok(())
}

jvm! {
    /// `libmanagement` calls it directly.
    fn JVM_GetAllThreads(thread) -> Handle {
        all(thread)
    }
}
