//! Resolution ahead of need, for code that an earlier run has compiled. It must not show: it runs no loader,
//! records no failure, and imposes no constraint that could be violated. Each function says whether it could be done so.

use tenure_classfile::{Constant, MemberKind, Name};

use super::{call, constant, field, peek_class, peek_constant};
use crate::loader::{Loader, disputable_classes};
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

/// A security manager, which may yet be installed, keeps programs from the JDK's internal and unsupported packages.
fn may_be_restricted(thread: &mut Thread, class: &'static Class) -> bool {
    let class = class.element();
    let is_internal = class.name.starts_with(b"sun/") || class.package().is_some_and(|it| !it.is_exported_to_all());
    (class.loader.is_privileged && is_internal) || vm().library.has_security_manager(thread)
}

/// Whether the two loaders are bound to agree on each class in a descriptor.
fn must_agree(one: &Loader, other: &Loader, descriptor: Name<'_>) -> bool {
    let is_settled = |name| one.find(name).is_some_and(|it| other.find(name) == Some(it));
    one == other || (one.is_permanent && other.is_permanent) || disputable_classes(descriptor).all(is_settled)
}

/// Whether a `CONSTANT_Class` resolves to `expected`.
pub fn class(thread: &mut Thread, accessor: &'static Class, index: u16, expected: &'static Class) -> bool {
    if let Some(found) = peek_class(accessor, index) {
        return found == expected;
    }
    accessor.pool().class_name(index) == expected.name
        && sees(thread, accessor.loader, expected)
        && expected.denial(thread, accessor).is_none()
        && (accessor.loader.is_boot() || !may_be_restricted(thread, expected))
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
    let Some((access, holder)) = super::find_member(named, member) else { return false };
    let is_nestmates = access.is_private() && holder != accessor;
    (!is_nestmates || (has_host_at_hand(accessor) && has_host_at_hand(holder)))
        && must_agree(accessor.loader, holder.loader, member.descriptor)
        && succeeds(thread, |thread| match member.kind {
            MemberKind::Field => field::field_entry(thread, accessor, index).map(drop),
            _ => call::method_entry(thread, accessor, index, named).map(drop),
        })
}

/// Whether a loadable constant is resolved. Only a string needs no code to run, and interning one of the program's own
/// early would change what `String.intern` returns.
pub fn loadable(thread: &mut Thread, class: &'static Class, index: u16) -> bool {
    if peek_constant(class, index).is_some() {
        return true;
    }
    let Some(Constant::String(text)) = class.pool().get(index) else { return false };
    let is_interned = |thread: &mut Thread| thread.interned(&class.pool().utf8(text).into()).is_some();
    (class.loader.is_boot() || thread.scope(is_interned)) && succeeds(thread, |thread| constant(thread, class, index))
}
