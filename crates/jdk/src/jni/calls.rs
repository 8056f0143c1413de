//! `Call...Method` and `NewObject`. Each comes in three forms: with `...`, with a `va_list` and with a `jvalue` array.

use smallvec::SmallVec;
use tenure_classfile::descriptor::{self, Kind};
use tenure_runtime::{Class, Handle, Method, Result, Thread, Value, throw};

use super::check;
use super::entry::{Entry, Env, FromC, IntoC, Reference, enter};
use super::variadic::{VaList, forward_variadic};

/// What a Java method can return.
pub(super) trait Returned: IntoC {
    fn of(value: Value) -> Self;
}

impl Returned for () {
    fn of(_: Value) {}
}

macro_rules! returned {
    ($($type:ty),*) => {$(
        impl Returned for $type {
            fn of(value: Value) -> Self {
                value.into()
            }
        }
    )*};
}

returned!(Option<Handle>, bool, i8, u16, i16, i32, i64, f32, f64);

/// The last parameter of a call.
trait Arguments {
    /// Returns the bits of each argument in turn, given its kind.
    ///
    /// # Safety
    /// The reader is asked for no more arguments than there are, and with the right kinds.
    unsafe fn reader(self) -> impl FnMut(Kind) -> u64;
}

impl Arguments for *const VaList {
    unsafe fn reader(self) -> impl FnMut(Kind) -> u64 {
        // SAFETY: the caller's promise. The copy leaves the caller's list as it was.
        let mut list = unsafe { self.read() };
        move |kind| {
            // SAFETY: the caller's promise.
            let bits = unsafe { list.next(kind.is_float_or_double()) };
            // C promotes a `float` to a `double`, and a `jboolean` to an `int`.
            match kind {
                Kind::Float => (f64::from_bits(bits) as f32).to_bits().into(),
                Kind::Boolean => u64::from(bits as u32 != 0),
                _ => bits,
            }
        }
    }
}

impl Arguments for *const u64 {
    unsafe fn reader(mut self) -> impl FnMut(Kind) -> u64 {
        // SAFETY: the caller's promise.
        move |_| unsafe {
            self = self.add(1);
            self.sub(1).read()
        }
    }
}

#[derive(Clone, Copy)]
enum Receiver {
    None,
    Exact(Handle),
    Virtual(Handle),
}

/// # Safety
/// `arguments` suit `method`.
unsafe fn call(
    thread: &mut Thread,
    receiver: Receiver,
    method: &'static Method,
    arguments: impl Arguments,
) -> Result<Value> {
    let mut values = SmallVec::<[Value; 8]>::new();
    if let Receiver::Exact(this) | Receiver::Virtual(this) = receiver {
        values.push(this.into());
    }
    check::method(thread, values.first().and_then(|this| this.reference()), method);
    // SAFETY: the caller's promise.
    let mut next = unsafe { arguments.reader() };
    for kind in descriptor::parameters(method.descriptor).map(Kind::of) {
        values.push(match kind {
            // SAFETY: as above.
            Kind::Reference => unsafe { Option::<Handle>::from_c(thread, next(kind) as Reference) }?.into(),
            _ => Value::from_bits(kind, next(kind)),
        });
    }
    invoke(thread, receiver, method, &values)
}

fn invoke(thread: &mut Thread, receiver: Receiver, method: &'static Method, values: &[Value]) -> Result<Value> {
    // Libraries call Java with an exception pending, although they should not. It must not look like the callee's.
    let pending = thread.take_exception();
    let result = match receiver {
        Receiver::Virtual(_) if method.is_virtual() => thread.call_virtual(method, values),
        _ if method.access.is_abstract() => throw!(thread, AbstractMethod, "{method:#}"),
        _ => thread.call(method, values),
    }?;
    pending.map(|exception| thread.throw_object(exception));
    Ok(result)
}

/// Defines a C function that is generic over its last parameter, and a function that lists its three forms.
macro_rules! family {
    ($entries:ident, $fixed:tt, $name:ident($thread:ident, $($parameter:ident: $type:ty),*; $arguments:ident) $body:block) => {
        unsafe extern "C" fn $name<R: Returned, A: Arguments>(
            env: Env,
            $($parameter: <$type as FromC>::Raw,)*
            $arguments: A,
        ) -> R::Raw {
            // SAFETY: JNI's contract.
            unsafe {
                enter(|$thread| {
                    check::call($thread, env, false);
                    $(let $parameter = <$type>::from_c($thread, $parameter)?;)*
                    $body.map(R::of)
                })
            }
        }

        pub(super) fn $entries<R: Returned>() -> [Entry; 3] {
            #[unsafe(naked)]
            unsafe extern "C" fn variadic<R: Returned>() {
                forward_variadic!($fixed, $name::<R, *const VaList>)
            }
            [variadic::<R> as _, $name::<R, *const VaList> as _, $name::<R, *const u64> as _].map(Entry::of)
        }
    };
}

family!(virtuals, 3, call_virtual(thread, this: Handle, method: &'static Method; arguments) {
    call(thread, Receiver::Virtual(this), method, arguments)
});

family!(nonvirtuals, 4, call_nonvirtual(thread, this: Handle, _class: Reference, method: &'static Method; arguments) {
    call(thread, Receiver::Exact(this), method, arguments)
});

family!(statics, 3, call_static(thread, _class: Reference, method: &'static Method; arguments) {
    call(thread, Receiver::None, method, arguments)
});

family!(constructors, 3, construct(thread, class: &'static Class, method: &'static Method; arguments) {
    let object = thread.instantiate(class)?;
    call(thread, Receiver::Exact(object), method, arguments).map(|_| object.into())
});
