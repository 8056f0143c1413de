//! Loadable constants, and the call sites and constants that bootstrap methods compute (JVMS 5.4.3.5 and 5.4.3.6).

use tenure_classfile::descriptor::{self, Kind};
use tenure_classfile::{BootstrapMethod, Constant, MemberKind, Name, ReferenceKind};
use tenure_heap::RootSlot;

use super::call::{check_reference_kind, linked};
use super::{Call, Outcome, Site, cached, check_class_access, once, remember};
use crate::{Adapter, Bootstrap, Class, Fault, Handle, Method, Result, Thread, Value, vm};

/// What `ldc` pushes.
#[derive(Clone, Copy)]
pub enum Loadable {
    /// An `int`, `long`, `float` or `double`, as a frame's word holds it.
    Bits(Kind, u64),
    /// A root that lasts as long as the class. It holds null only for a dynamic constant.
    Object(RootSlot),
}

impl Loadable {
    fn number(value: Value) -> Loadable {
        Loadable::Bits(value.kind(), value.bits())
    }

    pub fn value(self, thread: &Thread) -> Value {
        match self {
            Loadable::Bits(kind, bits) => Value::from_bits(kind, bits),
            Loadable::Object(slot) => thread.load_root(slot).into(),
        }
    }
}

pub fn peek_constant(class: &Class, index: u16) -> Option<Loadable> {
    match class.pool().get(index)? {
        Constant::Integer(value) => Some(Loadable::number(value.into())),
        Constant::Long(value) => Some(Loadable::number(value.into())),
        Constant::Float(value) => Some(Loadable::number(value.into())),
        Constant::Double(value) => Some(Loadable::number(value.into())),
        Constant::Class(_) => super::peek_class(class, index).map(|named| Loadable::Object(named.mirror_slot())),
        Constant::String(_) | Constant::MethodType(_) | Constant::MethodHandle { .. } | Constant::Dynamic { .. } => {
            // SAFETY: these four cache a `Loadable`.
            unsafe { cached(class, index) }.copied()
        }
        _ => None,
    }
}

/// Resolves the operand of an `ldc`, a bootstrap argument, or a field's initial value.
pub fn constant(thread: &mut Thread, class: &'static Class, index: u16) -> Result<Loadable> {
    if let Some(constant) = peek_constant(class, index) {
        return Ok(constant);
    }
    let pool = class.pool();
    if let Some(Constant::Class(_)) = pool.get(index) {
        return super::class(thread, class, index).map(|named| Loadable::Object(named.mirror_slot()));
    }
    once(thread, class, Site::Entry(index), |thread| {
        let value = match pool.get(index) {
            Some(Constant::String(text)) => thread.intern_name(pool.utf8(text))?.into(),
            Some(Constant::MethodType(descriptor)) => method_type(thread, class, pool.utf8(descriptor))?.into(),
            Some(Constant::MethodHandle { kind, member }) => method_handle(thread, class, kind, member)?.into(),
            Some(Constant::Dynamic { .. }) => dynamic_constant(thread, class, index)?,
            other => unreachable!("the verifier lets only loadable constants through, not {other:?}"),
        };
        let constant = match value {
            Value::Reference(object) => Loadable::Object(class.new_root(thread, object)),
            number => Loadable::number(number),
        };
        // SAFETY: the entry is one of the four kinds above.
        Ok(*unsafe { remember(class, index, class.arena.alloc(constant)) })
    })
}

fn accessible_type(thread: &mut Thread, accessor: &'static Class, descriptor: Name<'_>) -> Result<&'static Class> {
    let class = accessor.loader.load_type(thread, descriptor)?;
    check_class_access(thread, accessor, class).map(|()| class)
}

/// The `MethodType` of a method descriptor in `accessor`.
pub fn method_type(thread: &mut Thread, accessor: &'static Class, method: Name<'_>) -> Result<Handle> {
    let parameters = descriptor::parameters(method).map(|parameter| accessible_type(thread, accessor, parameter));
    let parameters = parameters.collect::<Result<Vec<_>>>()?;
    let result = accessible_type(thread, accessor, descriptor::result(method))?;
    vm().library.method_type(thread, result, &parameters)
}

/// A `MethodType` for a method descriptor, a `Class` for a field descriptor.
fn type_object(thread: &mut Thread, accessor: &'static Class, descriptor: Name<'_>) -> Result<Handle> {
    if descriptor.starts_with(b"(") {
        method_type(thread, accessor, descriptor)
    } else {
        accessible_type(thread, accessor, descriptor).map(Class::mirror)
    }
}

