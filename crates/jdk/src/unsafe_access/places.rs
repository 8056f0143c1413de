//! Reading, writing and exchanging one value.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicI64, fence};

use tenure_heap::Obj;
use tenure_runtime::native::Builtin;
use tenure_runtime::{Handle, Result, Thread, builtin, known};

use super::This;

pub(super) fn builtin(name: &str) -> Option<Builtin> {
    macro_rules! accessors {
        ($($java:literal $type:ty),*) => {
            match name {
                $(concat!("get", $java) => builtin!(get::<$type, false>),
                concat!("put", $java) => builtin!(put::<$type, false>),
                concat!("get", $java, "Volatile") => builtin!(get::<$type, true>),
                concat!("put", $java, "Volatile") => builtin!(put::<$type, true>),)*
                _ => return None,
            }
        };
    }
    Some(match name {
        "compareAndSetInt" => builtin!(compare_and_set::<i32>),
        "compareAndSetLong" => builtin!(compare_and_set::<i64>),
        "compareAndSetReference" => builtin!(compare_and_set::<Option<Handle>>),
        "compareAndExchangeInt" => builtin!(compare_and_exchange::<i32>),
        "compareAndExchangeLong" => builtin!(compare_and_exchange::<i64>),
        "compareAndExchangeReference" => builtin!(compare_and_exchange::<Option<Handle>>),
        _ => accessors!(
            "Boolean" bool, "Byte" i8, "Char" u16, "Short" i16, "Int" i32, "Long" i64, "Float" f32, "Double" f64,
            "Reference" Option<Handle>
        ),
    })
}

/// Good until the next safepoint.
#[derive(Clone, Copy)]
pub(super) struct Place<'t> {
    object: Option<Obj<'t>>,
    offset: usize,
}

impl<'t> Place<'t> {
    pub fn new(thread: &'t Thread, object: Option<Handle>, offset: i64) -> Place<'t> {
        Place { object: object.map(|object| thread.get(object)), offset: offset as usize }
    }

    pub fn pointer<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(
            self.object.map_or(0, |object| object.address().0).wrapping_add(self.offset),
        )
    }

    fn holder(self) -> Obj<'t> {
        self.object.expect("Unsafe was asked for a reference outside the heap")
    }
}

trait Held: Copy {
    /// # Safety
    /// The place holds a value of this type.
    unsafe fn read(thread: &Thread, place: Place<'_>) -> Self;

    /// # Safety
    /// As for [`Held::read`].
    unsafe fn write(self, thread: &Thread, place: Place<'_>);
}

trait Exchanged: Held {
    /// What the place held, and whether that was `expected`.
    ///
    /// # Safety
    /// As for [`Held::read`], and the place is aligned.
    unsafe fn exchange(thread: &Thread, place: Place<'_>, expected: Self, new: Self) -> (Self, bool);
}

/// One access of the full width, at any alignment.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Unaligned<T>(T);

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Held for $type {
            unsafe fn read(_: &Thread, place: Place<'_>) -> Self {
                // SAFETY: the caller's promise.
                unsafe { place.pointer::<Unaligned<Self>>().read_volatile().0 }
            }

            unsafe fn write(self, _: &Thread, place: Place<'_>) {
                // SAFETY: the caller's promise.
                unsafe { place.pointer::<Unaligned<Self>>().write_volatile(Unaligned(self)) }
            }
        }
    )*};
}

numbers!(i8, u16, i16, i32, i64, f32, f64);

impl Held for bool {
    unsafe fn read(thread: &Thread, place: Place<'_>) -> bool {
        // SAFETY: the caller's promise.
        unsafe { i8::read(thread, place) != 0 }
    }

    unsafe fn write(self, thread: &Thread, place: Place<'_>) {
        // SAFETY: the caller's promise.
        unsafe { i8::from(self).write(thread, place) }
    }
}

impl Held for Option<Handle> {
    unsafe fn read(thread: &Thread, place: Place<'_>) -> Self {
        let (mutator, is_referent) = (&thread.mutator, place.offset == known().reference.referent.bytes());
        // SAFETY: the caller's promise. Keeping alive what is not in fact a referent does no harm.
        let object = unsafe {
            if is_referent {
                mutator.load_referent(place.holder(), place.offset)
            } else {
                mutator.load(place.holder(), place.offset)
            }
        };
        object.map(|object| thread.handle(object))
    }

    unsafe fn write(self, thread: &Thread, place: Place<'_>) {
        // SAFETY: the caller's promise.
        unsafe { thread.mutator.store(place.holder(), place.offset, self.map(|value| thread.get(value))) }
    }
}

macro_rules! atomics {
    ($($type:ty: $atomic:ty),*) => {$(
        impl Exchanged for $type {
            unsafe fn exchange(_: &Thread, place: Place<'_>, expected: Self, new: Self) -> (Self, bool) {
                // SAFETY: the caller's promise.
                let outcome = unsafe { <$atomic>::from_ptr(place.pointer()) }.compare_exchange(expected, new, SeqCst, SeqCst);
                (outcome.unwrap_or_else(|found| found), outcome.is_ok())
            }
        }
    )*};
}

atomics!(i32: AtomicI32, i64: AtomicI64);

impl Exchanged for Option<Handle> {
    unsafe fn exchange(thread: &Thread, place: Place<'_>, expected: Self, new: Self) -> (Self, bool) {
        let [expected, new] = [expected, new].map(|value| value.map(|value| thread.get(value)));
        // SAFETY: the caller's promise.
        let found = unsafe { thread.mutator.compare_exchange(place.holder(), place.offset, expected, new) };
        (found.map(|found| thread.handle(found)), found == expected)
    }
}

fn get<T: Held, const IS_VOLATILE: bool>(
    thread: &mut Thread,
    _: This,
    object: Option<Handle>,
    offset: i64,
) -> Result<T> {
    // SAFETY: the Java caller vouches for the place.
    let value = unsafe { T::read(thread, Place::new(thread, object, offset)) };
    if IS_VOLATILE {
        fence(Acquire);
    }
    Ok(value)
}

fn put<T: Held, const IS_VOLATILE: bool>(
    thread: &mut Thread,
    _: This,
    object: Option<Handle>,
    offset: i64,
    value: T,
) -> Result<()> {
    fence(Release);
    // SAFETY: the Java caller vouches for the place.
    unsafe { value.write(thread, Place::new(thread, object, offset)) };
    if IS_VOLATILE {
        fence(SeqCst);
    }
    Ok(())
}

fn compare_and_set<T: Exchanged>(
    thread: &mut Thread,
    _: This,
    object: Option<Handle>,
    offset: i64,
    expected: T,
    new: T,
) -> Result<bool> {
    // SAFETY: the Java caller vouches for the place.
    Ok(unsafe { T::exchange(thread, Place::new(thread, object, offset), expected, new) }.1)
}

fn compare_and_exchange<T: Exchanged>(
    thread: &mut Thread,
    _: This,
    object: Option<Handle>,
    offset: i64,
    expected: T,
    new: T,
) -> Result<T> {
    // SAFETY: the Java caller vouches for the place.
    Ok(unsafe { T::exchange(thread, Place::new(thread, object, offset), expected, new) }.0)
}
