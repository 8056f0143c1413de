//! The walk over the blocks.
//!
//! An `int` in a register has a zero upper half, so it can serve as an index. A node's code first gets all its registers,
//! which may spill others, and only then compares or branches: every path through it sees one assignment.

mod arithmetic;
mod calls;
mod conditions;
mod edges;
mod memory;
mod objects;
mod registers;
mod vectors;

use std::mem::offset_of;

use tenure_classfile::descriptor::Kind;
use tenure_engine::Context;
use tenure_engine::compiled::{self, LARGEST_FRAME, Layout, Resume, Unwind};
use tenure_heap::{Barriers, Mutator};
use tenure_jit::Job;
use tenure_jit::ir::{BlockId, Graph, Node, Op, Order, SiteWriter, Value};
use tenure_runtime::{Method, Thread, known};

use self::registers::{Assignment, Registers};
pub use self::vectors::lanes;
use crate::X64;
use crate::asm::{Alu, Assembler, Cc, Label, Mem, Operand, RAX, RBP, RSP, SCRATCH, Size, THREAD};
use crate::layout::{self, Placement};
use crate::liveness::{self, Liveness};

/// The sections around those of the blocks.
const PROLOGUE: u32 = 0;
const SLOW_PATHS: u32 = u32::MAX - 2;
const TRAPS: u32 = u32::MAX - 1;
const DATA: u32 = u32::MAX;

fn thread_field(offset: usize) -> Mem {
    THREAD.at(offset as i32)
}

fn context_field(offset: usize) -> Mem {
    thread_field(Context::OFFSET + offset)
}

fn size_of_kind(kind: Kind) -> Size {
    if matches!(kind, Kind::Long | Kind::Double | Kind::Reference) { Size::Qword } else { Size::Dword }
}

/// A site whose offsets are known only once the code is linked.
struct PendingSite {
    number: usize,
    place: Label,
    /// The site is the access at `place`, not a call that returns there.
    faults: bool,
    landing: Option<Label>,
}

struct Generator<'a> {
    cpu: X64,
    barriers: Barriers,
    graph: &'a Graph,
    order: &'a Order,
    liveness: &'a Liveness,
    placement: Placement,
    asm: Assembler,
    registers: Registers,
    block: BlockId,
    labels: Vec<Label>,
    /// How each block begins, if it is a loop's header, and how it ends.
    entries: Vec<Assignment>,
    exits: Vec<Assignment>,
    sites: SiteWriter<'a>,
    pending_sites: Vec<PendingSite>,
    known_calls: Vec<(Label, &'static Method)>,
    /// The jumps to the engine's stubs that have been asked for, by target.
    trampolines: Vec<(usize, Label)>,
    constants: Vec<(u128, Label)>,
    /// The sections that end with a return, which is written once the frame's size is known.
    returns: Vec<u32>,
    outgoing_words: u32,
    seen_states: Vec<u32>,
}

pub fn generate(cpu: X64, barriers: Barriers, graph: &Graph, order: &Order, job: &Job) -> Option<(Vec<u8>, Layout)> {
    let (liveness, mut asm) = (Liveness::new(graph, order)?, Assembler::default());
    let nodes = || order.blocks.iter().flat_map(|&block| &graph[block].nodes).map(|&node| &graph[node]);
    let native_words = nodes().filter(|node| matches!(node.op, Op::Native(_))).map(|node| node.inputs.len()).max();
    let mut generator = Generator {
        cpu,
        barriers,
        graph,
        order,
        liveness: &liveness,
        placement: layout::place(graph, order),
        registers: Registers::new(graph, native_words.unwrap_or(0)),
        block: BlockId::ENTRY,
        labels: graph.blocks.iter().map(|_| asm.label()).collect(),
        asm,
        entries: vec![Assignment::default(); graph.blocks.len()],
        exits: vec![Assignment::default(); graph.blocks.len()],
        sites: SiteWriter::new(graph),
        pending_sites: Vec::new(),
        known_calls: Vec::new(),
        trampolines: Vec::new(),
        constants: Vec::new(),
        returns: Vec::new(),
        outgoing_words: 0,
        seen_states: vec![u32::MAX; graph.states.len()],
    };
    generator.choose_preferences();
    order.blocks.iter().for_each(|&block| generator.generate_block(block));
    generator.frame(job, nodes().any(|node| matches!(node.op, Op::Call(_) | Op::Native(_))))?;
    Some(generator.finish())
}

