//! A random mutator that mirrors each step in a graph outside the heap. Objects carry their numbers as identity hashes.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;

use tenure_heap::{KB, Obj, Root, Shape, ShapeId, header};

use crate::toy::{NODE_FIELDS, REGISTERS, Thread, Vm, element};

/// Offsets on both sides of what a layout can pack.
const WIDE_FIELDS: [u32; 3] = [8, 1020, 1024];
/// Register 0 holds an array of this length, which keeps some objects alive for long.
const TABLE: usize = 6000;

/// Zero stands for null.
type Id = u32;

pub struct Shadow {
    pub thread: Box<Thread>,
    wide: ShapeId,
    random: fastrand::Rng,
    /// The fields that are not null, by object and offset.
    graph: HashMap<Id, HashMap<usize, Id>>,
    registers: [Id; REGISTERS],
    roots: Vec<(Root, Id)>,
    weak_roots: Vec<(Root, Id)>,
    last_id: Id,
}

fn id(object: Option<Obj<'_>>) -> Id {
    object.map_or(0, |object| header::hash(object.header().load(Relaxed)))
}

impl Shadow {
    pub fn new(vm: &Vm, seed: u64) -> Self {
        let wide = vm.heap.define_shape(Shape::Instance { size: 1032, references: &WIDE_FIELDS }, true).unwrap();
        let (thread, random) = (vm.attach(), fastrand::Rng::with_seed(seed));
        let (graph, roots, weak_roots) = Default::default();
        let mut this = Self { thread, wide, random, graph, registers: [0; REGISTERS], roots, weak_roots, last_id: 0 };
        this.allocate(0, vm.array, Some(TABLE));
        this
    }

    fn allocate(&mut self, register: usize, shape: ShapeId, length: Option<usize>) {
        match length {
            Some(length) => self.thread.new_array(register, shape, length).unwrap(),
            None => self.thread.new_instance(register, shape),
        }
        self.last_id += 1;
        let object = self.thread.get(register).unwrap();
        object.header().fetch_or(u64::from(self.last_id) << header::HASH_SHIFT, Relaxed);
        if shape == self.thread.vm.bytes {
            let bytes = self.bytes(object);
            assert!(bytes.iter().all(|&byte| byte == 0), "a new array is not zero");
            // SAFETY: the array has so many bytes.
            unsafe { object.array_data::<u8>().write_bytes(self.last_id as u8, bytes.len()) };
        }
        self.registers[register] = self.last_id;
        self.graph.insert(self.last_id, HashMap::new());
    }

    fn bytes<'a>(&self, array: Obj<'a>) -> &'a [u8] {
        // SAFETY: it is an array of bytes, which no other thread knows.
        unsafe { std::slice::from_raw_parts(array.array_data(), array.array_length() as usize) }
    }

    fn offsets(&self, object: Obj<'_>) -> impl ExactSizeIterator<Item = usize> + use<> {
        let (shape, vm) = (object.shape(), &self.thread.vm);
        let fields =
            [(vm.node, NODE_FIELDS), (self.wide, WIDE_FIELDS)].into_iter().find(|it| it.0 == shape).map(|it| it.1);
        let count = if shape == vm.array { object.array_length() as usize } else { fields.map_or(0, |it| it.len()) };
        (0..count).map(move |index| fields.map_or(element(index), |fields| fields[index] as usize))
    }

    fn random_offset(&mut self, register: usize) -> Option<usize> {
        let offsets = self.offsets(self.thread.get(register)?);
        self.random.choice(offsets)
    }

    fn store(&mut self, holder: usize, value: usize) {
        if let Some(offset) = self.random_offset(holder) {
            self.thread.store(holder, offset, value);
            self.graph.get_mut(&self.registers[holder]).unwrap().insert(offset, self.registers[value]);
        }
    }

    fn load(&mut self, register: usize, holder: usize) {
        if let Some(offset) = self.random_offset(holder) {
            self.thread.registers[register] = self.thread.field(holder, offset).map(Obj::raw);
            self.registers[register] = self.graph[&self.registers[holder]].get(&offset).copied().unwrap_or(0);
        }
    }

    fn replace_root(&mut self, register: usize, is_weak: bool) {
        let (make, roots): (fn(_, _) -> _, _) =
            if is_weak { (Root::weak, &mut self.weak_roots) } else { (Root::new, &mut self.roots) };
        roots.push((make(&self.thread.mutator, self.thread.get(register)), self.registers[register]));
        if roots.len() > 600 {
            roots.swap_remove(self.random.usize(..roots.len()));
        }
    }

    fn step(&mut self) {
        let Vm { node, bytes, array, .. } = self.thread.vm;
        let [a, b] = [(); 2].map(|()| self.random.usize(1..REGISTERS));
        let length = self.random.usize(..100);
        match self.random.usize(..10_000) {
            0 => self.allocate(a, bytes, Some(length * 3 * KB)),
            1 => self.allocate(a, array, Some(length * 300)),
            2..100 => self.allocate(a, self.wide, None),
            100..200 => self.allocate(a, bytes, Some(length * 30)),
            200..300 => self.replace_root(a, length < 50),
            300..1000 => self.allocate(a, bytes, Some(length * 3)),
            1000..1500 => self.allocate(a, array, Some(length / 8)),
            1500..4500 => self.allocate(a, node, None),
            4500..6000 => self.store(a, b),
            6000..7500 => self.store(0, a),
            7500..8500 => self.load(a, 0),
            _ => self.load(a, b),
        }
        self.thread.mutator.poll();
    }

    /// Takes so many random steps, checking the heap against the shadow now and then.
    pub fn mutate(&mut self, steps: usize) {
        for _ in 0..4 {
            (0..steps / 4).for_each(|_| self.step());
            self.check();
        }
    }

    fn check(&mut self) {
        let mutator = &self.thread.mutator;
        let registers = (0..REGISTERS).map(|register| (self.thread.get(register), self.registers[register]));
        let mut pending: Vec<_> =
            registers.chain(self.roots.iter().map(|(root, id)| (root.get(mutator), *id))).collect();
        let mut seen = HashSet::new();
        while let Some((object, expected)) = pending.pop() {
            assert_eq!(id(object), expected);
            let Some(object) = object.filter(|_| seen.insert(expected)) else { continue };
            if object.shape() == self.thread.vm.bytes {
                assert!(self.bytes(object).iter().all(|&byte| byte == expected as u8), "array {expected} is damaged");
            }
            let fields = &self.graph[&expected];
            // SAFETY: the offsets are those of the object's shape.
            let load = |offset| unsafe { mutator.load(object, offset) };
            pending
                .extend(self.offsets(object).map(|offset| (load(offset), fields.get(&offset).copied().unwrap_or(0))));
        }
        for (root, expected) in &self.weak_roots {
            let found = id(root.get(mutator));
            assert!(found == *expected || found == 0 && !seen.contains(expected), "weak root {expected} holds {found}");
        }
        self.graph.retain(|id, _| seen.contains(id));
    }
}
