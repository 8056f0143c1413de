//! `MemberName`: a symbolic reference that the VM fills in.

use tenure_classfile::descriptor::Kind;
use tenure_classfile::{Name, ReferenceKind};
use tenure_runtime::known::Reference;
use tenure_runtime::resolve::{self, Dispatch, Invoke};
use tenure_runtime::{Class, Fault, Field, Handle, Method, Result, Thread, Traits, Value, known, members, throw};

use crate::reflect::{self, FIELD_MODIFIERS, JavaField, METHOD_MODIFIERS};

/// The bits of `MemberName.flags` above the modifiers.
const IS_METHOD: i32 = 0x1_0000;
const IS_CONSTRUCTOR: i32 = 0x2_0000;
const IS_FIELD: i32 = 0x4_0000;
const CALLER_SENSITIVE: i32 = 0x10_0000;
const TRUSTED_FINAL: i32 = 0x20_0000;
const HIDDEN: i32 = 0x40_0000;
const KIND_SHIFT: i32 = 24;

/// The lookup mode of `publicLookup`, on whose behalf no loader is constrained.
const UNCONDITIONAL: i32 = 0x20;

members! {
    MethodType = "java/lang/invoke/MethodType" {
        result: Reference = "rtype",
        parameters: Reference = "ptypes",
    }
}

fn reference_kind(flags: i32) -> Option<ReferenceKind> {
    ReferenceKind::from_number((flags >> KIND_SHIFT & 0xf) as u8)
}

pub(crate) fn method_flags(method: &Method) -> i32 {
    let sort = if method.is_constructor() { IS_CONSTRUCTOR } else { IS_METHOD };
    let flag = |of: Traits, flag: i32| if method.traits.has(of) { flag } else { 0 };
    i32::from(method.access.0 & METHOD_MODIFIERS)
        | sort
        | flag(Traits::CALLER_SENSITIVE, CALLER_SENSITIVE)
        | flag(Traits::HIDDEN, HIDDEN)
}

/// `named` is the class that the reference names.
fn set_method(thread: &Thread, member: Handle, named: &'static Class, method: &'static Method, is_direct: bool) {
    let (kind, holder) = match (method.class().is_interface(), named.is_interface()) {
        _ if method.is_static() => (ReferenceKind::InvokeStatic, method.class()),
        _ if is_direct => (ReferenceKind::InvokeSpecial, method.class()),
        (true, true) => (ReferenceKind::InvokeInterface, method.class()),
        // The library expects a virtual call's holder to be a class.
        (true, false) => (ReferenceKind::InvokeVirtual, named),
        (false, _) => (ReferenceKind::InvokeVirtual, method.class()),
    };
    let fields = &known().member_name;
    thread.store(member, fields.flags, method_flags(method) | (kind as i32) << KIND_SHIFT);
    thread.store(member, fields.holder, Some(holder.mirror()));
    thread.store(member, fields.vmtarget, Some(method));
}

/// Makes `member` stand for `method`, to be called as its declaration suggests.
pub(crate) fn name_method(thread: &Thread, member: Handle, method: &'static Method) {
    set_method(thread, member, method.class(), method, method.table_index().is_none());
}

fn set_field(thread: &Thread, member: Handle, field: &'static Field, is_put: bool) {
    let kind = match (field.is_static(), is_put) {
        (false, false) => ReferenceKind::GetField,
        (true, false) => ReferenceKind::GetStatic,
        (false, true) => ReferenceKind::PutField,
        (true, true) => ReferenceKind::PutStatic,
    };
    let trust = if field.is_trusted_final() { TRUSTED_FINAL } else { 0 };
    let fields = &known().member_name;
    thread.store(
        member,
        fields.flags,
        i32::from(field.access.0 & FIELD_MODIFIERS) | IS_FIELD | trust | (kind as i32) << KIND_SHIFT,
    );
    thread.store(member, fields.holder, Some(field.class().mirror()));
    thread.store(member, fields.vmindex, field.offset.into());
}

/// Fills `member` in from a `Field`, a `Method` or a `Constructor`.
pub(super) fn init(thread: &mut Thread, member: Handle, reflected: Handle) -> Result<()> {
    if thread.class_of(reflected) == JavaField::get(thread)?.class {
        return reflect::field_of(thread, reflected).map(|field| set_field(thread, member, field, false));
    }
    let method = reflect::method_of(thread, reflected)?;
    // Such a method means nothing without a call's type, so the library makes an invoker for it.
    if !method.is_signature_polymorphic() {
        name_method(thread, member, method);
    }
    Ok(())
}

/// Adds the name and the type to a member that has only its method, as a stack frame's has.
pub(super) fn expand(thread: &mut Thread, member: Handle) -> Result<()> {
    let fields = &known().member_name;
    let Some(method) = thread.load(member, fields.vmtarget) else { return Ok(()) };
    fill_missing_names(thread, member, [(fields.name, method.name), (fields.of_type, method.descriptor)])
}

