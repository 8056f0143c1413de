//! The Java Native Interface: the function table, the invocation interface, and the C helpers that the JDK's libraries
//! import from the VM.
//!
//! The functions in these modules are reached only through the tables, so each trusts its pointers as far as the JNI
//! specification binds the caller. A `jmethodID` is a `&Method`, a `jfieldID` a `&Field`, and a `jobject` the address
//! of a root.

mod arrays;
mod calls;
mod check;
mod classes;
pub(crate) mod entry;
mod exceptions;
mod fields;
pub mod invocation;
mod printf;
mod references;
mod strings;
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "unported.rs")]
mod variadic;

use std::ffi::c_void;
use std::sync::LazyLock;

use tenure_runtime::{Handle, Thread};

pub(crate) use self::arrays::{direct_buffer_address, new_direct_buffer};
pub use self::entry::Status;
use self::entry::{Entry, cleanup, entry};
pub use self::exceptions::describe as describe_exception;
pub(crate) use self::references::is_global;

use crate::release::release;

/// Whether the VM implements this version of the interface.
pub fn is_supported_version(version: i32) -> bool {
    let is_known = matches!(version, 0x1_0001 | 0x1_0002 | 0x1_0004 | 0x1_0006 | 0x1_0008)
        || (version & 0xffff == 0 && matches!(version >> 16, 9 | 10 | 19..=21 | 24));
    is_known && tenure_runtime::try_vm().is_none_or(|_| version <= release().jni_version)
}

/// An array of `$entry`, with `$type` as each primitive type in the table's order, between any others that are given.
macro_rules! for_types {
    ([$($first:ty)?, $($last:ty)?] $type:ident => $entry:expr) => {
        for_types!(@ $type => $entry; $($first,)? bool, i8, u16, i16, i32, i64, f32, f64 $(, $last)?)
    };
    (results $type:ident => $entry:expr) => { &for_types!([Option<Handle>, ()] $type => $entry).concat() };
    (fields $type:ident => $entry:expr) => { &for_types!([Option<Handle>,] $type => $entry) };
    (elements $type:ident => $entry:expr) => { &for_types!([,] $type => $entry) };
    (@ $type:ident => $entry:expr; $($each:ty),*) => { [$({ type $type = $each; $entry }),*] };
}

/// `JNINativeInterface_`, in the order of `jni.h`.
fn table() -> Vec<Entry> {
    let parts: &[&[Entry]] = &[
        &[Entry::RESERVED; 4],
        &[
            entry(|_: &mut Thread| Ok(release().jni_version)),
            entry(classes::define),
            entry(classes::find),
            entry(classes::from_reflected_method),
            entry(classes::from_reflected_field),
            entry(classes::to_reflected_method),
            entry(classes::super_class),
            entry(classes::is_assignable),
            entry(classes::to_reflected_field),
            entry(exceptions::throw),
            entry(exceptions::throw_new),
            cleanup(exceptions::occurred),
            cleanup(exceptions::describe),
            cleanup(exceptions::clear),
            cleanup(exceptions::fatal_error),
            Entry::of(references::push_frame as _),
            Entry::of(references::pop_frame as _),
            entry(references::new_global),
            cleanup(references::delete_global),
            Entry::of(references::delete_local as _),
            entry(references::is_same),
            entry(|_: &mut Thread, object: Option<Handle>| Ok(object)),
            entry(references::ensure_capacity),
            entry(Thread::instantiate),
        ],
        &calls::constructors::<Option<Handle>>(),
        &[entry(classes::class_of), entry(classes::is_instance), entry(classes::method_id::<false>)],
        for_types!(results T => calls::virtuals::<T>()),
        for_types!(results T => calls::nonvirtuals::<T>()),
        &[entry(classes::field_id::<false>)],
        for_types!(fields T => entry(fields::get::<T>)),
        for_types!(fields T => entry(fields::set::<T>)),
        &[entry(classes::method_id::<true>)],
        for_types!(results T => calls::statics::<T>()),
        &[entry(classes::field_id::<true>)],
        for_types!(fields T => entry(fields::get_static::<T>)),
        for_types!(fields T => entry(fields::set_static::<T>)),
        &[
            entry(strings::new),
            entry(strings::length),
            entry(strings::chars),
            Entry::of(strings::release as _),
            entry(strings::new_utf),
            entry(strings::utf_length),
            entry(strings::utf_chars),
            Entry::of(strings::release as _),
            entry(arrays::length),
            entry(arrays::new_of_objects),
            entry(arrays::element),
            entry(arrays::set_element),
        ],
        for_types!(elements T => entry(arrays::new::<T>)),
        for_types!(elements T => entry(arrays::elements::<T>)),
        for_types!(elements T => cleanup(arrays::release_elements::<T>)),
        for_types!(elements T => entry(arrays::region::<T>)),
        for_types!(elements T => entry(arrays::set_region::<T>)),
        &[
            entry(classes::register_natives),
            entry(classes::unregister_natives),
            entry(|thread: &mut Thread, object: Handle| {
                thread.lock(object);
                Ok(Status::OK)
            }),
            cleanup(|thread: &mut Thread, object: Handle| thread.unlock(object).map(|()| Status::OK)),
            entry(invocation::get_java_vm),
            entry(strings::region),
            entry(strings::utf_region),
            cleanup(arrays::enter_critical),
            cleanup(arrays::leave_critical),
            cleanup(strings::chars),
            Entry::of(strings::release as _),
            entry(references::new_weak),
            cleanup(references::delete_global),
            cleanup(exceptions::check),
            entry(arrays::new_direct_buffer),
            entry(arrays::direct_buffer_address),
            entry(arrays::direct_buffer_capacity),
            entry(references::kind),
            entry(classes::module),
            entry(|thread: &mut Thread, object: Option<Handle>| {
                let class = tenure_runtime::known::boot_class(thread, "java/lang/BaseVirtualThread")?;
                Ok(object.is_some_and(|object| thread.is_instance(object, class)))
            }),
            entry(|thread: &mut Thread, string: Handle| Ok(thread.name_in(string).0.len() as i64)),
        ],
    ];
    parts.concat()
}

/// What a `JNIEnv *` points to.
pub(crate) fn functions() -> *const c_void {
    static TABLE: LazyLock<Vec<Entry>> = LazyLock::new(table);
    TABLE.as_ptr().cast()
}
