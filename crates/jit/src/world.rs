//! What one compilation learns from the running VM, and what its code then depends on.
//!
//! The compiling thread is in the VM and polls between steps. So objects are known only by their roots, and a class
//! that the compiled method's own class does not keep loaded is pinned when it is first met.
//!
//! Whatever may be otherwise in another run is asked here, and goes into the journal from which the code is saved.

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use tenure_classfile::Name;
use tenure_classfile::bytecode::op::PUTSTATIC;
use tenure_classfile::descriptor::{self, Kind};
use tenure_engine::interpreter::calls::member_target;
use tenure_engine::interpreter::value::load_field;
use tenure_heap::header::ARRAY_DATA_OFFSET;
use tenure_heap::{Obj, RootSlot, ShapeId, Strength};
use tenure_runtime::class::{Key, rows};
use tenure_runtime::{Class, Field, Method, Thread, Traits, known, vm};

use crate::ir::{Access, Alias, FieldRef, Op};
use crate::saved::{Event, Journal, Statics};

/// A search of the hierarchy gives up after this many classes.
const LARGEST_HIERARCHY: usize = 48;

/// A call site that compilations have found with so many targets is no longer expected to keep one.
const MOST_TARGETS: u32 = 4;

/// What outlasts a compilation.
#[derive(Default)]
pub struct Shared {
    /// The roots made for constants, by the root and the offset that each was read from, and how many objects have been
    /// found there.
    constants: Mutex<FxHashMap<(RootSlot, i32), (RootSlot, u32)>>,
    /// The ids that a profile may still hold although no class has them.
    vacant_ids: Mutex<FxHashSet<u32>>,
    /// What [`writes_finals_late`] has said of each class.
    late_writers: Mutex<FxHashMap<ShapeId, bool>>,
    statics: Statics,
}

impl Shared {
    pub fn class_loaded(&self, class: &Class) {
        self.vacant_ids.lock().remove(&class.id.get());
    }

    /// The roots of constants that are still in the field that they were read from.
    pub fn redundant_roots(&self, thread: &Thread) -> Vec<RootSlot> {
        let current = |(&(holder, offset), &(slot, _)): (&(RootSlot, i32), &(RootSlot, u32))| {
            let held = load_field(thread, holder.get(&thread.mutator)?, offset as usize, Kind::Reference);
            (slot.peek()?.address().0 as u64 == held).then_some(slot)
        };
        self.constants.lock().iter().filter_map(current).collect()
    }

    pub fn classes_unloaded(&self, dead: &FxHashSet<ShapeId>) {
        self.statics.forget(dead);
        self.late_writers.lock().retain(|id, _| !dead.contains(id));
        self.vacant_ids.lock().extend(dead.iter().map(|id| id.get()));
        self.constants
            .lock()
            .retain(|_, (slot, _)| !matches!(slot.strength(), Strength::Owned(owner) if dead.contains(&owner)));
    }
}

/// Every instance of `class` selects `target` for `resolved`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Assumption {
    pub class: &'static Class,
    pub resolved: &'static Method,
    pub target: &'static Method,
}

impl Assumption {
    pub fn holds(self) -> bool {
        only_target(self.class, self.resolved) == Some(self.target)
    }

    /// `newcomer` is a subtype of the assumption's class.
    pub fn is_broken_by(self, newcomer: &'static Class) -> bool {
        newcomer.is_instantiable() && newcomer.try_select(self.resolved) != Some(self.target)
    }
}

fn only_target(class: &'static Class, resolved: &'static Method) -> Option<&'static Method> {
    let inherited = class.try_select(resolved).filter(|it| !it.access.is_abstract());
    if let Some(method) = inherited.filter(|it| !it.class().is_interface() && !it.is_overridden()) {
        return Some(method);
    }
    if class.super_class.is_none() || class.is_array() {
        return inherited.filter(|_| class.is_array());
    }
    let (mut work, mut target) = (vec![class], None);
    for _ in 0..LARGEST_HIERARCHY {
        let Some(next) = work.pop() else { return target };
        if next.is_instantiable() {
            let selected = next.try_select(resolved).filter(|it| !it.access.is_abstract())?;
            if *target.get_or_insert(selected) != selected {
                return None;
            }
        }
        work.extend(next.direct_subtypes());
    }
    None
}

/// A class file from before Java 9 may write its static final fields in any method, and some compilers' do.
fn writes_finals_late(class: &Class) -> bool {
    let Some(file) = class.file().filter(|file| file.major < 53) else { return false };
    let is_final = |index: u16| {
        let field = file.pool.try_member(index).and_then(|it| class.fields.find(Key::new(it.name, it.descriptor)));
        field.is_some_and(|field| field.access.is_final())
    };
    let methods = class.methods.all().iter().filter(|method| method.name != "<clinit>");
    methods
        .filter_map(|method| method.code())
        .any(|code| code.instructions().any(|it| it.opcode == PUTSTATIC && is_final(it.index())))
}

fn is_call_site_target(field: &Field) -> bool {
    field.name == "target" && field.class().name == "java/lang/invoke/CallSite"
}

