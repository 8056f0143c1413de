//! `java.lang.reflect.Array`. A `jvalue` crosses as its 64 bits.

use tenure_classfile::descriptor::{self, Kind};
use tenure_runtime::{Class, Handle, Result, Thread, Value, known, throw};

use super::invoke::{convert, widen};

fn component_of(thread: &mut Thread, array: Handle) -> Result<&'static Class> {
    thread.class_of(array).component().map_or_else(|| throw!(thread, IllegalArgument, "Argument is not an array"), Ok)
}

fn primitive_kind_of(thread: &mut Thread, array: Handle) -> Result<Kind> {
    match component_of(thread, array)?.kind() {
        Kind::Reference => throw!(thread, IllegalArgument, "Argument is not an array of primitive type"),
        kind => Ok(kind),
    }
}

fn checked_index(thread: &mut Thread, array: Handle, index: i32) -> Result<usize> {
    usize::try_from(index)
        .ok()
        .filter(|&index| index < thread.length(array))
        .map_or_else(|| throw!(thread, ArrayIndexOutOfBounds), Ok)
}

fn or_mismatch(thread: &mut Thread, value: Option<Value>) -> Result<Value> {
    value.map_or_else(|| throw!(thread, IllegalArgument, "argument type mismatch"), Ok)
}

pub(crate) fn array_length(thread: &mut Thread, array: Handle) -> Result<i32> {
    component_of(thread, array).map(|_| thread.length(array) as i32)
}

fn array_class(thread: &mut Thread, component: &'static Class, dimensions: usize) -> Result<&'static Class> {
    if component == known().primitive(Kind::Void)
        || descriptor::dimensions(component.name) + dimensions > descriptor::LIMIT
    {
        return throw!(thread, IllegalArgument);
    }
    (0..dimensions).try_fold(component, |class, _| class.array_class(thread))
}

pub(crate) fn new_array(thread: &mut Thread, component: &'static Class, length: i32) -> Result<Handle> {
    if length < 0 {
        return throw!(thread, NegativeArraySize, "{length}");
    }
    let class = array_class(thread, component, 1)?;
    thread.new_array(class, length)
}

jvm! {
    fn JVM_GetArrayElement(thread, array: Handle, index: i32) -> Option<Handle> {
        let (kind, index) = (component_of(thread, array)?.kind(), checked_index(thread, array, index)?);
        thread.boxed(kind, thread.read_element(array, index))
    }

    fn JVM_GetPrimitiveArrayElement(thread, array: Handle, index: i32, wanted: i32) -> u64 {
        let (kind, index) = (primitive_kind_of(thread, array)?, checked_index(thread, array, index)?);
        let value = Kind::from_array_type(wanted as u8).and_then(|wanted| widen(kind, thread.read_element(array, index), wanted));
        or_mismatch(thread, value).map(Value::bits)
    }

    fn JVM_SetArrayElement(thread, array: Handle, index: i32, object: Option<Handle>) {
        let (component, index) = (component_of(thread, array)?, checked_index(thread, array, index)?);
        let value = match convert(thread, object, component) {
            None if !component.is_primitive() => throw!(thread, IllegalArgument, "array element type mismatch"),
            value => or_mismatch(thread, value),
        };
        value.map(|value| thread.write_element(array, index, value))
    }

    fn JVM_SetPrimitiveArrayElement(thread, array: Handle, index: i32, bits: u64, given: u8) {
        let (kind, index) = (primitive_kind_of(thread, array)?, checked_index(thread, array, index)?);
        let value = Kind::from_array_type(given).and_then(|given| widen(given, Value::from_bits(given, bits), kind));
        or_mismatch(thread, value).map(|value| thread.write_element(array, index, value))
    }

    fn JVM_NewMultiArray(thread, element: &'static Class, lengths: Handle) -> Handle {
        let lengths = thread.elements::<i32>(lengths);
        if lengths.is_empty() || lengths.len() > descriptor::LIMIT {
            return throw!(thread, IllegalArgument, "Wrong number of dimensions");
        }
        let class = array_class(thread, element, lengths.len())?;
        thread.new_multi_array(class, &lengths)
    }
}
