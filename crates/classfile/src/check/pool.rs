//! Checks of the constant pool (JVMS 4.4), and of the names and descriptors in it.

use std::collections::HashMap;

use rustc_hash::FxHashMap;

use super::Checker;
use crate::descriptor::{self, Kind};
use crate::error::{Result, require};
use crate::{Constant, MemberKind, Name, ParseError, ReferenceKind};

#[derive(Clone, Copy)]
pub(super) enum Grammar {
    ClassName,
    FieldName,
    MethodName,
    FieldType,
    MethodType,
}

/// What is known of one `Utf8` entry.
#[derive(Default)]
struct Facts {
    /// A bit for each grammar that it has passed.
    passed: u8,
    /// Of a method descriptor: the parameters' slots, and whether the result is `void`.
    signature: (usize, bool),
    number: Option<usize>,
}

/// Remembers what each text was found to be: a file can name one 64 KB text from any number of places.
#[derive(Default)]
pub(super) struct Texts<'c> {
    by_address: FxHashMap<usize, Facts>,
    numbers: HashMap<Name<'c>, usize>,
}

impl<'c> Texts<'c> {
    fn facts(&mut self, text: Name<'c>) -> &mut Facts {
        self.by_address.entry(text.as_ptr().addr()).or_default()
    }

    pub fn check(&mut self, text: Name<'c>, grammar: Grammar) -> Result<()> {
        let (facts, bit) = (self.facts(text), 1 << grammar as u8);
        if facts.passed & bit == 0 {
            let (legal, what) = match grammar {
                Grammar::ClassName => (descriptor::is_class_name(&text), "class name"),
                Grammar::FieldName => (descriptor::is_unqualified_name(&text), "field name"),
                Grammar::MethodName => (descriptor::is_method_name(&text), "method name"),
                Grammar::FieldType => (descriptor::is_field(&text), "field signature"),
                Grammar::MethodType => (descriptor::is_method(&text), "method signature"),
            };
            require!(legal, "Illegal {what} \"{text}\"");
            if matches!(grammar, Grammar::MethodType) {
                facts.signature = (descriptor::parameter_slots(text), Kind::of(descriptor::result(text)) == Kind::Void);
            }
            facts.passed |= bit;
        }
        Ok(())
    }

    /// Of a text that has passed as a method descriptor.
    pub fn parameter_slots(&mut self, text: Name<'c>) -> usize {
        self.facts(text).signature.0
    }

    /// A number that equal texts share.
    pub fn number(&mut self, text: Name<'c>) -> usize {
        let next = self.numbers.len();
        let facts = self.by_address.entry(text.as_ptr().addr()).or_default();
        *facts.number.get_or_insert_with(|| *self.numbers.entry(text).or_insert(next))
    }
}

pub(super) fn bad_index(index: u16) -> ParseError {
    ParseError::format(format_args!("Invalid constant pool index {index}"))
}

