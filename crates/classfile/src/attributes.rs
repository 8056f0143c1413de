//! Attribute tables (JVMS 4.7).
//!
//! Most attributes are read only by reflection, so the parser keeps each table as bytes and a look-up walks it.
//! An attribute that is newer than its class file is ignored, as the specification asks.

use std::ops::Deref;

use crate::reader::{Reader, Truncated, counted_rows, rows};
use crate::{Access, ConstantPool, Name};

/// The first version of the format that defines an attribute.
fn first_major(name: &[u8]) -> u16 {
    match name {
        b"Signature" | b"EnclosingMethod" | b"LocalVariableTypeTable" | b"AnnotationDefault" => 49,
        b"StackMapTable" => 50,
        b"BootstrapMethods" => 51,
        b"NestHost" | b"NestMembers" => 55,
        b"Record" => 60,
        b"PermittedSubclasses" => 61,
        _ if name.starts_with(b"Runtime") => 49,
        _ => 45,
    }
}

/// The attributes of a class, field, method, record component or `Code` attribute.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes<'a> {
    table: &'a [u8],
    major: u16,
}

/// One attribute: the index of its name, and its body.
#[inline]
fn attribute<'a>(reader: &mut Reader<'a>) -> Result<(u16, &'a [u8]), Truncated> {
    let (name, length) = (reader.u16()?, reader.u32()?);
    Ok((name, reader.bytes(length as usize)?))
}

impl<'a> Attributes<'a> {
    #[inline]
    pub(crate) fn read(reader: &mut Reader<'a>, major: u16) -> Result<Attributes<'a>, Truncated> {
        let count = reader.u16()?;
        let start = *reader;
        for _ in 0..count {
            attribute(reader)?;
        }
        Ok(Attributes { table: reader.since(start), major })
    }

    /// Where they are in `file`; `None` if there are none.
    pub fn position(self, file: &[u8]) -> Option<u32> {
        (!self.table.is_empty()).then(|| (self.table.as_ptr().addr() - file.as_ptr().addr() - size_of::<u16>()) as u32)
    }

    /// `position` is what [`Attributes::position`] has said.
    pub fn at(file: &'a [u8], position: u32, major: u16) -> Attributes<'a> {
        Attributes::read(&mut Reader(&file[position as usize..]), major).expect("the attributes have been parsed")
    }

    #[inline]
    pub(crate) fn raw(self) -> impl Iterator<Item = (u16, &'a [u8])> {
        let mut reader = Reader(self.table);
        std::iter::from_fn(move || attribute(&mut reader).ok())
    }

    /// The name and body of each attribute that this version of the format may have.
    pub fn iter(self, pool: ConstantPool<'a>) -> impl Iterator<Item = (Name<'a>, &'a [u8])> {
        let named = self.raw().filter_map(move |(name, body)| Some((pool.try_utf8(name)?, body)));
        named.filter(move |(name, _)| self.major >= 61 || self.major >= first_major(name))
    }

    pub(crate) fn all(self, pool: ConstantPool<'a>, wanted: &'static str) -> impl Iterator<Item = &'a [u8]> {
        self.iter(pool).filter(move |(name, _)| *name == wanted).map(|(_, body)| body)
    }

    /// The body of the attribute of that name.
    pub fn get(self, pool: ConstantPool<'a>, name: &'static str) -> Option<&'a [u8]> {
        self.all(pool, name).next()
    }

    fn index(self, pool: ConstantPool<'a>, name: &'static str) -> Option<u16> {
        Reader(self.get(pool, name)?).u16().ok()
    }

