//! The machine on `tenure-heap`, through its safe interface: every access is checked.

#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use tenure_heap::safe::{Heap, Layout, Local, Object, Shape, Thread};
use tenure_heap::{Collectors, Config, Event};

use crate::graphs::{Machine, REGISTERS};
use crate::{HEAP_BYTES, PAUSED_MICROS};

pub fn config(collectors: Collectors, workers: usize) -> Config {
    Config { parallel_threads: workers, ..Config::new(collectors, HEAP_BYTES, HEAP_BYTES) }
}

pub fn count_pause(event: &Event<'_>) {
    if let Event::Pause(pause) = event {
        PAUSED_MICROS.fetch_add((pause.ended - pause.requested).as_micros() as u64, Relaxed);
    }
}

pub struct OnTenure {
    thread: Thread,
    registers: [Local; REGISTERS],
    node: Shape,
    array: Shape,
}

impl OnTenure {
    pub fn new(collectors: Collectors, workers: usize) -> Self {
        let heap = Heap::with_listener(config(collectors, workers), count_pause).expect("it can be reserved");
        let [node, array] = [Layout::Record { references: 2, words: 1 }, Layout::Array].map(|it| heap.define(it));
        let thread = heap.attach();
        Self { registers: std::array::from_fn(|_| thread.local(None)), thread, node, array }
    }

    #[inline(always)]
    fn get(&self, register: usize) -> Option<Object<'_>> {
        self.thread.get(self.registers[register])
    }
}

impl Machine for OnTenure {
    #[inline(always)]
    fn new_node(&mut self, to: usize, children: [usize; 2], word: u64) {
        let node = self.thread.alloc(self.node, &children.map(|it| self.registers[it])).expect("there is room");
        node.set_word(0, word);
        node.keep_in(self.registers[to]);
    }

    fn new_array(&mut self, to: usize, length: usize) {
        self.thread.alloc_array(self.array, length).expect("there is room").keep_in(self.registers[to]);
    }

    #[inline(always)]
    fn copy(&mut self, to: usize, from: usize) {
        self.thread.set(self.registers[to], self.get(from));
    }

    #[inline(always)]
    fn load(&mut self, to: usize, holder: usize, index: usize) {
        self.thread.set(self.registers[to], self.get(holder).expect("it is not null").get(index));
    }

    #[inline(always)]
    fn store(&mut self, holder: usize, index: usize, value: usize) {
        self.get(holder).expect("it is not null").set(index, self.get(value));
    }

    #[inline(always)]
    fn word(&self, node: usize) -> Option<u64> {
        self.get(node).map(|node| node.word(0))
    }
}