fn method_handle(thread: &mut Thread, accessor: &'static Class, kind: ReferenceKind, member: u16) -> Result<Handle> {
    let member = accessor.pool().member(member);
    let named = super::class(thread, accessor, member.class)?;
    if member.kind != MemberKind::Field {
        check_reference_kind(thread, member.kind, named)?;
    }
    let (name, of_type) = (thread.intern_name(member.name)?, type_object(thread, accessor, member.descriptor)?);
    vm().library.method_handle(thread, accessor, kind as u8, (named, name, of_type))
}

/// The bootstrap method of a `Dynamic` or an `InvokeDynamic` entry.
pub fn bootstrap_of(class: &Class, index: u16) -> Option<BootstrapMethod<'static>> {
    let file = class.file()?;
    let (number, ..) = file.pool.try_dynamic(index)?;
    Some(BootstrapMethod::at(file.bytes, *file.bootstrap_offsets.get(usize::from(number))?))
}

/// Resolves what a bootstrap method is told, and has `link` call it.
fn bootstrap<T>(
    thread: &mut Thread,
    caller: &'static Class,
    pool_index: u16,
    link: impl FnOnce(&mut Thread, &Bootstrap<'_>) -> Result<T>,
) -> Result<T> {
    // A constant may be its own argument.
    thread.check_stack()?;
    let (_, name, descriptor) = caller.pool().dynamic(pool_index);
    let specifier = bootstrap_of(caller, pool_index).expect("the format checks cover bootstrap methods");
    let boxed = |thread: &mut Thread, index: u16| {
        let value = constant(thread, caller, index)?.value(thread);
        let declared = caller.pool().try_dynamic(index).map(|(_, _, descriptor)| Kind::of(descriptor));
        thread.boxed(declared.unwrap_or(value.kind()), value)
    };
    let linked = (|| {
        let method = boxed(thread, specifier.handle)?.expect("a method handle constant is not null");
        let (name, of_type) = (thread.intern_name(name)?, type_object(thread, caller, descriptor)?);
        let arguments = specifier.arguments.iter().map(|index| boxed(thread, index)).collect::<Result<Vec<_>>>()?;
        link(thread, &Bootstrap { caller, pool_index, method, name, of_type, arguments: &arguments })
    })();
    linked.map_err(|thrown| {
        if thread.is_throwing(Fault::Error) { thrown } else { thread.wrap_exception(Fault::BootstrapMethod, None) }
    })
}

fn dynamic_constant(thread: &mut Thread, class: &'static Class, index: u16) -> Result<Value> {
    let value = bootstrap(thread, class, index, |thread, bootstrap| vm().library.link_constant(thread, bootstrap))?;
    Ok(match Kind::of(class.pool().dynamic(index).2) {
        Kind::Reference => value,
        _ => value.reference().and_then(|object| thread.unboxed(object)).expect("the library converts the constant").1,
    })
}

/// Links `site` to the adapter that `link` finds, unless it is linked already.
pub(super) fn adapter(
    thread: &mut Thread,
    class: &'static Class,
    site: Site,
    link: impl FnOnce(&mut Thread) -> Result<Adapter>,
) -> Result<Call> {
    if let Some(call) = linked(class, site) {
        return Ok(call);
    }
    let result = once(thread, class, site, |thread| {
        let Adapter { method, appendix } = link(thread)?;
        method.class().initialize(thread)?;
        if !method.class().is_permanent {
            class.new_root(thread, Some(method.class().mirror()));
        }
        let call =
            Call { appendix: appendix.map(|object| class.new_root(thread, Some(object))), ..Call::direct(method) };
        class.linkages.lock().0.entry(site).or_insert(Outcome::Linked(call));
        Ok(())
    });
    // Whichever outcome was recorded first holds for every thread.
    match linked(class, site) {
        Some(call) => {
            thread.exception.set(None);
            Ok(call)
        }
        None => Err(result.and_then(|()| once(thread, class, site, |_| Ok(()))).expect_err("the site has failed")),
    }
}

/// Links the `invokedynamic` at `bci` of `user`, whose operand is `index`. The call is direct and static.
pub fn call_site(thread: &mut Thread, user: &Method, bci: u16, index: u16) -> Result<Call> {
    let class = user.class();
    adapter(thread, class, Site::Instruction { method: user.index(), bci }, |thread| {
        bootstrap(thread, class, index, |thread, bootstrap| vm().library.link_call_site(thread, bootstrap))
    })
}

pub fn peek_call_site(user: &Method, bci: u16) -> Option<Call> {
    linked(user.class(), Site::Instruction { method: user.index(), bci })
}
