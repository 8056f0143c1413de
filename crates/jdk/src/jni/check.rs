//! `-Xcheck:jni`: what a native library must not do, and could otherwise do unnoticed until memory is corrupt.

use std::fmt::Display;

use tenure_classfile::descriptor::Kind;
use tenure_options::say;
use tenure_runtime::{Class, Field, Handle, Method, Thread, known, vm};

use super::entry::{CRITICAL_DEPTH, Env};
use super::exceptions::{die, java_stack};

#[inline]
pub(super) fn is_on() -> bool {
    vm().options.flags.check_jni_calls
}

/// Ends the process unless `holds`.
#[inline(always)]
pub(super) fn require(thread: &Thread, holds: impl FnOnce() -> bool, complaint: impl Display) {
    if_on(|| {
        if !holds() {
            die(&format!("{complaint}{}", java_stack(thread)));
        }
    });
}

/// Keeps the checks out of line, so that a JNI function is short without them.
#[inline(always)]
fn if_on(check: impl FnOnce()) {
    #[cold]
    #[inline(never)]
    fn apart(check: impl FnOnce()) {
        check();
    }
    if is_on() {
        apart(check);
    }
}

/// The rules for any call. Those that release something may be made in any state.
#[inline(always)]
pub(super) fn call(thread: &mut Thread, env: Env, is_cleanup: bool) {
    if_on(|| any_call(thread, env, is_cleanup));
}

fn any_call(thread: &mut Thread, env: Env, is_cleanup: bool) {
    let own = thread.jni_env();
    require(thread, || env == own, "Using JNIEnv in the wrong thread");
    let warning = match (thread.exception.get(), CRITICAL_DEPTH.get()) {
        _ if is_cleanup => return,
        (Some(_), _) => "JNI call made with exception pending",
        (None, 1..) => "JNI call made between Get and ReleasePrimitiveArrayCritical",
        (None, 0) => return,
    };
    say!("WARNING in native method: {warning}{}", java_stack(thread));
}

#[inline]
pub(super) fn mirror(thread: &Thread, object: Handle) {
    require(
        thread,
        || thread.class_of(object) == known::mirror().class,
        "JNI received a class argument that is not a class",
    );
}

#[inline]
pub(super) fn string(thread: &Thread, object: Handle) {
    require(thread, || thread.class_of(object) == known().string.class, "JNI string operation received a non-string");
}

/// That `object` is an array, with elements of this kind if one is given.
#[inline]
pub(super) fn array(thread: &Thread, object: Handle, kind: Option<Kind>) {
    let actual = || thread.class_of(object).component().map(Class::kind);
    require(thread, || actual().is_some(), "Non-array passed to JNI array operations");
    require(thread, || kind.is_none() || kind == actual(), "Array element type mismatch in JNI");
}

/// `object` is `None` for a static field.
#[inline]
pub(super) fn field(thread: &Thread, object: Option<Handle>, field: &Field, kind: Kind) {
    require(thread, || field.is_static() == object.is_none(), "Static and instance field IDs mixed up in JNI");
    require(
        thread,
        || object.is_none_or(|object| thread.is_instance(object, field.class())),
        "Wrong field ID passed to JNI",
    );
    require(thread, || field.kind == kind, "Field type mismatch in JNI get/set field operations");
}

/// `receiver` is `None` for a static method.
#[inline]
pub(super) fn method(thread: &Thread, receiver: Option<Handle>, method: &Method) {
    let suits =
        || receiver.map_or(method.is_static(), |it| !method.is_static() && thread.is_instance(it, method.class()));
    require(thread, suits, "Wrong object class or methodID passed to JNI call");
}
