//! From a finished compilation to its note. Each function gives `None` for what a later run could not find.

use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};
use tenure_classfile::Constant;
use tenure_classfile::descriptor::Kind;
use tenure_engine::compiled::{Layout, Location, VirtualObject};
use tenure_engine::form::{Body, Op as Bytecode};
use tenure_heap::RootSlot;
use tenure_runtime::resolve::{self, Call, Invoke, Loadable};
use tenure_runtime::{Class, Field, Method};

use super::privacy::{self, Openness};
use super::{BodyRef, Caller, ClassRef, Event, Machine, MethodRef, Need, Note, ObjectRef, SavedObject, Source, Symbol};
use crate::ir::{Access, Address, Condition, FieldRef, Graph, Op};
use crate::tiers::Record;
use crate::world::World;
use crate::{Backend, Job};

/// What keeps code from being saved.
#[derive(Clone, Copy)]
pub enum Secret {
    /// The program has generated the class, or computes one of its constants.
    Class(&'static Class),
    /// A number in this field, or in the object that it holds.
    Field(&'static Field),
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Secret::Class(class) => write!(f, "the constants of {class}"),
            Secret::Field(field) => write!(f, "a constant from {field}"),
        }
    }
}

/// Leaves a note on the code, if the world has kept a journal, and on the profiles that went into it. The result
/// is why the code was left out of the note, if it was.
pub fn write(
    job: &Job,
    backend: &dyn Backend,
    world: &mut World<'_>,
    graph: &Graph,
    code: (&[u8], &Layout),
) -> Option<Secret> {
    let events = world.journal.close()?;
    let mut writer = Writer::new(world);
    writer.body(job.body)?;
    let is_described = writer.describe(&events, graph);
    if job.optimizes {
        let mut bodies = writer.bodies.iter().copied();
        // The method's own profile has the latest mishaps. Those of small methods would be written for every caller.
        bodies.next().and_then(super::write_profile);
        bodies.filter(|body| Record::of(body).profile_is_unsaved()).for_each(|body| _ = super::write_profile(body));
    }
    is_described?;
    let machine = if writer.secret.is_some() { None } else { writer.machine(graph, code) };
    // A quick compilation costs too little to be worth planning for.
    let Writer { classes, mut needs, secret, .. } = writer;
    if machine.is_none() && !job.optimizes {
        return secret;
    }
    if machine.is_none() {
        needs.retain(|need| {
            matches!(need, Need::Initialized(_) | Need::Class { .. } | Need::Member { .. } | Need::Adapter(..))
        });
    }
    // What is most often missing, and cheapest to test, comes first.
    needs.sort_by_key(|need| !matches!(need, Need::Initialized(_)));
    let ids = classes.iter().map(|class| class.id.get()).collect();
    let note = Note { classes: ids, seal: super::seal(job, backend, &classes)?, needs, code: machine.as_deref() };
    let topic = super::topic(job.body.method.declared_index()?, job.entry, job.optimizes);
    super::history()?.write(job.body.method.class(), topic, &tenure_cache::encode(&note)).and(secret)
}

struct Writer<'a> {
    world: &'a World<'a>,
    classes: Vec<&'static Class>,
    class_refs: FxHashMap<&'static Class, ClassRef>,
    bodies: Vec<&'static Body>,
    body_refs: FxHashMap<*const Body, BodyRef>,
    needs: Vec<Need>,
    listed: FxHashSet<Need>,
    /// By the address of its root.
    objects: FxHashMap<usize, (ObjectRef, Openness)>,
    /// By the address of its root, the field that an object was first read from.
    holders: FxHashMap<usize, &'static Field>,
    secret: Option<Secret>,
}

