//! Method resolution (JVMS 5.4.3.3 and 5.4.3.4), and what the four invoke instructions require.

use tenure_classfile::{MemberKind, Name};
use tenure_heap::RootSlot;

use super::access::Reach;
use super::{Outcome, Site, cached, constant, remember};
use crate::class::Key;
use crate::{Class, Fault, Method, Result, Thread, known, names, throw, vm};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invoke {
    Static,
    Special,
    Virtual,
    Interface,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dispatch {
    /// Call the method itself. A static method's class is not initialised here.
    Direct,
    /// Call this slot of the receiver's vtable, which may hold an abstract method.
    Virtual(u32),
    /// Call what [`Class::select`] gives.
    Interface,
}

/// How to carry out an invoke instruction.
#[derive(Clone, Copy)]
pub struct Call {
    /// For a signature-polymorphic call this is a static adapter, which takes the receiver as its first argument.
    pub method: &'static Method,
    pub dispatch: Dispatch,
    /// A root that holds an extra last argument.
    pub appendix: Option<RootSlot>,
    /// The receiver must be one of these, which the verifier does not see to. If it is not, `invokespecial` throws
    /// `IllegalAccessError`, and `invokeinterface` throws `IncompatibleClassChangeError`.
    pub receiver_check: Option<&'static Class>,
}

impl Call {
    pub fn direct(method: &'static Method) -> Call {
        Call { method, dispatch: Dispatch::Direct, appendix: None, receiver_check: None }
    }
}

/// Method lookup, without any check. A signature-polymorphic method matches any descriptor.
pub fn find_method(named: &'static Class, name: Name<'_>, descriptor: Name<'_>) -> Option<&'static Method> {
    let key = Key::new(name, descriptor);
    let declared = if name.starts_with(b"<") {
        return named.methods.find(key);
    } else if named.is_interface() {
        let of_object =
            || known().object.methods.find(key).filter(|method| method.access.is_public() && !method.is_static());
        named.methods.find(key).or_else(of_object)
    } else {
        named.ancestry().find_map(|class| class.polymorphic_method(name).or_else(|| class.methods.find(key)))
    };
    declared.or_else(|| match named.default_methods(key)[..] {
        [only] => Some(only),
        _ => named.interface_methods(key).next(),
    })
}

/// Looks a method up, and checks that `accessor`, if there is one, may call it.
pub fn method_in(
    thread: &mut Thread,
    accessor: Option<&'static Class>,
    named: &'static Class,
    name: Name<'_>,
    descriptor: Name<'_>,
) -> Result<&'static Method> {
    let Some(method) = find_method(named, name, descriptor) else {
        return throw!(thread, NoSuchMethod, "'{}'", names::signature(Some(named), name, descriptor));
    };
    let holder = method.class();
    // An array's `clone` is public (JLS 10.7).
    if let Some(accessor) = accessor.filter(|_| !(named.is_array() && name == "clone")) {
        Reach { named, holder, access: method.access }.check(thread, accessor, || format!("method {method:#}"))?;
        if let Some(disputed) = accessor.loader.disagreement(holder.loader, method.descriptor) {
            return throw!(
                thread,
                Linkage,
                "loader constraint violation: when resolving {}method {method:#} the class loader {} of the current class, {}, \
                 and the class loader {} for the method's defining class, {}, have different Class objects for the type \
                 {disputed} used in the signature ({}; {})",
                if named.is_interface() { "interface " } else { "" },
                accessor.loader.description(),
                accessor.name,
                holder.loader.description(),
                holder.name,
                accessor.lineage(thread),
                holder.lineage(thread)
            );
        }
    }
    Ok(vm().intrinsics.specialize(method, descriptor).unwrap_or(method))
}

/// Resolves a method reference for an invoke instruction of `accessor`.
pub fn call(thread: &mut Thread, accessor: &'static Class, index: u16, invoke: Invoke) -> Result<Call> {
    let member = accessor.pool().member(index);
    let named = super::class(thread, accessor, member.class)?;
    let method = method_entry(thread, accessor, index, named)?;
    let call = bind(thread, Some(accessor), named, method, invoke)?;
    if !method.is_signature_polymorphic() {
        return Ok(call);
    }
    constant::adapter(thread, accessor, Site::Entry(index), |thread| {
        let of_type = constant::method_type(thread, accessor, member.descriptor)?;
        vm().library.link_polymorphic(thread, accessor, method, of_type)
    })
}

pub(super) fn method_entry(
    thread: &mut Thread,
    accessor: &'static Class,
    index: u16,
    named: &'static Class,
) -> Result<&'static Method> {
    if let Some(method) = cached_method(accessor, index) {
        return Ok(method);
    }
    let member = accessor.pool().member(index);
    check_reference_kind(thread, member.kind, named)?;
    let method = method_in(thread, Some(accessor), named, member.name, member.descriptor)?;
    // SAFETY: `cached_method` has checked the entry's kind.
    Ok(unsafe { remember(accessor, index, method) })
}

