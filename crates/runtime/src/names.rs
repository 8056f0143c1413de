//! Names that are built at run time, and how messages spell types and methods.

use std::fmt;

use tenure_classfile::{Name, descriptor};

/// An owned [`Name`]: modified UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ModifiedName(pub Vec<u8>);

impl ModifiedName {
    pub fn name(&self) -> Name<'_> {
        Name(&self.0)
    }

    /// `java.lang.String` from `java/lang/String`.
    pub fn dotted(name: Name<'_>) -> ModifiedName {
        ModifiedName::from(name).replacing(b'/', b'.')
    }

    /// `java/lang/String` from `java.lang.String`.
    pub fn slashed(self) -> ModifiedName {
        self.replacing(b'.', b'/')
    }

    fn replacing(mut self, from: u8, to: u8) -> ModifiedName {
        self.0.iter_mut().filter(|byte| **byte == from).for_each(|byte| *byte = to);
        self
    }

    pub fn from_utf16(units: impl Iterator<Item = u16>) -> ModifiedName {
        let mut bytes = Vec::with_capacity(units.size_hint().0);
        Name::encode(units, &mut bytes);
        ModifiedName(bytes)
    }
}

impl From<Name<'_>> for ModifiedName {
    fn from(name: Name<'_>) -> ModifiedName {
        ModifiedName(name.0.to_vec())
    }
}

impl fmt::Display for ModifiedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}

/// The parameters of a method descriptor as Java source spells them: `int, char[]`.
pub fn parameter_names(method: Name<'_>) -> String {
    descriptor::parameters(method).map(descriptor::source_form).collect::<Vec<_>>().join(", ")
}

/// `void java.lang.Object.wait(long)`.
pub fn signature(class: Option<&crate::Class>, name: Name<'_>, method: Name<'_>) -> String {
    let class = class.map(|class| format!("{class}.")).unwrap_or_default();
    format!("{} {class}{name}({})", descriptor::source_form(descriptor::result(method)), parameter_names(method))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_read_as_source_code() {
        let text = signature(None, Name::new("f"), Name::new("(I[[Ljava/lang/String;)[Z"));
        assert_eq!(text, "boolean[] f(int, java.lang.String[][])");
    }
}
