//! The one layer through which a runtime reads and writes references. `barrier` describes the same steps for compilers.

use std::sync::atomic::Ordering::{self, Acquire, Release, SeqCst};

use crate::address::Slot;
use crate::header::{self, ARRAY_DATA_OFFSET, REFERENCE_BYTES};
use crate::tables::layouts::{self, Form};
use crate::{Address, Mutator, Obj, Span};

/// The references that a thread remembers before it hands them to the marker.
const REMEMBERED_BATCH: usize = 512;

fn element_offset(index: u32) -> usize {
    ARRAY_DATA_OFFSET + index as usize * REFERENCE_BYTES
}

impl Mutator {
    #[inline(always)]
    pub(crate) fn is_marking(&self) -> bool {
        self.marking.get()
    }

    /// The slow path of the pre-write and keep-alive barriers: this field value belongs to the marker's snapshot.
    #[inline(never)]
    pub fn remember(&self, narrow: u32) {
        if self.tables.is_unmarked(narrow) {
            let mut remembered = self.remembered.borrow_mut();
            remembered.push(narrow);
            if remembered.len() >= REMEMBERED_BATCH {
                self.core().cycle.hand_over(&mut remembered);
            }
        }
    }

    pub(crate) fn flush_remembered(&self) {
        self.core().cycle.hand_over(&mut self.remembered.borrow_mut());
    }

    #[inline(always)]
    pub(crate) fn keep_alive(&self, narrow: u32) {
        if self.is_marking() {
            self.remember(narrow);
        }
    }

