//! Makes the calls of a known method direct while it has compiled code, which a processor follows sooner.
//!
//! Such a call goes through [`Method::entry`] as it is emitted, and can be put back so. Both forms are one instruction of
//! one length, and it is rewritten by one store while other threads may be running it. They see either form, and either
//! is right: replaced code stays valid until a pause.

use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, Release};

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tenure_runtime::Method;

use super::Code;
use crate::arch;

/// By the address of a method, the addresses of the calls of it in valid code.
static CALLS: Mutex<FxHashMap<usize, Vec<usize>>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

fn key(method: &Method) -> usize {
    ptr::from_ref(method).addr()
}

fn calls_in(code: &Code) -> impl Iterator<Item = (usize, &'static Method)> {
    code.layout
        .calls
        .iter()
        .map(|&(offset, method)| (code.start + offset as usize, method))
        .filter(|it| arch::can_rewrite_call(it.0))
}

fn rewrite(call: usize, entry: usize) {
    let instruction = if entry == crate::interpreter_entry() {
        arch::CALL_THROUGH_METHOD
    } else {
        arch::call_instruction(call, entry)
    };
    // SAFETY: the table lists only such calls, and its lock is held.
    unsafe { arch::rewrite_call(call, instruction) }
}

/// Sends every call of the method to `entry`, which is the interpreter's or is in the cache.
pub fn set_entry(method: &Method, entry: usize) {
    let calls = CALLS.lock();
    method.entry.store(entry, Release);
    calls.get(&key(method)).into_iter().flatten().for_each(|&call| rewrite(call, entry));
}

pub(super) fn add(code: &Code) {
    let mut calls = CALLS.lock();
    for (call, method) in calls_in(code) {
        calls.entry(key(method)).or_default().push(call);
        rewrite(call, method.entry.load(Relaxed));
    }
}

/// The code will make no more calls.
pub(super) fn remove(code: &Code) {
    let mut calls = CALLS.lock();
    for (call, method) in calls_in(code) {
        let Some(list) = calls.get_mut(&key(method)) else { continue };
        list.retain(|&other| other != call);
        if list.is_empty() {
            calls.remove(&key(method));
        }
    }
}
