//! Finding and defining classes on the library's behalf.

use std::borrow::Cow;

use tenure_classfile::Name;
use tenure_classfile::descriptor::Kind;
use tenure_runtime::class::{Definition, Hidden};
use tenure_runtime::known::Reference;
use tenure_runtime::loader::Loader;
use tenure_runtime::{Class, Handle, Result, Thread, args, known, members, throw, vm};

use super::protection_domain;
use crate::jni::entry::passed;

/// The options of `Lookup.defineClass` and `defineHiddenClass`.
const NESTMATE: i32 = 1;
const HIDDEN: i32 = 2;
const STRONG: i32 = 4;
const VM_ANNOTATIONS: i32 = 8;

members! {
    System = "java/lang/System" {
        /// Static.
        security_manager: Option<Reference> = "security",
    }
}

pub(crate) fn has_security_manager(thread: &mut Thread) -> bool {
    let system = System::get(thread).expect("the class is loaded before any Java runs");
    system.security_manager.is_some_and(|field| thread.scope(|it| it.load(system.class.mirror(), field).is_some()))
}

/// Asks the loader of `accessor`, if there is a security manager.
pub(crate) fn check_package_access(thread: &mut Thread, accessor: &'static Class, class: &'static Class) -> Result<()> {
    check_domain(thread, accessor.loader, accessor, class)
}

fn check_domain(thread: &mut Thread, loader: &Loader, accessor: &'static Class, class: &'static Class) -> Result<()> {
    if !has_security_manager(thread) || class.element().is_primitive() {
        return Ok(());
    }
    let (Some(loader), Some(domain)) = (loader.object(thread), protection_domain(thread, accessor)) else {
        return Ok(());
    };
    let descriptor = "(Ljava/lang/Class;Ljava/security/ProtectionDomain;)V";
    thread
        .call_named(
            known().loader.class,
            "checkPackageAccess",
            descriptor,
            args![loader, class.element().mirror(), domain],
        )
        .map(drop)
}

jvm! {
    fn JVM_FindPrimitiveClass(thread, name: Option<Name<'static>>) -> &'static Class {
        let name = name.unwrap_or_default();
        match Kind::PRIMITIVES.into_iter().chain([Kind::Void]).find(|kind| name == kind.name()) {
            Some(kind) => Ok(known().primitive(kind)),
            None => throw!(thread, ClassNotFound, "{name}"),
        }
    }

    fn JVM_FindClassFromBootLoader(thread, name: Option<Name<'static>>) -> Option<&'static Class> {
        vm().boot_loader.try_load(thread, name.unwrap_or_default())
    }

    /// `Class.forName`.
    fn JVM_FindClassFromCaller(thread, name: Option<Name<'static>>, initialize: bool, loader: Option<Handle>, caller: Option<Handle>) -> &'static Class {
        let (name, loader) = (name.unwrap_or_default(), Loader::of(thread, loader));
        let Some(class) = loader.try_load(thread, name)? else { return throw!(thread, ClassNotFound, "{name}") };
        if let Some(caller) = caller.map(|caller| thread.class_in(caller)) {
            check_domain(thread, loader, caller, class)?;
        }
        if initialize { class.initialize(thread).map(|()| class) } else { Ok(class) }
    }

    fn JVM_FindLoadedClass(thread, loader: Option<Handle>, name: Option<Handle>) -> Option<&'static Class> {
        Ok(name.and_then(|name| Loader::of(thread, loader).find(thread.name_in(name).slashed().name())))
    }

    fn JVM_DefineClassWithSource(
        thread,
        name: Option<Name<'static>>,
        loader: Option<Handle>,
        bytes: *const u8,
        length: i32,
        protection_domain: Option<Handle>,
        source: Option<Name<'static>>,
    ) -> &'static Class {
        let bytes = Cow::Owned(passed(bytes, length).to_vec());
        let source = source.unwrap_or(Name::new("__JVM_DefineClass__")).to_str();
        Definition { loader: Loader::of(thread, loader), name, bytes, protection_domain, source: &source, hidden: None }.define(thread)
    }

    fn JVM_LookupDefineClass(
        thread,
        lookup: &'static Class,
        name: Option<Name<'static>>,
        bytes: *const u8,
        length: i32,
        protection_domain: Option<Handle>,
        initialize: bool,
        options: i32,
        class_data: Option<Handle>,
    ) -> &'static Class {
        let has = |option: i32| options & option != 0;
        let nest_host = has(NESTMATE).then(|| lookup.nest_host(thread)).transpose()?;
        let hidden = has(HIDDEN).then(|| Hidden { nest_host, is_strong: has(STRONG), is_privileged: has(VM_ANNOTATIONS), class_data });
        let bytes = Cow::Owned(passed(bytes, length).to_vec());
        let source = nest_host.map_or_else(|| "__JVM_LookupDefineClass__".to_owned(), ToString::to_string);
        let class = Definition { loader: lookup.loader, name, bytes, protection_domain, source: &source, hidden }.define(thread)?;
        if initialize { class.initialize(thread) } else { class.link(thread) }.map(|()| class)
    }
}
