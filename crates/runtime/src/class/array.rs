//! The classes that have no class file: arrays (JVMS 5.3.3) and primitive types.

use std::sync::atomic::{AtomicU8, Ordering};

use tenure_classfile::descriptor::{self, Kind};
use tenure_classfile::{Access, Name};
use tenure_heap::{Shape, ShapeId, header};

use super::{Class, Form, Members, State, mirror};
use crate::history::{Identity, Likeness};
use crate::known::boot_class;
use crate::loader::{Arena, Loader};
use crate::{Exhausted, Result, Thread, throw, vm};

/// A new class's id, and how other runs will know it.
pub(super) type Numbering = (ShapeId, Option<Identity>);

pub(super) fn define_shape(shape: Shape<'_>, is_permanent: bool, likeness: Option<Likeness>) -> Option<Numbering> {
    let define = |wanted| vm().heap.define_shape_at(wanted, shape, is_permanent);
    match vm().history.as_ref().zip(likeness) {
        Some((history, likeness)) => history.admit(likeness, define),
        None => define(None).map(|id| (id, None)),
    }
}

/// Nothing is made once every id is taken.
pub(super) fn or_throw<T>(thread: &mut Thread, made: Option<T>) -> Result<T> {
    made.ok_or_else(|| thread.throw_out_of_memory(Exhausted::Metaspace))
}

impl Class {
    /// A class with no members and no supertypes, for the others to start from.
    pub(super) fn bare(
        (id, identity): Numbering,
        form: Form,
        loader: &'static Loader,
        arena: &'static Arena,
        is_permanent: bool,
    ) -> Class {
        Class {
            id,
            name: Name::default(),
            access: Access(Access::PUBLIC | Access::FINAL | Access::ABSTRACT),
            form,
            loader,
            super_class: None,
            interfaces: &[],
            all_interfaces: &[],
            fields: Members::NONE,
            methods: Members::NONE,
            vtable: &[],
            instance_end: header::BYTES as u32,
            is_hidden: false,
            has_finalizer: false,
            is_permanent,
            is_reflection_accessor: false,
            identity,
            state: AtomicU8::new(State::Initialized as u8),
            reference_kind: None,
            final_methods: &[],
            statics: (0, 0),
            depth: 0,
            reference_offsets: &[],
            gaps: &[],
            table_length: 0,
            arena,
            package: None,
            mirror: mirror::empty_root(id, is_permanent),
            array: Default::default(),
            modifiers: Default::default(),
            nest_host: Default::default(),
            subtypes: Default::default(),
            initializer: Default::default(),
            linkages: Default::default(),
        }
    }

    pub(crate) fn define_primitive(thread: &mut Thread, kind: Kind) -> Result<&'static Class> {
        let loader = vm().boot_loader;
        let shape = Shape::Instance { size: header::BYTES as u32, references: &[] };
        let id = or_throw(thread, define_shape(shape, true, Some(Likeness::of_primitive(kind.name()))))?;
        let bare = Class::bare(id, Form::Primitive(kind), loader, loader.arena, true);
        let class = loader.arena.own(Class { name: Name::new(kind.name()), ..bare });
        class.come_alive(thread, None)?;
        vm().classes.add(class);
        Ok(class)
    }

    /// The class of arrays of this class, if it has been made.
    #[inline]
    pub fn peek_array_class(&self) -> Option<&'static Class> {
        // SAFETY: the array class is in the same arena, and its component keeps it reachable.
        unsafe { self.array.load(Ordering::Acquire).as_ref() }
    }

    /// The class of arrays of this class, which is not `void`.
    #[inline]
    pub fn array_class(&'static self, thread: &mut Thread) -> Result<&'static Class> {
        self.peek_array_class().map_or_else(|| thread.scope(|thread| self.define_array(thread)), Ok)
    }

    /// The field descriptor of this type.
    pub fn descriptor(&self) -> Vec<u8> {
        match self.form {
            Form::File(_) => [b"L", self.name.0, b";"].concat(),
            Form::Array(_) => self.name.to_vec(),
            Form::Primitive(kind) => vec![kind.letter()],
        }
    }

    /// The primary supertype of arrays of this class: `Object[]` for `String`, and `Object` for `int` or `Object`.
    fn array_parent(&'static self, thread: &mut Thread) -> Result<&'static Class> {
        thread.check_stack()?;
        let parent = match self.component() {
            Some(component) => Some(component.array_parent(thread)?),
            None => self.super_class,
        };
        match parent {
            Some(parent) => parent.array_class(thread),
            None => boot_class(thread, "java/lang/Object"),
        }
    }

    fn define_array(&'static self, thread: &mut Thread) -> Result<&'static Class> {
        let name = [b"[".as_slice(), &self.descriptor()].concat();
        if descriptor::dimensions(Name(&name)) > descriptor::LIMIT {
            return throw!(thread, IllegalArgument, "an array type has at most {} dimensions", descriptor::LIMIT);
        }
        let (parent, object) = (self.array_parent(thread)?, boot_class(thread, "java/lang/Object")?);
        let interfaces = [boot_class(thread, "java/lang/Cloneable")?, boot_class(thread, "java/io/Serializable")?];
        let _claim = self.loader.claim(thread, Name(&name));
        if let Some(array) = self.peek_array_class() {
            return Ok(array);
        }
        let shape = match self.kind() {
            Kind::Reference => Shape::ReferenceArray,
            kind => Shape::PrimitiveArray { element_shift: kind.size().ilog2() as u8 },
        };
        let id = or_throw(thread, define_shape(shape, self.is_permanent, Likeness::of_array(self)))?;
        let interfaces = self.arena.copy(&interfaces);
        let array: &'static Class = self.arena.own(Class {
            name: self.arena.name(Name(&name)),
            access: Access(self.access.0 & Access::PUBLIC | Access::FINAL | Access::ABSTRACT),
            super_class: Some(object),
            interfaces,
            all_interfaces: interfaces,
            vtable: object.vtable,
            depth: parent.depth + 1,
            package: self.package,
            ..Class::bare(id, Form::Array(self), self.loader, self.arena, self.is_permanent)
        });
        let mirror = array.come_alive(thread, Some(parent))?;
        if !self.is_permanent {
            self.new_root(thread, mirror);
        }
        vm().classes.add(array);
        self.array.store(std::ptr::from_ref(array).cast_mut(), Ordering::Release);
        Ok(array)
    }
}
