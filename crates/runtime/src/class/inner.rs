//! What a class's `InnerClasses` attribute says of how it was declared.

use tenure_classfile::{Access, InnerClass};

use super::Class;
use crate::resolve;

impl Class {
    pub fn inner_classes(&self) -> impl Iterator<Item = InnerClass> {
        self.file().into_iter().flat_map(|file| file.attributes.inner_classes(file.pool))
    }

    /// Whether an entry of the pool has the name of `class`. A hidden class is known only by its own entry.
    pub fn names(&self, index: u16, class: &'static Class) -> bool {
        index != 0 && (self.pool().class_name(index) == class.name || resolve::peek_class(self, index) == Some(class))
    }

    /// The entry for the class itself, if it is nested.
    pub fn own_entry(&'static self) -> Option<InnerClass> {
        self.inner_classes().find(|entry| self.names(entry.inner, self))
    }

    /// What `Class.getModifiers` gives: for a nested class, the modifiers that its source had.
    #[inline]
    pub fn modifiers(&'static self) -> u16 {
        *self.modifiers.get_or_init(|| self.declared_modifiers())
    }

    fn declared_modifiers(&'static self) -> u16 {
        const VISIBILITY: u16 = Access::PUBLIC | Access::PROTECTED | Access::PRIVATE;
        const SUPER: u16 = 0x20;
        let element = self.element();
        let declared = element.own_entry().map_or(element.access, |entry| entry.access).0 & 0x7fff & !SUPER;
        if self.is_array() { declared & VISIBILITY | Access::FINAL | Access::ABSTRACT } else { declared }
    }
}
