//! The fast paths of allocation, monitors, polls and interface calls.

use std::mem::offset_of;

use tenure_engine::compiled::{LEAST_SHARED_BOX, Resume};
use tenure_heap::Mutator;
use tenure_heap::header::{self, ARRAY_DATA_OFFSET, ARRAY_LENGTH_OFFSET};
use tenure_jit::helpers;
use tenure_jit::ir::{Node, Value};
use tenure_runtime::class::rows::{InterfaceEntry, Row};
use tenure_runtime::thread::lock_stack::{LockStack, RECURSIVE};
use tenure_runtime::thread::monitor::{CONTENDED, FENCED, LOCKED};
use tenure_runtime::{Class, Field, Method, Thread};

use super::calls::Argument;
use super::{Generator, thread_field};
use crate::asm::*;

/// What an array needs besides its class: a length of one sort or the other, and perhaps the id of another class.
#[derive(Default)]
struct Sizing {
    fixed: Option<i32>,
    length: Option<Reg>,
    id: Option<Reg>,
}

fn lock_stack_field(offset: usize) -> Mem {
    thread_field(offset_of!(Thread, lock_stack) + offset)
}

impl Generator<'_> {
    pub(super) fn poll(&mut self, node: &Node) {
        let [wanted, done] = self.labels();
        self.asm.alu_immediate(Alu::Cmp, Size::Dword, thread_field(Mutator::POLL_OFFSET), 0);
        self.asm.jump_if(Cc::NOT_EQUAL, wanted);
        self.asm.bind(done);
        self.out_of_line(wanted, done, |this| this.call_helper(helpers::poll, &[], node, Resume::Again));
    }

    /// A second input is the id of the array's class, which `class` then only stands in for.
    pub(super) fn allocate(&mut self, value: Value, class: &'static Class, node: &Node) {
        let fixed = node
            .inputs
            .first()
            .and_then(|&length| self.immediate(length))
            .filter(|length| (0..1 << 20).contains(length));
        let length = node.inputs.first().filter(|_| fixed.is_none()).map(|&length| self.read(length));
        let id = node.inputs.get(1).map(|&id| self.read(id));
        let object = self.define(value);
        self.claim_memory(object, class, Sizing { fixed, length, id }, node);
        self.registers.current.fresh = node.inputs.is_empty().then_some(value);
    }

    pub(super) fn make_box(&mut self, value: Value, field: &'static Field, node: &Node) {
        let (number, object, [shared, done]) = (self.read(node.inputs[0]), self.define(value), self.labels());
        let size = self.size(node.inputs[0]);
        self.asm.op(size, LEA, SCRATCH, number.at(-LEAST_SHARED_BOX));
        self.asm.alu_immediate(
            Alu::Cmp,
            size,
            SCRATCH,
            self.immediate(node.inputs[2]).expect("the cache is a constant"),
        );
        self.asm.jump_if(Cc::BELOW, shared);
        self.claim_memory(object, field.class(), Sizing::default(), node);
        self.asm.store(size, object.at(field.offset as i32), number);
        self.asm.jump(done);
        self.asm.bind(shared);
        self.copy_into(object, node.inputs[1]);
        self.asm.load(Size::Dword, object, object.at(ARRAY_DATA_OFFSET as i32).indexed(SCRATCH, 2));
        self.expand(object);
        self.asm.bind(done);
    }

    fn claim_memory(&mut self, object: Reg, class: &'static Class, Sizing { fixed, length, id }: Sizing, node: &Node) {
        let (encoding, element) = (self.barriers.encoding, class.component().map_or(0, |it| it.kind().size()));
        let id = id.map_or(Argument::Number(class.id.get() as i32), Argument::Register);
        let ([full, done], top) = (self.labels(), thread_field(Mutator::TOP_OFFSET));
        self.asm.load(Size::Qword, object, top);
        if let Some(length) = length {
            // A negative length is a huge one here, and so goes the slow way.
            let end =
                object.at((ARRAY_DATA_OFFSET + encoding.alignment() - 1) as i32).indexed(length, element.ilog2() as u8);
            self.asm.op(Size::Qword, LEA, SCRATCH, end);
            self.asm.alu_immediate(Alu::And, Size::Qword, SCRATCH, -(encoding.alignment() as i32));
        } else {
            let bytes = fixed.map_or_else(
                || tenure_runtime::vm().heap.instance_size(class.id),
                |it| ARRAY_DATA_OFFSET + it as usize * element,
            );
            self.asm.op(Size::Qword, LEA, SCRATCH, object.at(encoding.align(bytes) as i32));
        }
        self.asm.alu(Alu::Cmp, Size::Qword, SCRATCH, thread_field(Mutator::LIMIT_OFFSET));
        self.asm.jump_if(Cc::ABOVE, full);
        self.asm.store(Size::Qword, top, SCRATCH);
        // The memory is zero, and so is the lower half of a new header.
        if let Argument::Register(id) = id {
            self.asm.multiply_immediate(Size::Dword, SCRATCH, id, 1 << (header::SHAPE_SHIFT - 32));
            self.asm.store(Size::Dword, object.at(4), SCRATCH);
        } else {
            self.asm.store_immediate(Size::Dword, object.at(4), (header::new(class.id) >> 32) as i32);
        }
        length.inspect(|&length| self.asm.store(Size::Dword, object.at(ARRAY_LENGTH_OFFSET as i32), length));
        fixed.inspect(|&length| self.asm.store_immediate(Size::Dword, object.at(ARRAY_LENGTH_OFFSET as i32), length));
        self.asm.bind(done);
        self.out_of_line(full, done, |this| {
            match length.map(Argument::Register).or(fixed.map(Argument::Number)) {
                Some(length) => this.call_helper(helpers::new_array, &[id, length], node, Resume::Again),
                None => this.call_helper(helpers::new_instance, &[id], node, Resume::Again),
            }
            this.load_reply(object);
        });
    }

    /// The object, and the top of the lock stack.
    fn begin_locking(&mut self, node: &Node) -> (Reg, Reg) {
        let (object, top) = (self.read(node.inputs[0]), self.temporary());
        self.asm.load(Size::Qword, top, lock_stack_field(offset_of!(LockStack, top)));
        (object, top)
    }

    pub(super) fn lock(&mut self, node: &Node) {
        self.claim(RAX.bit());
        let ((object, top), [held, pushed, slow, done]) = (self.begin_locking(node), self.labels());
        self.asm.alu(Alu::Cmp, Size::Qword, top, lock_stack_field(offset_of!(LockStack, limit)));
        self.asm.jump_if(Cc::EQUAL, slow);
        self.asm.extend_byte(false, RAX, object.at(0));
        self.asm.test_byte(RAX, LOCKED as u8);
        self.asm.jump_if(Cc::NOT_EQUAL, held);
        self.asm.op(Size::Dword, LEA, SCRATCH, RAX.at(LOCKED as i32));
        self.asm.op(Size::Dword, LOCK_CMPXCHG_BYTE, SCRATCH, object.at(0));
        self.asm.jump_if(Cc::NOT_EQUAL, slow);
        self.asm.store(Size::Qword, top.at(0), object);
        self.asm.bind(pushed);
        self.asm.alu_immediate(Alu::Add, Size::Qword, top, 8);
        self.asm.store(Size::Qword, lock_stack_field(offset_of!(LockStack, top)), top);
        self.asm.bind(done);
        self.out_of_line(held, pushed, |this| {
            this.asm.load(Size::Qword, SCRATCH, top.at(-8));
            this.asm.alu_immediate(Alu::Or, Size::Qword, SCRATCH, RECURSIVE as i32);
            this.asm.op(Size::Qword, LEA, RAX, object.at(RECURSIVE as i32));
            this.asm.alu(Alu::Cmp, Size::Qword, SCRATCH, RAX);
            this.asm.jump_if(Cc::NOT_EQUAL, slow);
            this.asm.store(Size::Qword, top.at(0), RAX);
        });
        self.out_of_line(slow, done, |this| {
            this.call_helper(helpers::lock, &[Argument::Register(object)], node, Resume::WithReply)
        });
    }

    fn pop_lock(&mut self, top: Reg) {
        self.asm.alu_immediate(Alu::Sub, Size::Qword, top, 8);
        self.asm.store(Size::Qword, lock_stack_field(offset_of!(LockStack, top)), top);
    }

    pub(super) fn unlock(&mut self, node: &Node) {
        let ((object, top), [differs, fenced, slow, done]) = (self.begin_locking(node), self.labels());
        self.asm.alu(Alu::Cmp, Size::Qword, object, top.at(-8));
        self.asm.jump_if(Cc::NOT_EQUAL, differs);
        self.pop_lock(top);
        self.asm.alu_immediate(Alu::Sub, Size::Byte, object.at(0), LOCKED as i32);
        if self.cpu.releases_plainly {
            self.asm.test_byte(object.at(1), (FENCED >> 8) as u8);
            self.asm.jump_if(Cc::NOT_EQUAL, fenced);
        } else {
            self.asm.jump(fenced);
        }
        self.asm.bind(done);
        self.out_of_line(fenced, done, |this| {
            this.asm.fence();
            this.asm.test_byte(object.at(1), (CONTENDED >> 8) as u8);
            this.asm.jump_if(Cc::EQUAL, done);
            this.call_helper(helpers::wake_contender, &[Argument::Register(object)], node, Resume::WithReply);
        });
        self.out_of_line(differs, done, |this| {
            this.asm.op(Size::Qword, LEA, SCRATCH, object.at(RECURSIVE as i32));
            this.asm.alu(Alu::Cmp, Size::Qword, SCRATCH, top.at(-8));
            this.asm.jump_if(Cc::NOT_EQUAL, slow);
            this.pop_lock(top);
        });
        self.out_of_line(slow, done, |this| {
            this.call_helper(helpers::unlock, &[Argument::Register(object)], node, Resume::WithReply)
        });
    }

    pub(super) fn mirror(&mut self, value: Value, node: &Node) {
        let result = self.define(value);
        self.copy_into(SCRATCH, node.inputs[0]);
        self.find_row();
        self.asm.load(Size::Qword, result, SCRATCH.at(offset_of!(Row, class) as i32));
        self.asm.load(Size::Qword, result, result.at(Class::MIRROR_OFFSET as i32));
        self.asm.load(Size::Qword, result, result.at(0));
    }

    pub(super) fn interface_method(&mut self, value: Value, resolved: &'static Method, node: &Node) {
        let (class, method, [slow, done]) = (self.read(node.inputs[0]), self.define(value), self.labels());
        self.asm.load(Size::Dword, SCRATCH, class);
        self.find_row();
        self.find_interface(resolved.class(), method, slow);
        self.asm.load(Size::Qword, method, method.at(offset_of!(InterfaceEntry, methods) as i32));
        self.asm.load(Size::Qword, method, method.at(8 * resolved.table_index().unwrap_or(0) as i32));
        self.asm.op(Size::Qword, TEST, method, method);
        self.asm.jump_if(Cc::EQUAL, slow);
        self.asm.bind(done);
        self.out_of_line(slow, done, |this| {
            let arguments = [Argument::Register(class), Argument::Method(resolved)];
            this.call_helper(helpers::select, &arguments, node, Resume::Again);
            this.load_reply(method);
        });
    }
}
