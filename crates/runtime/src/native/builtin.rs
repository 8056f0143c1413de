//! Plain Rust functions as native methods.

use crate::{Class, Handle, Result, Thread, Value, throw};

/// A native method of the VM's own. It takes what [`super::call`] takes, and is as unsafe to call.
pub type Builtin = unsafe fn(&mut Thread, *mut u64) -> Result<u64>;

/// The [`Builtin`] for a function or a closure that captures nothing, such as
/// `fn(&mut Thread, this: Handle, count: i32) -> Result<bool>`. Its parameters are the Java method's, or the first few.
#[macro_export]
macro_rules! builtin {
    ($function:expr) => {{
        unsafe fn adapter(thread: &mut $crate::Thread, arguments: *mut u64) -> $crate::Result<u64> {
            let function = $function;
            // SAFETY: the function is listed under a method that has these parameters.
            unsafe { $crate::native::NativeFunction::invoke(function, thread, arguments) }
        }
        adapter as $crate::native::Builtin
    }};
}

/// A parameter of a builtin.
pub trait Argument: Sized {
    /// # Safety
    /// `slot` holds an argument of this type, and is a root if that is a reference.
    unsafe fn read(thread: &mut Thread, slot: *mut u64) -> Result<Self>;
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            #[inline]
            unsafe fn read(_: &mut Thread, slot: *mut u64) -> Result<Self> {
                // SAFETY: the caller's promise.
                Ok(Value::Long(unsafe { slot.read() } as i64).into())
            }
        }
    )*};
}

numbers!(bool, i8, u16, i16, i32, i64, f32, f64);

impl Argument for Option<Handle> {
    #[inline]
    unsafe fn read(_: &mut Thread, slot: *mut u64) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe { Handle::of_slot(slot.cast()) })
    }
}

/// Null throws `NullPointerException`.
impl Argument for Handle {
    #[inline]
    unsafe fn read(thread: &mut Thread, slot: *mut u64) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Handle::of_slot(slot.cast()) }.map_or_else(|| throw!(thread, NullPointer), Ok)
    }
}

/// A `Class`, which the argument keeps loaded. Null throws `NullPointerException`.
impl Argument for &'static Class {
    #[inline]
    unsafe fn read(thread: &mut Thread, slot: *mut u64) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Handle::read(thread, slot) }.map(|mirror| thread.class_in(mirror))
    }
}

/// A function that [`builtin!`] can wrap.
pub trait NativeFunction<Parameters> {
    /// # Safety
    /// `arguments` holds one word for each parameter, as [`Argument::read`] asks.
    unsafe fn invoke(self, thread: &mut Thread, arguments: *mut u64) -> Result<u64>;
}

macro_rules! arities {
    ($(($($parameter:ident $name:ident $index:literal),*))*) => {$(
        impl<Function, Returned, $($parameter),*> NativeFunction<($($parameter,)*)> for Function
        where
            Function: FnOnce(&mut Thread, $($parameter),*) -> Result<Returned>,
            Returned: Into<Value>,
            $($parameter: Argument,)*
        {
            #[inline]
            unsafe fn invoke(self, thread: &mut Thread, _arguments: *mut u64) -> Result<u64> {
                // SAFETY: the caller's promise.
                $(let $name = unsafe { $parameter::read(thread, _arguments.add($index)) }?;)*
                self(thread, $($name),*).map(|result| thread.word(result.into()))
            }
        }
    )*};
}

arities! {
    ()
    (A a 0)
    (A a 0, B b 1)
    (A a 0, B b 1, C c 2)
    (A a 0, B b 1, C c 2, D d 3)
    (A a 0, B b 1, C c 2, D d 3, E e 4)
    (A a 0, B b 1, C c 2, D d 3, E e 4, F f 5)
    (A a 0, B b 1, C c 2, D d 3, E e 4, F f 5, G g 6)
    (A a 0, B b 1, C c 2, D d 3, E e 4, F f 5, G g 6, H h 7)
}
