//! `Get...Field` and `Set...Field`.

use tenure_runtime::{Field, Handle, Result, Stored, Thread, Value};

use super::check;
use super::entry::Reference;

/// What holds the field: `object`, or without one the mirror of the field's class.
fn holder<T: Stored>(thread: &Thread, object: Option<Handle>, field: &Field) -> Handle {
    check::field(thread, object, field, T::KIND);
    object.unwrap_or_else(|| field.class().mirror())
}

pub(super) fn get<T: Stored + From<Value>>(thread: &mut Thread, object: Handle, field: &'static Field) -> Result<T> {
    Ok(thread.read_field(holder::<T>(thread, Some(object), field), field).into())
}

pub(super) fn set<T: Stored + Into<Value>>(
    thread: &mut Thread,
    object: Handle,
    field: &'static Field,
    value: T,
) -> Result<()> {
    thread.write_field(holder::<T>(thread, Some(object), field), field, value.into());
    Ok(())
}

pub(super) fn get_static<T: Stored + From<Value>>(
    thread: &mut Thread,
    _class: Reference,
    field: &'static Field,
) -> Result<T> {
    Ok(thread.read_field(holder::<T>(thread, None, field), field).into())
}

pub(super) fn set_static<T: Stored + Into<Value>>(
    thread: &mut Thread,
    _class: Reference,
    field: &'static Field,
    value: T,
) -> Result<()> {
    thread.write_field(holder::<T>(thread, None, field), field, value.into());
    Ok(())
}
