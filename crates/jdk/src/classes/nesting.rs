//! How classes relate in source: inner classes, nests, and sealed hierarchies.

use tenure_classfile::{Indices, InnerClass};
use tenure_runtime::{Class, Fault, Handle, Result, Thread, known, resolve, throw};

use crate::reflect::optional_name;

fn check_agreement(thread: &mut Thread, outer: &'static Class, inner: &'static Class, is_member: bool) -> Result<()> {
    let agrees = |entry: InnerClass| {
        outer.names(entry.inner, inner) && if is_member { outer.names(entry.outer, outer) } else { entry.outer == 0 }
    };
    if outer.inner_classes().any(agrees) {
        return Ok(());
    }
    throw!(thread, IncompatibleClassChange, "{outer} and {inner} disagree on InnerClasses attribute")
}

/// The classes that can be loaded, of those that `class` lists.
fn loadable(thread: &mut Thread, class: &'static Class, list: Indices<'_>) -> Result<Vec<&'static Class>> {
    let mut loaded = Vec::new();
    for index in list.iter() {
        match resolve::class(thread, class, index) {
            Ok(listed) => loaded.extend(listed.file().map(|_| listed)),
            Err(thrown) if thread.is_throwing(Fault::VirtualMachine) => return Err(thrown),
            Err(_) => thread.exception.set(None),
        }
    }
    Ok(loaded)
}

jvm! {
    fn JVM_GetDeclaredClasses(thread, class: &'static Class) -> Handle {
        let members = class.inner_classes().filter(|entry| class.names(entry.outer, class)).map(|entry| {
            let inner = resolve::class(thread, class, entry.inner)?;
            check_agreement(thread, class, inner, true).map(|()| inner)
        });
        let members = members.collect::<Result<Vec<_>>>()?;
        thread.new_class_array(&members)
    }

    fn JVM_GetDeclaringClass(thread, class: &'static Class) -> Option<&'static Class> {
        let Some(entry) = class.own_entry() else { return Ok(None) };
        let enclosing = || class.file().and_then(|file| file.attributes.enclosing_method(file.pool)).map(|it| it.class);
        let is_member = entry.outer != 0;
        let Some(index) = (if is_member { Some(entry.outer) } else { enclosing() }) else { return Ok(None) };
        let outer = resolve::class(thread, class, index)?;
        check_agreement(thread, outer, class, is_member)?;
        Ok(is_member.then_some(outer))
    }

    fn JVM_GetSimpleBinaryName(thread, class: &'static Class) -> Option<Handle> {
        optional_name(thread, class.own_entry().and_then(|entry| class.pool().try_utf8(entry.name)))
    }

    /// The enclosing class, and the name and descriptor of the method if there is one.
    fn JVM_GetEnclosingMethodInfo(thread, class: &'static Class) -> Option<Handle> {
        let Some(enclosing) = class.file().and_then(|file| file.attributes.enclosing_method(file.pool)) else { return Ok(None) };
        let outer = resolve::class(thread, class, enclosing.class)?;
        let (name, descriptor) = class.pool().try_name_and_type(enclosing.method).unzip();
        let parts = [Some(outer.mirror()), optional_name(thread, name)?, optional_name(thread, descriptor)?];
        thread.new_object_array(known().object, parts, |_, part| Ok(part)).map(Some)
    }

    fn JVM_GetNestHost(thread, class: &'static Class) -> &'static Class {
        class.nest_host(thread)
    }

    fn JVM_AreNestMates(thread, one: &'static Class, other: &'static Class) -> bool {
        Ok(one.nest_host(thread)? == other.nest_host(thread)?)
    }

    fn JVM_GetNestMembers(thread, class: &'static Class) -> Handle {
        let host = class.nest_host(thread)?;
        let mut members = vec![host];
        if let Some(file) = host.file().filter(|_| !host.is_hidden) {
            for listed in loadable(thread, host, file.attributes.nest_members(file.pool))? {
                members.extend((listed.nest_host(thread)? == host).then_some(listed));
            }
        }
        thread.new_class_array(&members)
    }

    fn JVM_GetPermittedSubclasses(thread, class: &'static Class) -> Option<Handle> {
        let Some(list) = class.file().and_then(|file| file.attributes.permitted_subclasses(file.pool)) else { return Ok(None) };
        let permitted = loadable(thread, class, list)?;
        thread.new_class_array(&permitted).map(Some)
    }
}