/// Whether a final instance field may be taken never to change. Reflection can change the others.
fn is_trusted_final(field: &Field) -> bool {
    let class = field.class();
    let is_library = || {
        class.loader.is_boot()
            && !is_call_site_target(field)
            && field.name != "form"
            && (class.name.starts_with(b"java/lang/invoke/")
                || class.name.ends_with(b"FieldUpdaterImpl")
                || class == known().string.class
                || (class.name.package() == "java/lang" && (field.name == "value" || field.name == "componentType")))
    };
    field.access.is_final() && !field.is_static() && (field.is_trusted_final() || is_library())
}

pub struct World<'a> {
    pub thread: &'a mut Thread,
    shared: &'a Shared,
    /// The classes that the code needs and that can be unloaded.
    pub classes: Vec<&'static Class>,
    pub assumptions: Vec<Assumption>,
    pub journal: Journal,
    aliases: FxHashMap<FieldRef, Alias>,
    /// The arrays whose elements are constant once they are not zero, and for how many dimensions that holds.
    stable_arrays: FxHashMap<RootSlot, usize>,
}

impl Drop for World<'_> {
    fn drop(&mut self) {
        self.classes.iter().for_each(|class| vm().heap.unpin_shape(class.id));
    }
}

impl<'a> World<'a> {
    pub fn new(thread: &'a mut Thread, shared: &'a Shared) -> World<'a> {
        let (journal, aliases, stable_arrays) = Default::default();
        World { thread, shared, classes: Vec::new(), assumptions: Vec::new(), journal, aliases, stable_arrays }
    }

    pub fn poll(&mut self) {
        if self.thread.mutator.is_polled() {
            self.thread.mutator.poll();
        }
    }

    pub fn keep(&mut self, class: &'static Class) -> &'static Class {
        if !class.is_permanent && !self.classes.contains(&class) {
            // A handle would come too late for a marking that is under way.
            vm().heap.pin_shape(class.id);
            self.classes.push(class);
        }
        class
    }

    /// The class that a profile names. It may be any class at all, since ids are reused.
    pub fn profiled_class(&mut self, id: u32) -> Option<&'static Class> {
        let shape = ShapeId::new(id).filter(|_| !self.shared.vacant_ids.lock().contains(&id))?;
        Some(self.keep(rows::class(shape)))
    }

    /// The one method that instances of `class` select, for as long as no other is loaded.
    pub fn assume_only_target(&mut self, class: &'static Class, resolved: &'static Method) -> Option<&'static Method> {
        let assumption = Assumption { class, resolved, target: only_target(class, resolved)? };
        if !self.assumptions.contains(&assumption) {
            self.keep(class);
            self.keep(assumption.target.class());
            self.assumptions.push(assumption);
        }
        Some(assumption.target)
    }

    /// The class that `user` means by a field descriptor, if it is loaded and the verifier enforces it.
    pub fn declared_class(&self, user: &'static Class, descriptor: Name<'_>) -> Option<&'static Class> {
        let class = match descriptor.0 {
            [b'[', letter] => known().array_of(Kind::from_letter(*letter)?),
            [b'[', rest @ ..] => self.declared_class(user, Name(rest))?.peek_array_class()?,
            b"Ljava/lang/Object;" => known().object,
            [b'L', ..] => {
                let class = user.loader.find(descriptor::class_name(descriptor)).filter(|it| !it.is_interface())?;
                self.journal.note(Event::Visible { user, class });
                class
            }
            _ => return None,
        };
        Some(class)
    }

    pub fn access(&mut self, field: &'static Field) -> Access {
        // Another thread closes a memory scope, or retargets a call site, by a plain store that the VM must make seen.
        let is_scope_state = field.name == "state" && field.class().name.starts_with(b"jdk/internal/foreign/");
        let alias = if field.access.is_volatile() || is_scope_state || is_call_site_target(field) {
            Alias::PRIVATE
        } else if is_trusted_final(field) {
            Alias::IMMUTABLE
        } else {
            let spread = self.aliases.len() % (Alias::COUNT - usize::from(Alias::FIRST_FIELD));
            *self.aliases.entry(FieldRef(field)).or_insert(Alias(Alias::FIRST_FIELD + spread as u8))
        };
        Access::of(FieldRef(field), alias)
    }

    pub fn statics(&self) -> &Statics {
        &self.shared.statics
    }

    pub fn is_initialized(&self, class: &'static Class) -> bool {
        let is_initialized = class.is_initialized();
        if is_initialized {
            self.journal.note(Event::Initialized(class));
        }
        is_initialized
    }

    pub fn length(&self, array: RootSlot) -> u32 {
        let length = self.object(array).array_length();
        self.journal.note(Event::Length(array, length));
        length
    }

    pub fn is_within_array(&self, array: RootSlot, access: Access) -> bool {
        let size = self.class_of(array).component().map_or(0, |component| component.kind().size());
        let elements = ARRAY_DATA_OFFSET..ARRAY_DATA_OFFSET + self.object(array).array_length() as usize * size;
        usize::try_from(access.offset)
            .is_ok_and(|start| elements.start <= start && start + access.kind.size() <= elements.end)
    }

    pub fn is_same(&self, one: RootSlot, other: RootSlot) -> bool {
        let is_same = self.object(one) == self.object(other);
        self.journal.note(Event::Same(one, other, is_same));
        is_same
    }

    /// The method that a constant stands for, if it is a resolved `MemberName`.
    pub fn member_target(&self, slot: RootSlot) -> Option<&'static Method> {
        let target = (self.class_of(slot) == known().member_name.class)
            .then(|| member_target(self.thread, self.object(slot)))?;
        target.inspect(|method| self.journal.note(Event::Names(slot, method)))
    }

    fn object(&self, slot: RootSlot) -> Obj<'_> {
        slot.get(&self.thread.mutator).expect("a constant is not null")
    }

    pub fn class_of(&self, slot: RootSlot) -> &'static Class {
        rows::class(self.object(slot).shape())
    }

    /// The class that a constant stands for, if it is a `java.lang.Class`.
    pub fn mirrored_class(&self, slot: RootSlot) -> Option<&'static Class> {
        let mirror = known::mirror();
        let class = (self.class_of(slot) == mirror.class)
            .then(|| self.thread.load_direct(self.object(slot), mirror.vm_class))?;
        class.inspect(|class| self.journal.note(Event::Mirrors(slot, class)))
    }

    /// What a load from a constant object gives, if that will never change.
    pub fn fold_load(&mut self, holder: RootSlot, access: Access) -> Option<Op> {
        let class = self.class_of(holder);
        let (is_final, is_stable) = match access.field {
            Some(FieldRef(field)) if field.is_static() => {
                // `System.setOut` and its kin write final fields.
                let is_settled = || self.is_initialized(field.class()) && field.class().name != "java/lang/System";
                let is_rewritten = || {
                    *self
                        .shared
                        .late_writers
                        .lock()
                        .entry(field.class().id)
                        .or_insert_with(|| writes_finals_late(field.class()))
                };
                (field.access.is_final() && is_settled() && !is_rewritten(), field.traits.has(Traits::STABLE))
            }
            // Code that a failing guard makes unreachable may name a field of another class.
            Some(FieldRef(field)) if class.is_subtype_of(field.class()) => {
                let is_form = field.class() == known().method_handle.class && field.name == "form";
                (
                    access.alias == Alias::IMMUTABLE || is_form,
                    field.traits.has(Traits::STABLE) || is_member_name_cache(field),
                )
            }
            None if self.stable_arrays.contains_key(&holder)
                && access.alias == Alias::elements(class.component()?.kind()) =>
            {
                (false, self.is_within_array(holder, access))
            }
            _ => return None,
        };
        let found = (is_final || is_stable).then(|| self.read(holder, access))?;
        if let (Op::Object(array), true) = (found, is_stable) {
            // Only the declared type counts: a stable `Object[]` may hold an array that its owner goes on changing.
            let dimensions = access
                .field
                .map_or_else(|| self.stable_arrays[&holder] - 1, |it| descriptor::dimensions(it.0.descriptor));
            self.stable_arrays.extend((dimensions > 0).then_some((array, dimensions)));
        }
        let folded = Some(found).filter(|&found| is_final || found != Op::Const(0));
        folded.inspect(|&found| self.journal.note(Event::Read { holder, access, found }))
    }

    /// What a field or an element of a constant object holds now.
    pub fn read(&mut self, holder: RootSlot, access: Access) -> Op {
        let word = load_field(self.thread, self.object(holder), access.offset as usize, access.kind);
        if access.kind != Kind::Reference || word == 0 {
            return Op::Const(word as i64);
        }
        let mut constants = self.shared.constants.lock();
        let earlier = constants.get(&(holder, access.offset)).copied();
        Op::Object(earlier.map(|it| it.0).filter(|&slot| self.object(slot).address().0 as u64 == word).unwrap_or_else(
            || {
                let slot = vm().heap.new_root(holder.strength());
                slot.set(&self.thread.mutator, tenure_engine::interpreter::value::object(word));
                constants.insert((holder, access.offset), (slot, earlier.map_or(0, |it| it.1) + 1));
                slot
            },
        ))
    }

    /// What a field of a constant holds now, if it is the target of a call site that does not keep changing.
    pub fn steady_target(&mut self, site: RootSlot, field: &'static Field) -> Option<Op> {
        let targets = || self.shared.constants.lock().get(&(site, field.offset as i32)).map_or(0, |it| it.1);
        let is_steady =
            is_call_site_target(field) && self.class_of(site).is_subtype_of(field.class()) && targets() < MOST_TARGETS;
        let access = is_steady.then(|| self.access(field))?;
        Some(self.read(site, access)).inspect(|&found| self.journal.note(Event::Read { holder: site, access, found }))
    }
}

/// `LambdaForm.vmentry` may be replaced, but only by a method that does the same.
fn is_member_name_cache(field: &Field) -> bool {
    field.class() == known().lambda_form.class && field.name == "vmentry"
}
