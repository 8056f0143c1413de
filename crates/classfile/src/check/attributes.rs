//! Checks of the predefined attributes (JVMS 4.7): their lengths, their indices, and that they are not repeated.

use std::collections::HashSet;

use super::pool::{Grammar, bad_index};
use super::{Checker, flags, repeated};
use crate::descriptor::Kind;
use crate::error::{Result, require};
use crate::reader::{Reader, counted_rows, rows};
use crate::{Attributes, BootstrapMethod, Code, Constant, LocalVariable, Name, ParseError, RecordComponent};

/// The attributes that any declaration may have once.
const COMMON: &[&str] = &[
    "RuntimeVisibleAnnotations",
    "RuntimeInvisibleAnnotations",
    "RuntimeVisibleTypeAnnotations",
    "RuntimeInvisibleTypeAnnotations",
    "Signature",
];

const OF_METHOD: &[&str] = &[
    "Code",
    "Exceptions",
    "MethodParameters",
    "AnnotationDefault",
    "RuntimeVisibleParameterAnnotations",
    "RuntimeInvisibleParameterAnnotations",
];

const OF_CLASS: &[&str] = &[
    "SourceFile",
    "SourceDebugExtension",
    "InnerClasses",
    "EnclosingMethod",
    "BootstrapMethods",
    "NestHost",
    "NestMembers",
    "Record",
    "PermittedSubclasses",
];

/// The columns of an attribute that is one row.
fn fixed<const N: usize>(name: Name<'_>, body: &[u8]) -> Result<[u16; N]> {
    require!(body.len() == 2 * N, "Wrong {name} attribute length {}", body.len());
    Ok(rows(body).next().unwrap_or([0; N]))
}

/// The rows of an attribute that is a count and a table.
fn table<'a, const N: usize>(name: Name<'_>, body: &'a [u8]) -> Result<impl Iterator<Item = [u16; N]> + use<'a, N>> {
    let count = Reader(body).u16().map(usize::from);
    require!(count.is_ok_and(|count| body.len() == 2 + 2 * N * count), "Wrong {name} attribute length {}", body.len());
    Ok(counted_rows(body))
}

impl<'c> Checker<'c> {
    /// Checks that every attribute has a name, and that none of `unique` comes twice.
    fn names(&self, attributes: Attributes<'c>, unique: &[&[&str]]) -> Result<()> {
        attributes.raw().try_for_each(|(name, _)| self.utf8(name).map(drop))?;
        let mut seen = 0u32;
        for (name, _) in attributes.iter(self.pool) {
            if let Some(number) = unique.iter().copied().flatten().position(|unique| name == *unique) {
                require!(seen & 1 << number == 0, "Multiple '{name}' attributes");
                seen |= 1 << number;
            }
        }
        Ok(())
    }

