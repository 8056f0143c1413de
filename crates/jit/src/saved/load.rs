//! From a note to code for this run. Each function gives `None` for a need that is not met, as yet.

use tenure_classfile::descriptor::Kind;
use tenure_engine::compiled::{Layout, Position, VirtualObject};
use tenure_engine::form::Body;
use tenure_heap::RootSlot;
use tenure_runtime::resolve::{self, Call, Invoke, Loadable, quiet};
use tenure_runtime::{Class, Method};

use super::{Caller, Machine, MethodRef, Need, Note, SavedObject, Source, Symbol};
use crate::ir::{Access, Alias, Op};
use crate::world::World;
use crate::{Backend, Job};

pub enum Recalled {
    Code(Vec<u8>, Box<Layout>),
    /// The code was private, and all that it used is there to compile it again.
    Ripe,
    /// A need is not met, as yet.
    Waiting,
    Nothing,
}

/// Gives `world` what the code depends on, as compiling it would.
pub fn recall(job: &Job, backend: &dyn Backend, world: &mut World<'_>) -> Recalled {
    let read = || {
        let topic = super::topic(job.body.method.declared_index()?, job.entry, job.optimizes);
        super::history()?.note(job.body.method.class(), topic)
    };
    let bytes = read();
    let Some(note) = bytes.as_deref().and_then(tenure_cache::decode::<Note<'_>>) else { return Recalled::Nothing };
    let resident = |&id: &u32| Some(world.keep(super::history()?.resident(id)?));
    let Some(classes) = note.classes.iter().map(resident).collect::<Option<Vec<_>>>() else { return Recalled::Waiting };
    if super::seal(job, backend, &classes) != Some(note.seal) {
        return Recalled::Nothing;
    }
    let mut loader = Loader { world, classes, objects: Vec::new() };
    if !note.needs.iter().all(|&need| loader.is_met(need) == Some(true)) {
        return Recalled::Waiting;
    }
    let Some(code) = note.code else { return Recalled::Ripe };
    tenure_cache::decode(code).and_then(|machine| loader.link(machine)).unwrap_or(Recalled::Nothing)
}

struct Loader<'a, 'w> {
    world: &'a mut World<'w>,
    classes: Vec<&'static Class>,
    objects: Vec<RootSlot>,
}

impl Loader<'_, '_> {
    fn class(&self, class: u32) -> &'static Class {
        self.classes[class as usize]
    }

    fn method(&self, MethodRef(class, index): MethodRef) -> &'static Method {
        &self.class(class).methods.all()[usize::from(index)]
    }

    fn object(&self, object: u32) -> RootSlot {
        self.objects[object as usize]
    }

    fn is_met(&mut self, need: Need) -> Option<bool> {
        Some(match need {
            Need::Initialized(class) => self.class(class).is_initialized(),
            Need::Class { user, index, class } => {
                let (user, class) = (self.class(user), self.class(class));
                quiet::class(self.world.thread, user, index, class)
            }
            Need::Member { user, index } => {
                let user = self.class(user);
                quiet::member(self.world.thread, user, index)
            }
            Need::Visible { user, class } => {
                let (user, class) = (self.class(user), self.class(class));
                quiet::sees(self.world.thread, user.loader, class)
            }
            Need::Adapter(caller, method) => self.call(caller)?.method == self.method(method),
            Need::OnlyTarget { class, resolved, target } => {
                let (class, resolved) = (self.class(class), self.method(resolved));
                self.world.assume_only_target(class, resolved)? == self.method(target)
            }
            Need::Object(source, class) => {
                let slot = self.find(source).filter(|slot| slot.peek().is_some())?;
                self.objects.push(slot);
                self.world.class_of(slot) == self.class(class)
            }
            Need::Number { holder, offset, kind, bits } => {
                self.read(holder, offset, Kind::from_letter(kind)?)? == Op::Const(bits)
            }
            Need::Length(array, length) => self.world.length(self.object(array)) == length,
            Need::Same(one, other, is_same) => self.world.is_same(self.object(one), self.object(other)) == is_same,
            Need::Mirrors(mirror, class) => self.world.mirrored_class(self.object(mirror))? == self.class(class),
            Need::Names(member, method) => self.world.member_target(self.object(member))? == self.method(method),
        })
    }

    fn call(&self, caller: Caller) -> Option<Call> {
        match caller {
            Caller::Polymorphic { user, index } => resolve::peek_call(self.class(user), index, Invoke::Virtual),
            Caller::Dynamic { user, bci } => resolve::peek_call_site(self.method(user), bci),
        }
    }

    fn find(&mut self, source: Source) -> Option<RootSlot> {
        match source {
            Source::Mirror(class) => Some(self.class(class).mirror_slot()),
            Source::Appendix(caller) => self.call(caller)?.appendix,
            Source::Pool { user, index } => {
                let user = self.class(user);
                quiet::loadable(self.world.thread, user, index).then_some(())?;
                let Loadable::Object(slot) = resolve::peek_constant(user, index)? else { return None };
                Some(slot)
            }
            Source::Field { holder, offset } => {
                let Op::Object(slot) = self.read(holder, offset, Kind::Reference)? else { return None };
                Some(slot)
            }
        }
    }

    /// The holder is of the class that it was of, but an array may be shorter.
    fn read(&mut self, holder: u32, offset: i32, kind: Kind) -> Option<Op> {
        let (holder, access) = (self.object(holder), Access::raw(kind, offset as usize, Alias::IMMUTABLE));
        let is_within = !self.world.class_of(holder).is_array() || self.world.is_within_array(holder, access);
        is_within.then(|| self.world.read(holder, access))
    }

    fn word(&self, symbol: Symbol, bodies: &[&'static Body]) -> Option<u64> {
        Some(match symbol {
            Symbol::Image(offset) => super::image().start + offset as usize,
            Symbol::Class(class) => std::ptr::from_ref(self.class(class)).expose_provenance(),
            Symbol::Method(method) => std::ptr::from_ref(self.method(method)).expose_provenance(),
            Symbol::Body { body, region, offset } => {
                bodies[body as usize].regions().nth(region as usize)?.start + offset as usize
            }
            Symbol::Root(object) => self.object(object).address(),
            Symbol::Number(bits) => return Some(bits),
        } as u64)
    }

    fn link(&self, machine: Machine<'_>) -> Option<Recalled> {
        let Machine { bytes, addresses, bodies, sites, positions, frames, registers, roots, objects, constants, calls } =
            machine;
        let bodies: Vec<_> = bodies.into_iter().map(|method| Body::of(self.method(method))).collect::<Option<_>>()?;
        let mut bytes = bytes.to_vec();
        for (offset, symbol) in addresses {
            *bytes[offset as usize..].first_chunk_mut()? = self.word(symbol, &bodies)?.to_le_bytes();
        }
        let position = |(body, index, caller)| Position { body: bodies[body as usize], index, caller };
        let layout = Layout {
            sites,
            positions: positions.into_iter().map(|it: (u32, _, _)| position(it)).collect(),
            frames,
            registers,
            roots,
            objects: objects.into_iter().map(|object| self.virtual_object(object)).collect::<Option<_>>()?,
            constants: constants.into_iter().map(|symbol| self.word(symbol, &bodies)).collect::<Option<_>>()?,
            calls: calls.into_iter().map(|(offset, method)| (offset, self.method(method))).collect(),
            addresses: Vec::new(),
            classes: Vec::new(),
        };
        Some(Recalled::Code(bytes, Box::new(layout)))
    }

    fn virtual_object(
        &self,
        SavedObject { class, length, fields, locks, cache }: SavedObject,
    ) -> Option<VirtualObject> {
        let field = |(offset, kind, location)| Some((offset, Kind::from_letter(kind)?, location));
        let (fields, cache) = (fields.into_iter().map(field).collect::<Option<_>>()?, cache.map(|it| self.object(it)));
        Some(VirtualObject { class: self.class(class), length, fields, locks, cache })
    }
}
