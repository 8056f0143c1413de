//! One cache line for each class id: what calls and type checks read, starting from an object's header.
//!
//! A row is written before its class is published, and not again until the class has been unloaded and its id reused.

use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::AtomicPtr;

use tenure_heap::ShapeId;

use super::{Class, Method};

/// How many levels of the hierarchy below `Object` a row lists.
pub const DISPLAY_DEPTH: usize = 8;

/// Fills the unused places of a display and of an interface table; no class has this id.
pub const NO_CLASS: u32 = u32::MAX;

const ROW_COUNT: usize = 1 << 22;

#[repr(C, align(64))]
pub struct Row {
    pub class: *const Class,
    /// Indexed by [`Method::table_index`] of a class's method.
    pub vtable: *const &'static Method,
    /// Every superinterface. Probe from `id & interface_mask`, upward with wrap-around, until `id` or [`NO_CLASS`].
    pub interfaces: *const InterfaceEntry,
    pub interface_mask: u32,
    /// The id of an array's component class.
    pub component: u32,
    /// `display[n]` is the id of the primary supertype `n + 1` levels below `Object`, which may be the class itself.
    pub display: [u32; DISPLAY_DEPTH],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct InterfaceEntry {
    pub id: u32,
    /// Indexed by [`Method::table_index`] of the interface's method. An element is null until [`Class::select`] has
    /// succeeded for it; the table itself is null in a class that has no instances.
    pub methods: *const AtomicPtr<Method>,
}

struct Table(UnsafeCell<[Row; ROW_COUNT]>);

// SAFETY: a row is only written while no other thread knows its id; see the module's invariant.
unsafe impl Sync for Table {}

const EMPTY: Row = Row {
    class: ptr::null(),
    vtable: ptr::null(),
    interfaces: ptr::null(),
    interface_mask: 0,
    component: 0,
    display: [0; DISPLAY_DEPTH],
};

/// All zeroes, so it takes address space, and memory only for the rows in use.
static TABLE: Table = Table(UnsafeCell::new([EMPTY; ROW_COUNT]));

/// The address of row zero.
#[inline]
pub fn base() -> *const Row {
    TABLE.0.get().cast()
}

#[inline]
pub fn row(id: ShapeId) -> &'static Row {
    // SAFETY: ids have 22 bits, and a row that others can name is not written.
    unsafe { &*base().add(id.index()) }
}

/// The class of the objects whose headers hold `id`.
#[inline]
pub fn class(id: ShapeId) -> &'static Class {
    // SAFETY: the runtime defines every shape, and installs its row before anything can hold the id.
    unsafe { &*row(id).class }
}

pub(super) fn install(id: ShapeId, row: Row) {
    // SAFETY: the class that is being defined has this id to itself and is not published.
    unsafe { base().cast_mut().add(id.index()).write(row) }
}

impl Row {
    #[inline]
    pub fn interface(&self, id: ShapeId) -> Option<&InterfaceEntry> {
        let id = id.index() as u32;
        let mut place = id;
        loop {
            // SAFETY: the table has `interface_mask + 1` entries.
            let entry = unsafe { &*self.interfaces.add((place & self.interface_mask) as usize) };
            match entry.id {
                found if found == id => return Some(entry),
                NO_CLASS => return None,
                _ => place += 1,
            }
        }
    }
}
