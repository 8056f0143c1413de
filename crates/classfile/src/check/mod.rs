//! The format checks of JVMS 4.8, on a class file that the parser has taken apart.
//!
//! Afterwards every constant pool index outside of code, stack maps, annotations and `MethodParameters` names an
//! entry of the right kind, and every name and descriptor is well formed.

mod attributes;
mod flags;
mod pool;

use std::collections::HashSet;
use std::hash::Hash;

use self::pool::{Grammar, Texts};
use crate::descriptor::{self, Kind};
use crate::error::{Result, require};
use crate::{ClassFile, Constant, ConstantPool, FieldInfo, MethodInfo};

struct Checker<'c> {
    class: &'c ClassFile<'c>,
    pool: ConstantPool<'c>,
    texts: Texts<'c>,
}

pub(crate) fn class(class: &ClassFile<'_>) -> Result<()> {
    let mut checker = Checker { class, pool: class.pool(), texts: Texts::default() };
    checker.constants()?;
    checker.header()?;
    class.fields.iter().try_for_each(|field| checker.field(field))?;
    class.methods.iter().try_for_each(|method| checker.method(method))?;
    checker.duplicates()?;
    checker.class_attributes()
}

/// The first item whose key an earlier one has.
fn repeated<T, K: Hash + Eq>(items: impl IntoIterator<Item = T>, mut key: impl FnMut(&T) -> K) -> Option<T> {
    let items = items.into_iter();
    let mut seen = HashSet::with_capacity(items.size_hint().0);
    items.into_iter().find(|item| !seen.insert(key(item)))
}

impl<'c> Checker<'c> {
    fn header(&self) -> Result<()> {
        let class = self.class;
        flags::class(class.access, class.major)?;
        let mut names = class.interfaces.iter().chain(&class.super_name).chain([&class.name]);
        require!(!names.any(|name| name.starts_with(b"[")), "Bad class name: an array stands for a class");
        require!(class.super_name.is_some() || class.name == "java/lang/Object", "Invalid superclass index 0");
        require!(
            !class.access.is_interface() || class.super_name.is_some_and(|name| name == "java/lang/Object"),
            "Interfaces must have java.lang.Object as superclass"
        );
        Ok(())
    }

    fn duplicates(&mut self) -> Result<()> {
        let (class, texts) = (self.class, &mut self.texts);
        let interface = repeated(&class.interfaces, |name| texts.number(**name));
        require!(interface.is_none(), "Duplicate interface name \"{}\"", interface.copied().unwrap_or_default());
        let fields = class.fields.iter().map(|field| ("field", field.name, field.descriptor));
        let methods = class.methods.iter().map(|method| ("method", method.name, method.descriptor));
        let member = repeated(fields.chain(methods), |&(_, name, type_)| (texts.number(name), texts.number(type_)));
        let (sort, name, descriptor) = member.unwrap_or_default();
        require!(member.is_none(), "Duplicate {sort} name \"{name}\" with signature \"{descriptor}\"");
        Ok(())
    }

    fn field(&mut self, field: &FieldInfo<'c>) -> Result<()> {
        flags::field(field.access, self.class)?;
        self.texts.check(field.name, Grammar::FieldName)?;
        self.texts.check(field.descriptor, Grammar::FieldType)?;
        if let Some(index) = field.constant_value {
            let fits = match (Kind::of(field.descriptor).widened(), self.pool.get(index)) {
                (Kind::Int, Some(Constant::Integer(_)))
                | (Kind::Long, Some(Constant::Long(_)))
                | (Kind::Float, Some(Constant::Float(_)))
                | (Kind::Double, Some(Constant::Double(_))) => true,
                (Kind::Reference, Some(Constant::String(_))) => field.descriptor == "Ljava/lang/String;",
                _ => false,
            };
            require!(fits, "Inconsistent constant value type");
        }
        self.field_attributes(field.attributes, field.access.is_static())
    }

    fn method(&mut self, method: &MethodInfo<'c>) -> Result<()> {
        let MethodInfo { access, name, descriptor, .. } = *method;
        self.texts.check(name, Grammar::MethodName)?;
        require!(
            !(name == "<init>" && self.class.access.is_interface()),
            "Interface cannot have a method named <init>"
        );
        flags::method(method, self.class)?;
        self.method_type(name, descriptor)?;
        let slots = self.texts.parameter_slots(descriptor) + usize::from(!access.is_static());
        require!(slots <= descriptor::LIMIT, "Too many arguments in method signature");
        if let Some(code) = &method.code {
            require!(!access.is_native() && !access.is_abstract(), "Code attribute in native or abstract methods");
            require!(slots <= code.max_locals.into(), "Arguments can't fit into locals");
            self.code(code)?;
        } else {
            require!(
                access.is_native() || access.is_abstract(),
                "Absent Code attribute in method that is not native or abstract"
            );
        }
        self.method_attributes(method.attributes)
    }
}
