//! Loads and stores, with the barriers that the heap describes, and the updates of profiles.

use std::mem::offset_of;

use tenure_classfile::descriptor::Kind;
use tenure_engine::Context;
use tenure_engine::form::{MANY, Receivers};
use tenure_heap::Mutator;
use tenure_heap::header::ARRAY_LENGTH_OFFSET;
use tenure_jit::helpers;
use tenure_jit::ir::{Access, Node, Op, Value};

use super::{Generator, context_field, thread_field};
use crate::asm::*;

fn stored_size(kind: Kind) -> Size {
    [Size::Byte, Size::Word, Size::Dword, Size::Qword][kind.size().ilog2() as usize]
}

impl Generator<'_> {
    fn address(&mut self, access: Access, node: &Node) -> Mem {
        if self.graph.bits(node.inputs[0]) == Some(0) && access.scale == 0 {
            return self.read(node.inputs[1]).at(access.offset);
        }
        let memory = self.read(node.inputs[0]).at(access.offset);
        if self.graph.bits(node.inputs[1]) == Some(0) {
            memory
        } else {
            memory.indexed(self.read(node.inputs[1]), access.scale)
        }
    }

    /// The result never takes the register of a value in the node's state, so a fault finds them all.
    fn define_for_access(&mut self, value: Value, node: &Node) -> Reg {
        let result = self.define_late(value);
        self.may_fault(node);
        result
    }

    pub(super) fn expand(&mut self, register: Reg) {
        self.asm.shift(Shift::Shl, Size::Qword, register, Some(self.barriers.encoding.shift));
    }

    fn compress_into(&mut self, to: Reg, reference: Value) {
        self.copy_into(to, reference);
        self.asm.shift(Shift::Shr, Size::Qword, to, Some(self.barriers.encoding.shift));
    }

    pub(super) fn class_id(&mut self, value: Value, node: &Node) {
        let (object, result) = (self.read(node.inputs[0]), self.define_for_access(value, node));
        self.load_class_id(result, object);
    }

    pub(super) fn array_length(&mut self, value: Value, node: &Node) {
        let (array, result) = (self.read(node.inputs[0]), self.define_for_access(value, node));
        self.asm.load(Size::Dword, result, array.at(ARRAY_LENGTH_OFFSET as i32));
    }

    pub(super) fn load(&mut self, value: Value, access: Access, node: &Node) {
        let (memory, result) = (self.address(access, node), self.define_for_access(value, node));
        match access.kind {
            Kind::Boolean | Kind::Byte => self.asm.extend_byte(true, result, memory),
            Kind::Char => self.asm.op(Size::Dword, MOVZX_WORD, result, memory),
            Kind::Short => self.asm.op(Size::Dword, MOVSX_WORD, result, memory),
            kind => self.asm.load(stored_size(kind), result, memory),
        }
        if access.kind == Kind::Reference {
            self.expand(result);
        }
    }

    pub(super) fn store(&mut self, access: Access, node: &Node) {
        let (memory, stored, size) = (self.address(access, node), node.inputs[2], stored_size(access.kind));
        let needs_barriers = access.kind == Kind::Reference && self.registers.current.fresh != Some(node.inputs[0]);
        if needs_barriers {
            self.remember(|this| this.asm.load(Size::Dword, SCRATCH, memory));
        }
        if let Some(immediate) = self.immediate(stored) {
            self.may_fault(node);
            return self.asm.store_immediate(size, memory, immediate);
        }
        let source = if access.kind == Kind::Reference {
            (self.compress_into(SCRATCH, stored), SCRATCH).1
        } else {
            self.read(stored)
        };
        self.may_fault(node);
        self.asm.store(size, memory, source);
        if needs_barriers {
            self.mark_card(memory);
        }
    }

    /// While the collector marks, tells it of the compressed reference that `load` puts in the scratch register.
    fn remember(&mut self, load: impl FnOnce(&mut Self)) {
        if !self.barriers.snapshot {
            return;
        }
        let [marking, done] = self.labels();
        self.asm.alu_immediate(Alu::Cmp, Size::Byte, thread_field(Mutator::MARKING_OFFSET), 0);
        self.asm.jump_if(Cc::NOT_EQUAL, marking);
        self.asm.bind(done);
        self.out_of_line(marking, done, |this| {
            load(this);
            this.asm.op(Size::Dword, TEST, SCRATCH, SCRATCH);
            this.asm.jump_if(Cc::EQUAL, done);
            this.call_c_preserving(helpers::remember as _, THREAD);
        });
    }

    fn mark_card(&mut self, slot: Mem) {
        let ([done], dirty) = (self.labels(), i32::from(self.barriers.dirty as i8));
        self.asm.op(Size::Qword, LEA, SCRATCH, slot);
        self.asm.shift(Shift::Shr, Size::Qword, SCRATCH, Some(self.barriers.card_shift));
        self.asm.alu(Alu::Add, Size::Qword, SCRATCH, context_field(offset_of!(Context, cards)));
        if self.barriers.conditional {
            self.asm.alu_immediate(Alu::Cmp, Size::Byte, SCRATCH.at(0), dirty);
            self.asm.jump_if(Cc::EQUAL, done);
        }
        self.asm.store_immediate(Size::Byte, SCRATCH.at(0), dirty);
        self.asm.bind(done);
    }

    pub(super) fn keep_alive(&mut self, node: &Node) {
        self.remember(|this| this.compress_into(SCRATCH, node.inputs[0]));
    }

    pub(super) fn atomic(&mut self, value: Value, access: Access, node: &Node) {
        let (is_reference, size) = (access.kind == Kind::Reference, stored_size(access.kind));
        self.claim(RAX.bit());
        let memory = self.address(access, node);
        let mut put = |register: Reg, input: Value| {
            if is_reference { self.compress_into(register, input) } else { self.copy_into(register, input) }
        };
        put(RAX, node.inputs[node.inputs.len() - 1]);
        match node.op {
            Op::CompareExchange(_) => {
                put(SCRATCH, node.inputs[2]);
                self.asm.op(size, LOCK_CMPXCHG, SCRATCH, memory);
            }
            Op::Swap(_) => self.asm.op(size, XCHG, RAX, memory),
            _ => self.asm.op(size, LOCK_XADD, RAX, memory),
        }
        if is_reference {
            self.remember(|this| this.asm.load(Size::Dword, SCRATCH, RAX));
            self.mark_card(memory);
            self.expand(RAX);
        }
        self.define_in(value, RAX);
    }

    pub(super) fn count(&mut self, address: usize, kind: Kind) {
        self.asm.load_address(SCRATCH, address);
        if kind != Kind::Char {
            return self.asm.alu_immediate(Alu::Add, stored_size(kind), SCRATCH.at(0), 1);
        }
        let [full, done] = self.labels();
        self.asm.alu_immediate(Alu::Add, Size::Word, SCRATCH.at(0), 1);
        self.asm.jump_if(Cc::BELOW, full);
        self.asm.bind(done);
        self.out_of_line(full, done, |this| this.asm.alu_immediate(Alu::Sub, Size::Word, SCRATCH.at(0), 1));
    }

    pub(super) fn note_receiver(&mut self, address: usize, node: &Node) {
        let (class, left, [other, next, take, found]) = (self.read(node.inputs[0]), self.temporary(), self.labels());
        let to_count = offset_of!(Receivers, counts) as i32 - offset_of!(Receivers, classes) as i32;
        self.asm.load_address(SCRATCH, address + offset_of!(Receivers, classes));
        self.asm.alu(Alu::Cmp, Size::Dword, class, SCRATCH.at(0));
        self.asm.jump_if(Cc::NOT_EQUAL, other);
        self.asm.bind(found);
        self.asm.alu_immediate(Alu::Add, Size::Dword, SCRATCH.at(to_count), 1);
        self.out_of_line(take, found, |this| this.asm.store(Size::Dword, SCRATCH.at(0), class));
        self.out_of_line(other, found, |this| {
            this.asm.load_immediate(left, Receivers::CLASSES as i64);
            this.asm.bind(next);
            this.asm.alu(Alu::Cmp, Size::Dword, class, SCRATCH.at(0));
            this.asm.jump_if(Cc::EQUAL, found);
            this.asm.alu_immediate(Alu::Cmp, Size::Dword, SCRATCH.at(0), 0);
            this.asm.jump_if(Cc::EQUAL, take);
            this.asm.alu_immediate(Alu::Add, Size::Qword, SCRATCH, 4);
            this.asm.alu_immediate(Alu::Sub, Size::Dword, left, 1);
            this.asm.jump_if(Cc::NOT_EQUAL, next);
        });
    }

    pub(super) fn note_class(&mut self, address: usize, node: &Node) {
        let (object, class, [differs, done]) = (self.read(node.inputs[0]), self.temporary(), self.labels());
        self.asm.op(Size::Qword, TEST, object, object);
        self.asm.jump_if(Cc::EQUAL, done);
        self.load_class_id(class, object);
        self.asm.load_address(SCRATCH, address);
        self.asm.alu(Alu::Cmp, Size::Dword, class, SCRATCH.at(0));
        self.asm.jump_if(Cc::NOT_EQUAL, differs);
        self.asm.bind(done);
        self.out_of_line(differs, done, |this| {
            let [first] = this.labels();
            this.asm.alu_immediate(Alu::Cmp, Size::Dword, SCRATCH.at(0), 0);
            this.asm.jump_if(Cc::EQUAL, first);
            this.asm.load_immediate(class, MANY.into());
            this.asm.bind(first);
            this.asm.store(Size::Dword, SCRATCH.at(0), class);
        });
    }
}
