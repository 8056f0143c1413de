//! `Get...Field` and `Set...Field`.

use tenure_runtime::{Field, Handle, Result, Thread, Value};

use super::entry::Reference;

pub(super) fn get<T: From<Value>>(thread: &mut Thread, object: Handle, field: &'static Field) -> Result<T> {
    Ok(thread.read_field(object, field).into())
}

pub(super) fn set<T: Into<Value>>(thread: &mut Thread, object: Handle, field: &'static Field, value: T) -> Result<()> {
    thread.write_field(object, field, value.into());
    Ok(())
}

pub(super) fn get_static<T: From<Value>>(thread: &mut Thread, _class: Reference, field: &'static Field) -> Result<T> {
    get(thread, field.class().mirror(), field)
}

pub(super) fn set_static<T: Into<Value>>(
    thread: &mut Thread,
    _class: Reference,
    field: &'static Field,
    value: T,
) -> Result<()> {
    set(thread, field.class().mirror(), field, value)
}
