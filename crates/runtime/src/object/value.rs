//! Values of any Java type, and calls from Rust into Java.

use smallvec::SmallVec;
use tenure_classfile::descriptor::Kind;

use crate::{Class, Handle, Method, Result, Thread, throw, vm};

/// What the operand stack can hold.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Void,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Reference(Option<Handle>),
}

/// A slice of [`Value`]s, from anything that converts to one.
#[macro_export]
macro_rules! args {
    ($($argument:expr),* $(,)?) => { &[$($crate::Value::from($argument)),*] };
}

impl Value {
    pub const NULL: Value = Value::Reference(None);

    pub fn kind(self) -> Kind {
        match self {
            Value::Void => Kind::Void,
            Value::Int(_) => Kind::Int,
            Value::Long(_) => Kind::Long,
            Value::Float(_) => Kind::Float,
            Value::Double(_) => Kind::Double,
            Value::Reference(_) => Kind::Reference,
        }
    }

    /// A number as a frame's word holds it; zero for anything else.
    #[inline]
    pub fn bits(self) -> u64 {
        match self {
            Value::Int(value) => i64::from(value) as u64,
            Value::Long(value) => value as u64,
            Value::Float(value) => value.to_bits().into(),
            Value::Double(value) => value.to_bits(),
            Value::Void | Value::Reference(_) => 0,
        }
    }

    /// The number of this kind in the low bits of `bits`. For a reference the result is null.
    #[inline]
    pub fn from_bits(kind: Kind, bits: u64) -> Value {
        match kind {
            Kind::Boolean => (bits as u8 != 0).into(),
            Kind::Byte => (bits as i8).into(),
            Kind::Char => (bits as u16).into(),
            Kind::Short => (bits as i16).into(),
            Kind::Int => Value::Int(bits as i32),
            Kind::Long => Value::Long(bits as i64),
            Kind::Float => Value::Float(f32::from_bits(bits as u32)),
            Kind::Double => Value::Double(f64::from_bits(bits)),
            Kind::Reference => Value::NULL,
            Kind::Void => Value::Void,
        }
    }

    #[inline]
    pub fn reference(self) -> Option<Handle> {
        match self {
            Value::Reference(object) => object,
            _ => None,
        }
    }
}

macro_rules! conversions {
    ($($type:ty: $variant:ident, $value:ident => $back:expr;)*) => {$(
        impl From<$type> for Value {
            #[inline]
            fn from(value: $type) -> Value {
                Value::$variant(value.into())
            }
        }

        /// The value is of this type's widened kind.
        impl From<Value> for $type {
            #[inline]
            fn from($value: Value) -> $type {
                $back
            }
        }
    )*};
}

conversions! {
    bool: Int, value => value.bits() & 1 != 0;
    i8: Int, value => value.bits() as i8;
    u16: Int, value => value.bits() as u16;
    i16: Int, value => value.bits() as i16;
    i32: Int, value => value.bits() as i32;
    i64: Long, value => value.bits() as i64;
    f32: Float, value => f32::from_bits(value.bits() as u32);
    f64: Double, value => f64::from_bits(value.bits());
    Option<Handle>: Reference, value => value.reference();
}

impl From<Handle> for Value {
    #[inline]
    fn from(object: Handle) -> Value {
        Value::Reference(Some(object))
    }
}

impl From<()> for Value {
    #[inline]
    fn from((): ()) -> Value {
        Value::Void
    }
}

impl Thread {
    /// The value as a frame's word holds it. A reference is good until the next safepoint.
    #[inline]
    pub fn word(&self, value: Value) -> u64 {
        match value {
            Value::Reference(object) => self.word_of(object),
            number => number.bits(),
        }
    }

    /// Calls exactly `method`, after initialising its class if it is static.
    pub fn call(&mut self, method: &'static Method, arguments: &[Value]) -> Result<Value> {
        debug_assert!(
            method.argument_kinds().map(Kind::widened).eq(arguments.iter().map(|it| it.kind())),
            "{method:?}"
        );
        if method.is_static() {
            method.class().initialize(self)?;
        }
        let words: SmallVec<[u64; 8]> = arguments.iter().map(|&argument| self.word(argument)).collect();
        let result = vm().engine.call(self, method, &words)?;
        Ok(match method.result {
            // SAFETY: the engine has just returned the reference.
            Kind::Reference => unsafe { self.handle_of_word(result) }.into(),
            kind => Value::from_bits(kind, result),
        })
    }

    /// Calls the method that the first argument's class selects for `resolved`.
    pub fn call_virtual(&mut self, resolved: &'static Method, arguments: &[Value]) -> Result<Value> {
        let Some(receiver) = arguments[0].reference() else { return throw!(self, NullPointer) };
        let selected = self.class_of(receiver).select(self, resolved)?;
        self.call(selected, arguments)
    }

    /// Calls a method that `class` declares. For the library's own methods, where the call is too rare to cache.
    pub fn call_named(
        &mut self,
        class: &'static Class,
        name: &str,
        descriptor: &str,
        arguments: &[Value],
    ) -> Result<Value> {
        match class.methods.named(name, descriptor) {
            Some(method) if method.is_virtual() => self.call_virtual(method, arguments),
            Some(method) => self.call(method, arguments),
            None => throw!(self, NoSuchMethod, "{class}.{name}{descriptor}"),
        }
    }

    /// `new`, with the constructor that has this descriptor.
    pub fn construct(&mut self, class: &'static Class, descriptor: &str, arguments: &[Value]) -> Result<Handle> {
        let object = self.instantiate(class)?;
        let arguments: SmallVec<[Value; 8]> = std::iter::once(object.into()).chain(arguments.iter().copied()).collect();
        self.call_named(class, "<init>", descriptor, &arguments).map(|_| object)
    }
}
