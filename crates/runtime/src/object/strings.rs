//! `java.lang.String`: a `byte[]` of Latin-1 whenever the text allows, else of UTF-16 in the machine's byte order.

use std::borrow::Cow;

use tenure_classfile::Name;

use crate::{Handle, ModifiedName, Result, Thread, known};

/// The contents of a string, in the form that a `String` has.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Chars<'a> {
    bytes: Cow<'a, [u8]>,
    is_utf16: bool,
}

impl<'a> Chars<'a> {
    pub fn from_units(units: impl Iterator<Item = u16> + Clone) -> Chars<'a> {
        let is_utf16 = units.clone().any(|unit| unit > 0xff);
        let bytes =
            if is_utf16 { units.flat_map(u16::to_ne_bytes).collect() } else { units.map(|unit| unit as u8).collect() };
        Chars { bytes, is_utf16 }
    }

    fn from_encoded(bytes: &'a [u8], units: impl Iterator<Item = u16> + Clone) -> Chars<'a> {
        if bytes.is_ascii() { Chars { bytes: bytes.into(), is_utf16: false } } else { Chars::from_units(units) }
    }

    pub fn units(&self) -> impl ExactSizeIterator<Item = u16> + Clone {
        self.bytes.chunks_exact(1 + usize::from(self.is_utf16)).map(|unit| match *unit {
            [first, second] => u16::from_ne_bytes([first, second]),
            _ => unit[0].into(),
        })
    }
}

impl<'a> From<&'a str> for Chars<'a> {
    fn from(text: &'a str) -> Chars<'a> {
        Chars::from_encoded(text.as_bytes(), text.encode_utf16())
    }
}

impl<'a> From<Name<'a>> for Chars<'a> {
    fn from(name: Name<'a>) -> Chars<'a> {
        Chars::from_encoded(name.0, name.units())
    }
}

impl Thread {
    pub fn new_chars(&mut self, chars: &Chars<'_>) -> Result<Handle> {
        let fields = &known().string;
        let value = self.new_primitive_array(&chars.bytes)?;
        let string = self.new_instance(fields.class)?;
        self.store(string, fields.value, Some(value));
        self.store(string, fields.coder, chars.is_utf16.into());
        self.release(value);
        Ok(string)
    }

    pub fn new_string(&mut self, text: &str) -> Result<Handle> {
        self.new_chars(&text.into())
    }

    pub fn new_name(&mut self, name: Name<'_>) -> Result<Handle> {
        self.new_chars(&name.into())
    }

    /// The contents of `string` where they lie, until the next safepoint.
    pub fn chars(&self, string: Handle) -> Chars<'_> {
        let fields = &known().string;
        // SAFETY: a string's value is a `byte[]`, which is not written once the string has it.
        let bytes = unsafe {
            let value = self.mutator.load(self.get(string), fields.value.bytes());
            value.map_or(&[][..], |value| std::slice::from_raw_parts(value.array_data(), value.array_length() as usize))
        };
        Chars { bytes: bytes.into(), is_utf16: self.load(string, fields.coder) != 0 }
    }

    /// The text, with U+FFFD for each lone surrogate.
    pub fn text(&self, string: Handle) -> String {
        char::decode_utf16(self.chars(string).units()).map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    }

    /// The text in modified UTF-8, which loses nothing.
    pub fn name_in(&self, string: Handle) -> ModifiedName {
        ModifiedName::from_utf16(self.chars(string).units())
    }
}