pub(super) fn check_reference_kind(thread: &mut Thread, kind: MemberKind, named: &'static Class) -> Result<()> {
    match (kind, named.is_interface()) {
        (MemberKind::Method, true) => {
            throw!(thread, IncompatibleClassChange, "Found interface {named}, but class was expected")
        }
        (MemberKind::InterfaceMethod, false) => {
            throw!(thread, IncompatibleClassChange, "Found class {named}, but interface was expected")
        }
        _ => Ok(()),
    }
}

pub fn peek_call(accessor: &'static Class, index: u16, invoke: Invoke) -> Option<Call> {
    let method = cached_method(accessor, index)?;
    let named = super::peek_class(accessor, accessor.pool().member(index).class)?;
    let call = try_bind(Some(accessor), named, method, invoke).ok()?;
    if method.is_signature_polymorphic() { linked(accessor, Site::Entry(index)) } else { Some(call) }
}

pub(super) fn linked(accessor: &Class, site: Site) -> Option<Call> {
    match accessor.linkages.lock().0.get(&site)? {
        Outcome::Linked(call) => Some(*call),
        Outcome::Failed(_) => None,
    }
}

fn cached_method(accessor: &Class, index: u16) -> Option<&'static Method> {
    assert!(accessor.pool().member(index).kind != MemberKind::Field, "the verifier lets only a method through");
    // SAFETY: the entry is a method.
    unsafe { cached(accessor, index) }
}

/// How `invoke` calls `method`, which was resolved from a reference to `named`.
pub fn bind(
    thread: &mut Thread,
    accessor: Option<&'static Class>,
    named: &'static Class,
    method: &'static Method,
    invoke: Invoke,
) -> Result<Call> {
    try_bind(accessor, named, method, invoke).map_err(|(fault, message)| thread.throw(fault, Some(&message)))
}

type Objection = (Fault, String);

fn try_bind(
    accessor: Option<&'static Class>,
    named: &'static Class,
    method: &'static Method,
    invoke: Invoke,
) -> std::result::Result<Call, Objection> {
    if method.is_static() != (invoke == Invoke::Static) {
        let expectation = match invoke {
            Invoke::Static => "Expected static method",
            Invoke::Virtual => "Expecting non-static method",
            Invoke::Special | Invoke::Interface => "Expected instance not static method",
        };
        return Err((Fault::IncompatibleClassChange, format!("{expectation} {method:#}")));
    }
    let dispatch = match (invoke, method.table_index()) {
        (Invoke::Special, _) => return bind_special(accessor, named, method),
        (_, None) => Dispatch::Direct,
        _ if method.class().is_interface() => Dispatch::Interface,
        (_, Some(slot)) => Dispatch::Virtual(slot),
    };
    let is_checked_by_dispatch = dispatch == Dispatch::Interface && method.class() == named;
    let receiver_check = (invoke == Invoke::Interface && !is_checked_by_dispatch).then_some(named);
    Ok(Call { method, dispatch, appendix: None, receiver_check })
}

fn bind_special(
    accessor: Option<&'static Class>,
    named: &'static Class,
    resolved: &'static Method,
) -> std::result::Result<Call, Objection> {
    if resolved.is_constructor() {
        return Ok(Call::direct(resolved));
    }
    let accessor = accessor.filter(|accessor| !accessor.is_reflection_accessor);
    let mut start = named;
    if let Some(accessor) = accessor.filter(|&accessor| accessor != named) {
        if named.is_interface() && !accessor.interfaces.contains(&named) {
            let message =
                format!("Interface method reference: {resolved:#}, is in an indirect superinterface of {accessor}");
            return Err((Fault::IncompatibleClassChange, message));
        }
        if !named.is_interface() && accessor.is_subtype_of(named) {
            start = accessor.super_class.unwrap_or(named);
        }
    }
    let key = Key::new(resolved.name, resolved.descriptor);
    let declared = start.ancestry().find_map(|class| class.methods.find(key).filter(|method| !method.is_static()));
    let selected = match (declared, &start.default_methods(key)[..]) {
        (Some(method), _) | (None, &[method]) => method,
        (None, []) => resolved,
        (None, _) => return Err((Fault::IncompatibleClassChange, start.conflicting_defaults(key))),
    };
    if selected.access.is_abstract() {
        return Err((Fault::AbstractMethod, format!("{selected:#}")));
    }
    Ok(Call { receiver_check: accessor.filter(|accessor| accessor.is_interface()), ..Call::direct(selected) })
}
