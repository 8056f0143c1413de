//! Field resolution (JVMS 5.4.3.2), and what the four field instructions require.

use tenure_classfile::{MemberKind, Name, descriptor};

use super::access::Reach;
use super::{cached, remember};
use crate::class::Key;
use crate::{Class, Fault, Field, Method, Result, Thread, throw};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldUse {
    pub is_static: bool,
    pub is_put: bool,
}

/// Field lookup, without any check.
pub fn find_field(named: &'static Class, name: Name<'_>, descriptor: Name<'_>) -> Option<&'static Field> {
    let key = Key::new(name, descriptor);
    named.ancestry().find_map(|class| class.fields.find(key).or_else(|| in_interfaces(class, key)))
}

/// Depth first, but an interface is entered only if the field is in it or above it, so nothing is searched twice.
fn in_interfaces(mut class: &'static Class, key: Key<'_>) -> Option<&'static Field> {
    let declares = |interface: &&'static Class| interface.fields.find(key).is_some();
    loop {
        class = class.interfaces.iter().find(|it| declares(it) || it.all_interfaces.iter().any(declares))?;
        if let Some(field) = class.fields.find(key) {
            return Some(field);
        }
    }
}

/// Looks a field up, and checks that `accessor`, if there is one, may use it.
pub fn field_in(
    thread: &mut Thread,
    accessor: Option<&'static Class>,
    named: &'static Class,
    name: Name<'_>,
    descriptor: Name<'_>,
) -> Result<&'static Field> {
    let Some(field) = find_field(named, name, descriptor).filter(|field| !field.is_injected()) else {
        return throw!(thread, NoSuchField, "{name}");
    };
    let Some(accessor) = accessor else { return Ok(field) };
    let holder = field.class();
    Reach { named, holder, access: field.access }.check(thread, accessor, || format!("field {field}"))?;
    if accessor.loader.disagreement(holder.loader, descriptor).is_some() {
        return throw!(
            thread,
            Linkage,
            "loader constraint violation: when resolving field \"{name}\" of type {0}, the class loader {1} of the current \
             class, {accessor}, and the class loader {2} for the field's defining {3}, {holder}, have different Class \
             objects for type {0} ({4}; {5})",
            descriptor::source_form(descriptor),
            accessor.loader.description(),
            holder.loader.description(),
            holder.sort(),
            accessor.lineage(thread),
            holder.lineage(thread)
        );
    }
    Ok(field)
}

/// Resolves a `CONSTANT_Fieldref` for an instruction of `user`. The field's class is not initialised here.
pub fn field(thread: &mut Thread, user: &Method, index: u16, usage: FieldUse) -> Result<&'static Field> {
    let field = field_entry(thread, user.class(), index)?;
    match objection(user, field, usage) {
        Some((fault, message)) => Err(thread.throw(fault, Some(&message))),
        None => Ok(field),
    }
}

pub fn peek_field(user: &Method, index: u16, usage: FieldUse) -> Option<&'static Field> {
    cached_field(user.class(), index).filter(|field| objection(user, field, usage).is_none())
}

fn cached_field(accessor: &Class, index: u16) -> Option<&'static Field> {
    assert!(accessor.pool().member(index).kind == MemberKind::Field, "the verifier lets only a field through");
    // SAFETY: the entry is a field.
    unsafe { cached(accessor, index) }
}

pub(super) fn field_entry(thread: &mut Thread, accessor: &'static Class, index: u16) -> Result<&'static Field> {
    if let Some(field) = cached_field(accessor, index) {
        return Ok(field);
    }
    let member = accessor.pool().member(index);
    let named = super::class(thread, accessor, member.class)?;
    let field = field_in(thread, Some(accessor), named, member.name, member.descriptor)?;
    // SAFETY: `cached_field` has checked the entry's kind.
    Ok(unsafe { remember(accessor, index, field) })
}

fn objection(user: &Method, field: &Field, usage: FieldUse) -> Option<(Fault, String)> {
    let (sort, initializer) = if usage.is_static { ("static", "<clinit>") } else { ("non-static", "<init>") };
    let accessor = user.class();
    let culprit = if field.is_static() != usage.is_static {
        return Some((Fault::IncompatibleClassChange, format!("Expected {sort} field {field}")));
    } else if !usage.is_put || !field.access.is_final() {
        return None;
    } else if field.class() != accessor {
        format!("class ({accessor}) than the field's declaring class")
    } else if user.name != initializer && accessor.file().is_some_and(|file| file.major >= 53) {
        format!("method ({}) than the initializer method {initializer} ", user.name)
    } else {
        return None;
    };
    Some((Fault::IllegalAccess, format!("Update to {sort} final field {field} attempted from a different {culprit}")))
}
