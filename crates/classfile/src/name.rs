//! Strings as class files hold them.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

/// Text in modified UTF-8 (JVMS 4.4.7): a name, a descriptor or a string constant.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name<'a>(pub &'a [u8]);

impl<'a> Name<'a> {
    /// `text` must hold no NUL and nothing beyond U+FFFF, where the two encodings differ.
    pub const fn new(text: &'a str) -> Name<'a> {
        Name(text.as_bytes())
    }

    /// The UTF-16 code units. A byte that begins no sequence stands for itself, as in JNI's `NewStringUTF`.
    pub fn units(self) -> impl Iterator<Item = u16> + Clone + 'a {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let (unit, length) = first_unit(rest)?;
            rest = &rest[length..];
            Some(unit)
        })
    }

    pub fn to_utf16(self) -> Vec<u16> {
        self.units().collect()
    }

    /// Appends the modified UTF-8 form of `units` to `out`.
    pub fn encode(units: impl IntoIterator<Item = u16>, out: &mut Vec<u8>) {
        let tail = |bits: u16| 0x80 | (bits & 0x3f) as u8;
        for unit in units {
            match unit {
                1..0x80 => out.push(unit as u8),
                0 | 0x80..0x800 => out.extend([0xc0 | (unit >> 6) as u8, tail(unit)]),
                _ => out.extend([0xe0 | (unit >> 12) as u8, tail(unit >> 6), tail(unit)]),
            }
        }
    }

    /// The text, with U+FFFD for each lone surrogate.
    pub fn to_str(self) -> Cow<'a, str> {
        str::from_utf8(self.0).map_or_else(|_| String::from_utf16_lossy(&self.to_utf16()).into(), Cow::Borrowed)
    }

    /// A class name as Java source spells it: `java.lang.String`.
    pub fn dotted(self) -> String {
        self.to_str().replace('/', ".")
    }

    /// What precedes the last slash of a class name; empty in the unnamed package.
    pub fn package(self) -> Name<'a> {
        Name(&self.0[..self.0.iter().rposition(|&byte| byte == b'/').unwrap_or(0)])
    }

    /// Whether the bytes are modified UTF-8. Files before version 48 may use longer forms than they need.
    pub(crate) fn is_well_formed(self, allow_overlong: bool) -> bool {
        if self.0.is_ascii() {
            return !self.0.contains(&0);
        }
        let mut rest = self.0;
        while let Some((unit, length)) = first_unit(rest) {
            let legal = match length {
                1 => (1..0x80).contains(&unit),
                2 => allow_overlong || unit == 0 || unit >= 0x80,
                _ => allow_overlong || unit >= 0x800,
            };
            if !legal {
                return false;
            }
            rest = &rest[length..];
        }
        true
    }
}

/// The first code unit of `bytes` and the number of bytes that spell it.
#[inline]
fn first_unit(bytes: &[u8]) -> Option<(u16, usize)> {
    let tail = |byte: u8| u16::from(byte & 0x3f);
    Some(match *bytes {
        [] => return None,
        [a @ 0xc0..0xe0, b @ 0x80..0xc0, ..] => (u16::from(a & 0x1f) << 6 | tail(b), 2),
        [a @ 0xe0..0xf0, b @ 0x80..0xc0, c @ 0x80..0xc0, ..] => (u16::from(a & 0xf) << 12 | tail(b) << 6 | tail(c), 3),
        [a, ..] => (a.into(), 1),
    })
}

impl Deref for Name<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0
    }
}

impl PartialEq<&str> for Name<'_> {
    #[inline]
    fn eq(&self, text: &&str) -> bool {
        self.0 == text.as_bytes()
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_str().fmt(f)
    }
}

impl fmt::Debug for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_str().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_unit_round_trips() {
        let mut bytes = Vec::new();
        Name::encode(0..=u16::MAX, &mut bytes);
        assert!(Name(&bytes).is_well_formed(false));
        assert!(Name(&bytes).units().eq(0..=u16::MAX));
    }

    #[test]
    fn refuses_what_is_not_modified_utf8() {
        for bytes in [&b"a\0"[..], b"\x80", b"\xc1\x81", b"\xe0\x80", b"\xf0\x9f\x98\x80"] {
            assert!(!Name(bytes).is_well_formed(false), "{bytes:?}");
        }
    }
}
