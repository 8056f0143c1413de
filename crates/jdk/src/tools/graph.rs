//! How each object is reached: the shortest of its strongest chains from a root.
//!
//! Objects that are reached the same way share a [`Chain`], which names classes and fields rather than objects. A step
//! that repeats one of the last few is folded into it, so all the nodes of a list or a tree have one chain.
//! So is a step between two nodes of one of the library's own collections.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;

use rustc_hash::FxHashMap;
use tenure_classfile::descriptor::{Kind, source_form};
use tenure_heap::header::{ARRAY_DATA_OFFSET, REFERENCE_BYTES};
use tenure_heap::{Obj, ReferenceKind};
use tenure_runtime::class::rows;
use tenure_runtime::thread::{Census, Holder};
use tenure_runtime::{Class, Field, known};

use crate::{jni, threads};

/// How far back a repeated step is looked for.
const FOLDING_DISTANCE: usize = 6;

/// How many objects are scanned before what they refer to is looked up.
const BATCH: usize = 256;

/// The weakest reference in a chain, strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Strength {
    Strong,
    Soft,
    Weak,
    Finalizable,
    Phantom,
}

impl fmt::Display for Strength {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["strong", "soft", "weak", "awaiting finalization", "phantom"][*self as usize])
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    /// The root is a loaded class, of which the next step says more.
    LoadedClass,
    JniGlobal,
    VmGlobal,
    Local(usize),
    JniLocal(usize),
    Thread(usize),
    /// The class that declares the field, and the field's index there.
    Field(&'static Class, usize),
    Element(&'static Class),
    Constant(&'static Class),
    ClassOf(&'static Class),
}

impl Step {
    /// Of several roots that reach an object, a static field or a thread says the most: a frame passes, and the VM's own roots
    /// mostly repeat what a field holds.
    fn rank(self) -> usize {
        match self {
            Step::LoadedClass | Step::Thread(_) => 0,
            Step::JniLocal(_) | Step::VmGlobal => 2,
            _ => 1,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Chain(u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Link {
    before: Option<Chain>,
    step: Step,
    strength: Strength,
}

/// Narrows the search for an address to a few objects. Over all of them it would miss the cache at each step.
struct Directory {
    /// Each page is `1 << shift` bytes, chosen so that it has about four objects.
    shift: u32,
    first_page: usize,
    /// For each page and one more, how many objects lie before it.
    starts: Vec<u32>,
}

impl Directory {
    fn new(objects: &[Obj<'_>]) -> Directory {
        let [low, high] = [objects.first(), objects.last()].map(|it| it.map_or(0, |it| it.address().0));
        let shift = (4 * (high - low) / objects.len().max(1)).max(1).ilog2();
        let (first_page, mut starts) = (low >> shift, Vec::new());
        for (object, index) in objects.iter().zip(0..) {
            starts.resize((object.address().0 >> shift) - first_page + 1, index);
        }
        starts.push(objects.len() as u32);
        Directory { shift, first_page, starts }
    }

    fn candidates(&self, object: Obj<'_>) -> Option<Range<usize>> {
        let page = (object.address().0 >> self.shift).checked_sub(self.first_page)?;
        Some(*self.starts.get(page)? as usize..*self.starts.get(page + 1)? as usize)
    }
}

pub(crate) struct Graph<'a, 'w> {
    census: &'a Census<'w>,
    /// Every object, dead or alive, in address order. The other tables are indexed alike.
    pub objects: Vec<Obj<'w>>,
    directory: Directory,
    /// `None` for an object that cannot be reached.
    pub chains: Vec<Option<Chain>>,
    /// The references to each object from roots and from live objects.
    pub incoming: Vec<u32>,
    links: Vec<Link>,
    known_links: FxHashMap<Link, Chain>,
    /// The roots that each class that can be unloaded owns.
    constants: FxHashMap<u32, Vec<Obj<'w>>>,
    /// The reference fields of the instances of each class.
    fields: FxHashMap<u32, Vec<&'static Field>>,
}

impl<'a, 'w> Graph<'a, 'w> {
    pub fn new(census: &'a Census<'w>) -> Self {
        let mut objects = Vec::new();
        census.for_each_object(|object| objects.push(object));
        objects.sort_by_key(|object| object.address());
        let (chains, incoming) = (vec![None; objects.len()], vec![0; objects.len()]);
        let (links, known_links, constants, fields) = Default::default();
        let directory = Directory::new(&objects);
        let mut graph = Graph { census, objects, directory, chains, incoming, links, known_links, constants, fields };
        graph.trace();
        graph
    }

    pub fn index_of(&self, object: Obj<'_>) -> Option<usize> {
        self.index_among(object, self.directory.candidates(object)?)
    }

    fn index_among(&self, object: Obj<'_>, candidates: Range<usize>) -> Option<usize> {
        let found = self.objects[candidates.clone()].binary_search_by_key(&object.address(), |it| it.address());
        Some(candidates.start + found.ok()?)
    }

    /// Each step is taken for all of them before the next, so that their cache misses overlap.
    fn indices_of(&self, objects: impl Iterator<Item = Obj<'w>>) -> Vec<Option<usize>> {
        let searches: Vec<_> = objects.map(|object| (object, self.directory.candidates(object))).collect();
        searches.into_iter().map(|(object, candidates)| self.index_among(object, candidates?)).collect()
    }

    fn roots(&mut self) -> Vec<(Step, Obj<'w>)> {
        let (mut roots, census) = (Vec::new(), self.census);
        census.for_each_root(|holder, object| {
            let step = match holder {
                Holder::Class(class) => return self.constants.entry(class.id.get()).or_default().push(object),
                Holder::Global(_) if census.class_in(object).is_some() => Step::LoadedClass,
                Holder::Global(slot) if jni::is_global(slot) => Step::JniGlobal,
                Holder::Global(_) => Step::VmGlobal,
                Holder::Frame(thread) | Holder::Monitor(thread) => Step::Local(thread),
                Holder::Local(thread) => Step::JniLocal(thread),
                Holder::Thread(thread) => Step::Thread(thread),
            };
            roots.push((step, object));
        });
        roots.sort_by_key(|(step, _)| step.rank());
        roots
    }

    /// Breadth first, through all of one strength before any of the next.
    fn trace(&mut self) {
        let mut weaker: [Vec<_>; 5] = Default::default();
        let mut roots = self.roots().into_iter().map(|(step, object)| (None, step, object)).peekable();
        let (mut queue, mut edges) = (VecDeque::new(), Vec::new());
        let weak = [Strength::Soft, Strength::Weak, Strength::Finalizable, Strength::Phantom];
        for (wave, strength) in [Strength::Strong; 3].into_iter().chain(weak).enumerate() {
            weaker[0].extend(std::iter::from_fn(|| roots.next_if(|(_, step, _)| step.rank() == wave)));
            let mut arrivals = std::mem::take(&mut weaker[strength as usize]);
            while !arrivals.is_empty() || !queue.is_empty() {
                for index in queue.drain(..queue.len().min(BATCH)) {
                    self.edges(index, &mut edges);
                    for (step, needs, target) in edges.drain(..) {
                        let list = if needs > strength { &mut weaker[needs as usize] } else { &mut arrivals };
                        list.push((self.chains[index], step, target));
                    }
                }
                let targets = self.indices_of(arrivals.iter().map(|&(_, _, target)| target));
                targets
                    .iter()
                    .flatten()
                    .for_each(|&index| self.incoming[index] = self.incoming[index].saturating_add(1));
                for ((before, step, _), target) in arrivals.drain(..).zip(targets) {
                    if let Some(index) = target.filter(|&index| self.chains[index].is_none()) {
                        self.reach(before, step, strength, index);
                        queue.push_back(index);
                    }
                }
            }
        }
    }

    /// Gives an object its chain, on the first way to it.
    fn reach(&mut self, before: Option<Chain>, step: Step, strength: Strength, index: usize) {
        let object = self.objects[index];
        let is_repeat = |chain: &Chain| self.link(*chain).step == step && self.link(*chain).strength == strength;
        let is_inner = matches!(step, Step::Field(class, field) if class.loader.is_boot() && class.id == object.shape() && !class.fields[field].is_static());
        let repeated = before.filter(|&chain| is_inner && self.strength(chain) == strength);
        let repeated = repeated.or_else(|| self.ancestry(before).take(FOLDING_DISTANCE).find(is_repeat));
        self.chains[index] = repeated.or_else(|| {
            Some(*self.known_links.entry(Link { before, step, strength }).or_insert_with_key(|&link| {
                self.links.push(link);
                Chain(self.links.len() as u32 - 1)
            }))
        });
    }

    fn link(&self, chain: Chain) -> &Link {
        &self.links[chain.0 as usize]
    }

    fn ancestry(&self, chain: Option<Chain>) -> impl Iterator<Item = Chain> {
        std::iter::successors(chain, |&chain| self.link(chain).before)
    }

    /// Appends what an object refers to. If it is dead, a target need not be an object.
    fn edges(&mut self, index: usize, out: &mut Vec<(Step, Strength, Obj<'w>)>) {
        let (object, thread) = (self.objects[index], self.census.thread);
        let class = rows::class(object.shape());
        // SAFETY: each offset is that of a reference, by the object's class.
        let load = |offset| unsafe { thread.mutator.load(object, offset) };
        if class.component().is_some_and(|component| !component.is_primitive()) {
            let elements = (0..object.array_length() as usize)
                .filter_map(|index| load(ARRAY_DATA_OFFSET + index * REFERENCE_BYTES));
            out.extend(elements.map(|element| (Step::Element(class), Strength::Strong, element)));
        }
        let is_reference = |field: &&Field| field.kind == Kind::Reference;
        let instance_fields = self.fields.entry(class.id.get()).or_insert_with(|| {
            class
                .ancestry()
                .flat_map(|class| class.fields.all())
                .filter(is_reference)
                .filter(|it| !it.is_static())
                .collect()
        });
        let described = self.census.class_in(object);
        let statics =
            described.into_iter().flat_map(|class| class.fields.all()).filter(is_reference).filter(|it| it.is_static());
        for field in statics.chain(instance_fields.iter().copied()) {
            let is_referent =
                field.offset as usize == known().reference.referent.bytes() && field.class() == known().reference.class;
            let strength = match class.reference_kind.filter(|_| is_referent) {
                None => Strength::Strong,
                Some(ReferenceKind::Soft) => Strength::Soft,
                Some(ReferenceKind::Weak) => Strength::Weak,
                Some(ReferenceKind::Final) => Strength::Finalizable,
                Some(ReferenceKind::Phantom) => Strength::Phantom,
            };
            out.extend(
                load(field.offset as usize).map(|target| (Step::Field(field.class(), field.index()), strength, target)),
            );
        }
        if let Some((class, constants)) =
            described.and_then(|class| Some((class, self.constants.get(&class.id.get())?)))
        {
            out.extend(
                constants.iter().filter(|&&it| it != object).map(|&it| (Step::Constant(class), Strength::Strong, it)),
            );
        }
        if !class.is_permanent {
            out.push((Step::ClassOf(class), Strength::Strong, thread.get(class.mirror())));
        }
    }

    /// For each object, whether it is unreachable and yet would be kept by reference counting.
    pub fn leaked_by_counting(&mut self) -> Vec<bool> {
        let mut is_leaked: Vec<_> = self.chains.iter().map(Option::is_none).collect();
        let (mut counts, mut edges) = (vec![0u32; is_leaked.len()], Vec::new());
        let mut dead_targets = |graph: &mut Self, batch: &[usize]| {
            batch.iter().for_each(|&index| graph.edges(index, &mut edges));
            let targets =
                graph.indices_of(edges.drain(..).filter(|edge| edge.1 == Strength::Strong).map(|edge| edge.2));
            targets.into_iter().flatten().filter(|&target| graph.chains[target].is_none()).collect::<Vec<_>>()
        };
        let mut dead: Vec<_> = (0..is_leaked.len()).filter(|&index| is_leaked[index]).collect();
        dead.chunks(BATCH).flat_map(|batch| dead_targets(self, batch)).for_each(|target| counts[target] += 1);
        dead.retain(|&index| counts[index] == 0);
        while !dead.is_empty() {
            let freed = dead.split_off(dead.len().saturating_sub(BATCH));
            freed.iter().for_each(|&index| is_leaked[index] = false);
            for target in dead_targets(self, &freed) {
                counts[target] -= 1;
                dead.extend((counts[target] == 0).then_some(target));
            }
        }
        is_leaked
    }

    pub fn strength(&self, chain: Chain) -> Strength {
        self.link(chain).strength
    }

    /// The steps by which `object` is reached, root first; none if it is dead.
    pub fn chain(&self, object: Obj<'_>) -> Vec<String> {
        self.index_of(object).and_then(|index| self.chains[index]).map_or_else(Vec::new, |chain| self.describe(chain))
    }

    pub fn describe(&self, chain: Chain) -> Vec<String> {
        self.steps(chain).map(|step| self.describe_step(step)).collect()
    }

    /// As [`Graph::describe`], but each object on the way is only a class's name.
    pub fn holders(&self, chain: Chain) -> Vec<String> {
        let name = |step| match step {
            Step::Field(class, index) if !class.fields[index].is_static() => class.to_string(),
            Step::Element(class) => source_form(class.name),
            step => self.describe_step(step),
        };
        let mut holders: Vec<_> = self.steps(chain).map(name).collect();
        holders.dedup();
        holders
    }

    /// Root first.
    fn steps(&self, chain: Chain) -> impl Iterator<Item = Step> {
        let mut steps: Vec<_> = self.ancestry(Some(chain)).map(|chain| self.link(chain).step).collect();
        if let [.., Step::Field(class, field), Step::LoadedClass] = steps[..]
            && class.fields[field].is_static()
        {
            steps.pop();
        }
        steps.into_iter().rev()
    }

    fn describe_step(&self, step: Step) -> String {
        let name = |index: usize| threads::name_of(self.census.thread, self.census.threads[index]);
        match step {
            Step::LoadedClass => "a class that is never unloaded".into(),
            Step::JniGlobal => "JNI global reference".into(),
            Step::VmGlobal => "constant of a class, or another root of the VM".into(),
            Step::Local(thread) => format!("local variable in thread \"{}\"", name(thread)),
            Step::JniLocal(thread) => format!("JNI local reference in thread \"{}\"", name(thread)),
            Step::Thread(thread) => format!("running thread \"{}\"", name(thread)),
            Step::Field(class, _) if class.name == "jdk/internal/vm/StackChunk" => {
                "frames of a parked virtual thread".into()
            }
            Step::Field(class, index) => {
                let field = &class.fields[index];
                let name = field.name.to_str();
                format!("{}{class}.{}", if field.is_static() { "static " } else { "" }, name.trim_start_matches(';'))
            }
            Step::Element(class) => format!("element of {}", source_form(class.name)),
            Step::Constant(class) => format!("constant of {class}"),
            Step::ClassOf(class) => format!("the class of an instance of {class}"),
        }
    }
}
