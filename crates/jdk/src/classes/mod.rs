//! The natives of `Class` and `ClassLoader`.

mod assertions;
mod loading;
mod nesting;
pub(crate) mod provenance;

use tenure_classfile::{Attributes, ConstantPool};
use tenure_runtime::{Class, Handle, Result, Thread, known};

pub(crate) use self::loading::{check_package_access, has_security_manager};
use crate::reflect::{optional_bytes, optional_name};

fn attribute<T>(
    class: &Class,
    read: impl FnOnce(Attributes<'static>, ConstantPool<'static>) -> Option<T>,
) -> Option<T> {
    class.file().and_then(|file| read(*file.attributes, file.pool))
}

fn signers(thread: &mut Thread, class: &'static Class) -> Result<Option<Handle>> {
    thread
        .load(class.element().mirror(), known::mirror().signers)
        .map(|signers| thread.clone_object(signers))
        .transpose()
}

pub(crate) fn protection_domain(thread: &Thread, class: &'static Class) -> Option<Handle> {
    thread.load(class.element().mirror(), known::mirror().protection_domain)
}

/// The interned name, which the mirror caches.
pub(crate) fn name(thread: &mut Thread, class: &'static Class) -> Result<Handle> {
    if let Some(name) = thread.load(class.mirror(), known::mirror().name) {
        return Ok(name);
    }
    let name = thread.intern_name(class.external_name().name())?;
    thread.store(class.mirror(), known::mirror().name, Some(name));
    Ok(name)
}

jvm! {
    fn JVM_InitClassName(thread, class: &'static Class) -> Handle {
        name(thread, class)
    }

    fn JVM_GetClassInterfaces(thread, class: &'static Class) -> Handle {
        thread.new_class_array(class.interfaces)
    }

    fn JVM_IsRecord(_, class: &'static Class) -> bool {
        Ok(class.is_record())
    }

    fn JVM_GetClassAccessFlags(_, class: &'static Class) -> i32 {
        Ok(i32::from(class.access.0 & 0x7fff))
    }

    fn JVM_GetClassFileVersion(_, class: &'static Class) -> i32 {
        let newest = || tenure_runtime::vm().library.max_class_version().into();
        Ok(class.file().map_or_else(newest, |file| i32::from(file.minor) << 16 | i32::from(file.major)))
    }

    fn JVM_GetClassSigners(thread, class: &'static Class) -> Option<Handle> {
        signers(thread, class)
    }

    fn JVM_SetClassSigners(thread, class: &'static Class, signers: Option<Handle>) {
        class.file().inspect(|_| thread.store(class.mirror(), known::mirror().signers, signers));
        Ok(())
    }

    fn JVM_GetProtectionDomain(thread, class: &'static Class) -> Option<Handle> {
        Ok(protection_domain(thread, class))
    }

    fn JVM_GetClassSignature(thread, class: &'static Class) -> Option<Handle> {
        optional_name(thread, attribute(class, Attributes::signature))
    }

    fn JVM_GetClassAnnotations(thread, class: &'static Class) -> Option<Handle> {
        optional_bytes(thread, attribute(class, Attributes::annotations))
    }

    fn JVM_GetClassTypeAnnotations(thread, class: &'static Class) -> Option<Handle> {
        optional_bytes(thread, attribute(class, Attributes::type_annotations))
    }
}
