//! What compiled code asks of the runtime. Each is a [`tenure_engine::compiled::Helper`].
//!
//! Their `unsafe` rests on one thing: the compiler passes each the arguments that it describes.

use std::ptr;

use tenure_engine::class_with_id;
use tenure_engine::compiled::Reply;
use tenure_engine::interpreter::slow::with_handle;
use tenure_engine::interpreter::value::object;
use tenure_heap::ObjRef;
use tenure_runtime::class::rows;
use tenure_runtime::{Class, Result, Thread, Thrown, native, throw};

type Arguments = [u64; 3];

/// # Safety
/// `word` is the address of a `T` that the running code keeps alive.
unsafe fn at<T>(word: u64) -> &'static T {
    // SAFETY: the caller's promise.
    unsafe { &*ptr::with_exposed_provenance(word as usize) }
}

fn class_of(word: u64) -> &'static Class {
    rows::class(object(word).expect("the code has tested for null").shape())
}

fn nothing((): ()) -> Reply {
    Reply::Value(0)
}

fn reference(made: ObjRef) -> Reply {
    Reply::Value(made.address().0 as u64)
}

pub fn poll(thread: &mut Thread, _: Arguments) -> Result<Reply> {
    thread.poll().map(nothing)
}

pub fn new_instance(thread: &mut Thread, [class, ..]: Arguments) -> Result<Reply> {
    thread.alloc_instance(class_with_id(class as u32)).map(reference)
}

pub fn new_array(thread: &mut Thread, [class, length, _]: Arguments) -> Result<Reply> {
    thread.alloc_array(class_with_id(class as u32), length as i32).map(reference)
}

/// A class, and an `int[]` of lengths.
pub(crate) fn new_multi_array(thread: &mut Thread, [class, lengths, _]: Arguments) -> Result<Reply> {
    with_handle(thread, lengths, |thread, lengths| {
        // SAFETY: see the module.
        let array = thread.new_multi_array(unsafe { at(class) }, &thread.elements::<i32>(lengths))?;
        Ok(Reply::Value(thread.word_of(Some(array))))
    })
}

pub fn lock(thread: &mut Thread, [monitor, ..]: Arguments) -> Result<Reply> {
    with_handle(thread, monitor, |thread, monitor| {
        // Only the interpreter can unmount a virtual thread that has to wait.
        Ok(if thread.lock_unless_unmountable(monitor) { Reply::Value(0) } else { Reply::Deoptimize })
    })
}

pub fn unlock(thread: &mut Thread, [monitor, ..]: Arguments) -> Result<Reply> {
    with_handle(thread, monitor, Thread::unlock).map(nothing)
}

pub fn wake_contender(thread: &mut Thread, [monitor, ..]: Arguments) -> Result<Reply> {
    with_handle(thread, monitor, |thread, monitor| {
        thread.wake_contender(monitor);
        Ok(Reply::Value(0))
    })
}

/// The slow path of the collector's barriers, for a compressed reference. It reaches no safepoint.
pub extern "C" fn remember(thread: &Thread, narrow: u32) {
    thread.mutator.remember(narrow);
}

/// A class id, and the method that a call resolved to.
pub fn select(thread: &mut Thread, [class, resolved, _]: Arguments) -> Result<Reply> {
    // SAFETY: see the module.
    let selected = class_with_id(class as u32).select(thread, unsafe { at(resolved) })?;
    Ok(Reply::Value(ptr::from_ref(selected).expose_provenance() as u64))
}

/// A native method, and the address of its arguments, which are roots of the frame.
pub fn call_native(thread: &mut Thread, [method, arguments, _]: Arguments) -> Result<Reply> {
    // SAFETY: see the module.
    unsafe { native::call(thread, at(method), ptr::with_exposed_provenance_mut(arguments as usize)) }.map(Reply::Value)
}

pub(crate) fn initialize(thread: &mut Thread, [class, ..]: Arguments) -> Result<Reply> {
    // SAFETY: see the module.
    unsafe { at::<Class>(class) }.initialize(thread).map(nothing)
}

pub(crate) fn register_finalizer(thread: &mut Thread, [instance, ..]: Arguments) -> Result<Reply> {
    with_handle(thread, instance, Thread::register_finalizer).map(nothing)
}

/// A body, and the index of a `Loop`. The interpreter knows how to enter better code, so the frame goes back to it.
pub(crate) fn loop_is_hot(thread: &mut Thread, [body, index, _]: Arguments) -> Result<Reply> {
    // SAFETY: see the module.
    let entry = tenure_engine::compiler().and_then(|it| it.loop_is_hot(thread, unsafe { at(body) }, index as u32));
    Ok(entry.map_or(Reply::Value(0), |_| Reply::Deoptimize))
}

pub(crate) fn throw(thread: &mut Thread, [exception, ..]: Arguments) -> Result<Reply> {
    thread.exception.set(ObjRef::from_word(exception as usize));
    Err(Thrown)
}

pub(crate) fn throw_null_pointer(thread: &mut Thread, _: Arguments) -> Result<Reply> {
    throw!(thread, NullPointer)
}

pub(crate) fn throw_division_by_zero(thread: &mut Thread, _: Arguments) -> Result<Reply> {
    throw!(thread, Arithmetic, "/ by zero")
}

pub(crate) fn throw_out_of_bounds(thread: &mut Thread, [index, length, _]: Arguments) -> Result<Reply> {
    Err(thread.throw_index_out_of_bounds(index as i32, length as i32))
}

pub(crate) fn throw_class_cast(thread: &mut Thread, [found, wanted, _]: Arguments) -> Result<Reply> {
    // SAFETY: see the module.
    Err(thread.throw_class_cast(class_of(found), unsafe { at(wanted) }))
}

pub(crate) fn throw_array_store(thread: &mut Thread, [element, ..]: Arguments) -> Result<Reply> {
    throw!(thread, ArrayStore, "{}", class_of(element))
}
