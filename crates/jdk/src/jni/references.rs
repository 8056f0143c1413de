//! Local, global and weak references.

use std::collections::HashMap;

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tenure_heap::{Root, RootSlot};
use tenure_runtime::thread::WEAK_TAG;
use tenure_runtime::{Handle, Result, Thread};

use super::entry::{Env, FromC, IntoC, Reference, Status, in_vm};

/// The global and weak references. Since each is looked up when it is deleted, deleting one twice does no harm.
static GLOBALS: Mutex<FxHashMap<Reference, Root>> = Mutex::new(HashMap::with_hasher(FxBuildHasher));

pub(crate) fn is_global(slot: RootSlot) -> bool {
    GLOBALS.lock().contains_key(&slot.address())
}

fn keep(root: Root, tag: usize) -> Reference {
    let reference = root.address() + tag;
    GLOBALS.lock().insert(reference, root);
    reference
}

pub(super) fn new_global(thread: &mut Thread, object: Option<Handle>) -> Result<Reference> {
    Ok(object.map_or(0, |object| keep(Root::new(&thread.mutator, Some(thread.get(object))), 0)))
}

pub(super) fn new_weak(thread: &mut Thread, object: Option<Handle>) -> Result<Reference> {
    Ok(object.map_or(0, |object| keep(Root::weak(&thread.mutator, Some(thread.get(object))), WEAK_TAG)))
}

pub(super) fn delete_global(_: &mut Thread, reference: Reference) -> Result<()> {
    GLOBALS.lock().remove(&reference);
    Ok(())
}

pub(super) fn is_same(thread: &mut Thread, one: Option<Handle>, other: Option<Handle>) -> Result<bool> {
    Ok(thread.word_of(one) == thread.word_of(other))
}

/// `GetObjectRefType`.
pub(super) fn kind(_: &mut Thread, reference: Reference) -> Result<i32> {
    const INVALID: i32 = 0;
    const LOCAL: i32 = 1;
    const GLOBAL: i32 = 2;
    const WEAK: i32 = 3;
    Ok(match (GLOBALS.lock().contains_key(&reference), reference & WEAK_TAG != 0) {
        (true, true) => WEAK,
        (true, false) => GLOBAL,
        (false, false) if reference != 0 => LOCAL,
        (false, _) => INVALID,
    })
}

/// Local references have no limit.
pub(super) fn ensure_capacity(_: &mut Thread, capacity: i32) -> Result<Status> {
    Ok(if capacity < 0 { Status::ERROR } else { Status::OK })
}

// The rest act on the caller's scope, so they must not open one of their own.

pub(super) unsafe extern "C" fn push_frame(_: Env, capacity: i32) -> Status {
    if capacity < 0 {
        return Status::ERROR;
    }
    // SAFETY: JNI's contract.
    unsafe { in_vm(|thread| thread.jni_frames.push(thread.open_scope())) };
    Status::OK
}

pub(super) unsafe extern "C" fn pop_frame(_: Env, result: Reference) -> Option<Handle> {
    // SAFETY: JNI's contract.
    unsafe {
        in_vm(|thread| {
            let scope = thread.jni_frames.pop().unwrap_or_else(|| thread.open_scope());
            Option::<Handle>::from_c(thread, result).ok()?.into_c(thread, scope)
        })
    }
}

pub(super) unsafe extern "C" fn delete_local(_: Env, local: Option<Handle>) {
    if let Some(local) = local {
        // SAFETY: JNI's contract.
        unsafe { in_vm(|thread| thread.release(local)) }
    }
}