pub(crate) fn fill_missing_names<'a>(
    thread: &mut Thread,
    object: Handle,
    parts: impl IntoIterator<Item = (Reference, Name<'a>)>,
) -> Result<()> {
    for (field, text) in parts {
        if thread.load(object, field).is_none() {
            let text = thread.intern_name(text)?;
            thread.store(object, field, Some(text));
        }
    }
    Ok(())
}

/// The parameters and the result of a `MethodType`.
pub(crate) fn signature_of(thread: &mut Thread, of_type: Handle) -> Result<(Vec<&'static Class>, &'static Class)> {
    let fields = MethodType::get(thread)?;
    let parameters = thread.load(of_type, fields.parameters).map(|array| thread.elements(array)).unwrap_or_default();
    let class = |mirror: Option<Handle>| mirror.map_or(known().object, |mirror| thread.class_in(mirror));
    Ok((parameters.into_iter().map(class).collect(), class(thread.load(of_type, fields.result))))
}

/// The descriptor of a `MethodType`, a `Class`, or a `String` that is one already.
fn descriptor(thread: &mut Thread, of_type: Handle) -> Result<Vec<u8>> {
    match thread.class_of(of_type) {
        class if class == known::mirror().class => return Ok(thread.class_in(of_type).descriptor()),
        class if class == known().string.class => return Ok(thread.name_in(of_type).0),
        _ => {}
    }
    let (parameters, result) = signature_of(thread, of_type)?;
    let parameters: Vec<u8> = parameters.into_iter().flat_map(Class::descriptor).collect();
    Ok([b"(".as_slice(), &parameters, b")", &result.descriptor()].concat())
}

/// A `speculative` resolution gives null instead of a linkage error.
pub(super) fn resolve(
    thread: &mut Thread,
    member: Handle,
    caller: Option<Handle>,
    modes: i32,
    speculative: bool,
) -> Result<Option<Handle>> {
    let accessor = caller.filter(|_| modes == -1 || modes & UNCONDITIONAL == 0).map(|caller| thread.class_in(caller));
    match resolve_for(thread, member, accessor) {
        Err(_) if speculative && thread.is_throwing(Fault::Linkage) => {
            thread.exception.set(None);
            Ok(None)
        }
        result => result.map(|()| Some(member)),
    }
}

fn resolve_for(thread: &mut Thread, member: Handle, accessor: Option<&'static Class>) -> Result<()> {
    let fields = &known().member_name;
    if thread.load(member, fields.vmtarget).is_some() {
        return Ok(());
    }
    let parts = [fields.holder, fields.name, fields.of_type].map(|field| thread.load(member, field));
    let ([Some(named), Some(name), Some(of_type)], Some(kind)) =
        (parts, reference_kind(thread.load(member, fields.flags)))
    else {
        return throw!(thread, IllegalArgument, "nothing to resolve");
    };
    let (named, name, descriptor) = (thread.class_in(named), thread.name_in(name), descriptor(thread, of_type)?);
    let (name, descriptor) = (name.name(), Name(&descriptor));
    named.link(thread)?;
    let invoke = match kind {
        ReferenceKind::InvokeStatic => Invoke::Static,
        ReferenceKind::InvokeSpecial | ReferenceKind::NewInvokeSpecial => Invoke::Special,
        ReferenceKind::InvokeVirtual => Invoke::Virtual,
        ReferenceKind::InvokeInterface => Invoke::Interface,
        _ => {
            // The library checks access to a field itself.
            let field = resolve::field_in(thread, None, named, name, descriptor)?;
            set_field(thread, member, field, matches!(kind, ReferenceKind::PutField | ReferenceKind::PutStatic));
            return Ok(());
        }
    };
    match (invoke, named.is_interface()) {
        (Invoke::Virtual, true) => {
            return throw!(thread, IncompatibleClassChange, "Found interface {named}, but class was expected");
        }
        (Invoke::Interface, false) => {
            return throw!(thread, IncompatibleClassChange, "Found class {named}, but interface was expected");
        }
        _ => {}
    }
    let method = resolve::method_in(thread, accessor, named, name, descriptor)?;
    if method.is_signature_polymorphic() || name == "<clinit>" {
        return throw!(thread, NoSuchMethod, "method resolution failed");
    }
    let call = resolve::bind(thread, accessor, named, method, invoke)?;
    set_method(thread, member, named, call.method, call.dispatch == Dispatch::Direct);
    Ok(())
}

/// What the library's own assertions look at: an index, which is negative for a direct call, and the target.
pub(super) fn vm_info(thread: &mut Thread, member: Handle) -> Result<Handle> {
    let fields = &known().member_name;
    let (index, target) = match reference_kind(thread.load(member, fields.flags)) {
        Some(kind) if kind.is_field() => (thread.load(member, fields.vmindex), thread.load(member, fields.holder)),
        Some(ReferenceKind::InvokeVirtual | ReferenceKind::InvokeInterface) => {
            (thread.load(member, fields.vmtarget).and_then(Method::table_index).unwrap_or(0).into(), Some(member))
        }
        _ => (-1, Some(member)),
    };
    let index = thread.boxed(Kind::Long, Value::Long(index))?;
    thread.new_object_array(known().object, [index, target], |_, part| Ok(part))
}
