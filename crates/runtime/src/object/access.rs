//! Typed access to fields and array elements, through the heap's barriers.
//!
//! An [`Offset`] is used only on instances of the class it was found in, and elements are accessed only as their own
//! type. That holds because the callers are the library's natives, whose arguments the verifier has typed; debug builds
//! check what they can. Array indices are always checked.

use std::marker::PhantomData;
use std::sync::atomic::{Ordering, fence};

use tenure_classfile::descriptor::Kind;
use tenure_heap::{Obj, header};

use crate::{Field, Handle, Thread, Value};

/// Where a field of type `T` lies in an object.
pub struct Offset<T>(u32, PhantomData<fn(T) -> T>);

impl<T> Clone for Offset<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Offset<T> {}

impl<T: Stored> Offset<T> {
    /// `None` if the field is of another type.
    pub fn of(field: &Field) -> Option<Offset<T>> {
        (field.kind == T::KIND).then_some(Offset(field.offset, PhantomData))
    }

    pub fn bytes(self) -> usize {
        self.0 as usize
    }
}

/// What a field or an element can hold.
pub trait Stored: Copy {
    const KIND: Kind;

    /// # Safety
    /// `object` has a field of this type at `offset`.
    unsafe fn load(thread: &Thread, object: Obj<'_>, offset: usize) -> Self;

    /// # Safety
    /// As for `load`.
    unsafe fn store(self, thread: &Thread, object: Obj<'_>, offset: usize);
}

/// A type that needs no barrier, and of which any bits are a value.
pub trait Primitive: Stored {}

macro_rules! primitives {
    ($($type:ty = $kind:ident),*) => {$(
        impl Primitive for $type {}

        impl Stored for $type {
            const KIND: Kind = Kind::$kind;

            #[inline]
            unsafe fn load(_: &Thread, object: Obj<'_>, offset: usize) -> Self {
                // SAFETY: the caller's promise.
                unsafe { object.read(offset) }
            }

            #[inline]
            unsafe fn store(self, _: &Thread, object: Obj<'_>, offset: usize) {
                // SAFETY: the caller's promise.
                unsafe { object.write(offset, self) }
            }
        }
    )*};
}

primitives!(i8 = Byte, u8 = Byte, u16 = Char, i16 = Short, i32 = Int, i64 = Long, f32 = Float, f64 = Double);

impl Stored for bool {
    const KIND: Kind = Kind::Boolean;

    unsafe fn load(_: &Thread, object: Obj<'_>, offset: usize) -> bool {
        // SAFETY: the caller's promise.
        unsafe { object.read::<u8>(offset) != 0 }
    }

    unsafe fn store(self, _: &Thread, object: Obj<'_>, offset: usize) {
        // SAFETY: the caller's promise.
        unsafe { object.write(offset, self) }
    }
}

impl Stored for Option<Handle> {
    const KIND: Kind = Kind::Reference;

    #[inline]
    unsafe fn load(thread: &Thread, object: Obj<'_>, offset: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { thread.mutator.load(object, offset) }.map(|value| thread.handle(value))
    }

    #[inline]
    unsafe fn store(self, thread: &Thread, object: Obj<'_>, offset: usize) {
        // SAFETY: the caller's promise.
        unsafe { thread.mutator.store(object, offset, self.map(|value| thread.get(value))) }
    }
}

/// Metadata, in a `long` field that the VM has injected. The object keeps the metadata's class or loader alive.
impl<T> Stored for Option<&'static T> {
    const KIND: Kind = Kind::Long;

    #[inline]
    unsafe fn load(_: &Thread, object: Obj<'_>, offset: usize) -> Self {
        // SAFETY: the field holds zero, or what `store` put there.
        unsafe { object.read(offset) }
    }

    unsafe fn store(self, _: &Thread, object: Obj<'_>, offset: usize) {
        // SAFETY: the caller's promise.
        unsafe { object.write(offset, self) }
    }
}

/// Evaluates `$body` with `$type` as the Rust type that stands for `$kind`.
macro_rules! with_type {
    ($kind:expr, $type:ident => $body:expr) => {
        with_type!($kind, $type => $body; Boolean bool, Byte i8, Char u16, Short i16, Int i32, Long i64, Float f32, Double f64)
    };
    ($kind:expr, $type:ident => $body:expr; $($variant:ident $rust:ty),*) => {
        match $kind {
            $(Kind::$variant => { type $type = $rust; $body })*
            Kind::Reference | Kind::Void => { type $type = Option<Handle>; $body }
        }
    };
}

impl Thread {
    #[inline]
    pub fn load<T: Stored>(&self, object: Handle, field: Offset<T>) -> T {
        self.load_direct(self.get(object), field)
    }

