//! The natives of `jdk.internal.misc.Unsafe`.
//!
//! Their Java callers vouch for every address and offset, which is what makes the class unsafe. A place is an object
//! and an offset into it, or null and an absolute address.

mod memory;
mod places;

use std::sync::atomic::{Ordering, fence};
use std::time::Duration;

use tenure_heap::header;
use tenure_runtime::class::Definition;
use tenure_runtime::loader::Loader;
use tenure_runtime::native::Builtin;
use tenure_runtime::{Class, Handle, Result, Thread, builtin, throw};

use crate::reflect::field_of;

/// The receiver, which nothing uses.
type This = Option<Handle>;

pub(crate) fn builtin(name: &str) -> Option<Builtin> {
    Some(match name {
        "loadFence" | "storeFence" => builtin!(|_: &mut Thread| barrier(Ordering::AcqRel)),
        "fullFence" => builtin!(|_: &mut Thread| barrier(Ordering::SeqCst)),
        "park" => builtin!(park),
        "unpark" => builtin!(unpark),
        "allocateInstance" => builtin!(|thread: &mut Thread, _: This, class| thread.instantiate(class)),
        "throwException" => builtin!(|thread: &mut Thread, _: This, thrown| Err::<(), _>(thread.throw_object(thrown))),
        "defineClass0" => builtin!(define_class),
        "shouldBeInitialized0" => {
            builtin!(|_: &mut Thread, _: This, class: &'static Class| Ok(!class.is_initialized()))
        }
        "ensureClassInitialized0" => {
            builtin!(|thread: &mut Thread, _: This, class: &'static Class| class.initialize(thread))
        }
        "objectFieldOffset0" => builtin!(field_offset::<false>),
        "staticFieldOffset0" => builtin!(field_offset::<true>),
        "objectFieldOffset1" => builtin!(offset_by_name),
        "staticFieldBase0" => builtin!(static_field_base),
        "arrayBaseOffset0" => builtin!(array_base),
        "arrayIndexScale0" => builtin!(array_scale),
        "getLoadAverage0" => builtin!(load_average),
        "getUncompressedObject" | "writeback0" | "writebackPreSync0" | "writebackPostSync0" => builtin!(unsupported),
        _ => return memory::builtin(name).or_else(|| places::builtin(name)),
    })
}

fn barrier(order: Ordering) -> Result<()> {
    fence(order);
    Ok(())
}

fn unsupported(thread: &mut Thread) -> Result<()> {
    throw!(thread, UnsupportedOperation, "Tenure has neither uncompressed references nor cache-line write-back")
}

/// `time` is milliseconds since the epoch if it is absolute, and else nanoseconds from now, with zero for no limit.
fn park(thread: &mut Thread, _: This, is_absolute: bool, time: i64) -> Result<()> {
    let length = time.max(0) as u64;
    thread.park(match (is_absolute, time) {
        (false, 0) => None,
        (false, _) => Some(Duration::from_nanos(length)),
        (true, _) => Some(Duration::from_millis(length).saturating_sub(crate::system::since_epoch())),
    })
}

fn unpark(thread: &mut Thread, _: This, java_thread: Option<Handle>) -> Result<()> {
    if let Some(java_thread) = java_thread
        && let Some(peer) = crate::threads::peer_of(thread, java_thread)
    {
        peer.unpark();
    }
    Ok(())
}

#[allow(clippy::too_many_arguments, reason = "they are the Java method's")]
fn define_class(
    thread: &mut Thread,
    _: This,
    name: Option<Handle>,
    bytes: Handle,
    start: i32,
    count: i32,
    loader: Option<Handle>,
    protection_domain: Option<Handle>,
) -> Result<Handle> {
    if start < 0 || count < 0 || start as usize + count as usize > thread.length(bytes) {
        return throw!(thread, ArrayIndexOutOfBounds);
    }
    let bytes = (start..start + count).map(|index| thread.element::<u8>(bytes, index as usize)).collect();
    let name = name.map(|name| thread.name_in(name).slashed());
    let (loader, name) = (Loader::of(thread, loader), name.as_ref().map(|name| name.name()));
    let definition = Definition { loader, name, bytes, protection_domain, source: "__JVM_DefineClass__", hidden: None };
    definition.define(thread).map(Class::mirror)
}

fn field_offset<const IS_STATIC: bool>(thread: &mut Thread, _: This, field: Handle) -> Result<i64> {
    match field_of(thread, field)? {
        field if field.is_static() == IS_STATIC => Ok(field.offset.into()),
        _ => throw!(thread, IllegalArgument),
    }
}

fn offset_by_name(thread: &mut Thread, _: This, class: &'static Class, name: Handle) -> Result<i64> {
    let name = thread.name_in(name);
    match class.fields.iter().find(|field| field.name == name.name() && !field.is_injected()) {
        Some(field) => Ok(field.offset.into()),
        None => throw!(thread, Internal, "{class} has no field {name}"),
    }
}

fn static_field_base(thread: &mut Thread, _: This, field: Handle) -> Result<Handle> {
    match field_of(thread, field)? {
        field if field.is_static() => Ok(field.class().mirror()),
        _ => throw!(thread, IllegalArgument),
    }
}

fn array_base(thread: &mut Thread, this: This, class: &'static Class) -> Result<i32> {
    array_scale(thread, this, class).map(|_| header::ARRAY_DATA_OFFSET as i32)
}

fn array_scale(thread: &mut Thread, _: This, class: &'static Class) -> Result<i32> {
    match class.component() {
        Some(component) => Ok(component.kind().size() as i32),
        None => throw!(thread, IllegalArgument, "{class} is not an array class"),
    }
}

fn load_average(thread: &mut Thread, _: This, array: Handle, count: i32) -> Result<i32> {
    let mut samples = [0.0; 3];
    // SAFETY: there is room for three.
    let found = unsafe { libc::getloadavg(samples.as_mut_ptr(), count.clamp(0, 3)) };
    (0..found.max(0) as usize).for_each(|index| thread.set_element(array, index, samples[index]));
    Ok(found)
}
