//! A graph of the library's objects, as bytes that any heap can take in.
//!
//! Objects are numbered: first those that are *borrowed*, then interned strings, then those that are copied. An object
//! is borrowed if the running VM has its own, which must not be duplicated: a mirror, or what a `static final` field
//! holds, such as an enum's constant.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use tenure_classfile::Name;
use tenure_classfile::descriptor::Kind;
use tenure_heap::{Obj, header};
use tenure_runtime::{Class, Field, Handle, Result, Thread, known, vm};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Graph<'a> {
    #[serde(borrow)]
    classes: Vec<&'a [u8]>,
    borrowed: Vec<Borrowed>,
    strings: Vec<&'a [u8]>,
    copies: Vec<Copied>,
    /// The fields or elements of each copy in turn, with zeroes for references. Arrays of references have none here.
    bodies: &'a [u8],
    /// The references of each copy in turn: one more than a place in `numbers`, or zero for null.
    references: Vec<u32>,
    /// For each object in the order in which it was found, its number.
    numbers: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
struct Borrowed {
    class: u32,
    /// The index of the static field; `None` for the class's mirror.
    field: Option<u32>,
    hash: u32,
}

#[derive(Serialize, Deserialize)]
struct Copied {
    class: u32,
    length: u32,
    /// Saved hash tables have their keys where these hashes put them.
    hash: u32,
}

/// The part of an object that holds its fields, or its primitive elements.
fn body_of(class: &Class, length: usize) -> std::ops::Range<usize> {
    match class.component().map(Class::kind) {
        None => header::BYTES..class.instance_end as usize,
        Some(Kind::Reference) => 0..0,
        Some(kind) => header::ARRAY_DATA_OFFSET..header::ARRAY_DATA_OFFSET + length * kind.size(),
    }
}

fn reference_offsets(class: &'static Class, length: usize) -> impl Iterator<Item = usize> {
    let elements = if class.component().is_some_and(|it| !it.is_primitive()) { length } else { 0 };
    let elements = (0..elements).map(|index| header::ARRAY_DATA_OFFSET + index * Kind::Reference.size());
    class.reference_offsets.iter().map(|&offset| offset as usize).chain(elements)
}

fn length_of(object: Obj<'_>, class: &Class) -> usize {
    if class.is_array() { object.array_length() as usize } else { 0 }
}

fn references_in(thread: &Thread, object: Handle) -> Vec<Option<Handle>> {
    let (class, object) = (thread.class_of(object), thread.get(object));
    // SAFETY: these are the object's references.
    let load = |offset| unsafe { thread.mutator.load(object, offset) }.map(|value| thread.handle(value));
    reference_offsets(class, length_of(object, class)).map(load).collect()
}

/// Walks a graph without a safepoint, so objects are known by their addresses.
pub(super) struct Saver<'t> {
    thread: &'t Thread,
    constants: FxHashMap<u64, &'static Field>,
    found: Vec<Handle>,
    places: FxHashMap<u64, u32>,
}

impl<'t> Saver<'t> {
    /// What `holders` refer to directly is copied, although the library has put it in static fields too.
    pub fn new(thread: &'t Thread, holders: &[Handle]) -> Saver<'t> {
        let held: FxHashSet<u64> =
            holders.iter().flat_map(|&holder| references_in(thread, holder)).map(|it| thread.word_of(it)).collect();
        let mut classes = vm().classes.all();
        classes.retain(|class| class.is_initialized() && class.loader.is_boot() && !class.is_hidden);
        classes.sort_by_key(|class| class.id.get());
        let mut constants = FxHashMap::default();
        for field in classes.iter().flat_map(|class| class.fields.all()) {
            if field.is_static() && field.access.is_final() && field.kind == Kind::Reference {
                let value = thread.read_field(field.class().mirror(), field).reference();
                // Any class may happen to hold a shared box, and nothing depends on a box's identity.
                let is_box = |value| thread.class_of(value).super_class.is_some_and(|it| it.name == "java/lang/Number");
                if value.is_some_and(|value| !is_box(value)) {
                    constants.entry(thread.word_of(value)).or_insert(field);
                }
            }
        }
        constants.retain(|value, _| !held.contains(value));
        Saver { thread, constants, found: Vec::new(), places: FxHashMap::default() }
    }

    /// Adds an object to the graph, and returns where [`Graph::restore`] will put it.
    pub fn number(&mut self, object: Handle) -> u32 {
        *self.places.entry(self.thread.word_of(Some(object))).or_insert_with(|| {
            self.found.push(object);
            self.found.len() as u32 - 1
        })
    }

    /// `None` if the graph reaches something that means nothing in another run.
    pub fn finish(mut self) -> Option<Graph<'static>> {
        let (thread, mut graph, mut bodies) = (self.thread, Graph::default(), Vec::new());
        let mut class_numbers = FxHashMap::default();
        // For each object, its sort and its place among that sort.
        let mut sorted = Vec::new();
        while let Some(&object) = self.found.get(sorted.len()) {
            let class = thread.class_of(object);
            let hash = header::hash(thread.get(object).header().load(std::sync::atomic::Ordering::Relaxed));
            let mut number_of = |class: &'static Class| {
                (class.loader.is_boot() && !class.is_hidden && !class.is_primitive()).then_some(())?;
                Some(*class_numbers.entry(class).or_insert_with(|| {
                    graph.classes.push(class.name.0);
                    graph.classes.len() as u32 - 1
                }))
            };
            if class == known().string.class
                && thread.interned(&thread.chars(object)).is_some_and(|it| thread.same(it, object))
            {
                sorted.push((1, graph.strings.len()));
                graph.strings.push(thread.name_in(object).0.leak());
            } else if class == known::mirror().class {
                sorted.push((0, graph.borrowed.len()));
                graph.borrowed.push(Borrowed { class: number_of(thread.class_in(object))?, field: None, hash });
            } else if let Some(field) = self.constants.get(&thread.word_of(Some(object))) {
                sorted.push((0, graph.borrowed.len()));
                let (class, field) = (number_of(field.class())?, Some(field.index() as u32));
                graph.borrowed.push(Borrowed { class, field, hash });
            } else {
                let is_live_thing = class.reference_kind.is_some()
                    || class.has_finalizer
                    || class.ancestry().any(|it| it.name == "java/lang/Thread" || it == known().member_name.class);
                (!is_live_thing).then_some(())?;
                sorted.push((2, graph.copies.len()));
                let length = length_of(thread.get(object), class) as u32;
                graph.copies.push(Copied { class: number_of(class)?, length, hash });
                bodies.extend(self.body(object));
                let references = references_in(thread, object);
                graph.references.extend(references.into_iter().map(|it| it.map_or(0, |it| self.number(it) + 1)));
            }
        }
        let firsts = [0, graph.borrowed.len(), graph.borrowed.len() + graph.strings.len()];
        graph.numbers = sorted.into_iter().map(|(sort, place)| (firsts[sort] + place) as u32).collect();
        Some(Graph { bodies: bodies.leak(), ..graph })
    }

    fn body(&self, object: Handle) -> Vec<u8> {
        let (class, object) = (self.thread.class_of(object), self.thread.get(object));
        let range = body_of(class, length_of(object, class));
        // SAFETY: the range is within the object, and no other thread has reason to write the graph.
        let mut body = unsafe { std::slice::from_raw_parts(object.field_ptr::<u8>(range.start), range.len()) }.to_vec();
        let fields = class.ancestry().flat_map(|class| class.fields.all()).filter(|field| !field.is_static());
        for field in fields.filter(|field| field.kind == Kind::Reference || field.is_injected()) {
            body[field.offset as usize - range.start..][..field.kind.size()].fill(0);
        }
        body
    }
}

