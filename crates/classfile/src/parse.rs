//! Finds the parts of a class file. This is all that a trusted class pays for; [`crate::check`] does the rest.

use crate::error::{Result, require};
use crate::reader::Reader;
use crate::{
    Access, Attributes, BootstrapMethod, ClassAttributes, Code, ConstantPool, ErrorKind, Indices, Name, ParseError,
    check, pool,
};

const PREVIEW_MINOR: u16 = 0xffff;

#[derive(Clone, Copy, Debug)]
pub struct ParseOptions {
    /// Skip the format checks: the class is the JDK's own.
    pub trusted: bool,
    /// The newest version that the class library supports: 61 for Java 17.
    pub max_major: u16,
    /// Whether `--enable-preview` was given.
    pub preview: bool,
}

#[derive(Clone, Debug)]
pub struct ClassFile<'a> {
    pub bytes: &'a [u8],
    pub major: u16,
    pub minor: u16,
    /// For [`ConstantPool::new`].
    pub pool_offsets: Vec<u32>,
    pub access: Access,
    pub this_class: u16,
    pub name: Name<'a>,
    /// `None` for `java/lang/Object`.
    pub super_name: Option<Name<'a>>,
    pub interfaces: Vec<Name<'a>>,
    pub fields: Vec<FieldInfo<'a>>,
    pub methods: Vec<MethodInfo<'a>>,
    /// For [`BootstrapMethod::at`].
    pub bootstrap_offsets: Vec<u32>,
    pub attributes: ClassAttributes<'a>,
}

impl ClassFile<'_> {
    pub fn pool(&self) -> ConstantPool<'_> {
        ConstantPool::new(self.bytes, &self.pool_offsets)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct FieldInfo<'a> {
    pub access: Access,
    pub name: Name<'a>,
    pub descriptor: Name<'a>,
    /// The index of a static field's initial value.
    pub constant_value: Option<u16>,
    pub attributes: Attributes<'a>,
}

#[derive(Clone, Copy, Debug)]
pub struct MethodInfo<'a> {
    pub access: Access,
    pub name: Name<'a>,
    pub descriptor: Name<'a>,
    /// `None` for native and abstract methods.
    pub code: Option<Code<'a>>,
    pub attributes: Attributes<'a>,
}

/// Parses a class file and, unless it is trusted, checks its format.
pub fn parse(bytes: &[u8], options: ParseOptions) -> Result<ClassFile<'_>> {
    require!(u32::try_from(bytes.len()).is_ok(), "Class file is larger than 4 GB");
    let mut reader = Reader(bytes);
    let (magic, minor, major) = (reader.u32()?, reader.u16()?, reader.u16()?);
    require!(magic == 0xcafe_babe, "Incompatible magic value {magic} in class file");

    let offsets = pool::scan(bytes, &mut reader);
    let this_class = reader.0.get(2..).and_then(|rest| Reader(rest).u16().ok()).unwrap_or(0);
    let name = offsets.as_ref().ok().and_then(|offsets| pool::class_name(bytes, offsets, this_class));
    let name = name.unwrap_or(Name::new("<Unknown>"));
    check_version(name, major, minor, options)?;

    let parsed = offsets.and_then(|offsets| Parser { bytes, reader, offsets, major }.class(minor));
    let checked =
        parsed.and_then(|class| if options.trusted { Ok(class) } else { check::class(&class).map(|()| class) });
    checked.map_err(|mut error| {
        if error.kind == ErrorKind::Format && !error.message.starts_with("Truncated") {
            error.message = format!("{} in class file {name}", error.message);
        }
        error
    })
}

fn check_version(name: Name<'_>, major: u16, minor: u16, options: ParseOptions) -> Result<()> {
    let newest = options.max_major;
    let message = if major < 45 {
        format!("{name} (class file version {major}.{minor}) was compiled with an invalid major version")
    } else if major > newest {
        format!(
            "{name} has been compiled by a more recent version of the Java Runtime (class file version \
             {major}.{minor}), this version of the Java Runtime only recognizes class file versions up to {newest}.0"
        )
    } else if major < 56 || minor == 0 {
        return Ok(());
    } else if minor != PREVIEW_MINOR {
        format!("{name} (class file version {major}.{minor}) was compiled with an invalid non-zero minor version")
    } else if major != newest {
        format!("{name} (class file version {major}.{minor}) uses the preview features of another Java release")
    } else if !options.preview {
        format!(
            "Preview features are not enabled for {name} (class file version {major}.{minor}). \
             Try running with '--enable-preview'"
        )
    } else {
        return Ok(());
    };
    Err(ParseError { kind: ErrorKind::UnsupportedVersion, message })
}