    #[inline(always)]
    fn widen(&self, narrow: u32) -> Option<Obj<'_>> {
        // SAFETY: callers pass the value of a slot, which collections keep up to date.
        self.encoding().decode(narrow).map(|object| unsafe { self.bind(object) })
    }

    #[inline(always)]
    fn narrow(&self, object: Option<Obj<'_>>) -> u32 {
        self.encoding().encode(object.map(Obj::raw))
    }

    #[inline(always)]
    fn write(&self, slot: Slot, value: Option<Obj<'_>>, order: Ordering) {
        if self.is_marking() {
            self.remember(slot.load());
        }
        slot.atomic().store(self.narrow(value), order);
        self.tables.cards.dirty(slot);
    }

    /// Reads a reference field.
    ///
    /// # Safety
    /// `object` has a reference at `offset`.
    #[inline(always)]
    pub unsafe fn load(&self, object: Obj<'_>, offset: usize) -> Option<Obj<'_>> {
        self.widen(object.raw().slot(offset).atomic().load(Acquire))
    }

    /// Reads a reference field, sequentially consistently.
    ///
    /// # Safety
    /// `object` has a reference at `offset`.
    #[inline(always)]
    pub unsafe fn load_volatile(&self, object: Obj<'_>, offset: usize) -> Option<Obj<'_>> {
        self.widen(object.raw().slot(offset).atomic().load(SeqCst))
    }

    /// Reads a referent, which thereby stays alive through any marking in progress.
    ///
    /// # Safety
    /// `object` has a reference at `offset`.
    #[inline(always)]
    pub unsafe fn load_referent(&self, object: Obj<'_>, offset: usize) -> Option<Obj<'_>> {
        let narrow = object.raw().slot(offset).atomic().load(Acquire);
        self.keep_alive(narrow);
        self.widen(narrow)
    }

    /// Sets a referent to null without keeping it alive.
    ///
    /// # Safety
    /// `object` is a reference object with its referent at `offset`.
    #[inline]
    pub unsafe fn clear_referent(&self, object: Obj<'_>, offset: usize) {
        object.raw().slot(offset).atomic().store(0, SeqCst);
    }

    /// Writes a reference field, with release ordering.
    ///
    /// # Safety
    /// `object` has a reference at `offset`.
    #[inline(always)]
    pub unsafe fn store(&self, object: Obj<'_>, offset: usize, value: Option<Obj<'_>>) {
        self.write(object.raw().slot(offset), value, Release);
    }

    /// Writes a reference field, sequentially consistently.
    ///
    /// # Safety
    /// `object` has a reference at `offset`.
    #[inline(always)]
    pub unsafe fn store_volatile(&self, object: Obj<'_>, offset: usize, value: Option<Obj<'_>>) {
        self.write(object.raw().slot(offset), value, SeqCst);
    }

    /// Writes a reference field and returns what it held.
    ///
    /// # Safety
    /// `object` has a reference at `offset`.
    #[inline]
    pub unsafe fn swap(&self, object: Obj<'_>, offset: usize, value: Option<Obj<'_>>) -> Option<Obj<'_>> {
        let slot = object.raw().slot(offset);
        let old = slot.atomic().swap(self.narrow(value), SeqCst);
        self.keep_alive(old);
        self.tables.cards.dirty(slot);
        self.widen(old)
    }

    /// Writes a reference field if it holds `expected`, and returns what it held.
    ///
    /// # Safety
    /// `object` has a reference at `offset`.
    #[inline]
    pub unsafe fn compare_exchange(
        &self,
        object: Obj<'_>,
        offset: usize,
        expected: Option<Obj<'_>>,
        new: Option<Obj<'_>>,
    ) -> Option<Obj<'_>> {
        let slot = object.raw().slot(offset);
        let outcome = slot.atomic().compare_exchange(self.narrow(expected), self.narrow(new), SeqCst, SeqCst);
        if let Ok(old) = outcome {
            self.keep_alive(old);
            self.tables.cards.dirty(slot);
        }
        self.widen(outcome.unwrap_or_else(|found| found))
    }

    /// Reads an element.
    ///
    /// # Safety
    /// `array` is an array of references, longer than `index`.
    #[inline(always)]
    pub unsafe fn load_element(&self, array: Obj<'_>, index: u32) -> Option<Obj<'_>> {
        // SAFETY: the caller's promise.
        unsafe { self.load(array, element_offset(index)) }
    }

    /// Writes an element.
    ///
    /// # Safety
    /// `array` is an array of references, longer than `index`.
    #[inline(always)]
    pub unsafe fn store_element(&self, array: Obj<'_>, index: u32, value: Option<Obj<'_>>) {
        self.write(array.raw().slot(element_offset(index)), value, Release);
    }

    /// Copies `count` elements, as if through a temporary array.
    ///
    /// # Safety
    /// Both are arrays of references, and both ranges are within bounds.
    #[inline]
    pub unsafe fn copy_elements(&self, source: Obj<'_>, from: u32, target: Obj<'_>, to: u32, count: u32) {
        let written = Span::at(target.address() + element_offset(to), count as usize * REFERENCE_BYTES);
        if self.is_marking() {
            layouts::slots(written).for_each(|slot| self.remember(slot.load()));
        }
        self.copy_references(source.address() + element_offset(from), written);
    }

    /// Copies all but the header of an object.
    ///
    /// # Safety
    /// `fresh` has the shape and size of `source`, and nothing has been stored in it.
    pub unsafe fn copy_body(&self, source: Obj<'_>, fresh: Obj<'_>) {
        let (layout, size) = self.tables.measure(source.raw());
        let (from, body) =
            (source.address() + header::BYTES, Span::at(fresh.address() + header::BYTES, size - header::BYTES));
        if layout.form == Form::PrimitiveArray {
            // SAFETY: the caller's promise; two objects do not overlap.
            return unsafe { body.start.as_ptr::<u8>().copy_from_nonoverlapping(from.as_ptr(), body.bytes()) };
        }
        self.copy_references(from, body);
        if layout.form == Form::Reference {
            self.keep_alive(layout.referent(fresh.raw()).load());
        }
    }

    #[inline]
    fn copy_references(&self, from: Address, to: Span) {
        // SAFETY: both ranges are within objects.
        unsafe { crate::cpu::move_words(from.as_ptr(), to.start.as_ptr(), to.bytes() / REFERENCE_BYTES) };
        if !self.buffer.get().contains(to.start) {
            self.tables.cards.dirty_span(to);
        }
    }

    /// Takes the reference objects that collections have made pending, linked through their `discovered` fields.
    pub fn take_pending_references(&self) -> Option<Obj<'_>> {
        let pending = self.core().pending;
        let head = pending.get(self)?;
        pending.compare_exchange(self, Some(head), None).is_ok().then_some(head)
    }
}
