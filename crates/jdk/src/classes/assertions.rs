//! `-ea` and its kin, for the library.

use tenure_classfile::descriptor::Kind;
use tenure_runtime::known::Reference;
use tenure_runtime::{Class, Handle, Offset, Result, Thread, known, members, vm};

use crate::export::Unused;

members! {
    Directives = "java/lang/AssertionStatusDirectives" {
        classes: Reference = "classes",
        class_states: Reference = "classEnabled",
        packages: Reference = "packages",
        package_states: Reference = "packageEnabled",
        default: Offset<bool> = "deflt",
    }
}

fn store_list(
    thread: &mut Thread,
    object: Handle,
    (names, states): (Reference, Reference),
    list: &[(String, bool)],
) -> Result<()> {
    let array = thread.new_object_array(known().string.class, list, |thread, (name, _)| thread.new_string(name))?;
    thread.store(object, names, Some(array));
    let array = thread.new_array(known().array_of(Kind::Boolean), list.len() as i32)?;
    list.iter().enumerate().for_each(|(index, &(_, is_enabled))| thread.set_element(array, index, is_enabled));
    thread.store(object, states, Some(array));
    Ok(())
}

jvm! {
    fn JVM_DesiredAssertionStatus(_, _class: Unused, class: &'static Class) -> bool {
        Ok(class.file().is_some() && vm().options.assertions.enabled(&class.name.to_str(), class.loader.is_boot()))
    }

    fn JVM_AssertionStatusDirectives(thread, _class: Unused) -> Handle {
        let (fields, assertions) = (Directives::get(thread)?, &vm().options.assertions);
        let object = thread.instantiate(fields.class)?;
        store_list(thread, object, (fields.classes, fields.class_states), &assertions.classes)?;
        store_list(thread, object, (fields.packages, fields.package_states), &assertions.packages)?;
        thread.store(object, fields.default, assertions.user);
        Ok(object)
    }
}
