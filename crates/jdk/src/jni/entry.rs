//! Plain Rust functions as entries of a C function table.
//!
//! A thread leaves native code on the way in and returns to it on the way out, unless it holds a critical array: then
//! it stays in the VM, where no pause can begin and so nothing moves.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};

use tenure_classfile::Name;
use tenure_heap::RootSlot;
use tenure_runtime::thread::{ScopeMark, WEAK_TAG};
use tenure_runtime::{Class, Field, Handle, Method, Result, Thread, throw};

use super::check;

/// A `JNIEnv *`. Only the calling thread's own is valid, so the functions ignore it.
pub(crate) type Env = *mut c_void;

/// A `jobject` of any kind.
pub(crate) type Reference = usize;

/// The address of a C function.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Entry(usize);

impl Entry {
    pub const RESERVED: Entry = Entry(0);

    pub fn of(function: *const ()) -> Entry {
        Entry(function.expose_provenance())
    }
}

thread_local! {
    /// How many critical arrays the thread holds.
    pub(super) static CRITICAL_DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// Runs `work` in the VM.
///
/// # Safety
/// The calling thread is attached, and is running native code.
#[inline]
pub(crate) unsafe fn in_vm<R>(work: impl FnOnce(&mut Thread) -> R) -> R {
    // SAFETY: the frames that borrowed the thread are suspended in the native call.
    let Some(thread) = (unsafe { Thread::current().as_mut() }) else {
        super::exceptions::die("a JNI function was called by a thread that is not attached to the VM")
    };
    if thread.mutator.is_native() {
        thread.mutator.leave_native();
    }
    let result = work(thread);
    if CRITICAL_DEPTH.get() == 0 {
        thread.leave_for_c();
    }
    result
}

/// As [`in_vm`], and frees the local references that `work` made, but for its result.
///
/// # Safety
/// As for [`in_vm`].
#[inline]
pub(crate) unsafe fn enter<R: IntoC>(work: impl FnOnce(&mut Thread) -> Result<R>) -> R::Raw {
    let scoped = |thread: &mut Thread| {
        let scope = thread.open_scope();
        work(thread).unwrap_or(R::FAILURE).into_c(thread, scope)
    };
    // SAFETY: the caller's promise.
    unsafe { in_vm(scoped) }
}

/// A parameter.
pub(crate) trait FromC: Sized {
    type Raw;

    /// # Safety
    /// `raw` is what JNI requires of an argument of this type.
    unsafe fn from_c(thread: &mut Thread, raw: Self::Raw) -> Result<Self>;
}

/// A result.
pub(crate) trait IntoC {
    type Raw;

    /// What the function returns when it throws.
    const FAILURE: Self;

    /// Closes `scope`, which a reference outlives.
    fn into_c(self, thread: &Thread, scope: ScopeMark) -> Self::Raw;
}

/// A `jint` that is zero for success.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub i32);

impl Status {
    pub const OK: Status = Status(0);
    pub const ERROR: Status = Status(-1);
    pub const DETACHED: Status = Status(-2);
    pub const WRONG_VERSION: Status = Status(-3);
    pub const EXISTS: Status = Status(-5);
}

/// Types that C and Rust represent alike.
macro_rules! unchanged {
    ($($(<$parameter:ident>)? ($type:ty) = $failure:expr),* $(,)?) => {$(
        impl$(<$parameter>)? FromC for $type {
            type Raw = Self;

            #[inline]
            unsafe fn from_c(_: &mut Thread, raw: Self) -> Result<Self> {
                Ok(raw)
            }
        }

        impl$(<$parameter>)? IntoC for $type {
            type Raw = Self;
            const FAILURE: Self = $failure;

            #[inline]
            fn into_c(self, thread: &Thread, scope: ScopeMark) -> Self {
                thread.close_scope(scope);
                self
            }
        }
    )*};
}

unchanged! {
    (()) = (), (i8) = 0, (u8) = 0, (u64) = 0, (u16) = 0, (i16) = 0, (i32) = 0, (i64) = 0, (f32) = 0.0, (f64) = 0.0, (usize) = 0,
    (Status) = Status::ERROR, (Option<&'static Method>) = None, (Option<&'static Field>) = None,
    <T>(*mut T) = std::ptr::null_mut(), <T>(*const T) = std::ptr::null(),
}

impl FromC for bool {
    type Raw = u8;

    #[inline]
    unsafe fn from_c(_: &mut Thread, raw: u8) -> Result<bool> {
        Ok(raw != 0)
    }
}

impl IntoC for bool {
    type Raw = bool;
    const FAILURE: bool = false;

    #[inline]
    fn into_c(self, thread: &Thread, scope: ScopeMark) -> bool {
        thread.close_scope(scope);
        self
    }
}

impl FromC for Option<Handle> {
    type Raw = Reference;

    #[inline(always)]
    unsafe fn from_c(thread: &mut Thread, raw: Reference) -> Result<Self> {
        // SAFETY: a reference is null or the address of a root, and is tagged if that is weak.
        let object = unsafe {
            match raw & WEAK_TAG {
                0 => Handle::of_slot(std::ptr::with_exposed_provenance_mut(raw)),
                _ => thread.load_root(RootSlot::from_address(raw - WEAK_TAG)),
            }
        };
        check::require(
            thread,
            || object.is_some() || raw == 0 || raw & WEAK_TAG != 0,
            "Bad global or local ref passed to JNI",
        );
        Ok(object)
    }
}

impl IntoC for Option<Handle> {
    type Raw = Option<Handle>;
    const FAILURE: Self = None;

    #[inline]
    fn into_c(self, thread: &Thread, scope: ScopeMark) -> Self {
        let object = self.map(|handle| thread.get(handle));
        thread.close_scope(scope);
        object.map(|object| thread.handle(object))
    }
}

impl FromC for Option<Name<'static>> {
    type Raw = *const c_char;

    unsafe fn from_c(_: &mut Thread, raw: *const c_char) -> Result<Self> {
        // SAFETY: it is a C string, which outlasts the call; no function keeps it.
        Ok((!raw.is_null()).then(|| Name(unsafe { CStr::from_ptr(raw) }.to_bytes())))
    }
}

