//! A cursor over big-endian bytes.

use crate::ParseError;

/// The input ended early.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Truncated;

impl From<Truncated> for ParseError {
    fn from(_: Truncated) -> ParseError {
        ParseError::format("Truncated class file")
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8], Truncated> {
        self.0.split_off(..count).ok_or(Truncated)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Truncated> {
        let (head, rest) = self.0.split_first_chunk().ok_or(Truncated)?;
        self.0 = rest;
        Ok(*head)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8, Truncated> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16, Truncated> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, Truncated> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Result<u64, Truncated> {
        self.array().map(u64::from_be_bytes)
    }

    /// A 16-bit count, then that many rows of `width` bytes.
    #[inline]
    pub fn table(&mut self, width: usize) -> Result<&'a [u8], Truncated> {
        let count = self.u16()?;
        self.bytes(usize::from(count) * width)
    }

    /// What was read since the reader stood at `start`.
    #[inline]
    pub fn since(&self, start: Reader<'a>) -> &'a [u8] {
        &start.0[..start.0.len() - self.0.len()]
    }
}

/// The rows of a table whose columns are all 16 bits wide.
pub(crate) fn rows<const N: usize>(table: &[u8]) -> impl ExactSizeIterator<Item = [u16; N]> + Clone + '_ {
    table.chunks_exact(2 * N).map(|row| std::array::from_fn(|i| u16::from_be_bytes([row[2 * i], row[2 * i + 1]])))
}

/// The rows of an attribute that is a count and a table.
pub(crate) fn counted_rows<const N: usize>(body: &[u8]) -> impl ExactSizeIterator<Item = [u16; N]> + Clone + '_ {
    rows(body.get(2..).unwrap_or_default())
}
