//! Calls of Java, of the runtime and of C, and the sites that describe the frame meanwhile.

use std::mem::offset_of;

use tenure_classfile::descriptor::Kind;
use tenure_engine::Context;
use tenure_engine::arch::{CALL_THROUGH_METHOD, REGISTER_ARGUMENTS};
use tenure_engine::compiled::{self, Helper, Location, Resume};
use tenure_engine::form::Mishap;
use tenure_jit::helpers;
use tenure_jit::ir::{BlockId, Node, Op, Routine, Value};
use tenure_runtime::Method;

use super::edges::{Move, Moves, Place};
use super::registers::{GENERAL, PRESERVED_BY_C, VECTOR, bank_of, each, slot_memory};
use super::{Generator, PendingSite, context_field};
use crate::asm::{Alu, LEA, Mem, R8, R9, RAX, RBP, RCX, RDI, RDX, RSI, RSP, Reg, SCRATCH, Size, XMM0};

/// The method, and then its arguments. C functions take their integers in the same registers.
pub const JAVA_ARGUMENTS: [Reg; 1 + REGISTER_ARGUMENTS] = [RDI, RSI, RDX, RCX, R8, R9];

pub fn clobbers_registers(op: Op) -> bool {
    matches!(op, Op::Call(_) | Op::Native(_) | Op::Prepare(_) | Op::Perform(_) | Op::Leaf(..))
}

/// What a slow path passes to a helper.
#[derive(Clone, Copy)]
pub enum Argument {
    Register(Reg),
    Number(i32),
    Method(&'static Method),
}

fn helper_argument(index: usize) -> Mem {
    context_field(offset_of!(Context, arguments) + 8 * index)
}

impl Generator<'_> {
    /// Parameters are the first nodes of the entry block.
    pub(super) fn take_parameters(&mut self) {
        for &value in &self.graph[BlockId::ENTRY].nodes {
            let Op::Parameter(index) = self.graph[value].op else { continue };
            let (kind, size) = (self.graph[value].kind, self.size(value));
            match JAVA_ARGUMENTS.get(usize::from(index) + 1) {
                Some(&register) => {
                    let home = if bank_of(kind) == VECTOR { Reg(XMM0.0 + index as u8) } else { register };
                    if home != register || kind == Kind::Int {
                        self.asm.load(size, home, register);
                    }
                    self.registers.assign(home, value, true);
                }
                // The caller's words are not this frame's to keep.
                None => {
                    let passed = RBP.at(16 + 8 * (i32::from(index) - REGISTER_ARGUMENTS as i32));
                    let to = Place::Memory(self.slot_of(value));
                    self.move_one(Move { to, from: Some(Place::Memory(passed)), value });
                }
            }
        }
    }

    /// Describes the frame for the call that has just been emitted.
    fn site(&mut self, node: &Node, resume: Resume, faults: bool, more_roots: &[Location]) {
        let (state, registers) = (node.state.expect("a safepoint has a state"), &self.registers);
        // Leaving for the interpreter reaches a safepoint only to allocate virtual objects.
        let is_trap = matches!(resume, Resume::Trapped(_));
        let has_roots = !is_trap || !self.graph[state].objects.is_empty();
        let roots = has_roots.then(|| registers.roots()).into_iter().flatten().chain(more_roots.iter().copied());
        let number = self.sites.add(state, resume, roots, &|value| registers.locate(value));
        self.pending_sites.push(PendingSite { number, place: self.asm.mark(), faults, landing: None });
        if !is_trap {
            self.registers.current.fresh = None;
            let mut references = std::mem::take(&mut self.registers.references);
            references.retain(|&value| self.registers.survives(value));
            self.registers.references = references;
        }
    }

    /// The next instruction is the node's first access, which stands for a null check if the node has a state.
    pub(super) fn may_fault(&mut self, node: &Node) {
        if node.state.is_some() {
            self.site(node, Resume::Trapped(None), true, &[]);
        }
    }

