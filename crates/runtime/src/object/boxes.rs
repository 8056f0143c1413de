//! `Integer` and its kin.

use std::sync::OnceLock;

use tenure_classfile::Name;
use tenure_classfile::descriptor::Kind;

use crate::{Class, Field, Handle, Result, Thread, Value, vm};

fn box_name(kind: Kind) -> Option<&'static str> {
    Some(match kind {
        Kind::Boolean => "java/lang/Boolean",
        Kind::Byte => "java/lang/Byte",
        Kind::Char => "java/lang/Character",
        Kind::Short => "java/lang/Short",
        Kind::Int => "java/lang/Integer",
        Kind::Long => "java/lang/Long",
        Kind::Float => "java/lang/Float",
        Kind::Double => "java/lang/Double",
        Kind::Reference | Kind::Void => return None,
    })
}

fn value_field(class: &'static Class) -> Option<&'static Field> {
    let field = class.fields.all().iter().find(|field| !field.is_static())?;
    box_name(field.kind).is_some_and(|name| class.name == name).then_some(field)
}

impl Thread {
    /// A new box for a primitive of this kind. A reference stays as it is, and `void` gives null.
    pub fn boxed(&mut self, kind: Kind, value: Value) -> Result<Option<Handle>> {
        let Some(name) = box_name(kind) else { return Ok(value.reference()) };
        static CLASSES: [OnceLock<&Class>; Kind::Void as usize + 1] = [const { OnceLock::new() }; _];
        let class = match CLASSES[kind as usize].get() {
            Some(&class) => class,
            None => {
                vm().boot_loader.load(self, Name::new(name)).inspect(|class| _ = CLASSES[kind as usize].set(class))?
            }
        };
        let object = self.instantiate(class)?;
        self.write_field(object, value_field(class).expect("a box has a value"), value);
        Ok(Some(object))
    }

    /// The kind and the value in `object`, if it is a box.
    pub fn unboxed(&self, object: Handle) -> Option<(Kind, Value)> {
        value_field(self.class_of(object)).map(|field| (field.kind, self.read_field(object, field)))
    }
}