    fn indices(self, pool: ConstantPool<'a>, name: &'static str) -> Option<Indices<'a>> {
        self.get(pool, name)?.get(2..).map(Indices)
    }

    /// The generic signature.
    pub fn signature(self, pool: ConstantPool<'a>) -> Option<Name<'a>> {
        pool.try_utf8(self.index(pool, "Signature")?)
    }

    /// The run-time visible annotations, as the class library parses them. So are the next three.
    pub fn annotations(self, pool: ConstantPool<'a>) -> Option<&'a [u8]> {
        self.get(pool, "RuntimeVisibleAnnotations")
    }

    pub fn type_annotations(self, pool: ConstantPool<'a>) -> Option<&'a [u8]> {
        self.get(pool, "RuntimeVisibleTypeAnnotations")
    }

    pub fn parameter_annotations(self, pool: ConstantPool<'a>) -> Option<&'a [u8]> {
        self.get(pool, "RuntimeVisibleParameterAnnotations")
    }

    pub fn annotation_default(self, pool: ConstantPool<'a>) -> Option<&'a [u8]> {
        self.get(pool, "AnnotationDefault")
    }

    /// The descriptor of each run-time visible annotation: `Ljdk/internal/vm/annotation/Hidden;`.
    pub fn annotation_types(self, pool: ConstantPool<'a>) -> impl Iterator<Item = Name<'a>> {
        crate::annotation_types(self.annotations(pool).unwrap_or_default(), pool)
    }

    /// The classes in a method's `throws` clause.
    pub fn exceptions(self, pool: ConstantPool<'a>) -> Indices<'a> {
        self.indices(pool, "Exceptions").unwrap_or_default()
    }

    pub fn method_parameters(self, pool: ConstantPool<'a>) -> Option<impl ExactSizeIterator<Item = MethodParameter>> {
        let table = self.get(pool, "MethodParameters")?.get(1..)?;
        Some(rows(table).map(|[name, access]| MethodParameter { name, access: Access(access) }))
    }
}

/// A list of constant pool indices.
#[derive(Clone, Copy, Debug, Default)]
pub struct Indices<'a>(pub(crate) &'a [u8]);

impl<'a> Indices<'a> {
    pub fn iter(self) -> impl ExactSizeIterator<Item = u16> + Clone + 'a {
        rows(self.0).map(|[index]| index)
    }
}

/// `name` is zero, or meant to be the index of a `Utf8`; only reflection checks that it is.
#[derive(Clone, Copy, Debug)]
pub struct MethodParameter {
    pub name: u16,
    pub access: Access,
}

/// A row of `InnerClasses`: indices of two classes and a `Utf8`. `outer` and `name` may be zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InnerClass {
    pub inner: u16,
    pub outer: u16,
    pub name: u16,
    pub access: Access,
}

/// Indices of a class and of a `NameAndType`; the second is zero outside any method.
#[derive(Clone, Copy, Debug)]
pub struct EnclosingMethod {
    pub class: u16,
    pub method: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct RecordComponent<'a> {
    pub name: Name<'a>,
    pub descriptor: Name<'a>,
    pub attributes: Attributes<'a>,
}

impl<'a> RecordComponent<'a> {
    pub(crate) fn read(reader: &mut Reader<'a>, pool: ConstantPool<'a>, major: u16) -> Option<RecordComponent<'a>> {
        let name = pool.try_utf8(reader.u16().ok()?)?;
        let descriptor = pool.try_utf8(reader.u16().ok()?)?;
        Some(RecordComponent { name, descriptor, attributes: Attributes::read(reader, major).ok()? })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct BootstrapMethod<'a> {
    /// The index of a `MethodHandle`.
    pub handle: u16,
    pub arguments: Indices<'a>,
}

impl<'a> BootstrapMethod<'a> {
    pub(crate) fn read(reader: &mut Reader<'a>) -> Result<BootstrapMethod<'a>, Truncated> {
        Ok(BootstrapMethod { handle: reader.u16()?, arguments: Indices(reader.table(2)?) })
    }

    /// `offset` is one of the [`crate::ClassFile::bootstrap_offsets`] of the class file in `bytes`.
    pub fn at(bytes: &'a [u8], offset: u32) -> BootstrapMethod<'a> {
        BootstrapMethod::read(&mut Reader(&bytes[offset as usize..])).expect("the parser has read it")
    }
}

/// The attributes of a class. Those that members have too are reached by dereferencing.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClassAttributes<'a>(pub(crate) Attributes<'a>);

impl<'a> ClassAttributes<'a> {
    pub fn source_file(self, pool: ConstantPool<'a>) -> Option<Name<'a>> {
        pool.try_utf8(self.index(pool, "SourceFile")?)
    }

    pub fn inner_classes(self, pool: ConstantPool<'a>) -> impl ExactSizeIterator<Item = InnerClass> + Clone {
        counted_rows(self.get(pool, "InnerClasses").unwrap_or_default()).map(move |[inner, outer, name, bits]| {
            InnerClass { inner, outer, name, access: Access::of_class(bits & Access::OF_INNER_CLASS, self.major) }
        })
    }

    pub fn enclosing_method(self, pool: ConstantPool<'a>) -> Option<EnclosingMethod> {
        rows(self.get(pool, "EnclosingMethod")?).next().map(|[class, method]| EnclosingMethod { class, method })
    }

    /// The index of a class.
    pub fn nest_host(self, pool: ConstantPool<'a>) -> Option<u16> {
        self.index(pool, "NestHost")
    }

    pub fn nest_members(self, pool: ConstantPool<'a>) -> Indices<'a> {
        self.indices(pool, "NestMembers").unwrap_or_default()
    }

    /// `None` unless the class is sealed.
    pub fn permitted_subclasses(self, pool: ConstantPool<'a>) -> Option<Indices<'a>> {
        self.indices(pool, "PermittedSubclasses")
    }

    /// `None` without a `Record` attribute.
    pub fn record_components(self, pool: ConstantPool<'a>) -> Option<Vec<RecordComponent<'a>>> {
        let mut reader = Reader(self.get(pool, "Record")?);
        (0..reader.u16().ok()?).map(|_| RecordComponent::read(&mut reader, pool, self.major)).collect()
    }
}

impl<'a> Deref for ClassAttributes<'a> {
    type Target = Attributes<'a>;

    fn deref(&self) -> &Attributes<'a> {
        &self.0
    }
}