    pub(super) fn trap(&mut self, node: &Node, mishap: Option<Mishap>) {
        let stub = self.trampoline(compiled::stubs().deoptimize);
        self.asm.call(stub);
        self.site(node, Resume::Trapped(mishap), false, &[]);
    }

    /// Empties the registers in `clobbered`, and moves the node's inputs to `places`.
    fn pass(&mut self, node: &Node, clobbered: u32, places: impl Iterator<Item = Place>) {
        let before = self.registers.current;
        let mut moves: Moves = node
            .inputs
            .iter()
            .zip(places)
            .map(|(&value, to)| Move { to, from: self.place_in(&before, value), value })
            .collect();
        for (register, value) in each(before.occupied & clobbered).map(|it| (it, before.holder(it))) {
            let shelter = each(bank_of(self.graph[value].kind) & !clobbered & !self.registers.current.occupied).next();
            let shelter = shelter.filter(|_| {
                self.registers.survives(value) && self.liveness.next_use(value, self.registers.position + 1).is_some()
            });
            if shelter.is_none() && self.registers.survives(value) {
                self.save(register);
            }
            self.registers.release(register);
            if let Some(shelter) = shelter {
                moves.push(Move { to: Place::Register(shelter), from: Some(Place::Register(register)), value });
                self.registers.assign(shelter, value, before.is_dirty(register));
            }
        }
        self.move_all(moves);
    }

    /// The result is the word in `rax`.
    fn receive(&mut self, value: Value) {
        let kind = self.graph[value].kind;
        if kind != Kind::Void && self.registers.survives(value) {
            let home = if bank_of(kind) == VECTOR { XMM0 } else { RAX };
            if home != RAX || kind == Kind::Int {
                self.asm.load(self.size(value), home, RAX);
            }
            self.define_in(value, home);
        }
    }

    pub(super) fn call_java(&mut self, value: Value, method: Option<&'static Method>, node: &Node) {
        self.outgoing_words = self.outgoing_words.max(node.inputs.len().saturating_sub(JAVA_ARGUMENTS.len()) as u32);
        let on_stack = (0..).map(|index| Place::Memory(RSP.at(8 * index)));
        self.pass(node, !0, JAVA_ARGUMENTS.into_iter().map(Place::Register).chain(on_stack));
        match method {
            Some(method) => {
                self.known_calls.push((self.asm.mark(), method));
                self.asm.raw(&CALL_THROUGH_METHOD);
            }
            None => self.asm.call_indirect(RDI.at(offset_of!(Method, entry) as i32)),
        }
        self.site(node, Resume::WithResult, false, &[]);
        self.receive(value);
    }

    fn call_stub(&mut self, stub: usize, helper: Routine) {
        self.asm.load_address(SCRATCH, helper.0);
        let stub = self.trampoline(stub);
        self.asm.call(stub);
    }

    pub(super) fn load_reply(&mut self, register: Reg) {
        self.asm.load(Size::Qword, register, context_field(offset_of!(Context, result)));
    }

    pub(super) fn call_routine(&mut self, value: Value, routine: Routine, node: &Node, resume: Resume) {
        self.pass(node, !0, (0..3).map(|index| Place::Memory(helper_argument(index))));
        self.call_stub(compiled::stubs().call_runtime_bare, routine);
        self.site(node, resume, false, &[]);
        self.load_reply(RAX);
        self.receive(value);
    }