impl Graph<'_> {
    fn class(&self, thread: &mut Thread, number: u32) -> Result<&'static Class> {
        vm().boot_loader.load(thread, Name(self.classes[number as usize]))
    }

    /// `None` if one of them already has another identity hash than it had.
    pub fn find_borrowed(&self, thread: &mut Thread) -> Result<Option<Vec<Handle>>> {
        let find = |borrowed: &Borrowed| {
            let class = self.class(thread, borrowed.class)?;
            let object = match borrowed.field {
                Some(index) => {
                    class.initialize(thread)?;
                    thread.read_field(class.mirror(), &class.fields[index as usize]).reference()
                }
                None => Some(class.mirror()),
            };
            Ok(object
                .filter(|&it| borrowed.hash == 0 || thread.offer_hash(thread.get(it), borrowed.hash) == borrowed.hash))
        };
        self.borrowed.iter().map(find).collect()
    }

    /// Makes the objects, and returns them by what [`Saver::number`] said.
    pub fn restore(&self, thread: &mut Thread, mut objects: Vec<Handle>) -> Result<Vec<Handle>> {
        let classes: Vec<_> = (0..self.classes.len() as u32).map(|it| self.class(thread, it)).collect::<Result<_>>()?;
        for &text in &self.strings {
            objects.push(thread.intern_name(Name(text))?);
        }
        let first_copy = objects.len();
        for copy in &self.copies {
            let class = classes[copy.class as usize];
            let made =
                if class.is_array() { thread.new_array(class, copy.length as i32) } else { thread.new_instance(class) };
            objects.push(made?);
        }
        let found: Vec<_> = self.numbers.iter().map(|&number| objects[number as usize]).collect();
        let (mut bodies, mut references) = (self.bodies, self.references.iter());
        for (copy, &object) in self.copies.iter().zip(&objects[first_copy..]) {
            let (class, object, length) = (classes[copy.class as usize], thread.get(object), copy.length as usize);
            if copy.hash != 0 {
                thread.offer_hash(object, copy.hash);
            }
            let range = body_of(class, length);
            let body = bodies.split_off(..range.len()).expect("each copy has a body");
            // SAFETY: the cache's key covers the JDK and this build, so the class has the layout that it had. The object
            // is new, and its references stay null until they are stored through the barriers.
            unsafe {
                object.field_ptr::<u8>(range.start).copy_from_nonoverlapping(body.as_ptr(), body.len());
                for (offset, &place) in reference_offsets(class, length).zip(&mut references).filter(|it| *it.1 != 0) {
                    thread.mutator.store(object, offset, Some(thread.get(found[place as usize - 1])));
                }
            }
        }
        Ok(found)
    }

    /// No instance may be used before its class is initialised.
    pub fn initialize_classes(&self, thread: &mut Thread) -> Result<()> {
        let mut has_instances = vec![false; self.classes.len()];
        self.copies.iter().for_each(|copy| has_instances[copy.class as usize] = true);
        let mut numbers = (0..).zip(has_instances).filter(|it| it.1).map(|it| it.0);
        numbers.try_for_each(|number| self.class(thread, number)?.initialize(thread))
    }
}