impl<'a> Writer<'a> {
    fn new(world: &'a World<'a>) -> Writer<'a> {
        let (classes, class_refs, bodies, body_refs, needs, listed, objects, holders) = Default::default();
        Writer { world, classes, class_refs, bodies, body_refs, needs, listed, objects, holders, secret: None }
    }

    fn need(&mut self, need: Need) {
        if self.listed.insert(need) {
            self.needs.push(need);
        }
    }

    fn class(&mut self, class: &'static Class) -> Option<ClassRef> {
        class.identity.filter(|identity| identity.is_at_home)?;
        Some(*self.class_refs.entry(class).or_insert_with(|| {
            self.classes.push(class);
            self.classes.len() as ClassRef - 1
        }))
    }

    fn method(&mut self, method: &'static Method) -> Option<MethodRef> {
        Some(MethodRef(self.class(method.class())?, method.declared_index()?))
    }

    fn body(&mut self, body: &'static Body) -> Option<BodyRef> {
        if let Some(&known) = self.body_refs.get(&std::ptr::from_ref(body)) {
            return Some(known);
        }
        self.method(body.method)?;
        if !body.method.class().identity?.is_public {
            self.secret = Some(Secret::Class(body.method.class()));
        }
        self.body_refs.insert(body, self.bodies.len() as BodyRef);
        self.bodies.push(body);
        Some(self.bodies.len() as BodyRef - 1)
    }

    fn add_object(&mut self, slot: RootSlot, source: Source, openness: Openness) -> Option<ObjectRef> {
        if let Some(&(known, _)) = self.objects.get(&slot.address()) {
            return Some(known);
        }
        slot.peek()?;
        let (class, number) = (self.class(self.world.class_of(slot))?, self.objects.len() as ObjectRef);
        self.needs.push(Need::Object(source, class));
        self.objects.insert(slot.address(), (number, openness));
        Some(number)
    }

    /// A constant that has not come from an instruction or a field is a mirror.
    fn object(&mut self, slot: RootSlot) -> Option<ObjectRef> {
        self.objects.get(&slot.address()).map(|it| it.0).or_else(|| {
            let class = self.world.mirrored_class(slot).filter(|class| class.mirror_slot() == slot)?;
            let source = Source::Mirror(self.class(class)?);
            self.add_object(slot, source, Openness::Private)
        })
    }

    fn describe(&mut self, events: &[Event], graph: &Graph) -> Option<()> {
        events.iter().try_for_each(|&event| self.event(event))?;
        for node in &graph.nodes {
            match node.op {
                Op::Object(slot) => drop(self.object(slot)?),
                op => class_named_by(op).map_or(Some(0), |class| self.class(class)).map(drop)?,
            }
        }
        for assumption in &self.world.assumptions {
            let (resolved, target) = (self.method(assumption.resolved)?, self.method(assumption.target)?);
            let class = self.class(assumption.class)?;
            self.need(Need::OnlyTarget { class, resolved, target });
        }
        Some(())
    }

    fn event(&mut self, event: Event) -> Option<()> {
        let need = match event {
            Event::Compiled(body, index) => return self.instruction(body, index),
            Event::Numbered(class) => return self.class(class).map(drop),
            Event::Read { holder, access, found } => return self.read(holder, access, found),
            Event::Initialized(class) => Need::Initialized(self.class(class)?),
            Event::Visible { user, class } => Need::Visible { user: self.class(user)?, class: self.class(class)? },
            Event::Length(array, length) => {
                let number = self.object(array)?;
                if length != 0 && self.objects[&array.address()].1 < Openness::Length {
                    self.keep_secret(array, None);
                }
                Need::Length(number, length)
            }
            Event::Same(one, other, is_same) => Need::Same(self.object(one)?, self.object(other)?, is_same),
            Event::Mirrors(mirror, class) => Need::Mirrors(self.object(mirror)?, self.class(class)?),
            Event::Names(member, method) => Need::Names(self.object(member)?, self.method(method)?),
        };
        self.need(need);
        Some(())
    }

    fn keep_secret(&mut self, object: RootSlot, field: Option<&'static Field>) {
        let field = field.or(self.holders.get(&object.address()).copied());
        self.secret = Some(field.map_or(Secret::Class(self.bodies[0].method.class()), Secret::Field));
    }

    fn read(&mut self, slot: RootSlot, access: Access, found: Op) -> Option<()> {
        let (holder, offset) = (self.object(slot)?, access.offset);
        let field = access.field.map(|FieldRef(field)| field);
        let openness = match (self.objects[&slot.address()].1, field) {
            (Openness::Whole, _) if field.is_none_or(privacy::is_part_of_whole) => Openness::Whole,
            (_, Some(field)) => self.world.statics().openness(field),
            (_, None) => Openness::Private,
        };
        match found {
            Op::Object(object) => {
                let length = self.world.class_of(object).is_array().then(|| self.world.length(object));
                let is_standard = field.zip(length).is_some_and(|(field, it)| privacy::is_default(field, it.into()));
                let openness = if is_standard { Openness::Length } else { openness };
                self.holders.extend(field.map(|field| (object.address(), field)));
                self.add_object(object, Source::Field { holder, offset }, openness)?;
            }
            Op::Const(bits) => {
                let is_truth = bits == 0 || access.kind == Kind::Boolean;
                if !is_truth && openness != Openness::Whole && !field.is_some_and(|it| privacy::is_default(it, bits)) {
                    self.keep_secret(slot, field);
                }
                self.need(Need::Number { holder, offset, kind: access.kind.letter(), bits });
            }
            _ => return None,
        }
        Some(())
    }

    /// Resolution is never undone, so what is resolved now includes all that the compiler saw resolved.
    fn instruction(&mut self, body: &'static Body, index: u32) -> Option<()> {
        self.body(body)?;
        let (user, inst) = (body.method.class(), &body.insts[index as usize]);
        body.catches(index).iter().try_for_each(|catch| self.class_entry(user, catch.class))?;
        let Some(entry) = inst.pool_index() else { return Some(()) };
        match user.pool().get(entry)? {
            Constant::Class(_) => self.class_entry(user, entry),
            Constant::Member { class, .. } if resolve::is_resolved(user, entry) => {
                self.class_entry(user, class)?;
                let (invoke, number) = (inst.call_site().and_then(|site| site.invoke), self.class(user)?);
                self.need(Need::Member { user: number, index: entry });
                let call =
                    invoke.filter(|&it| it == Invoke::Virtual).and_then(|it| resolve::peek_call(user, entry, it));
                self.adapter(
                    Caller::Polymorphic { user: number, index: entry },
                    call.filter(|it| it.method.is_static()),
                    Openness::Private,
                )
            }
            Constant::Member { .. } => Some(()),
            Constant::InvokeDynamic { .. } => {
                let bci = body.origins[index as usize].bci;
                let caller = Caller::Dynamic { user: self.method(body.method)?, bci };
                self.adapter(caller, resolve::peek_call_site(body.method, bci), privacy::of_call_site(user, entry))
            }
            constant => match resolve::peek_constant(user, entry) {
                Some(Loadable::Object(slot)) => {
                    let source = Source::Pool { user: self.class(user)?, index: entry };
                    let is_literal = matches!(constant, Constant::String(_));
                    self.add_object(slot, source, if is_literal { Openness::Whole } else { Openness::Private })
                        .map(drop)
                }
                // Only a number that a bootstrap method has computed is not in the instruction from the start.
                Some(Loadable::Bits(..)) => {
                    self.secret = Some(Secret::Class(user));
                    Some(())
                }
                None => (inst.op() == Bytecode::LinkConst).then_some(()),
            },
        }
    }

    fn class_entry(&mut self, user: &'static Class, index: u16) -> Option<()> {
        if let Some(class) = resolve::peek_class(user, index) {
            let need = Need::Class { user: self.class(user)?, index, class: self.class(class)? };
            self.need(need);
        }
        Some(())
    }

    fn adapter(&mut self, caller: Caller, call: Option<Call>, openness: Openness) -> Option<()> {
        let Some(call) = call else { return Some(()) };
        let method = self.method(call.method)?;
        self.need(Need::Adapter(caller, method));
        call.appendix.map_or(Some(()), |slot| self.add_object(slot, Source::Appendix(caller), openness).map(drop))
    }

    fn machine(&mut self, graph: &Graph, (code, layout): (&[u8], &Layout)) -> Option<Vec<u8>> {
        let Layout { sites, positions, frames, registers, roots, objects, constants, calls, addresses, classes: _ } =
            layout;
        let named: FxHashMap<usize, Address> =
            graph.nodes.iter().filter_map(|node| address_in(node.op)).map(|it| (it.get(), it)).collect();
        let mut bytes = code.to_vec();
        let mut take_address = |&offset: &u32| {
            let word = std::mem::take(bytes[offset as usize..].first_chunk_mut()?);
            Some((offset, self.symbol(usize::from_le_bytes(word), &named)?))
        };
        let addresses = addresses.iter().map(&mut take_address).collect::<Option<_>>()?;

        let mut constants: Vec<_> = constants.iter().map(|&bits| Symbol::Number(bits)).collect();
        let fields = objects.iter().flat_map(|object| object.fields.iter().map(|field| field.2));
        for location in registers.iter().map(|register| register.1).chain(fields) {
            if let Location::Root(index) = location {
                let root = self.objects.get(&(layout.constants[index as usize] as usize))?;
                constants[index as usize] = Symbol::Root(root.0);
            }
        }
        let positions =
            positions.iter().map(|it| Some((self.body(it.body)?, it.index, it.caller))).collect::<Option<_>>()?;
        let objects = objects.iter().map(|object| self.virtual_object(object)).collect::<Option<_>>()?;
        let calls =
            calls.iter().map(|&(offset, method)| Some((offset, self.method(method)?))).collect::<Option<_>>()?;
        let bodies = self.bodies.clone().iter().map(|body| self.method(body.method)).collect::<Option<_>>()?;
        let (sites, frames, registers, roots) = (sites.clone(), frames.clone(), registers.clone(), roots.clone());
        let machine = Machine {
            bytes: &bytes,
            addresses,
            bodies,
            sites,
            positions,
            frames,
            registers,
            roots,
            objects,
            constants,
            calls,
        };
        Some(tenure_cache::encode(&machine))
    }

    fn virtual_object(&mut self, object: &VirtualObject) -> Option<SavedObject> {
        let VirtualObject { class, length, ref fields, locks, cache } = *object;
        let fields = fields.iter().map(|&(offset, kind, location)| (offset, kind.letter(), location)).collect();
        let cache = cache.map_or(Some(None), |cache| self.object(cache).map(Some))?;
        Some(SavedObject { class: self.class(class)?, length, fields, locks, cache })
    }

    fn symbol(&mut self, address: usize, named: &FxHashMap<usize, Address>) -> Option<Symbol> {
        match (named.get(&address), self.objects.get(&address)) {
            _ if super::image().contains(&address) => {
                Some(Symbol::Image((address - super::image().start).try_into().ok()?))
            }
            (Some(&Address::Class(class)), _) => self.class(class).map(Symbol::Class),
            (Some(&Address::Method(method)), _) => self.method(method).map(Symbol::Method),
            (_, Some(root)) => Some(Symbol::Root(root.0)),
            _ => (0..).zip(&self.bodies).find_map(|(number, body)| {
                let (region, range) = (0..).zip(body.regions()).find(|(_, range)| range.contains(&address))?;
                Some(Symbol::Body { body: number, region, offset: (address - range.start) as u32 })
            }),
        }
    }
}

/// The class whose id, size or place in the hierarchy a backend may put in the code for this operation.
fn class_named_by(op: Op) -> Option<&'static Class> {
    match (op, op.condition()) {
        (Op::New(class) | Op::NewArray(class), _) => Some(class),
        (Op::Box(FieldRef(field)), _) => Some(field.class()),
        (Op::InterfaceMethod(method), _) => Some(method.class()),
        (_, Some(Condition::Type(test))) => Some(test.class),
        _ => None,
    }
}

fn address_in(op: Op) -> Option<Address> {
    match op {
        Op::Address(address) => Some(address),
        Op::Native(method) | Op::InterfaceMethod(method) => Some(Address::Method(method)),
        _ => None,
    }
}