struct Parser<'a> {
    bytes: &'a [u8],
    reader: Reader<'a>,
    offsets: Vec<u32>,
    major: u16,
}

impl<'a> Parser<'a> {
    fn class(mut self, minor: u16) -> Result<ClassFile<'a>> {
        let (bits, this_class, super_class) = (self.reader.u16()?, self.reader.u16()?, self.reader.u16()?);
        if self.major >= 53 && Access(bits).is_module() {
            let name = pool::class_name(self.bytes, &self.offsets, this_class).unwrap_or_default();
            let message = format!("{name} is not a class because access_flag ACC_MODULE is set");
            return Err(ParseError { kind: ErrorKind::NoClassDefFound, message });
        }
        let name = self.class_name(this_class, "this class")?;
        let super_name = (super_class != 0).then(|| self.class_name(super_class, "superclass")).transpose()?;
        let interfaces = Indices(self.reader.table(2)?).iter().map(|index| self.class_name(index, "interface"));
        let interfaces = interfaces.collect::<Result<_>>()?;
        let fields = self.members(Parser::field)?;
        let methods = self.members(Parser::method)?;
        let attributes = Attributes::read(&mut self.reader, self.major)?;
        require!(self.reader.0.is_empty(), "Extra bytes at the end");
        Ok(ClassFile {
            bytes: self.bytes,
            major: self.major,
            minor,
            access: Access::of_class(bits & Access::OF_CLASS, self.major),
            this_class,
            name,
            super_name,
            interfaces,
            fields,
            methods,
            bootstrap_offsets: self.bootstrap_offsets(attributes)?,
            attributes: ClassAttributes(attributes),
            pool_offsets: self.offsets,
        })
    }

    fn class_name(&self, index: u16, role: &str) -> Result<Name<'a>> {
        pool::class_name(self.bytes, &self.offsets, index)
            .ok_or_else(|| ParseError::format(format_args!("Invalid {role} index {index}")))
    }

    #[inline]
    fn utf8(&mut self) -> Result<Name<'a>> {
        let index = self.reader.u16()?;
        pool::utf8(self.bytes, &self.offsets, index)
            .ok_or_else(|| ParseError::format(format_args!("Invalid constant pool index {index} for a member")))
    }

    #[inline]
    fn find(&self, attributes: Attributes<'a>, wanted: &str) -> Option<&'a [u8]> {
        let is_wanted = |name| pool::utf8(self.bytes, &self.offsets, name).is_some_and(|name| name == wanted);
        attributes.raw().find(|&(name, _)| is_wanted(name)).map(|(_, body)| body)
    }

    #[inline]
    fn members<T>(&mut self, read: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let count = usize::from(self.reader.u16()?);
        let mut members = Vec::with_capacity(count.min(self.reader.0.len() / 8));
        for _ in 0..count {
            members.push(read(self)?);
        }
        Ok(members)
    }

    fn field(&mut self) -> Result<FieldInfo<'a>> {
        let access = Access(self.reader.u16()? & Access::OF_FIELD);
        let (name, descriptor) = (self.utf8()?, self.utf8()?);
        let attributes = Attributes::read(&mut self.reader, self.major)?;
        let value = if access.is_static() { self.find(attributes, "ConstantValue") } else { None };
        let constant_value = value.and_then(|body| Reader(body).u16().ok());
        Ok(FieldInfo { access, name, descriptor, constant_value, attributes })
    }

    fn method(&mut self) -> Result<MethodInfo<'a>> {
        let mut access = Access(self.reader.u16()? & Access::OF_METHOD);
        let (name, descriptor) = (self.utf8()?, self.utf8()?);
        if name == "<clinit>" {
            // Its other flags are ignored (JVMS 4.6).
            require!(self.major < 51 || access.is_static(), "Method <clinit> is not static");
            access = Access(Access::STATIC);
        }
        let attributes = Attributes::read(&mut self.reader, self.major)?;
        let code = self.find(attributes, "Code").map(|body| Code::read(body, self.major)).transpose()?;
        Ok(MethodInfo { access, name, descriptor, code, attributes })
    }

    fn bootstrap_offsets(&self, attributes: Attributes<'a>) -> Result<Vec<u32>> {
        let body = self.find(attributes, "BootstrapMethods").filter(|_| self.major >= 51);
        let Some(mut reader) = body.map(Reader) else { return Ok(Vec::new()) };
        let offsets = (0..reader.u16()?).map(|_| {
            let offset = reader.0.as_ptr().addr() - self.bytes.as_ptr().addr();
            BootstrapMethod::read(&mut reader).map(|_| offset as u32)
        });
        let offsets = offsets.collect::<std::result::Result<_, _>>()?;
        require!(reader.0.is_empty(), "Bad length on BootstrapMethods");
        Ok(offsets)
    }
}
