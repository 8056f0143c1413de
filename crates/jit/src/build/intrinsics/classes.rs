//! Questions about classes and about objects' headers.

use std::mem::offset_of;

use tenure_classfile::descriptor::Kind;
use tenure_heap::header::{HASH_MASK, HASH_SHIFT};
use tenure_runtime::{Class, Method, Traits, known};

use super::{Builder, Outcome, Use};
use crate::ir::{Access, Alias, Binary, Effects, Null, Op, Relation, Unary, Value};
use crate::leaves;
use crate::simplify::Question;

/// The most bytes that an instance has for its fields to be copied one by one.
const LARGEST_CLONE: u32 = 96;

impl Builder<'_, '_> {
    pub(super) fn constant_class(&mut self, mirror: Value) -> Option<&'static Class> {
        let Op::Object(slot) = self.ssa.graph[mirror].op else { return None };
        self.ssa.world.mirrored_class(slot).map(|class| self.ssa.world.keep(class))
    }

    fn mirrored_class(&mut self, mirror: Value) -> Value {
        self.load(mirror, Access::raw(Kind::Long, known::mirror().vm_class.bytes(), Alias::IMMUTABLE))
    }

    /// The id of the class that a mirror, which is not null, stands for.
    fn mirrored_id(&mut self, mirror: Value) -> Value {
        if self.ssa.graph[mirror].op == Op::Mirror {
            return self.ssa.graph[mirror].inputs[0];
        }
        let class = self.mirrored_class(mirror);
        self.load(class, Access::raw(Kind::Int, offset_of!(Class, id), Alias::IMMUTABLE))
    }

    fn is_subtype(&mut self, class: Value, other: Value) -> Outcome {
        let mut paths = Vec::new();
        let [same, different] = self.fork(Question::compare(class, Relation::EQUAL, other), 0.5);
        paths.extend(same.map(|block| (block, self.ssa.graph.int(1))));
        if let Some(block) = different {
            self.ssa.resume(block);
            paths.push((block, self.leaf(leaves::is_subtype as _, Effects::NONE, Kind::Int, &[class, other])));
        }
        self.join_values(&paths)
    }

    pub(super) fn reflection(&mut self, call: &mut Use<'_>) -> Outcome {
        let this = call.arguments.first().and_then(|&first| self.constant_class(first));
        let answer = match (call.method.name.0, this, call.arguments) {
            (b"isArray", Some(class), _) => class.is_array(),
            (b"isPrimitive", Some(class), _) => class.is_primitive(),
            (b"isInterface", Some(class), _) => class.is_interface(),
            (name @ (b"isArray" | b"isPrimitive" | b"isInterface"), None, &[mirror]) => {
                let (class, sort) = (self.mirrored_class(mirror), leaves::sort_named(name));
                let found = self.leaf(leaves::sort_of as _, Effects::NONE, Kind::Int, &[class]);
                let is_of_sort = self.compare_with(found, Relation::EQUAL, sort as i64);
                return Some(self.test(is_of_sort));
            }
            (b"getModifiers", Some(class), _) => return Some(self.ssa.graph.int(class.modifiers().into())),
            (b"getModifiers", None, &[mirror]) => {
                let class = self.mirrored_class(mirror);
                return Some(self.leaf(leaves::modifiers as _, Effects::NONE, Kind::Int, &[class]));
            }
            (b"isHidden", Some(class), _) => class.is_hidden,
            (b"isHidden", None, &[mirror]) => {
                let class = self.mirrored_class(mirror);
                return Some(self.load(class, Access::raw(Kind::Byte, offset_of!(Class, is_hidden), Alias::IMMUTABLE)));
            }
            (b"getSuperclass", _, &[mirror]) => return self.superclass(mirror),
            (b"getLength", _, &[array]) if self.ssa.known(array).class.is_some_and(Class::is_array) => {
                self.require_non_null(call, array)?;
                return Some(self.ssa.op(Op::ArrayLength, Kind::Int, &[array]));
            }
            (b"isInstance", Some(class), _) if class.is_primitive() => false,
            (b"isInstance", Some(class), &[_, object]) => {
                return Some(self.test(Question::instance(object, class, Null::Fails)));
            }
            (b"cast", Some(class), &[_, object]) if !class.is_primitive() => {
                return self.require(call, Question::instance(object, class, Null::Passes)).map(|()| object);
            }
            (b"isInstance", None, &[mirror, object]) => {
                self.require_non_null(call, object)?;
                let (class, other) = (self.ssa.op(Op::ClassId, Kind::Int, &[object]), self.mirrored_id(mirror));
                return self.is_subtype(class, other);
            }
            (b"isAssignableFrom", Some(class), &[_, other]) if let Some(other) = self.constant_class(other) => {
                other.is_subtype_of(class)
            }
            (b"isAssignableFrom", _, &[mirror, other]) => {
                self.require_non_null(call, other)?;
                let (class, other) = (self.mirrored_id(other), self.mirrored_id(mirror));
                return self.is_subtype(class, other);
            }
            (b"newArray", Some(component), &[_, length]) if let Some(class) = component.peek_array_class() => {
                self.require_non_negative(call, length)?;
                return Some(self.allocate(Op::NewArray(class), &[length]));
            }
            (b"newArray", None, &[mirror, length]) => {
                self.require_non_null(call, mirror)?;
                self.require_non_negative(call, length)?;
                let component = self.mirrored_class(mirror);
                let class = self.leaf(leaves::reference_array_of as _, Effects::NONE, Kind::Int, &[component]);
                self.unless_refused(call, class, 0)?;
                return Some(self.allocate_references(class, length, Some(known().object_array)));
            }
            _ => return self.decline(call),
        };
        Some(self.ssa.graph.int(answer.into()))
    }

    fn superclass(&mut self, mirror: Value) -> Outcome {
        let id = match self.constant_class(mirror) {
            Some(class) => self.ssa.graph.int(leaves::superclass_of(class) as i32),
            None => {
                let class = self.mirrored_class(mirror);
                self.leaf(leaves::superclass_of as _, Effects::NONE, Kind::Int, &[class])
            }
        };
        let (has_one, null) =
            (self.compare_with(id, Relation::NOT_EQUAL, 0), self.ssa.graph.constant(Kind::Reference, 0));
        let [some, none] = self.fork(has_one, 0.8);
        let mut paths = Vec::from_iter(none.map(|block| (block, null)));
        if let Some(block) = some {
            self.ssa.resume(block);
            paths.push((block, self.ssa.op(Op::Mirror, Kind::Reference, &[id])));
        }
        self.join_values(&paths)
    }

    pub(super) fn access_flags(&mut self, call: &mut Use<'_>, mirror: Value) -> Outcome {
        self.require_non_null(call, mirror)?;
        let class = self.mirrored_class(mirror);
        let flags = self.load(class, Access::raw(Kind::Char, offset_of!(Class, access), Alias::IMMUTABLE));
        Some(self.ssa.binary_with(Binary::And, flags, 0x7fff))
    }

    /// An instance is copied a field at a time, which escape analysis understands.
    pub(super) fn clone(&mut self, call: &mut Use<'_>, original: Value) -> Outcome {
        // The VM adds fields of its own to some classes of `java.lang`, and treats others specially.
        let is_plain = |class: &&'static Class| {
            let is_special = |it: &Class| it.super_class.is_some() && it.name.starts_with(b"java/lang/");
            class.is_subtype_of(known().cloneable)
                && !(class.is_array() || class.has_finalizer || class.ancestry().any(is_special))
                && class.instance_size() <= LARGEST_CLONE
        };
        let known = self.ssa.known(original);
        let is_likely = |class: &&Class| known.is_exact || (self.may_guess() && class.is_instantiable());
        let Some(class) = known.class.filter(is_plain).filter(is_likely) else {
            return self.clone_array(call, original);
        };
        self.require(call, Question::exactly(original, class, Null::Impossible))?;
        let (copy, zero) = (self.allocate(Op::New(class), &[]), self.ssa.graph.int(0));
        let fields = class.ancestry().flat_map(|it| it.fields.all()).filter(|field| !field.is_static());
        let values: Vec<_> =
            fields.map(|field| (self.ssa.world.access(field), self.read_field(original, field))).collect();
        values.into_iter().for_each(|(access, value)| self.store(access, copy, zero, value));
        Some(copy)
    }

    /// The caller of the method that asks is known if that method is inlined, unless it is one that the search skips.
    pub(super) fn caller_class(&mut self, call: &mut Use<'_>) -> Outcome {
        let is_sensitive = self.scope.body.method.traits.has(Traits::CALLER_SENSITIVE);
        let is_ordinary = |caller: &&Method| {
            let class = caller.class();
            let is_reflective =
                class.name.starts_with(b"jdk/internal/reflect/") || class.name.starts_with(b"java/lang/reflect/");
            !(is_reflective || class.is_reflection_accessor || class.is_hidden || caller.traits != Traits::default())
        };
        match self.outer.last().map(|scope| scope.body.method).filter(|caller| is_sensitive && is_ordinary(caller)) {
            Some(caller) => Some(self.ssa.mirror(caller.class())),
            None => self.decline(call),
        }
    }

    pub(super) fn identity_hash(&mut self, call: &mut Use<'_>, object: Value) -> Outcome {
        let is_non_null = self.is_non_null(object);
        self.only_if(is_non_null, 0.99, &mut call.declined)?;
        self.allow_allocation();
        let header = self.load(object, Access::raw(Kind::Long, 0, Alias::PRIVATE));
        let shifted = self.ssa.binary_with(Binary::Ushr, header, HASH_SHIFT.into());
        let bits = self.ssa.unary(Unary::Convert, Kind::Int, shifted);
        let hash = self.ssa.binary_with(Binary::And, bits, (HASH_MASK >> HASH_SHIFT) as i64);
        let is_missing = self.compare_with(hash, Relation::EQUAL, 0);
        let [missing, present] = self.fork(is_missing, 0.02);
        self.ssa.resume(missing?);
        let thread = self.ssa.graph.floating(Op::Thread, Kind::Long);
        let assigned = self.leaf(leaves::identity_hash as _, Effects::NONE, Kind::Int, &[thread, object]);
        self.join_values(&[(missing?, assigned), (present?, hash)])
    }
}
