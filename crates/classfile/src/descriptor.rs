//! Field and method descriptors (JVMS 4.3).
//!
//! The `is_*` functions accept any bytes. The others expect a descriptor that those accept.

use crate::Name;

/// The most dimensions of an array type, and the most slots of a method's parameters.
pub const LIMIT: usize = 255;

/// A type, with all references alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Kind {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Reference,
    Void,
}

impl Kind {
    /// The types of values that are not references.
    pub const PRIMITIVES: [Kind; 8] =
        [Kind::Boolean, Kind::Byte, Kind::Char, Kind::Short, Kind::Int, Kind::Long, Kind::Float, Kind::Double];

    #[inline]
    pub const fn is_float_or_double(self) -> bool {
        matches!(self, Kind::Float | Kind::Double)
    }

    /// The kind that a descriptor's first letter stands for.
    #[inline]
    pub const fn from_letter(letter: u8) -> Option<Kind> {
        Some(match letter {
            b'Z' => Kind::Boolean,
            b'B' => Kind::Byte,
            b'C' => Kind::Char,
            b'S' => Kind::Short,
            b'I' => Kind::Int,
            b'J' => Kind::Long,
            b'F' => Kind::Float,
            b'D' => Kind::Double,
            b'L' | b'[' => Kind::Reference,
            b'V' => Kind::Void,
            _ => return None,
        })
    }

    /// The kind of a field descriptor, or of `V`.
    #[inline]
    pub fn of(descriptor: Name<'_>) -> Kind {
        descriptor.first().and_then(|&letter| Kind::from_letter(letter)).unwrap_or(Kind::Void)
    }

    /// The element kind that `newarray`'s operand names.
    pub const fn from_array_type(code: u8) -> Option<Kind> {
        const KINDS: [Kind; 8] =
            [Kind::Boolean, Kind::Char, Kind::Float, Kind::Double, Kind::Byte, Kind::Short, Kind::Int, Kind::Long];
        if code >= 4 && code < 12 { Some(KINDS[code as usize - 4]) } else { None }
    }

    pub const fn letter(self) -> u8 {
        b"ZBCSIJFDLV"[self as usize]
    }

    /// The keyword in Java source; `reference` for references.
    pub const fn name(self) -> &'static str {
        ["boolean", "byte", "char", "short", "int", "long", "float", "double", "reference", "void"][self as usize]
    }

    /// The local variables, or operand stack slots, that a value takes.
    #[inline]
    pub const fn slots(self) -> usize {
        match self {
            Kind::Void => 0,
            Kind::Long | Kind::Double => 2,
            _ => 1,
        }
    }

    /// The bytes that a value takes in a field or an array. References are 32 bits wide.
    #[inline]
    pub const fn size(self) -> usize {
        [1, 1, 2, 2, 4, 8, 4, 8, 4, 0][self as usize]
    }

    /// The kind that the operand stack holds: `Int` for the narrower integers.
    pub const fn widened(self) -> Kind {
        match self {
            Kind::Boolean | Kind::Byte | Kind::Char | Kind::Short => Kind::Int,
            other => other,
        }
    }
}

/// The field descriptors of a method's parameters.
#[derive(Clone, Debug)]
pub struct Parameters<'a>(&'a [u8]);

impl<'a> Iterator for Parameters<'a> {
    type Item = Name<'a>;

    #[inline]
    fn next(&mut self) -> Option<Name<'a>> {
        let element = self.0.iter().position(|&letter| letter != b'[')?;
        let last = match self.0[element] {
            b')' => return None,
            b'L' => element + self.0[element..].iter().position(|&letter| letter == b';')?,
            _ => element,
        };
        self.0.split_off(..=last).map(Name)
    }
}