impl Generator<'_> {
    fn section_of(&self, block: BlockId) -> u32 {
        PROLOGUE + 1 + self.placement.ranks[block.index()]
    }

    fn generate_block(&mut self, block: BlockId) {
        let (graph, span) = (self.graph, self.liveness.spans[block.index()].clone());
        let assignment = self.entry_assignment(block);
        self.block = block;
        self.asm.switch_to(self.section_of(block));
        if self.placement.aligned.contains(&block) {
            self.asm.align(64);
        }
        self.asm.bind(self.labels[block.index()]);
        self.find_last_uses(span.end);
        self.registers.adopt(assignment);
        self.registers.position = span.start;
        if block == BlockId::ENTRY {
            self.take_parameters();
        }
        for &value in &graph[block].nodes {
            self.registers.position += 2;
            self.generate_node(value, &graph[value]);
            self.registers.finish_node(value, graph[value].kind);
        }
        self.exits[block.index()] = self.registers.current;
        if let [header] = graph[block].successors[..]
            && self.order.place(header) <= self.order.place(block)
        {
            self.pass_edge(block, header, self.entries[header.index()]);
        }
    }

    fn find_last_uses(&mut self, end: u32) {
        let (graph, block, registers) = (self.graph, self.block, &mut self.registers);
        registers.references.clear();
        for value in self.liveness.live_in(block).chain(graph[block].phis.iter().copied()) {
            let is_live_out = graph[block].successors.iter().any(|&next| self.liveness.is_live_in(next, value));
            registers.last_uses[value.index()] = if is_live_out { u32::MAX } else { 0 };
            registers.references.extend((graph[value].kind == Kind::Reference).then_some(value));
        }
        for &value in &graph[block].nodes {
            registers.last_uses[value.index()] =
                if self.liveness.lifetimes[value.index()].end >= end - 1 { u32::MAX } else { 0 };
        }
        liveness::for_each_use(graph, block, end, (&mut self.seen_states, block.0), |value, position, _| {
            // What goes into a phi must outlast the jump.
            let position = if position == end - 1 && !graph[block].successors.is_empty() { u32::MAX } else { position };
            registers.last_uses[value.index()] = registers.last_uses[value.index()].max(position);
        });
    }

    fn generate_node(&mut self, value: Value, node: &Node) {
        match node.op {
            Op::Parameter(_) | Op::Reachable | Op::Fence(false) | Op::Jump => {}
            Op::Binary(op) => self.binary(value, op, node),
            Op::Unary(op) => self.unary(value, op, node),
            Op::FusedMultiplyAdd => self.fused_multiply_add(value, node),
            Op::Extremum(is_max) => self.extremum(value, is_max, node),
            Op::Order(unordered) => self.order_of(value, unordered, node),
            Op::Test(condition) => self.test(value, condition, node),
            Op::Select(relation) => self.select(value, relation, node),
            Op::Guard(condition, mishap) => {
                let failure = self.asm.label();
                self.jump_when(condition.negated(), node, failure);
                let section = self.asm.switch_to(TRAPS);
                self.asm.bind(failure);
                self.trap(node, mishap);
                self.asm.switch_to(section);
            }
            Op::Trap(mishap) => self.trap(node, mishap),
            Op::Branch(condition) => self.branch(condition, node),
            Op::Table(table) => self.table(table, node),
            Op::CurrentThread => self.read_thread(value, offset_of!(Thread, object)),
            Op::CarrierThread => self.read_thread(value, offset_of!(Thread, carrier)),
            Op::ScopedValueCache => self.read_thread(value, offset_of!(Thread, scoped_value_cache)),
            Op::ClassId => self.class_id(value, node),
            Op::Mirror => self.mirror(value, node),
            Op::ArrayLength => self.array_length(value, node),
            Op::Load(access) => self.load(value, access, node),
            Op::Store(access) => self.store(access, node),
            Op::CompareExchange(access) | Op::Swap(access) | Op::FetchAdd(access) => self.atomic(value, access, node),
            Op::Fence(true) => self.asm.fence(),
            Op::KeepAlive => self.keep_alive(node),
            Op::Count(address, kind) => self.count(address, kind),
            Op::NoteReceiver(address) => self.note_receiver(address, node),
            Op::NoteClass(address) => self.note_class(address, node),
            Op::New(class) | Op::NewArray(class) => self.allocate(value, class, node),
            Op::NewReferenceArray => self.allocate(value, known().object_array, node),
            Op::Vector(kernel) => self.vector_loop(value, &self.graph.kernels[kernel as usize], node),
            Op::Box(field) => self.make_box(value, field.0, node),
            Op::MonitorEnter => self.lock(node),
            Op::MonitorExit => self.unlock(node),
            Op::Poll => self.poll(node),
            Op::InterfaceMethod(method) => self.interface_method(value, method, node),
            Op::Call(method) => self.call_java(value, method, node),
            Op::Native(method) => self.call_native(value, method, node),
            Op::Prepare(routine) => self.call_routine(value, routine, node, Resume::Again),
            Op::Perform(routine) => self.call_routine(value, routine, node, Resume::WithReply),
            Op::Leaf(function, _) => self.call_leaf(value, function, node),
            Op::Outcome => self.outcome(),
            Op::Caught => {
                let (result, pending) = (self.define(value), thread_field(offset_of!(Thread, exception)));
                self.asm.load(Size::Qword, result, pending);
                self.asm.store_immediate(Size::Qword, pending, 0);
            }
            Op::Return => {
                node.inputs.iter().for_each(|&result| self.copy_into(RAX, result));
                self.returns.push(self.section_of(self.block));
            }
            Op::Unreachable => self.asm.raw(&[0x0f, 0x0b]),
            Op::Const(_)
            | Op::Object(_)
            | Op::Address(_)
            | Op::Thread
            | Op::Virtual
            | Op::Replaced
            | Op::Phi
            | Op::Checkpoint => {
                unreachable!("{:?} is not in a block", node.op)
            }
        }
    }

    fn read_thread(&mut self, value: Value, offset: usize) {
        let result = self.define(value);
        self.asm.load(Size::Qword, result, thread_field(offset));
    }

    /// Emits code away from the main path, at `entry`. It goes on at `resume`, unless it jumps elsewhere first.
    fn out_of_line(&mut self, entry: Label, resume: Label, emit: impl FnOnce(&mut Self)) {
        let section = self.asm.switch_to(SLOW_PATHS);
        self.asm.bind(entry);
        emit(self);
        self.asm.jump(resume);
        self.asm.switch_to(section);
    }

    fn labels<const N: usize>(&mut self) -> [Label; N] {
        std::array::from_fn(|_| self.asm.label())
    }

    fn trampoline(&mut self, target: usize) -> Label {
        intern(&mut self.trampolines, target, &mut self.asm)
    }

    /// Sixteen aligned bytes beside the code.
    fn constant(&mut self, bits: u128) -> Operand {
        Operand::At(intern(&mut self.constants, bits, &mut self.asm))
    }

    /// Writes the prologue and the epilogues. What the prologue cannot do, the interpreter's entry does.
    fn frame(&mut self, job: &Job, makes_calls: bool) -> Option<()> {
        let bytes = (8 * (self.registers.slot_count() + self.outgoing_words)).next_multiple_of(16);
        let has_frame = bytes > 0 || self.registers.needs_frame || !self.pending_sites.is_empty();
        self.asm.switch_to(PROLOGUE);
        if job.entry.is_none() && (makes_calls || job.profiles) {
            let detour = self.trampoline(compiled::stubs().interpret);
            if makes_calls {
                self.asm.alu(Alu::Cmp, Size::Qword, RSP, thread_field(offset_of!(Thread, stack_limit)));
                self.asm.jump_if(Cc::AT_OR_BELOW, detour);
                self.asm.alu_immediate(Alu::Cmp, Size::Dword, thread_field(Mutator::POLL_OFFSET), 0);
                self.asm.jump_if(Cc::NOT_EQUAL, detour);
            }
            if job.profiles {
                self.asm.load_address(SCRATCH, job.body.countdown.as_ptr().expose_provenance());
                self.asm.alu_immediate(Alu::Sub, Size::Dword, SCRATCH.at(0), 1);
                self.asm.jump_if(Cc::SIGN, detour);
            }
        }
        if has_frame {
            self.asm.byte(0x55);
            self.asm.load(Size::Qword, RBP, RSP);
        }
        if bytes > 0 {
            self.asm.alu_immediate(Alu::Sub, Size::Qword, RSP, bytes as i32);
        }
        for section in std::mem::take(&mut self.returns) {
            self.asm.switch_to(section);
            // `leave` and `ret`.
            self.asm.raw(&[0xc9, 0xc3][usize::from(!has_frame)..]);
        }
        (bytes as usize <= LARGEST_FRAME).then_some(())
    }

    fn finish(mut self) -> (Vec<u8>, Layout) {
        self.asm.switch_to(DATA);
        for (target, label) in self.trampolines {
            self.asm.bind(label);
            self.asm.raw(&tenure_engine::arch::FAR_JUMP);
            self.asm.address(target);
        }
        for (bits, label) in self.constants {
            self.asm.align(16);
            self.asm.bind(label);
            self.asm.raw(&bits.to_le_bytes());
        }
        let linked = self.asm.finish();
        for pending in self.pending_sites {
            let site = self.sites.site(pending.number);
            site.offset = linked.offset(pending.place) + u32::from(pending.faults) * compiled::FAULT_SITE_OFFSET;
            site.unwind = pending.landing.map_or(site.unwind, |landing| Unwind::Land(linked.offset(landing)));
        }
        let calls = self.known_calls.into_iter().map(|(place, method)| (linked.offset(place), method)).collect();
        (linked.bytes, Layout { calls, addresses: linked.addresses, ..self.sites.finish() })
    }
}

fn intern<K: PartialEq>(table: &mut Vec<(K, Label)>, key: K, asm: &mut Assembler) -> Label {
    table.iter().find(|entry| entry.0 == key).map(|entry| entry.1).unwrap_or_else(|| {
        table.push((key, asm.label()));
        table[table.len() - 1].1
    })
}