impl<'c> Checker<'c> {
    pub(super) fn utf8(&self, index: u16) -> Result<Name<'c>> {
        self.pool.try_utf8(index).ok_or_else(|| bad_index(index))
    }

    pub(super) fn class_name(&self, index: u16) -> Result<Name<'c>> {
        self.pool.try_class_name(index).ok_or_else(|| bad_index(index))
    }

    pub(super) fn name_and_type(&self, index: u16) -> Result<(Name<'c>, Name<'c>)> {
        self.pool.try_name_and_type(index).ok_or_else(|| bad_index(index))
    }

    /// Checks the descriptor of a method, which for an initialiser is restricted.
    pub(super) fn method_type(&mut self, name: Name<'c>, descriptor: Name<'c>) -> Result<()> {
        self.texts.check(descriptor, Grammar::MethodType)?;
        let (slots, is_void) = self.texts.facts(descriptor).signature;
        let legal = !name.starts_with(b"<") || is_void && (name != "<clinit>" || self.class.major < 51 || slots == 0);
        require!(legal, "Method \"{name}\" has illegal signature \"{descriptor}\"");
        Ok(())
    }

    pub(super) fn constants(&mut self) -> Result<()> {
        for index in 1..self.pool.len() as u16 {
            let tag = self.pool.tag(index);
            let first_major = match tag {
                0 => continue,
                15 | 16 | 18 => 51,
                17 => 55,
                _ => 45,
            };
            require!(self.class.major >= first_major, "Class file version does not support constant tag {tag}");
            let constant = self.pool.get(index);
            self.constant(constant.ok_or_else(|| ParseError::format("Bad method handle kind"))?)?;
        }
        Ok(())
    }

    fn constant(&mut self, constant: Constant<'c>) -> Result<()> {
        match constant {
            Constant::Integer(_) | Constant::Float(_) | Constant::Long(_) | Constant::Double(_) => Ok(()),
            Constant::Utf8(text) => {
                require!(text.is_well_formed(self.class.major < 48), "Illegal UTF8 string in constant pool");
                Ok(())
            }
            Constant::Class(name) => self.texts.check(self.utf8(name)?, Grammar::ClassName),
            Constant::String(text) => self.utf8(text).map(drop),
            Constant::MethodType(descriptor) => self.texts.check(self.utf8(descriptor)?, Grammar::MethodType),
            Constant::NameAndType { name, descriptor } => {
                let (name, descriptor) = (self.utf8(name)?, self.utf8(descriptor)?);
                if descriptor.starts_with(b"(") {
                    self.texts.check(name, Grammar::MethodName)?;
                    self.method_type(name, descriptor)
                } else {
                    self.texts.check(name, Grammar::FieldName)?;
                    self.texts.check(descriptor, Grammar::FieldType)
                }
            }
            Constant::Member { kind, class, name_and_type } => {
                self.class_name(class)?;
                let name = self.typed(name_and_type, kind != MemberKind::Field)?;
                require!(kind != MemberKind::Method || name != "<clinit>", "Bad method name \"{name}\"");
                Ok(())
            }
            Constant::MethodHandle { kind, member } => self.method_handle(kind, member),
            Constant::Dynamic { bootstrap, name_and_type } | Constant::InvokeDynamic { bootstrap, name_and_type } => {
                let known = usize::from(bootstrap) < self.class.bootstrap_offsets.len();
                require!(known, "Missing BootstrapMethods entry {bootstrap}");
                self.typed(name_and_type, matches!(constant, Constant::InvokeDynamic { .. })).map(drop)
            }
            Constant::Module(_) => Err(ParseError::format("Unknown constant tag 19")),
            Constant::Package(_) => Err(ParseError::format("Unknown constant tag 20")),
        }
    }

    /// The name in a `NameAndType`, whose descriptor must be of the given sort.
    fn typed(&self, name_and_type: u16, is_method: bool) -> Result<Name<'c>> {
        let (name, descriptor) = self.name_and_type(name_and_type)?;
        let sort = if is_method { "Method" } else { "Field" };
        require!(descriptor.starts_with(b"(") == is_method, "{sort} \"{name}\" has illegal signature \"{descriptor}\"");
        Ok(name)
    }

    fn method_handle(&self, kind: ReferenceKind, index: u16) -> Result<()> {
        use ReferenceKind::*;
        let member = self.pool.try_member(index).ok_or_else(|| bad_index(index))?;
        let fits = match member.kind {
            MemberKind::Field => kind.is_field(),
            MemberKind::Method => !kind.is_field() && kind != InvokeInterface,
            MemberKind::InterfaceMethod => {
                kind == InvokeInterface || self.class.major >= 52 && matches!(kind, InvokeStatic | InvokeSpecial)
            }
        };
        require!(fits, "Method handle of the wrong kind for constant pool index {index}");
        let is_named_well = match kind {
            NewInvokeSpecial => member.name == "<init>",
            _ => kind.is_field() || !member.name.starts_with(b"<"),
        };
        require!(is_named_well, "Bad method name \"{}\" in a method handle", member.name);
        Ok(())
    }
}