#[inline]
pub fn parameters(method: Name<'_>) -> Parameters<'_> {
    Parameters(method.0.get(1..).unwrap_or_default())
}

/// The field descriptor of a method's result, or `V`.
pub fn result(method: Name<'_>) -> Name<'_> {
    count_and_result(method).1
}

/// The number of a method's parameters, and its [`result`].
#[inline]
pub fn count_and_result(method: Name<'_>) -> (usize, Name<'_>) {
    // A class name may hold a parenthesis, so the parameters have to be walked.
    let mut rest = parameters(method);
    (rest.by_ref().count(), Name(rest.0.get(1..).unwrap_or_default()))
}

/// The slots that a method's parameters take, without `this`.
pub fn parameter_slots(method: Name<'_>) -> usize {
    parameters(method).map(|parameter| Kind::of(parameter).slots()).sum()
}

/// The name of the class that a reference's descriptor stands for: `java/lang/String`, `[I`.
pub fn class_name(field: Name<'_>) -> Name<'_> {
    match field.0 {
        [b'L', name @ .., b';'] => Name(name),
        _ => field,
    }
}

/// A field descriptor as Java source spells the type: `java.lang.String[]`.
pub fn source_form(field: Name<'_>) -> String {
    let dimensions = dimensions(field);
    let element = Name(&field.0[dimensions..]);
    let name = match Kind::of(element) {
        Kind::Reference => class_name(element).dotted(),
        kind => kind.name().to_owned(),
    };
    name + &"[]".repeat(dimensions)
}

/// The dimensions of an array's descriptor or name; zero for any other.
pub fn dimensions(field: Name<'_>) -> usize {
    field.iter().take_while(|&&letter| letter == b'[').count()
}

/// Whether `name` may name a field or a local variable (JVMS 4.2.2).
pub fn is_unqualified_name(name: &[u8]) -> bool {
    !name.is_empty() && !name.iter().any(|letter| matches!(letter, b'.' | b';' | b'[' | b'/'))
}

pub fn is_method_name(name: &[u8]) -> bool {
    matches!(name, b"<init>" | b"<clinit>")
        || is_unqualified_name(name) && !name.iter().any(|letter| matches!(letter, b'<' | b'>'))
}

/// Whether `name` may name a class or an interface (JVMS 4.2.1).
pub fn is_binary_name(name: &[u8]) -> bool {
    name.split(|&letter| letter == b'/').all(is_unqualified_name)
}

/// Whether `name` may name a class, an interface or an array class.
pub fn is_class_name(name: &[u8]) -> bool {
    if name.starts_with(b"[") { is_field(name) } else { is_binary_name(name) }
}

pub fn is_field(descriptor: &[u8]) -> bool {
    let dimensions = dimensions(Name(descriptor));
    dimensions <= LIMIT
        && match &descriptor[dimensions..] {
            [b'L', name @ .., b';'] => is_binary_name(name),
            [letter] => b"ZBCSIJFD".contains(letter),
            _ => false,
        }
}

pub fn is_method(descriptor: &[u8]) -> bool {
    let mut rest = parameters(Name(descriptor));
    descriptor.starts_with(b"(")
        && rest.all(|parameter| is_field(&parameter))
        && rest.0.strip_prefix(b")").is_some_and(|result| result == b"V" || is_field(result))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn walks_a_method_descriptor() {
        let method = Name::new("(I[[JLa)b;D)[La;");
        assert_eq!(parameters(method).collect::<Vec<_>>(), ["I", "[[J", "La)b;", "D"]);
        assert_eq!(result(method), "[La;");
        assert_eq!(parameter_slots(method), 5);
        assert!(is_method(&method));
    }

    #[test]
    fn refuses_malformed_descriptors() {
        for text in ["", "(", "()", "(V)V", "([)V", "(L;)V", "(La)V", "()VV", "()[V", "I", "(La//b;)V", "()La;;"] {
            assert!(!is_method(text.as_bytes()), "{text}");
        }
        assert!(!is_field(format!("{}I", "[".repeat(256)).as_bytes()));
    }
}
