//! What a compilation has asked of the VM, in order, and what it was told.

use std::cell::RefCell;

use tenure_engine::form::Body;
use tenure_heap::RootSlot;
use tenure_runtime::{Class, Method};

use crate::ir::{Access, Op};

#[derive(Clone, Copy)]
pub enum Event {
    /// The instruction has been compiled, with whatever it and its handlers had resolved.
    Compiled(&'static Body, u32),
    /// The class's id has become a constant.
    Numbered(&'static Class),
    Initialized(&'static Class),
    Visible {
        user: &'static Class,
        class: &'static Class,
    },
    Read {
        holder: RootSlot,
        access: Access,
        found: Op,
    },
    Length(RootSlot, u32),
    Same(RootSlot, RootSlot, bool),
    Mirrors(RootSlot, &'static Class),
    Names(RootSlot, &'static Method),
}

/// It keeps nothing unless the code may be saved.
#[derive(Default)]
pub struct Journal(Option<RefCell<Vec<Event>>>);

impl Journal {
    pub fn open() -> Journal {
        Journal(Some(RefCell::default()))
    }

    pub fn note(&self, event: Event) {
        if let Some(events) = &self.0 {
            events.borrow_mut().push(event);
        }
    }

    pub(super) fn close(&mut self) -> Option<Vec<Event>> {
        self.0.take().map(RefCell::into_inner)
    }
}
