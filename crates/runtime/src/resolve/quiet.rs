//! Resolution ahead of need, for code that an earlier run has compiled. No program can tell that it has happened: it
//! runs no loader, and records no failure. Each function says whether it could be done so.

use tenure_classfile::{Constant, MemberKind};

use super::{call, constant, field, find_field, find_method, peek_class, peek_constant};
use crate::loader::Loader;
use crate::{Class, Result, Thread, vm};

fn succeeds<T>(thread: &mut Thread, work: impl FnOnce(&mut Thread) -> Result<T>) -> bool {
    let has_failed = thread.scope(|thread| work(thread).is_err());
    if has_failed {
        thread.exception.set(None);
    }
    !has_failed
}

/// Whether the class's name stands for it in `loader`.
pub fn sees(thread: &mut Thread, loader: &'static Loader, class: &'static Class) -> bool {
    let class = class.element();
    if class.is_primitive() {
        return true;
    }
    if let Some(found) = loader.find(class.name) {
        return found == class;
    }
    // The built-in loaders pass each name in a module of the JDK to that module's loader.
    let is_foregone = loader.is_permanent && class.loader.is_privileged && class.module().name().is_some();
    is_foregone
        && !loader.is_boot()
        && !class.is_hidden
        && !vm().library.has_security_manager(thread)
        && succeeds(thread, |thread| loader.record(thread, class))
}

/// Whether a `CONSTANT_Class` resolves to `expected`.
pub fn class(thread: &mut Thread, accessor: &'static Class, index: u16, expected: &'static Class) -> bool {
    if let Some(found) = peek_class(accessor, index) {
        return found == expected;
    }
    accessor.pool().class_name(index) == expected.name
        && sees(thread, accessor.loader, expected)
        && expected.denial(thread, accessor).is_none()
        && (accessor.loader.is_boot() || !vm().library.has_security_manager(thread))
        && succeeds(thread, |thread| super::class(thread, accessor, index))
}

/// Whether the host of the class's nest can be found without loading it.
fn has_host_at_hand(class: &Class) -> bool {
    let claim = class.file().and_then(|file| Some(file.pool.class_name(file.attributes.nest_host(file.pool)?)));
    class.nest_host.get().is_some() || class.is_hidden || claim.is_none_or(|name| class.loader.find(name).is_some())
}

/// Whether a field or a method resolves, once its class has.
pub fn member(thread: &mut Thread, accessor: &'static Class, index: u16) -> bool {
    if super::is_resolved(accessor, index) {
        return true;
    }
    let member = accessor.pool().member(index);
    let Some(named) = peek_class(accessor, member.class) else { return false };
    let found = match member.kind {
        MemberKind::Field => find_field(named, member.name, member.descriptor).map(|it| (it.access, it.class())),
        _ => find_method(named, member.name, member.descriptor).map(|it| (it.access, it.class())),
    };
    let Some((access, holder)) = found else { return false };
    let is_nestmates = access.is_private() && holder != accessor;
    (!is_nestmates || (has_host_at_hand(accessor) && has_host_at_hand(holder)))
        && succeeds(thread, |thread| match member.kind {
            MemberKind::Field => field::field_entry(thread, accessor, index).map(drop),
            _ => call::method_entry(thread, accessor, index, named).map(drop),
        })
}

/// Whether a loadable constant is resolved. Only a string needs no code to run.
pub fn loadable(thread: &mut Thread, class: &'static Class, index: u16) -> bool {
    let is_string = matches!(class.pool().get(index), Some(Constant::String(_)));
    peek_constant(class, index).is_some() || (is_string && succeeds(thread, |thread| constant(thread, class, index)))
}
