//! The least runtime that uses all of the heap's interface: threads with a few registers each, and a log of events.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use tenure_heap::event::{Collection, Kind, Phase};
use tenure_heap::{
    Cause, Collectors, Config, Event, Heap, KB, MB, Mutator, Obj, ObjRef, OutOfMemory, RootVisitor, Runtime, Shape,
    ShapeId, Stress,
};

pub const REGISTERS: usize = 32;
/// The offsets of a node's references.
pub const NODE_FIELDS: [u32; 3] = [8, 12, 20];

#[derive(Default)]
pub struct Toy {
    pub collections: Mutex<Vec<Collection>>,
    /// Makes the next sweep clear this and then dawdle, so that a pause can get in first.
    pub delays_sweep: AtomicBool,
    pub unloaded: Mutex<Vec<ShapeId>>,
    /// How often the roots of a thread have been visited.
    pub visits: AtomicUsize,
}

impl Runtime for Toy {
    fn visit_mutator_roots(&self, mutator: NonNull<Mutator>, visitor: &mut dyn RootVisitor) {
        // SAFETY: every mutator is the first field of a thread, which is stopped.
        let registers = unsafe { &mut (*mutator.cast::<Thread>().as_ptr()).registers };
        registers.iter_mut().for_each(|register| visitor.root(register));
        self.visits.fetch_add(1, SeqCst);
    }

    fn unload(&self, shapes: &[ShapeId]) {
        self.unloaded.lock().extend(shapes);
    }

    fn event(&self, event: &Event<'_>) {
        if let Event::Pause(pause) = event {
            self.collections.lock().extend_from_slice(&pause.collections);
        } else if let Event::PhaseStart { phase: Phase::Sweep, .. } = event
            && self.delays_sweep.swap(false, SeqCst)
        {
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

/// Settings for a heap of a fixed size that is verified around every collection.
pub fn config(collectors: Collectors, megabytes: usize) -> Config {
    let mut config = Config::new(collectors, megabytes * MB, megabytes * MB);
    config.stress = Stress { verify_before: true, verify_after: true, poison: true, ..Stress::default() };
    config.g1.region_size = Some(128 * KB);
    config
}

#[derive(Clone)]
pub struct Vm {
    pub heap: Arc<Heap>,
    pub toy: Arc<Toy>,
    pub node: ShapeId,
    pub bytes: ShapeId,
    pub array: ShapeId,
}

impl Vm {
    pub fn new(config: Config) -> Self {
        let toy = Arc::new(Toy::default());
        // SAFETY: a test keeps each heap's references in the registers of that heap's threads.
        let heap = unsafe { Heap::new(config, toy.clone()) }.unwrap();
        let node = Shape::Instance { size: 24, references: &NODE_FIELDS };
        let shapes = [node, Shape::PrimitiveArray { element_shift: 0 }, Shape::ReferenceArray];
        let [node, bytes, array] = shapes.map(|shape| heap.define_shape(shape, true).unwrap());
        Self { heap, toy, node, bytes, array }
    }

    pub fn attach(&self) -> Box<Thread> {
        let mutator = Mutator::new(self.heap.clone());
        let mut thread = Box::new(Thread { mutator, registers: [None; REGISTERS], vm: self.clone() });
        // SAFETY: the box keeps it in place.
        unsafe { thread.mutator.attach() };
        thread
    }

    /// The collections so far that `wanted` picks.
    pub fn count(&self, wanted: impl Fn(&Collection) -> bool) -> usize {
        self.toy.collections.lock().iter().filter(|collection| wanted(collection)).count()
    }

    pub fn kinds(&self) -> Vec<Kind> {
        self.toy.collections.lock().iter().map(|collection| collection.kind).collect()
    }

    pub fn used(&self, pool: usize) -> usize {
        self.heap.snapshot().pools[pool].used
    }
}

#[repr(C)]
pub struct Thread {
    pub mutator: Mutator,
    pub registers: [Option<ObjRef>; REGISTERS],
    pub vm: Vm,
}

impl Thread {
    pub fn get(&self, register: usize) -> Option<Obj<'_>> {
        // SAFETY: registers are roots.
        self.registers[register].map(|object| unsafe { self.mutator.bind(object) })
    }

    pub fn new_instance(&mut self, register: usize, shape: ShapeId) {
        self.registers[register] = Some(self.mutator.alloc_instance(shape).unwrap());
    }

    pub fn new_array(&mut self, register: usize, shape: ShapeId, length: usize) -> Result<(), OutOfMemory> {
        self.registers[register] = Some(self.mutator.alloc_array(shape, length as u32)?);
        Ok(())
    }

    /// Stores one register in a reference field of another's object.
    pub fn store(&mut self, holder: usize, offset: usize, value: usize) {
        // SAFETY: the tests name only fields that exist.
        unsafe { self.mutator.store(self.get(holder).unwrap(), offset, self.get(value)) }
    }

    pub fn field(&self, holder: usize, offset: usize) -> Option<Obj<'_>> {
        // SAFETY: the tests name only fields that exist.
        unsafe { self.mutator.load(self.get(holder).unwrap(), offset) }
    }

    /// Fills a register with an array of about `bytes` in chunks of 8 KB.
    pub fn ballast(&mut self, register: usize, bytes: usize) -> Result<(), OutOfMemory> {
        let (chunks, scratch) = (bytes / (8 * KB), REGISTERS - 1);
        self.new_array(register, self.vm.array, chunks)?;
        for index in 0..chunks {
            self.new_array(scratch, self.vm.bytes, 8 * KB - 16)?;
            self.store(register, element(index), scratch);
        }
        self.registers[scratch] = None;
        Ok(())
    }

    pub fn young_collection(&mut self) {
        self.mutator.collect(Cause::Scavenge);
    }

    /// A full collection, or a whole cycle if the heap is set to answer with one.
    pub fn collect(&mut self) {
        self.mutator.collect(Cause::Explicit);
    }
}

pub fn element(index: usize) -> usize {
    tenure_heap::header::ARRAY_DATA_OFFSET + 4 * index
}

/// Runs a test on each pairing, and again on the concurrent ones with cycles in place of full collections.
pub fn with_every_collector(test: impl Fn(&mut Thread)) {
    let concurrent = Collectors::ALL.into_iter().filter(|it| it.is_concurrent()).map(|it| (it, true));
    for (collectors, explicit_concurrent) in Collectors::ALL.map(|it| (it, false)).into_iter().chain(concurrent) {
        println!("{collectors:?}, with concurrent cycles: {explicit_concurrent}");
        let config = Config { explicit_concurrent, max_tenuring_threshold: 1, ..config(collectors, 16) };
        test(&mut Vm::new(config).attach());
    }
}
