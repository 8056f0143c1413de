//! The constant pool, read in place through a table of offsets.

use crate::error::{Result, require};
use crate::reader::{Reader, Truncated};
use crate::{Name, ParseError};

const UTF8: u8 = 1;
const CLASS: u8 = 7;

/// Which of the three kinds of member reference an entry is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberKind {
    Field,
    Method,
    InterfaceMethod,
}

/// What a method handle does (JVMS 5.4.3.5).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ReferenceKind {
    GetField = 1,
    GetStatic,
    PutField,
    PutStatic,
    InvokeVirtual,
    InvokeStatic,
    InvokeSpecial,
    NewInvokeSpecial,
    InvokeInterface,
}

impl ReferenceKind {
    pub fn from_number(number: u8) -> Option<ReferenceKind> {
        use ReferenceKind::*;
        let fields = [GetField, GetStatic, PutField, PutStatic];
        let methods = [InvokeVirtual, InvokeStatic, InvokeSpecial, NewInvokeSpecial, InvokeInterface];
        fields.into_iter().chain(methods).find(|&kind| kind as u8 == number)
    }

    pub fn is_field(self) -> bool {
        self as u8 <= ReferenceKind::PutStatic as u8
    }
}

/// One entry. Each `u16` is the index of another, except `bootstrap`, which counts bootstrap methods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant<'a> {
    Utf8(Name<'a>),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class(u16),
    String(u16),
    Member { kind: MemberKind, class: u16, name_and_type: u16 },
    NameAndType { name: u16, descriptor: u16 },
    MethodHandle { kind: ReferenceKind, member: u16 },
    MethodType(u16),
    Dynamic { bootstrap: u16, name_and_type: u16 },
    InvokeDynamic { bootstrap: u16, name_and_type: u16 },
    Module(u16),
    Package(u16),
}

/// A field or method reference, spelt out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberRef<'a> {
    pub kind: MemberKind,
    /// The index of the class.
    pub class: u16,
    pub name: Name<'a>,
    pub descriptor: Name<'a>,
}

/// The accessors without `try_` panic on an entry of another kind. The format checks and the verifier rule that out
/// for each index that they cover.
#[derive(Clone, Copy)]
pub struct ConstantPool<'a> {
    bytes: &'a [u8],
    /// Where each entry's tag is in the class file; zero for index 0 and after a `long` or a `double`.
    offsets: &'a [u32],
}

impl<'a> ConstantPool<'a> {
    /// `offsets` is the [`crate::ClassFile::pool_offsets`] of the class file in `bytes`.
    pub const fn new(bytes: &'a [u8], offsets: &'a [u32]) -> ConstantPool<'a> {
        ConstantPool { bytes, offsets }
    }

    /// One more than the last index.
    #[expect(clippy::len_without_is_empty, reason = "index zero is always counted")]
    pub fn len(self) -> usize {
        self.offsets.len()
    }

    /// The tag of JVMS 4.4, or zero where there is no entry.
    pub fn tag(self, index: u16) -> u8 {
        entry(self.bytes, self.offsets, index).map_or(0, |(tag, _)| tag)
    }

    /// `None` where there is no entry.
    #[inline]
    pub fn get(self, index: u16) -> Option<Constant<'a>> {
        let (tag, body) = entry(self.bytes, self.offsets, index)?;
        decode(tag, body).ok().flatten()
    }

    #[inline]
    pub fn try_utf8(self, index: u16) -> Option<Name<'a>> {
        utf8(self.bytes, self.offsets, index)
    }

    #[inline]
    pub fn try_class_name(self, index: u16) -> Option<Name<'a>> {
        class_name(self.bytes, self.offsets, index)
    }

    #[inline]
    pub fn try_name_and_type(self, index: u16) -> Option<(Name<'a>, Name<'a>)> {
        let Constant::NameAndType { name, descriptor } = self.get(index)? else { return None };
        Some((self.try_utf8(name)?, self.try_utf8(descriptor)?))
    }

    #[inline]
    pub fn try_member(self, index: u16) -> Option<MemberRef<'a>> {
        let Constant::Member { kind, class, name_and_type } = self.get(index)? else { return None };
        let (name, descriptor) = self.try_name_and_type(name_and_type)?;
        Some(MemberRef { kind, class, name, descriptor })
    }

    /// The bootstrap method's number, the name and the descriptor of a `Dynamic` or an `InvokeDynamic`.
    pub fn try_dynamic(self, index: u16) -> Option<(u16, Name<'a>, Name<'a>)> {
        match self.get(index)? {
            Constant::Dynamic { bootstrap, name_and_type } | Constant::InvokeDynamic { bootstrap, name_and_type } => {
                self.try_name_and_type(name_and_type).map(|(name, descriptor)| (bootstrap, name, descriptor))
            }
            _ => None,
        }
    }

    #[inline]
    pub fn utf8(self, index: u16) -> Name<'a> {
        self.try_utf8(index).expect("a Utf8 entry")
    }

    #[inline]
    pub fn class_name(self, index: u16) -> Name<'a> {
        self.try_class_name(index).expect("a Class entry")
    }

    pub fn name_and_type(self, index: u16) -> (Name<'a>, Name<'a>) {
        self.try_name_and_type(index).expect("a NameAndType entry")
    }

    pub fn member(self, index: u16) -> MemberRef<'a> {
        self.try_member(index).expect("a member reference")
    }

    pub fn dynamic(self, index: u16) -> (u16, Name<'a>, Name<'a>) {
        self.try_dynamic(index).expect("a Dynamic or InvokeDynamic entry")
    }
}