    #[inline]
    pub fn load_direct<T: Stored>(&self, object: Obj<'_>, field: Offset<T>) -> T {
        debug_assert!(field.bytes() + T::KIND.size() <= self.mutator.heap().size_of(object));
        // SAFETY: the module's invariant.
        unsafe { T::load(self, object, field.bytes()) }
    }

    #[inline]
    pub fn store<T: Stored>(&self, object: Handle, field: Offset<T>, value: T) {
        self.store_direct(self.get(object), field, value);
    }

    #[inline]
    pub fn store_direct<T: Stored>(&self, object: Obj<'_>, field: Offset<T>, value: T) {
        debug_assert!(field.bytes() + T::KIND.size() <= self.mutator.heap().size_of(object));
        // SAFETY: the module's invariant.
        unsafe { value.store(self, object, field.bytes()) }
    }

    pub fn load_volatile<T: Stored>(&self, object: Handle, field: Offset<T>) -> T {
        let value = self.load(object, field);
        fence(Ordering::Acquire);
        value
    }

    pub fn store_volatile<T: Stored>(&self, object: Handle, field: Offset<T>, value: T) {
        fence(Ordering::Release);
        self.store(object, field, value);
        fence(Ordering::SeqCst);
    }

    /// Reads a field of any type. `holder` is an instance of its class or, if it is static, its class's mirror.
    #[inline]
    pub fn read_field(&self, holder: Handle, field: &Field) -> Value {
        with_type!(field.kind, T => self.load_volatile(holder, Offset::<T>(field.offset, PhantomData)).into())
    }

    /// As [`Thread::read_field`]. `value` is of the field's widened kind.
    pub fn write_field(&self, holder: Handle, field: &Field, value: Value) {
        with_type!(field.kind, T => self.store_volatile(holder, Offset::<T>(field.offset, PhantomData), value.into()));
    }

    #[inline]
    pub fn length(&self, array: Handle) -> usize {
        debug_assert!(self.class_of(array).is_array());
        self.get(array).array_length() as usize
    }

    #[inline]
    fn element_offset<T: Stored>(&self, array: Handle, index: usize) -> usize {
        debug_assert_eq!(self.class_of(array).component().map(|it| it.kind().size()), Some(T::KIND.size()));
        assert!(index < self.length(array));
        header::ARRAY_DATA_OFFSET + index * T::KIND.size()
    }

    #[inline]
    pub fn element<T: Stored>(&self, array: Handle, index: usize) -> T {
        // SAFETY: the index is checked, and the type is the module's invariant.
        unsafe { T::load(self, self.get(array), self.element_offset::<T>(array, index)) }
    }

    /// A reference is not checked against the array's component type.
    #[inline]
    pub fn set_element<T: Stored>(&self, array: Handle, index: usize, value: T) {
        // SAFETY: as in `element`.
        unsafe { value.store(self, self.get(array), self.element_offset::<T>(array, index)) }
    }

    fn element_kind(&self, array: Handle) -> Kind {
        self.class_of(array).component().expect("only an array has elements").kind()
    }

    /// Reads an element of any type.
    pub fn read_element(&self, array: Handle, index: usize) -> Value {
        with_type!(self.element_kind(array), T => self.element::<T>(array, index).into())
    }

    pub fn write_element(&self, array: Handle, index: usize, value: Value) {
        with_type!(self.element_kind(array), T => self.set_element::<T>(array, index, value.into()));
    }

    /// A copy of the elements.
    pub fn elements<T: Stored>(&self, array: Handle) -> Vec<T> {
        (0..self.length(array)).map(|index| self.element(array, index)).collect()
    }
}