    pub(super) fn call_native(&mut self, value: Value, method: &'static Method, node: &Node) {
        let first = slot_memory(self.registers.native_words.saturating_sub(1));
        let word = |index: usize| RBP.at(first.displacement + 8 * index as i32);
        self.pass(node, !0, (0..).map(|index| Place::Memory(word(index))));
        let references =
            node.inputs.iter().enumerate().filter(|(_, input)| self.graph[**input].kind == Kind::Reference);
        let roots: Vec<_> = references.map(|(index, _)| Location::Slot(word(index).displacement)).collect();
        self.asm.op(Size::Qword, LEA, RAX, first);
        self.pass_to_helper(&[Argument::Method(method), Argument::Register(RAX)]);
        self.call_stub(compiled::stubs().call_runtime_bare, Routine::of(helpers::call_native));
        self.site(node, Resume::WithReply, false, &roots);
        self.load_reply(RAX);
        self.receive(value);
    }

    fn pass_to_helper(&mut self, arguments: &[Argument]) {
        for (index, &argument) in arguments.iter().enumerate() {
            match argument {
                Argument::Register(register) => self.asm.store(Size::Qword, helper_argument(index), register),
                Argument::Number(number) => self.asm.store_immediate(Size::Qword, helper_argument(index), number),
                Argument::Method(method) => {
                    self.asm.load_address(SCRATCH, std::ptr::from_ref(method).expose_provenance());
                    self.asm.store(Size::Qword, helper_argument(index), SCRATCH);
                }
            }
        }
    }

    /// For a slow path: every register keeps its value.
    pub(super) fn call_helper(&mut self, helper: Helper, arguments: &[Argument], node: &Node, resume: Resume) {
        self.pass_to_helper(arguments);
        self.call_stub(compiled::stubs().call_runtime, Routine::of(helper));
        self.site(node, resume, false, &[]);
    }

    pub(super) fn outcome(&mut self) {
        let [normal, landing] = [0, 1].map(|way| self.labels[self.graph[self.block].successors[way].index()]);
        self.pending_sites.last_mut().expect("an outcome follows a call").landing = Some(landing);
        self.asm.expose(landing);
        self.asm.jump(normal);
    }

    pub(super) fn call_leaf(&mut self, value: Value, function: usize, node: &Node) {
        let (graph, mut integers, mut floats) = (self.graph, JAVA_ARGUMENTS.into_iter(), (XMM0.0..).map(Reg));
        let mut words = 0;
        let places = node.inputs.iter().map(|&input| {
            let register = if bank_of(graph[input].kind) == VECTOR { floats.next() } else { integers.next() };
            words += u32::from(register.is_none());
            register.map_or_else(|| Place::Memory(RSP.at(8 * (words as i32 - 1))), Place::Register)
        });
        self.pass(node, !PRESERVED_BY_C, places);
        self.outgoing_words = self.outgoing_words.max(words);
        self.call_c(function);
        if bank_of(node.kind) == VECTOR { self.define_in(value, XMM0) } else { self.receive(value) }
    }

    fn call_c(&mut self, function: usize) {
        self.registers.needs_frame = true;
        self.asm.load_address(RAX, function);
        self.asm.call_indirect(RAX);
    }

    /// For a slow path: calls a C function with `first` and the scratch register, where it leaves the result.
    pub(super) fn call_c_preserving(&mut self, function: *const (), first: Reg) {
        let saved = (self.registers.current.occupied | self.registers.locked) & (GENERAL | VECTOR) & !PRESERVED_BY_C;
        let bytes = (8 * saved.count_ones()).next_multiple_of(16) as i32;
        self.asm.alu_immediate(Alu::Sub, Size::Qword, RSP, bytes);
        (0..).zip(each(saved)).for_each(|(index, register)| self.asm.store(Size::Qword, RSP.at(8 * index), register));
        self.asm.load(Size::Qword, RDI, first);
        self.asm.load(Size::Qword, RSI, SCRATCH);
        self.call_c(function.expose_provenance());
        self.asm.load(Size::Dword, SCRATCH, RAX);
        (0..).zip(each(saved)).for_each(|(index, register)| self.asm.load(Size::Qword, register, RSP.at(8 * index)));
        self.asm.alu_immediate(Alu::Add, Size::Qword, RSP, bytes);
    }
}