#[inline]
fn entry<'a>(bytes: &'a [u8], offsets: &[u32], index: u16) -> Option<(u8, Reader<'a>)> {
    let offset = *offsets.get(usize::from(index)).filter(|&&offset| offset != 0)?;
    let (&tag, body) = bytes.get(offset as usize..)?.split_first()?;
    Some((tag, Reader(body)))
}

/// Unlike the method, returns a name that outlives `offsets`, which the parser has yet to move into its result.
#[inline]
pub(crate) fn utf8<'a>(bytes: &'a [u8], offsets: &[u32], index: u16) -> Option<Name<'a>> {
    let (UTF8, mut body) = entry(bytes, offsets, index)? else { return None };
    body.table(1).ok().map(Name)
}

#[inline]
pub(crate) fn class_name<'a>(bytes: &'a [u8], offsets: &[u32], index: u16) -> Option<Name<'a>> {
    let (CLASS, mut body) = entry(bytes, offsets, index)? else { return None };
    utf8(bytes, offsets, body.u16().ok()?)
}

#[inline]
fn decode(tag: u8, mut r: Reader<'_>) -> std::result::Result<Option<Constant<'_>>, Truncated> {
    Ok(Some(match tag {
        UTF8 => Constant::Utf8(Name(r.table(1)?)),
        3 => Constant::Integer(r.u32()? as i32),
        4 => Constant::Float(f32::from_bits(r.u32()?)),
        5 => Constant::Long(r.u64()? as i64),
        6 => Constant::Double(f64::from_bits(r.u64()?)),
        CLASS => Constant::Class(r.u16()?),
        8 => Constant::String(r.u16()?),
        9..=11 => {
            let kind = [MemberKind::Field, MemberKind::Method, MemberKind::InterfaceMethod][usize::from(tag) - 9];
            Constant::Member { kind, class: r.u16()?, name_and_type: r.u16()? }
        }
        12 => Constant::NameAndType { name: r.u16()?, descriptor: r.u16()? },
        15 => match ReferenceKind::from_number(r.u8()?) {
            Some(kind) => Constant::MethodHandle { kind, member: r.u16()? },
            None => return Ok(None),
        },
        16 => Constant::MethodType(r.u16()?),
        17 => Constant::Dynamic { bootstrap: r.u16()?, name_and_type: r.u16()? },
        18 => Constant::InvokeDynamic { bootstrap: r.u16()?, name_and_type: r.u16()? },
        19 => Constant::Module(r.u16()?),
        20 => Constant::Package(r.u16()?),
        _ => return Ok(None),
    }))
}

/// Steps over the pool, which `reader` stands at within `file`, and notes where each entry is.
pub(crate) fn scan(file: &[u8], reader: &mut Reader<'_>) -> Result<Vec<u32>> {
    let count = usize::from(reader.u16()?);
    require!(count > 0, "Illegal constant pool size 0");
    let mut offsets = vec![0; count];
    let mut index = 1;
    while index < count {
        offsets[index] = (file.len() - reader.0.len()) as u32;
        let tag = reader.u8()?;
        let length = match tag {
            UTF8 => reader.u16()?.into(),
            CLASS | 8 | 16 | 19 | 20 => 2,
            15 => 3,
            3 | 4 | 9..=12 | 17 | 18 => 4,
            5 | 6 => {
                require!(index + 1 < count, "Invalid constant pool entry {index}");
                index += 1;
                8
            }
            _ => return Err(ParseError::format(format_args!("Unknown constant tag {tag}"))),
        };
        reader.bytes(length)?;
        index += 1;
    }
    Ok(offsets)
}
