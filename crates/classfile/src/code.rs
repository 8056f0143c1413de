//! A method's `Code` attribute (JVMS 4.7.3).

use crate::bytecode::Instructions;
use crate::error::{Result, require};
use crate::reader::{Reader, counted_rows, rows};
use crate::{Attributes, ConstantPool};

/// Ahead of the instructions: the length of the attribute, the two limits, and the length of the code.
const HEAD_BYTES: usize = 12;

#[derive(Clone, Copy, Debug)]
pub struct Code<'a> {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytes: &'a [u8],
    handlers: &'a [u8],
    pub attributes: Attributes<'a>,
}

/// A row of the exception table. It covers `start..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub start: u16,
    pub end: u16,
    pub target: u16,
    /// The index of the class that it catches, or zero for all.
    pub class: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineNumber {
    pub start: u16,
    pub line: u16,
}

/// A row of a `LocalVariableTable`. `name` and `descriptor` are indices of `Utf8` entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalVariable {
    pub start: u16,
    pub length: u16,
    pub name: u16,
    pub descriptor: u16,
    pub slot: u16,
}

impl<'a> Code<'a> {
    #[inline]
    pub(crate) fn read(body: &'a [u8], major: u16) -> Result<Code<'a>> {
        let mut reader = Reader(body);
        let (max_stack, max_locals, length) = (reader.u16()?, reader.u16()?, reader.u32()?);
        require!((1..=0xffff).contains(&length), "Invalid method Code length {length}");
        let (bytes, handlers) = (reader.bytes(length as usize)?, reader.table(8)?);
        let attributes = Attributes::read(&mut reader, major)?;
        require!(reader.0.is_empty(), "Code segment has wrong length");
        Ok(Code { max_stack, max_locals, bytes, handlers, attributes })
    }

    /// Where it is in `file`, which is less to keep than its parts.
    pub fn position(&self, file: &[u8]) -> u32 {
        (self.bytes.as_ptr().addr() - file.as_ptr().addr() - HEAD_BYTES) as u32
    }

    /// `position` is what [`Code::position`] has said.
    pub fn at(file: &'a [u8], position: u32, major: u16) -> Code<'a> {
        let mut reader = Reader(&file[position as usize..]);
        let body = reader.u32().and_then(|length| reader.bytes(length as usize));
        body.ok().and_then(|body| Code::read(body, major).ok()).expect("the attribute has been parsed")
    }

    pub fn instructions(&self) -> Instructions<'a> {
        Instructions::new(self.bytes)
    }

    /// In the order in which they are tried.
    pub fn handlers(&self) -> impl ExactSizeIterator<Item = Handler> + Clone + use<'a> {
        rows(self.handlers).map(|[start, end, target, class]| Handler { start, end, target, class })
    }

    /// In the file's order, which need not be that of the code.
    pub fn line_numbers(&self, pool: ConstantPool<'a>) -> impl Iterator<Item = LineNumber> + use<'a> {
        let table = self.attributes.all(pool, "LineNumberTable").flat_map(counted_rows);
        table.map(|[start, line]| LineNumber { start, line })
    }

    /// The source line of the instruction at `pc`: the first row that starts there, else the last of the nearest.
    pub fn line_at(&self, pool: ConstantPool<'a>, pc: u32) -> Option<u16> {
        let exact = self.line_numbers(pool).find(|row| u32::from(row.start) == pc);
        let before = || self.line_numbers(pool).filter(|row| u32::from(row.start) < pc).max_by_key(|row| row.start);
        exact.or_else(before).map(|row| row.line)
    }

    pub fn local_variables(&self, pool: ConstantPool<'a>) -> impl Iterator<Item = LocalVariable> + use<'a> {
        let table = self.attributes.all(pool, "LocalVariableTable").flat_map(counted_rows);
        table.map(|[start, length, name, descriptor, slot]| LocalVariable { start, length, name, descriptor, slot })
    }

    /// The body of the `StackMapTable`.
    pub fn stack_map(&self, pool: ConstantPool<'a>) -> Option<&'a [u8]> {
        self.attributes.get(pool, "StackMapTable")
    }
}
