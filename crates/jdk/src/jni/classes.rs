//! Classes, their members' identifiers, and the registration of natives.

use std::ffi::c_char;

use tenure_classfile::Name;
use tenure_runtime::class::{Definition, Key};
use tenure_runtime::known::{self, boot_class};
use tenure_runtime::loader::Loader;
use tenure_runtime::{Class, Field, Handle, Method, Result, Thread, names, resolve, throw};

use super::entry::{FromC, Reference, Status, passed};
use crate::reflect;

pub(super) fn define(
    thread: &mut Thread,
    name: Option<Name<'static>>,
    loader: Option<Handle>,
    bytes: *const u8,
    length: i32,
) -> Result<Handle> {
    let (loader, bytes) = (Loader::of(thread, loader), passed(bytes, length).to_vec().into());
    let definition =
        Definition { loader, name, bytes, protection_domain: None, source: "JNI DefineClass", hidden: None };
    definition.define(thread).map(Class::mirror)
}

/// The loader of the native method that is running, or of the library that is being loaded, or else the system's.
fn context_loader(thread: &mut Thread) -> Result<&'static Loader> {
    match thread.find_frame(|frame| Some(frame.method.class())) {
        Some(class) if class.is_boot("jdk/internal/loader/NativeLibraries") => {
            let owner = thread.call_named(class, "getFromClass", "()Ljava/lang/Class;", &[])?.reference();
            Ok(owner.map_or(class, |owner| thread.class_in(owner)).loader)
        }
        Some(class) => Ok(class.loader),
        None => {
            let class = boot_class(thread, "java/lang/ClassLoader")?;
            let loader = thread.call_named(class, "getSystemClassLoader", "()Ljava/lang/ClassLoader;", &[])?;
            Ok(Loader::of(thread, loader.reference()))
        }
    }
}

pub(super) fn find(thread: &mut Thread, name: Option<Name<'static>>) -> Result<Handle> {
    let name = match name.map(|name| name.0) {
        None => return throw!(thread, NoClassDefFound, "No class name given"),
        // Libraries pass descriptors too, and HotSpot lets them.
        Some([b'L', name @ .., b';'] | name) => Name(name),
    };
    let class = context_loader(thread)?.load(thread, name)?;
    let mirror = thread.pin(class);
    class.initialize(thread).map(|()| mirror)
}

pub(super) fn class_of(thread: &mut Thread, object: Handle) -> Result<Handle> {
    Ok(thread.class_of(object).mirror())
}

pub(super) fn super_class(_: &mut Thread, class: &'static Class) -> Result<Option<Handle>> {
    Ok(class.super_class.filter(|_| !class.is_interface()).map(Class::mirror))
}

pub(super) fn is_assignable(_: &mut Thread, class: &'static Class, to: &'static Class) -> Result<bool> {
    Ok(class.is_subtype_of(to))
}

pub(super) fn is_instance(thread: &mut Thread, object: Option<Handle>, class: &'static Class) -> Result<bool> {
    Ok(object.is_none_or(|object| thread.is_instance(object, class)))
}

pub(super) fn module(thread: &mut Thread, mirror: Handle) -> Result<Option<Handle>> {
    if thread.class_of(mirror) != known::mirror().class {
        return throw!(thread, IllegalArgument, "Invalid class");
    }
    Ok(thread.load(mirror, known::mirror().module))
}

pub(super) fn method_id<const IS_STATIC: bool>(
    thread: &mut Thread,
    class: &'static Class,
    name: Option<Name<'static>>,
    descriptor: Name<'static>,
) -> Result<Option<&'static Method>> {
    class.initialize(thread)?;
    let name = name.unwrap_or(Name::new("<init>"));
    match resolve::find_method(class, name, descriptor) {
        Some(method) if method.is_static() == IS_STATIC && method.descriptor == descriptor => Ok(Some(method)),
        _ => throw!(thread, NoSuchMethod, "{name}"),
    }
}

pub(super) fn field_id<const IS_STATIC: bool>(
    thread: &mut Thread,
    class: &'static Class,
    name: Name<'static>,
    descriptor: Name<'static>,
) -> Result<Option<&'static Field>> {
    class.initialize(thread)?;
    // A field of the other sort does not hide one further up.
    let mut candidates = class.ancestry().filter_map(|class| resolve::find_field(class, name, descriptor));
    match candidates.find(|field| field.is_static() == IS_STATIC && !field.is_injected()) {
        None => throw!(thread, NoSuchField, "{name}"),
        found => Ok(found),
    }
}

pub(super) fn from_reflected_method(thread: &mut Thread, executable: Handle) -> Result<Option<&'static Method>> {
    let method = reflect::method_of(thread, executable)?;
    method.class().initialize(thread).map(|()| Some(method))
}

pub(super) fn from_reflected_field(thread: &mut Thread, field: Handle) -> Result<Option<&'static Field>> {
    let field = reflect::field_of(thread, field)?;
    field.class().initialize(thread).map(|()| Some(field))
}

pub(super) fn to_reflected_method(thread: &mut Thread, _class: Reference, method: &'static Method) -> Result<Handle> {
    reflect::reflect_method(thread, method)
}

pub(super) fn to_reflected_field(thread: &mut Thread, _class: Reference, field: &'static Field) -> Result<Handle> {
    reflect::reflect_field(thread, field)
}

/// `JNINativeMethod`.
#[repr(C)]
pub(super) struct Registration {
    name: *const c_char,
    descriptor: *const c_char,
    function: usize,
}

pub(super) fn register_natives(
    thread: &mut Thread,
    class: &'static Class,
    list: *const Registration,
    count: i32,
) -> Result<Status> {
    for registration in passed(list, count) {
        // SAFETY: JNI's contract.
        let (name, descriptor) =
            unsafe { (Name::from_c(thread, registration.name)?, Name::from_c(thread, registration.descriptor)?) };
        match class.ancestry().find_map(|class| class.methods.find(Key::new(name, descriptor))) {
            // SAFETY: JNI's contract.
            Some(method) if method.access.is_native() => unsafe { method.bind_native(registration.function) },
            Some(method) => return throw!(thread, NoSuchMethod, "Method {method:#} is not declared as native"),
            None => {
                let method = match tenure_classfile::descriptor::is_method(descriptor.0) {
                    true => names::signature(Some(class), name, descriptor),
                    false => format!("{class}.{name}{descriptor}"),
                };
                return throw!(thread, NoSuchMethod, "Method '{method}' name or signature does not match");
            }
        }
    }
    Ok(Status::OK)
}

pub(super) fn unregister_natives(_: &mut Thread, class: &'static Class) -> Result<Status> {
    // SAFETY: zero unbinds.
    class.methods.iter().filter(|method| method.access.is_native()).for_each(|method| unsafe { method.bind_native(0) });
    Ok(Status::OK)
}
