//! The machine on `tenure-heap`, through its raw interface, which checks as little as MMTk's does.

use std::ptr::NonNull;
use std::sync::Arc;

use tenure_heap::header::{self, ARRAY_DATA_OFFSET, REFERENCE_BYTES};
use tenure_heap::{Collectors, Event, Heap, Mutator, Obj, ObjRef, RootVisitor, Runtime, Shape, ShapeId};

use crate::graphs::{Machine, REGISTERS};
use crate::on_tenure::{config, count_pause};

const CHILDREN: [u32; 2] = [8, 12];
const WORD: usize = 16;

#[repr(C)]
pub struct OnTenureRaw {
    mutator: Mutator,
    registers: [Option<ObjRef>; REGISTERS],
    node: ShapeId,
    array: ShapeId,
}

struct Embedder;

impl Runtime for Embedder {
    fn visit_mutator_roots(&self, mutator: NonNull<Mutator>, visitor: &mut dyn RootVisitor) {
        // SAFETY: the only mutator is the first field of the machine, which is stopped.
        let registers = unsafe { &mut (*mutator.cast::<OnTenureRaw>().as_ptr()).registers };
        registers.iter_mut().for_each(|register| visitor.root(register));
    }

    fn event(&self, event: &Event<'_>) {
        count_pause(event);
    }
}

impl OnTenureRaw {
    pub fn new(collectors: Collectors, workers: usize) -> Box<Self> {
        // SAFETY: the registers are all the roots, and the graphs name only fields that exist.
        let heap = unsafe { Heap::new(config(collectors, workers), Arc::new(Embedder)) }.expect("it can be reserved");
        let shapes = [Shape::Instance { size: 24, references: &CHILDREN }, Shape::ReferenceArray];
        let [node, array] = shapes.map(|shape| heap.define_shape(shape, true).expect("an id is free"));
        let mut machine = Box::new(Self { mutator: Mutator::new(heap), registers: [None; REGISTERS], node, array });
        // SAFETY: it stays in its box.
        unsafe { machine.mutator.attach() };
        machine
    }

    #[inline(always)]
    fn get(&self, register: usize) -> Option<Obj<'_>> {
        // SAFETY: registers are roots.
        self.registers[register].map(|object| unsafe { self.mutator.bind(object) })
    }

    #[inline(always)]
    fn field(&self, holder: usize, index: usize) -> (Obj<'_>, usize) {
        let holder = self.get(holder).expect("it is not null");
        let first = if holder.shape() == self.array { ARRAY_DATA_OFFSET } else { header::BYTES };
        (holder, first + index * REFERENCE_BYTES)
    }
}

impl Machine for OnTenureRaw {
    #[inline(always)]
    fn new_node(&mut self, to: usize, children: [usize; 2], word: u64) {
        let node = self.mutator.alloc_instance(self.node).expect("there is room");
        // SAFETY: the node is new and has these fields, whose first stores need no barrier.
        unsafe {
            for (offset, child) in CHILDREN.into_iter().zip(children) {
                self.mutator.bind(node).write(offset as usize, self.mutator.encoding().encode(self.registers[child]));
            }
            self.mutator.bind(node).write(WORD, word);
        }
        self.registers[to] = Some(node);
    }

    fn new_array(&mut self, to: usize, length: usize) {
        self.registers[to] = Some(self.mutator.alloc_array(self.array, length as u32).expect("there is room"));
    }

    #[inline(always)]
    fn copy(&mut self, to: usize, from: usize) {
        self.registers[to] = self.registers[from];
    }

    #[inline(always)]
    fn load(&mut self, to: usize, holder: usize, index: usize) {
        let (holder, offset) = self.field(holder, index);
        // SAFETY: the graphs name only fields that exist.
        self.registers[to] = unsafe { self.mutator.load(holder, offset) }.map(Obj::raw);
    }

    #[inline(always)]
    fn store(&mut self, holder: usize, index: usize, value: usize) {
        let (holder, offset) = self.field(holder, index);
        // SAFETY: as above.
        unsafe { self.mutator.store(holder, offset, self.get(value)) }
    }

    #[inline(always)]
    fn word(&self, node: usize) -> Option<u64> {
        // SAFETY: as above.
        self.get(node).map(|node| unsafe { node.read(WORD) })
    }
}
