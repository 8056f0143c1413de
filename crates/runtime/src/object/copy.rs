//! `System.arraycopy` and `Object.clone`.

use tenure_classfile::descriptor::Kind;
use tenure_heap::Obj;

use crate::class::rows;
use crate::{Class, Handle, Result, Thread, known, throw};

/// How messages name an array's type.
fn array_sort(component: &Class) -> &'static str {
    if component.is_primitive() { component.kind().name() } else { "object array" }
}

impl Thread {
    /// `System.arraycopy` where nothing can fail: false, with nothing done, if there is anything to check or to throw.
    #[inline]
    pub fn try_array_copy(&self, source: Obj<'_>, from: i32, target: Obj<'_>, to: i32, count: i32) -> bool {
        let (ours, theirs) = (rows::class(source.shape()), rows::class(target.shape()));
        let Some(component) = theirs.component().filter(|_| ours.is_subtype_of(theirs)) else { return false };
        let fits = |array: Obj<'_>, start: i32| start as u32 + count as u32 <= array.array_length();
        if (from | to | count) < 0 || !fits(source, from) || !fits(target, to) {
            return false;
        }
        // SAFETY: the ranges and the types have been checked.
        unsafe {
            if component.is_primitive() {
                let size = component.kind().size();
                let start = |array: Obj<'_>, index: i32| array.array_data::<u8>().add(index as usize * size);
                start(target, to).copy_from(start(source, from), count as usize * size);
            } else {
                self.mutator.copy_elements(source, from as u32, target, to as u32, count as u32);
            }
        }
        true
    }

    /// `System.arraycopy`.
    pub fn array_copy(
        &mut self,
        source: Option<Handle>,
        from: i32,
        target: Option<Handle>,
        to: i32,
        count: i32,
    ) -> Result<()> {
        let (Some(source), Some(target)) = (source, target) else { return throw!(self, NullPointer) };
        if self.try_array_copy(self.get(source), from, self.get(target), to, count) {
            return Ok(());
        }
        let mut component = |role: &str, array: Handle| match self.class_of(array).component() {
            Some(component) => Ok(component),
            None => throw!(self, ArrayStore, "arraycopy: {role} type {} is not an array", self.class_of(array)),
        };
        let (ours, theirs) = (component("source", source)?, component("destination", target)?);
        if ours.kind() != theirs.kind() {
            let (ours, theirs) = (array_sort(ours), array_sort(theirs));
            return throw!(self, ArrayStore, "arraycopy: type mismatch: can not copy {ours}[] into {theirs}[]");
        }
        let ends = [("source", source, from), ("destination", target, to)]
            .map(|(role, array, start)| (role, i64::from(start), self.length(array) as i64));
        let sort = array_sort(ours);
        if let Some((role, start, length)) = ends.into_iter().find(|&(_, start, _)| start < 0) {
            return throw!(
                self,
                ArrayIndexOutOfBounds,
                "arraycopy: {role} index {start} out of bounds for {sort}[{length}]"
            );
        }
        if count < 0 {
            return throw!(self, ArrayIndexOutOfBounds, "arraycopy: length {count} is negative");
        }
        if let Some((role, start, length)) =
            ends.into_iter().find(|&(_, start, length)| start + i64::from(count) > length)
        {
            let end = start + i64::from(count);
            return throw!(
                self,
                ArrayIndexOutOfBounds,
                "arraycopy: last {role} index {end} out of bounds for {sort}[{length}]"
            );
        }
        debug_assert_eq!(ours.kind(), Kind::Reference);
        let (source, target) = ((self.get(source), from as u32), (self.get(target), to as u32));
        // SAFETY: both ranges have been checked, and primitives of one kind would have been copied by now.
        if unsafe { self.copy_checking_each(source, target, count as u32, theirs) } {
            Ok(())
        } else if theirs.is_subtype_of(ours) {
            throw!(
                self,
                ArrayStore,
                "arraycopy: element type mismatch: can not cast one of the elements of {ours}[] to the type of the \
                 destination array, {theirs}"
            )
        } else {
            throw!(self, ArrayStore, "arraycopy: type mismatch: can not copy {ours}[] into {theirs}[]")
        }
    }

    /// Stops at the first element that is no `component`. The arrays differ in class, so they do not overlap.
    ///
    /// # Safety
    /// Both hold references, both ranges are within them, and `component` is the target's.
    #[inline]
    pub unsafe fn copy_checking_each(
        &self,
        (source, from): (Obj<'_>, u32),
        (target, to): (Obj<'_>, u32),
        count: u32,
        component: &'static Class,
    ) -> bool {
        (0..count).all(|step| {
            // SAFETY: the caller's promise, and the element is checked before it is stored.
            unsafe {
                let element = self.mutator.load_element(source, from + step);
                let fits = element.is_none_or(|element| rows::class(element.shape()).is_subtype_of(component));
                if fits {
                    self.mutator.store_element(target, to + step, element);
                }
                fits
            }
        })
    }

    /// `Object.clone`.
    pub fn clone_object(&mut self, original: Handle) -> Result<Handle> {
        let class = self.class_of(original);
        if !class.is_subtype_of(known().cloneable) || class.reference_kind.is_some() {
            return throw!(self, CloneNotSupported, "{class}");
        }
        let copy = if class.is_array() {
            self.new_array(class, self.length(original) as i32)
        } else {
            self.new_instance(class)
        }?;
        // SAFETY: the copy is new, and of the same shape and size.
        unsafe { self.mutator.copy_body(self.get(original), self.get(copy)) };
        if class.has_finalizer {
            self.register_finalizer(copy)?;
        }
        Ok(copy)
    }
}
