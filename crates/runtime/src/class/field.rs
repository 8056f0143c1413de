//! Fields.

use std::fmt;
use std::ptr::NonNull;

use tenure_classfile::descriptor::Kind;
use tenure_classfile::{Access, Attributes, FieldInfo, Name};

use super::members::{Key, Member};
use super::{Class, Traits};

pub struct Field {
    pub(super) class: NonNull<Class>,
    pub name: Name<'static>,
    pub descriptor: Name<'static>,
    hash: u32,
    /// From the start of an instance or, for a static field, of the class's mirror.
    pub offset: u32,
    pub access: Access,
    pub kind: Kind,
    pub traits: Traits,
    pub(super) constant_value: Option<u16>,
    pub attributes: Attributes<'static>,
}

// SAFETY: `class` is a shared reference in all but type; it is set before the class exists.
unsafe impl Send for Field {}
// SAFETY: as above.
unsafe impl Sync for Field {}

/// Begins the name of a field that the VM adds to a class. No class file can spell such a name.
pub(crate) const INJECTED: u8 = b';';

impl Field {
    pub(super) fn new(class: NonNull<Class>, info: &FieldInfo<'static>, traits: Traits) -> Field {
        Field {
            class,
            name: info.name,
            descriptor: info.descriptor,
            hash: Key::new(info.name, info.descriptor).hash(),
            offset: 0,
            access: info.access,
            kind: Kind::of(info.descriptor),
            traits,
            constant_value: info.constant_value,
            attributes: info.attributes,
        }
    }

    #[inline]
    pub fn class(&self) -> &'static Class {
        // SAFETY: a field is reachable only through its class, once that is complete.
        unsafe { self.class.as_ref() }
    }

    /// Whether this is `Reference.referent`, which is read through a barrier of its own.
    pub fn is_referent(&self) -> bool {
        let reference = &crate::known().reference;
        self.class() == reference.class && !self.is_static() && self.offset as usize == reference.referent.bytes()
    }

    pub fn is_static(&self) -> bool {
        self.access.is_static()
    }

    /// Whether the class file gives its initial value.
    pub fn has_constant_value(&self) -> bool {
        self.constant_value.is_some()
    }

    pub fn is_injected(&self) -> bool {
        self.name.first() == Some(&INJECTED)
    }

    /// A final field that not even reflection may change.
    pub fn is_trusted_final(&self) -> bool {
        self.access.is_final() && (self.is_static() || self.class().is_hidden || self.class().is_record())
    }

    /// The field's place in [`Class::fields`].
    pub fn index(&self) -> usize {
        self.class().fields.index_of(self)
    }
}

impl Member for Field {
    fn key(&self) -> Key<'static> {
        Key::with_hash(self.hash, self.name, self.descriptor)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.class(), self.name)
    }
}
