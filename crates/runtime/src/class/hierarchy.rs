//! Subtyping, and the rows that make its tests quick.

use std::sync::atomic::AtomicPtr;

use super::rows::{self, DISPLAY_DEPTH, InterfaceEntry, NO_CLASS, Row};
use super::{Class, Method};

/// How to tell whether a class is a subtype of a given one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubtypeTest {
    /// Every class of objects is.
    Always,
    /// Only the class itself is.
    Exact,
    /// Its row's display holds the id at this index.
    Display(u8),
    /// Its row's interface table holds the id.
    Interface,
    /// Ask [`Class::is_subtype_of`].
    Search,
}

impl Class {
    pub fn subtype_test(&'static self) -> SubtypeTest {
        let element = self.element();
        if self.is_interface() {
            SubtypeTest::Interface
        } else if element.is_primitive() || element.access.is_final() {
            SubtypeTest::Exact
        } else if self.depth == 0 {
            SubtypeTest::Always
        } else if element.is_interface() || self.depth as usize > DISPLAY_DEPTH {
            SubtypeTest::Search
        } else {
            SubtypeTest::Display(self.depth as u8 - 1)
        }
    }

    /// Whether a value of this type may be assigned to a variable of type `other`.
    #[inline]
    pub fn is_subtype_of(&'static self, other: &'static Class) -> bool {
        self == other || self.is_proper_subtype_of(other)
    }

    fn is_proper_subtype_of(&'static self, other: &'static Class) -> bool {
        let row = rows::row(self.id);
        if other.is_interface() {
            return row.interface(other.id).is_some();
        }
        match (other.component(), (other.depth as usize).checked_sub(1)) {
            (Some(theirs), _) => self.component().is_some_and(|ours| ours.is_subtype_of(theirs)),
            (None, None) => !self.is_primitive() && !other.is_primitive(),
            (None, Some(level)) if level < DISPLAY_DEPTH => row.display[level] == other.id.index() as u32,
            (None, Some(_)) => {
                let levels = self.depth.checked_sub(other.depth);
                levels.and_then(|levels| self.ancestry().nth(levels as usize)) == Some(other)
            }
        }
    }

    /// The loaded classes and interfaces that name this one as their superclass or as a direct superinterface.
    pub fn direct_subtypes(&self) -> Vec<&'static Class> {
        self.subtypes.lock().clone()
    }

    pub(super) fn direct_supertypes(&self) -> impl Iterator<Item = &'static Class> {
        self.super_class.into_iter().chain(self.interfaces.iter().copied())
    }

    /// Writes the class's row. `parent` is its primary supertype: `Object[]` for `String[]`.
    pub(super) fn install_row(&'static self, parent: Option<&'static Class>) {
        let mut display = parent.map_or([NO_CLASS; DISPLAY_DEPTH], |parent| rows::row(parent.id).display);
        if let Some(own) = (self.depth as usize).checked_sub(1).and_then(|level| display.get_mut(level)) {
            *own = self.id.index() as u32;
        }
        let interfaces = self.interface_table();
        let row = Row {
            class: self,
            vtable: self.vtable.as_ptr(),
            interfaces: interfaces.as_ptr(),
            interface_mask: interfaces.len() as u32 - 1,
            component: self.component().map_or(NO_CLASS, |component| component.id.index() as u32),
            display,
        };
        rows::install(self.id, row);
    }

    fn interface_table(&self) -> &'static [InterfaceEntry] {
        let length = (self.all_interfaces.len() * 2).next_power_of_two();
        let table = self.arena.slice(length, |_| InterfaceEntry { id: NO_CLASS, methods: std::ptr::null() });
        for interface in self.all_interfaces {
            let mut place = interface.id.index() % length;
            while table[place].id != NO_CLASS {
                place = (place + 1) % length;
            }
            table[place].id = interface.id.index() as u32;
            if self.is_instantiable() {
                let methods = self.arena.slice(interface.table_length as usize, |_| AtomicPtr::<Method>::default());
                table[place].methods = methods.as_ptr();
            }
        }
        table
    }
}