impl FromC for Option<&'static Class> {
    type Raw = Reference;

    #[inline]
    unsafe fn from_c(thread: &mut Thread, raw: Reference) -> Result<Self> {
        // SAFETY: the caller's promise.
        let mirror = unsafe { Option::<Handle>::from_c(thread, raw) }?;
        Ok(mirror.inspect(|&mirror| check::mirror(thread, mirror)).map(|mirror| thread.class_in(mirror)))
    }
}

/// Parameters for which null throws `NullPointerException`.
macro_rules! not_null {
    ($($type:ty),*) => {$(
        impl FromC for $type {
            type Raw = <Option<$type> as FromC>::Raw;

            #[inline]
            unsafe fn from_c(thread: &mut Thread, raw: Self::Raw) -> Result<Self> {
                // SAFETY: the caller's promise.
                unsafe { Option::from_c(thread, raw) }?.map_or_else(|| throw!(thread, NullPointer), Ok)
            }
        }
    )*};
}

not_null!(Handle, &'static Class, &'static Method, &'static Field, Name<'static>);

/// What a function may return in its `Ok`: any [`IntoC`], or a reference that is known not to be null.
pub(crate) trait Outcome {
    type Returned: IntoC;

    fn returned(self) -> Self::Returned;
}

impl<T: IntoC> Outcome for T {
    type Returned = T;

    #[inline]
    fn returned(self) -> T {
        self
    }
}

impl Outcome for Handle {
    type Returned = Option<Handle>;

    #[inline]
    fn returned(self) -> Option<Handle> {
        Some(self)
    }
}

/// A function that [`entry`] can wrap.
pub(crate) trait Function<Parameters, const IS_CLEANUP: bool> {
    const ADDRESS: *const ();
}

/// The C function for a Rust one such as `fn(&mut Thread, Handle, i32) -> Result<bool>`, or a closure that captures
/// nothing. Its first parameter is a `JNIEnv *`.
pub(crate) fn entry<F: Function<Parameters, false>, Parameters>(_function: F) -> Entry {
    Entry::of(F::ADDRESS)
}

/// As [`entry`], for a function that may be called while an exception is pending or a critical array is held.
pub(super) fn cleanup<F: Function<Parameters, true>, Parameters>(_function: F) -> Entry {
    Entry::of(F::ADDRESS)
}

macro_rules! arities {
    ($($thunk:ident($($parameter:ident $name:ident),*))*) => {$(
        unsafe extern "C" fn $thunk<F, R: Outcome, $($parameter: FromC,)* const IS_CLEANUP: bool>(
            env: Env,
            $($name: $parameter::Raw),*
        ) -> <R::Returned as IntoC>::Raw
        where
            F: Copy + Fn(&mut Thread, $($parameter),*) -> Result<R>,
        {
            const { assert!(size_of::<F>() == 0) };
            // SAFETY: `entry` was given an `F`, which is `Copy` and has no size. The rest is JNI's contract.
            unsafe {
                enter(|thread| {
                    check::call(thread, env, IS_CLEANUP);
                    $(let $name = $parameter::from_c(thread, $name)?;)*
                    std::mem::zeroed::<F>()(thread, $($name),*).map(R::returned)
                })
            }
        }

        impl<F, R: Outcome, $($parameter: FromC,)* const IS_CLEANUP: bool> Function<($($parameter,)*), IS_CLEANUP> for F
        where
            F: Copy + Fn(&mut Thread, $($parameter),*) -> Result<R>,
        {
            const ADDRESS: *const () = $thunk::<F, R, $($parameter,)* IS_CLEANUP> as *const ();
        }
    )*};
}

arities! {
    thunk0()
    thunk1(A a)
    thunk2(A a, B b)
    thunk3(A a, B b, C c)
    thunk4(A a, B b, C c, D d)
    thunk5(A a, B b, C c, D d, E e)
    thunk6(A a, B b, C c, D d, E e, G g)
}

/// Writes to an optional output parameter.
pub(crate) fn put<T>(place: *mut T, value: T) {
    if !place.is_null() {
        // SAFETY: JNI's contract.
        unsafe { place.write(value) }
    }
}

/// The `count` elements that the caller passed at `start`.
pub(crate) fn passed<'a, T>(start: *const T, count: i32) -> &'a [T] {
    // SAFETY: JNI's contract.
    if count > 0 { unsafe { std::slice::from_raw_parts(start, count as usize) } } else { &[] }
}

/// Room for `count` elements, for `free` to give back. Never null, even for none.
pub(super) fn allocate<T>(thread: &mut Thread, count: usize) -> Result<*mut T> {
    let bytes = (count * size_of::<T>()).max(1);
    // SAFETY: always sound.
    match unsafe { libc::malloc(bytes) } {
        memory if memory.is_null() => throw!(thread, OutOfMemory, "Unable to allocate {bytes} bytes of native memory"),
        memory => Ok(memory.cast()),
    }
}