    fn common(&self, name: Name<'c>, body: &[u8]) -> Result<()> {
        match name.0 {
            b"Signature" => self.utf8(fixed::<1>(name, body)?[0]).map(drop),
            b"Synthetic" | b"Deprecated" => {
                require!(body.is_empty(), "Wrong {name} attribute length {}", body.len());
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn classes(&self, name: Name<'c>, body: &[u8]) -> Result<()> {
        table(name, body)?.try_for_each(|[class]| self.class_name(class).map(drop))
    }

    pub(super) fn field_attributes(&self, attributes: Attributes<'c>, is_static: bool) -> Result<()> {
        self.names(attributes, &[COMMON, if is_static { &["ConstantValue"] } else { &[] }])?;
        attributes.iter(self.pool).try_for_each(|(name, body)| match name.0 {
            b"ConstantValue" if is_static => fixed::<1>(name, body).map(drop),
            _ => self.common(name, body),
        })
    }

    pub(super) fn method_attributes(&self, attributes: Attributes<'c>) -> Result<()> {
        self.names(attributes, &[COMMON, OF_METHOD])?;
        attributes.iter(self.pool).try_for_each(|(name, body)| match name.0 {
            b"Exceptions" => self.classes(name, body),
            b"MethodParameters" => {
                let fits = body.first().is_some_and(|&count| body.len() == 1 + 4 * usize::from(count));
                require!(fits, "Wrong {name} attribute length {}", body.len());
                Ok(())
            }
            _ => self.common(name, body),
        })
    }

    pub(super) fn code(&mut self, code: &Code<'c>) -> Result<()> {
        let length = code.bytes.len();
        for handler in code.handlers() {
            require!(
                handler.start < handler.end && usize::from(handler.end) <= length,
                "Illegal exception table range"
            );
            require!(usize::from(handler.target) < length, "Illegal exception table handler");
            let catches = handler.class == 0 || self.pool.try_class_name(handler.class).is_some();
            require!(catches, "Catch type in exception table has bad constant type");
        }
        self.names(code.attributes, &[&["StackMapTable"]])?;
        for (name, body) in code.attributes.iter(self.pool) {
            match name.0 {
                b"LineNumberTable" => {
                    let inside = table(name, body)?.all(|[start, _]| usize::from(start) < length);
                    require!(inside, "Invalid pc in LineNumberTable");
                }
                b"LocalVariableTable" | b"LocalVariableTypeTable" => self.local_variables(code, name, body)?,
                _ => {}
            }
        }
        if self.class.major >= 49 {
            let mut variables = HashSet::new();
            let is_new = |row: LocalVariable| variables.insert([row.start, row.length, row.name, row.slot]);
            require!(code.local_variables(self.pool).all(is_new), "Duplicated LocalVariableTable attribute entry");
            for body in code.attributes.all(self.pool, "LocalVariableTypeTable").filter(|_| !variables.is_empty()) {
                let mut rows = table(Name::new("LocalVariableTypeTable"), body)?;
                let matches =
                    rows.all(|[start, length, name, _, slot]| variables.contains(&[start, length, name, slot]));
                require!(matches, "LocalVariableTypeTable entry does not match any LocalVariableTable entry");
            }
        }
        Ok(())
    }

    fn local_variables(&mut self, code: &Code<'c>, attribute: Name<'c>, body: &[u8]) -> Result<()> {
        for [start, length, name, descriptor, slot] in table(attribute, body)? {
            let (start, end) = (usize::from(start), usize::from(start) + usize::from(length));
            require!(start < code.bytes.len() && end <= code.bytes.len(), "Invalid range in {attribute}");
            self.texts.check(self.utf8(name)?, Grammar::FieldName)?;
            let descriptor = self.utf8(descriptor)?;
            let mut slots = 1;
            if attribute == "LocalVariableTable" {
                self.texts.check(descriptor, Grammar::FieldType)?;
                slots = Kind::of(descriptor).slots();
            }
            require!(usize::from(slot) + slots <= code.max_locals.into(), "Invalid index {slot} in {attribute}");
        }
        Ok(())
    }

    pub(super) fn class_attributes(&mut self) -> Result<()> {
        let (attributes, pool) = (self.class.attributes, self.pool);
        self.names(*attributes, &[COMMON, OF_CLASS])?;
        for (name, body) in attributes.iter(pool) {
            match name.0 {
                b"SourceFile" => drop(self.utf8(fixed::<1>(name, body)?[0])?),
                b"NestHost" => {
                    self.class_name(fixed::<1>(name, body)?[0])?;
                    require!(attributes.get(pool, "NestMembers").is_none(), "Conflicting NestMembers and NestHost");
                }
                b"NestMembers" => self.classes(name, body)?,
                b"PermittedSubclasses" => {
                    require!(!self.class.access.is_final(), "PermittedSubclasses attribute in final class");
                    require!(body.len() > 2, "PermittedSubclasses attribute is empty");
                    self.classes(name, body)?;
                }
                b"EnclosingMethod" => {
                    let [class, method] = fixed(name, body)?;
                    self.class_name(class)?;
                    (method != 0).then(|| self.name_and_type(method)).transpose()?;
                }
                b"InnerClasses" => self.inner_classes(name, body)?,
                b"BootstrapMethods" => self.bootstrap_methods()?,
                b"Record" => self.record(body)?,
                _ => self.common(name, body)?,
            }
        }
        Ok(())
    }

    fn inner_classes(&self, name: Name<'c>, body: &[u8]) -> Result<()> {
        let (major, rows) = (self.class.major, self.class.attributes.inner_classes(self.pool));
        if major >= 49 {
            table::<4>(name, body).map(drop)?;
            require!(repeated(rows.clone(), |row| *row).is_none(), "Duplicate entry in InnerClasses attribute");
        }
        for row in rows {
            self.class_name(row.inner)?;
            let outer = (row.outer != 0).then(|| self.class_name(row.outer)).transpose()?;
            require!(!outer.is_some_and(|name| name.starts_with(b"[")), "Outer class is an array class");
            (row.name != 0).then(|| self.utf8(row.name)).transpose()?;
            require!(row.inner != row.outer, "Class is both outer and inner class");
            flags::class(row.access, major)?;
        }
        Ok(())
    }

    fn bootstrap_methods(&self) -> Result<()> {
        use Constant::*;
        for &offset in &self.class.bootstrap_offsets {
            let BootstrapMethod { handle, arguments } = BootstrapMethod::at(self.class.bytes, offset);
            if !matches!(self.pool.get(handle), Some(MethodHandle { .. })) {
                return Err(bad_index(handle));
            }
            let is_not_loadable = |&index: &u16| {
                matches!(
                    self.pool.get(index),
                    None | Some(Utf8(_) | Member { .. } | NameAndType { .. } | InvokeDynamic { .. })
                )
            };
            if let Some(argument) = arguments.iter().find(is_not_loadable) {
                return Err(bad_index(argument));
            }
        }
        Ok(())
    }

    fn record(&mut self, body: &'c [u8]) -> Result<()> {
        let mut reader = Reader(body);
        for _ in 0..reader.u16()? {
            let component = RecordComponent::read(&mut reader, self.pool, self.class.major);
            let component = component.ok_or_else(|| ParseError::format("Invalid component in Record attribute"))?;
            self.texts.check(component.name, Grammar::FieldName)?;
            self.texts.check(component.descriptor, Grammar::FieldType)?;
            self.field_attributes(component.attributes, false)?;
        }
        require!(reader.0.is_empty(), "Record attribute has wrong length");
        Ok(())
    }
}
