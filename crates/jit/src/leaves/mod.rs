//! Functions that compiled code calls directly. None reaches a safepoint, so their objects stay where they are.

pub mod big;
pub mod codes;
pub mod crypto;
pub mod text;

use tenure_engine::class_with_id;
use tenure_heap::Obj;
use tenure_runtime::class::{Form, rows};
use tenure_runtime::{Class, Method, Thread};

/// What a leaf answers for arguments that it leaves to the Java method, such as those that make it throw.
pub const REFUSED: i32 = i32::MIN;

type Array<'a> = Option<Obj<'a>>;

/// `count` values of type `T` from the one at `start`, if the array has them. `per_value` elements make one value.
///
/// Another thread may write the elements meanwhile. That is a race in the Java program, and the leaves only ever use
/// what they read as data.
fn window<T>(array: Array<'_>, start: i32, count: i32, per_value: usize) -> Option<*mut [T]> {
    let (array, start, count) = (array?, usize::try_from(start).ok()?, usize::try_from(count).ok()?);
    let is_inside = (start + count) * per_value <= array.array_length() as usize;
    is_inside.then(|| std::ptr::slice_from_raw_parts_mut(array.array_data::<T>().wrapping_add(start), count))
}

fn elements<'a, T>(array: Array<'a>, start: i32, count: i32) -> Option<&'a [T]> {
    // SAFETY: the window is within the array, whose type the method's descriptor gives.
    window(array, start, count, 1).map(|window| unsafe { &*window })
}

fn whole<T>(array: Array<'_>) -> Option<&[T]> {
    elements(array, 0, array?.array_length() as i32)
}

pub extern "C" fn float_remainder(dividend: f32, divisor: f32) -> f32 {
    dividend % divisor
}

pub extern "C" fn double_remainder(dividend: f64, divisor: f64) -> f64 {
    tenure_engine::interpreter::value::remainder(dividend, divisor)
}

pub extern "C" fn is_subtype(class: u32, other: u32) -> i32 {
    class_with_id(class).is_subtype_of(class_with_id(other)).into()
}

#[repr(i32)]
pub enum Sort {
    Class,
    Interface,
    Array,
    Primitive,
}

/// The sort that a method of `java.lang.Class` asks about.
pub fn sort_named(question: &[u8]) -> Sort {
    match question {
        b"isInterface" => Sort::Interface,
        b"isArray" => Sort::Array,
        _ => Sort::Primitive,
    }
}

pub extern "C" fn sort_of(class: &Class) -> Sort {
    match class.form {
        Form::File(_) if class.is_interface() => Sort::Interface,
        Form::File(_) => Sort::Class,
        Form::Array(_) => Sort::Array,
        Form::Primitive(_) => Sort::Primitive,
    }
}

pub extern "C" fn modifiers(class: &'static Class) -> u32 {
    class.modifiers().into()
}

/// The id of what `Class.getSuperclass` gives, or zero.
pub extern "C" fn superclass_of(class: &Class) -> u32 {
    class.super_class.filter(|_| !class.is_interface()).map_or(0, |parent| parent.id.get())
}

/// The id of the class of its arrays, if they hold references and there has been one; otherwise zero.
pub extern "C" fn reference_array_of(component: &'static Class) -> u32 {
    component.peek_array_class().filter(|_| !component.is_primitive()).map_or(0, |array| array.id.get())
}

pub extern "C" fn identity_hash(thread: &Thread, object: Obj<'_>) -> u32 {
    thread.identity_hash(object)
}

/// Zero if there is something to throw. The library's method then copies again whatever has been copied.
pub extern "C" fn copy_any(thread: &Thread, source: Obj<'_>, from: i32, target: Obj<'_>, to: i32, count: i32) -> i32 {
    (thread.try_array_copy(source, from, target, to, count)
        || copy_checking(thread, (source, from), (target, to), count).is_some())
    .into()
}

/// Between arrays of references whose classes differ, so that each element has to be checked.
#[inline(never)]
fn copy_checking(
    thread: &Thread,
    (source, from): (Obj<'_>, i32),
    (target, to): (Obj<'_>, i32),
    count: i32,
) -> Option<()> {
    let component = |array: Obj<'_>, start: i32| {
        let component = rows::class(array.shape()).component().filter(|it| !it.is_primitive())?;
        window::<u32>(Some(array), start, count, 1).map(|_| component)
    };
    let (_, wanted) = component(source, from).zip(component(target, to))?;
    // SAFETY: `component` has checked that each holds references, and has its range.
    unsafe { thread.copy_checking_each((source, from as u32), (target, to as u32), count as u32, wanted) }.then_some(())
}

/// # Safety
/// Both are arrays of one class, which holds references, and have that many elements.
pub unsafe extern "C" fn copy_references(thread: &Thread, source: Obj<'_>, target: Obj<'_>, count: u32) {
    // SAFETY: the caller's promise.
    unsafe { thread.mutator.copy_elements(source, 0, target, 0, count) }
}

/// The method that a call of `resolved` selects, or null if that throws.
pub extern "C" fn select(class: u32, resolved: &'static Method) -> Option<&'static Method> {
    class_with_id(class).try_select(resolved).filter(|selected| !selected.access.is_abstract())
}

/// # Safety
/// Both ranges are within arrays of primitives.
pub unsafe extern "C" fn copy_bytes(source: *const u8, from: usize, target: *mut u8, to: usize, count: usize) {
    // SAFETY: the caller's promise.
    unsafe { target.add(to).copy_from(source.add(from), count) }
}

#[inline]
fn first_difference(one: &[u8], other: &[u8]) -> Option<usize> {
    let common = one.len().min(other.len());
    let (one, other) = (&one[..common], &other[..common]);
    let Some(last) = common.checked_sub(8) else { return one.iter().zip(other).position(|(a, b)| a != b) };
    let alike = one.as_chunks::<32>().0.iter().zip(other.as_chunks::<32>().0).take_while(|(a, b)| a == b).count() * 32;
    let word = |bytes: &[u8], start: usize| bytes[start..].first_chunk().map_or(0, |&word| u64::from_le_bytes(word));
    // The last word overlaps the one before it.
    (alike..common).step_by(8).map(|start| start.min(last)).find_map(|start| {
        let difference = word(one, start) ^ word(other, start);
        (difference != 0).then(|| start + difference.trailing_zeros() as usize / 8)
    })
}

/// `ArraysSupport.vectorizedMismatch`, which may leave a tail unchecked and says how much: here, none.
///
/// # Safety
/// Both ranges are readable.
pub unsafe extern "C" fn mismatch(one: usize, from: usize, other: usize, to: usize, count: i32, scale: i32) -> i32 {
    let bytes = |address: usize| {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address), (count as usize) << scale) }
    };
    if count <= 0 {
        return !0;
    }
    first_difference(bytes(one.wrapping_add(from)), bytes(other.wrapping_add(to)))
        .map_or(!0, |place| (place >> scale) as i32)
}
