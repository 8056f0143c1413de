//! Allocation. Every function here may collect.

use tenure_heap::{ObjRef, OutOfMemory, header};

use super::Primitive;
use crate::{Class, Exhausted, Handle, Result, Thread, args, known, throw};

/// HotSpot's limit, which programs have come to rely on.
const MAX_ARRAY_LENGTH: i32 = i32::MAX - 2;

impl Thread {
    #[inline]
    pub(crate) fn allocated(&mut self, attempt: std::result::Result<ObjRef, OutOfMemory>) -> Result<ObjRef> {
        attempt.map_err(|error| {
            self.throw_out_of_memory(match error {
                OutOfMemory::HeapSpace => Exhausted::Heap,
                OutOfMemory::OverheadLimit => Exhausted::CollectionTime,
            })
        })
    }

    /// A zeroed instance of a class that the caller has checked and initialised. Good until the next safepoint.
    #[inline]
    pub fn alloc_instance(&mut self, class: &Class) -> Result<ObjRef> {
        let attempt = self.mutator.alloc_instance(class.id);
        self.allocated(attempt)
    }

    /// A zeroed array of the array class `class`. Good until the next safepoint.
    #[inline]
    pub fn alloc_array(&mut self, class: &Class, length: i32) -> Result<ObjRef> {
        if length < 0 {
            return throw!(self, NegativeArraySize, "{length}");
        }
        if length > MAX_ARRAY_LENGTH {
            return Err(self.throw_out_of_memory(Exhausted::ArrayLength));
        }
        let attempt = self.mutator.alloc_array(class.id, length as u32);
        self.allocated(attempt)
    }

    /// Checks that `class` can have instances made of it, and initialises it: the part of `new` that is done once.
    pub fn prepare_instantiation(&mut self, class: &'static Class) -> Result<()> {
        if class == known::mirror().class {
            return throw!(self, IllegalAccess, "{class}");
        }
        if !class.is_instantiable() {
            return throw!(self, Instantiation, "{class}");
        }
        class.initialize(self)
    }

    /// As [`Thread::prepare_instantiation`] and then allocation, with the exception that reflection throws.
    pub fn instantiate(&mut self, class: &'static Class) -> Result<Handle> {
        if !class.is_instantiable() {
            return throw!(self, InstantiationException, "{class}");
        }
        self.prepare_instantiation(class)?;
        self.new_instance(class)
    }

    pub fn new_instance(&mut self, class: &Class) -> Result<Handle> {
        self.alloc_instance(class).map(|object| self.handle(self.borrow(object)))
    }

    pub fn new_array(&mut self, class: &Class, length: i32) -> Result<Handle> {
        self.alloc_array(class, length).map(|array| self.handle(self.borrow(array)))
    }

    pub fn new_primitive_array<T: Primitive>(&mut self, elements: &[T]) -> Result<Handle> {
        let array = self.new_array(known().array_of(T::KIND), elements.len().try_into().unwrap_or(i32::MAX))?;
        let data = self.get(array).field_ptr::<T>(header::ARRAY_DATA_OFFSET);
        // SAFETY: the array is new, and of this type and length.
        unsafe { data.copy_from_nonoverlapping(elements.as_ptr(), elements.len()) };
        Ok(array)
    }

    /// An array of `component` with one element for each of `items`. Each is made in a scope of its own.
    pub fn new_object_array<T, E: Into<Option<Handle>>>(
        &mut self,
        component: &'static Class,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut element: impl FnMut(&mut Thread, T) -> Result<E>,
    ) -> Result<Handle> {
        let (items, class) = (items.into_iter(), component.array_class(self)?);
        let array = self.new_array(class, items.len().try_into().unwrap_or(i32::MAX))?;
        for (index, item) in items.enumerate() {
            self.scope(|thread| element(thread, item).map(|value| thread.set_element(array, index, value.into())))?;
        }
        Ok(array)
    }

    /// A `Class[]`.
    pub fn new_class_array(&mut self, classes: &[&'static Class]) -> Result<Handle> {
        self.new_object_array(known::mirror().class, classes, |_, class| Ok(class.mirror()))
    }

    /// `multianewarray`. `class` has at least as many dimensions as there are `lengths`.
    pub fn new_multi_array(&mut self, class: &'static Class, lengths: &[i32]) -> Result<Handle> {
        if let Some(negative) = lengths.iter().find(|&&length| length < 0) {
            return throw!(self, NegativeArraySize, "{negative}");
        }
        match (lengths, class.component()) {
            ([length, inner @ ..], Some(component)) if !inner.is_empty() => {
                self.new_object_array(component, 0..*length, |thread, _| thread.new_multi_array(component, inner))
            }
            _ => self.new_array(class, lengths[0]),
        }
    }

    /// Has the library run `object.finalize()` once the object is unreachable.
    pub fn register_finalizer(&mut self, object: Handle) -> Result<()> {
        self.call(known().finalizer.register, args![object]).map(drop)
    }
}
