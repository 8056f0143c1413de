//! `Method.invoke` and `Constructor.newInstance`, until the library has generated an accessor.

use tenure_classfile::descriptor::Kind;
use tenure_runtime::known::Reference;
use tenure_runtime::{Class, Fault, Handle, Method, Result, Thread, Thrown, Value, args, throw};

use super::{JavaConstructor, JavaMethod, method_of};

/// An identity or widening primitive conversion (JLS 5.1.2), if there is one.
pub(super) fn widen(from: Kind, value: Value, to: Kind) -> Option<Value> {
    use Kind::{Byte, Char, Double, Float, Int, Long, Short};
    let integer = value.bits() as i64;
    Some(match (from, to) {
        _ if from == to => value,
        (Byte, Short) | (Byte | Short | Char, Int) => value,
        (Byte | Short | Char | Int, Long) => Value::Long(integer),
        (Byte | Short | Char | Int | Long, Float) => Value::Float(integer as f32),
        (Byte | Short | Char | Int | Long, Double) => Value::Double(integer as f64),
        (Float, Double) => Value::Double(f32::from(value).into()),
        _ => return None,
    })
}

/// `object` as a value of type `class`, unboxed and widened if that is primitive.
pub(super) fn convert(thread: &Thread, object: Option<Handle>, class: &'static Class) -> Option<Value> {
    if class.is_primitive() {
        thread.unboxed(object?).and_then(|(kind, value)| widen(kind, value, class.kind()))
    } else {
        object.is_none_or(|object| thread.is_instance(object, class)).then_some(object.into())
    }
}

fn arguments(
    thread: &mut Thread,
    receiver: Option<Handle>,
    types: Option<Handle>,
    given: Option<Handle>,
) -> Result<Vec<Value>> {
    let [types, given] =
        [types, given].map(|array| array.map(|it| thread.elements::<Option<Handle>>(it)).unwrap_or_default());
    if types.len() != given.len() {
        return throw!(thread, IllegalArgument, "wrong number of arguments");
    }
    let mut values: Vec<Value> = receiver.into_iter().map(Value::from).collect();
    for (mirror, object) in types.into_iter().flatten().zip(given) {
        match convert(thread, object, thread.class_in(mirror)) {
            Some(value) => values.push(value),
            None if object.is_none() => return throw!(thread, IllegalArgument),
            None => return throw!(thread, IllegalArgument, "argument type mismatch"),
        }
    }
    Ok(values)
}

/// Wraps the pending exception in an `InvocationTargetException`.
fn blame_target(thread: &mut Thread) -> Thrown {
    let target = thread.take_exception();
    let wrapper = Fault::InvocationTarget
        .class(thread)
        .and_then(|class| thread.construct(class, "(Ljava/lang/Throwable;)V", args![target]));
    wrapper.map_or(Thrown, |wrapper| thread.throw_object(wrapper))
}

fn call(
    thread: &mut Thread,
    method: &'static Method,
    executable: (Handle, Reference),
    receiver: Option<Handle>,
    given: Option<Handle>,
) -> Result<Value> {
    let types = thread.load(executable.0, executable.1);
    let arguments = arguments(thread, receiver, types, given)?;
    let result =
        if method.is_virtual() { thread.call_virtual(method, &arguments) } else { thread.call(method, &arguments) };
    result.map_err(|_| blame_target(thread))
}

jvm! {
    fn JVM_InvokeMethod(thread, executable: Handle, receiver: Option<Handle>, given: Option<Handle>) -> Option<Handle> {
        let (method, types) = (method_of(thread, executable)?, JavaMethod::get(thread)?.parameter_types);
        method.class().initialize(thread)?;
        let receiver = match receiver {
            _ if method.is_static() => None,
            None => return throw!(thread, NullPointer),
            Some(object) if thread.is_instance(object, method.class()) => receiver,
            Some(_) => return throw!(thread, IllegalArgument, "object is not an instance of declaring class"),
        };
        let result = call(thread, method, (executable, types), receiver, given)?;
        thread.boxed(method.result, result)
    }

    fn JVM_NewInstanceFromConstructor(thread, executable: Handle, given: Option<Handle>) -> Handle {
        let (method, types) = (method_of(thread, executable)?, JavaConstructor::get(thread)?.parameter_types);
        let object = thread.instantiate(method.class())?;
        call(thread, method, (executable, types), Some(object), given).map(|_| object)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widening_keeps_the_number_and_never_narrows() {
        assert_eq!(widen(Kind::Byte, Value::Int(-3), Kind::Double).map(f64::from), Some(-3.0));
        assert_eq!(widen(Kind::Char, Value::Int(65535), Kind::Long).map(i64::from), Some(65535));
        for (from, to) in
            [(Kind::Byte, Kind::Char), (Kind::Char, Kind::Short), (Kind::Long, Kind::Int), (Kind::Boolean, Kind::Int)]
        {
            assert!(widen(from, Value::Int(1), to).is_none(), "{from:?} to {to:?}");
        }
    }
}
