//! Rust functions as the C functions that the JDK's libraries import.

use std::ffi::{CStr, c_char};

use tenure_classfile::Name;
use tenure_runtime::{Class, Handle, Result, Thread, throw};

/// Exports functions whose first C parameter is the `JNIEnv`. The body runs in the VM and gives a `Result`; after an
/// exception, C sees zero.
macro_rules! jvm {
    ($($(#[$about:meta])* fn $name:ident($thread:pat_param $(, $parameter:ident: $type:ty)* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$about])*
        #[unsafe(no_mangle)]
        #[allow(unused_parens)]
        unsafe extern "C" fn $name(
            env: *mut std::ffi::c_void,
            $($parameter: <$type as $crate::export::FromC>::C),*
        ) -> <($($result)?) as $crate::export::ToC>::C {
            #[allow(clippy::too_many_arguments)]
            fn body($thread: &mut tenure_runtime::Thread, $($parameter: $type),*) -> tenure_runtime::Result<($($result)?)> $body
            let run = |thread: &mut tenure_runtime::Thread| -> tenure_runtime::Result<_> {
                // SAFETY: the JDK passes what `jvm.h` declares, and the parameters' types follow it.
                $(let $parameter = unsafe { $crate::export::FromC::from_c(thread, $parameter) }?;)*
                body(thread, $($parameter),*).map(|result| $crate::export::ToC::to_c(result, thread))
            };
            // SAFETY: native code passes its own thread's environment.
            unsafe { tenure_runtime::Thread::enter_from_native(env, run) }.unwrap_or_default()
        }
    )*};
}

/// Runs `work` in the VM, for an exported function that is given no `JNIEnv`.
///
/// # Safety
/// The caller is native code on an attached thread.
pub(crate) unsafe fn in_vm<R>(work: impl FnOnce(&mut Thread) -> R) -> R {
    // SAFETY: the caller's promise.
    unsafe { Thread::enter_from_native((*Thread::current()).jni_env(), work) }
}

/// A parameter of an exported function.
pub(crate) trait FromC: Sized {
    type C;

    /// # Safety
    /// `value` is valid for its C type until the exported function returns.
    unsafe fn from_c(thread: &mut Thread, value: Self::C) -> Result<Self>;
}

/// The result of an exported function.
pub(crate) trait ToC {
    type C: Default;

    fn to_c(self, thread: &Thread) -> Self::C;
}

/// A reference that the function has no use for, such as a static method's class.
pub(crate) struct Unused;

impl FromC for Unused {
    type C = usize;

    unsafe fn from_c(_: &mut Thread, _: usize) -> Result<Self> {
        Ok(Unused)
    }
}

macro_rules! unchanged {
    ($($type:ty),*) => {$(
        impl FromC for $type {
            type C = $type;

            unsafe fn from_c(_: &mut Thread, value: $type) -> Result<Self> {
                Ok(value)
            }
        }

        impl ToC for $type {
            type C = $type;

            fn to_c(self, _: &Thread) -> $type {
                self
            }
        }
    )*};
}

unchanged!((), u8, i32, i64, u64, f32, f64, *const u8);

impl FromC for bool {
    type C = u8;

    unsafe fn from_c(_: &mut Thread, value: u8) -> Result<Self> {
        Ok(value != 0)
    }
}

impl ToC for bool {
    type C = u8;

    fn to_c(self, _: &Thread) -> u8 {
        self.into()
    }
}

impl FromC for Option<Handle> {
    type C = usize;

    unsafe fn from_c(thread: &mut Thread, value: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe { thread.decode_jni(value) }.map(|object| thread.handle(object)))
    }
}

/// Null throws `NullPointerException`.
impl FromC for Handle {
    type C = usize;

    unsafe fn from_c(thread: &mut Thread, value: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Option::<Handle>::from_c(thread, value) }?.map_or_else(|| throw!(thread, NullPointer), Ok)
    }
}

/// Null throws `NullPointerException`.
impl FromC for &'static Class {
    type C = usize;

    unsafe fn from_c(thread: &mut Thread, value: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Handle::from_c(thread, value) }.map(|mirror| thread.class_in(mirror))
    }
}

/// A C string of modified UTF-8, or null.
impl FromC for Option<Name<'_>> {
    type C = *const c_char;

    unsafe fn from_c(_: &mut Thread, value: *const c_char) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok((!value.is_null()).then(|| Name(unsafe { CStr::from_ptr(value) }.to_bytes())))
    }
}

/// C gets a local reference of its own, which it may delete.
impl ToC for Handle {
    type C = usize;

    fn to_c(self, thread: &Thread) -> usize {
        thread.handle(thread.get(self)).as_ptr().expose_provenance()
    }
}

impl ToC for &'static Class {
    type C = usize;

    fn to_c(self, thread: &Thread) -> usize {
        thread.pin(self).as_ptr().expose_provenance()
    }
}

impl<T: ToC<C = usize>> ToC for Option<T> {
    type C = usize;

    fn to_c(self, thread: &Thread) -> usize {
        self.map_or(0, |object| object.to_c(thread))
    }
}
