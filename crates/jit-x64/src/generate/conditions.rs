//! Comparisons, type tests and branches.

use std::mem::offset_of;

use tenure_engine::Context;
use tenure_heap::header::SHAPE_SHIFT;
use tenure_jit::ir::{Condition, Node, Null, Relation, TypeTest, Value};
use tenure_runtime::class::SubtypeTest;
use tenure_runtime::class::rows::{InterfaceEntry, NO_CLASS, Row};
use tenure_runtime::{Class, class::rows};

use super::registers::{VECTOR, bank_of};
use super::{DATA, Generator, context_field};
use crate::asm::*;

/// What the flags say after a comparison.
#[derive(Clone, Copy)]
enum Outcome {
    When(Cc),
    /// The operands are floats, and are equal (`true`) or are not.
    FloatEquality(bool),
}

fn integer_code(relation: Relation) -> Cc {
    let codes = [
        (Relation::EQUAL, Cc::EQUAL),
        (Relation::LESS, Cc::LESS),
        (Relation::GREATER, Cc::GREATER),
        (Relation::BELOW, Cc::BELOW),
        (Relation::ABOVE, Cc::ABOVE),
    ];
    let both = codes.into_iter().flat_map(|(relation, code)| [(relation, code), (relation.negated(), code.negated())]);
    let mut found = both.filter(|it| it.0.and(Relation::ORDERED) == relation.and(Relation::ORDERED));
    found.next().expect("the compiler compares only as an instruction can").1
}

/// The outcome, and whether the operands must be exchanged. An unordered comparison sets every flag.
fn float_outcome(relation: Relation) -> (Outcome, bool) {
    let is_unordered = relation.includes(Relation::UNORDERED);
    let (code, is_exchanged) = match if is_unordered { relation.negated() } else { relation } {
        Relation::EQUAL => return (Outcome::FloatEquality(!is_unordered), false),
        Relation::NOT_EQUAL => (Cc::NOT_EQUAL, false),
        Relation::GREATER => (Cc::ABOVE, false),
        Relation::LESS => (Cc::ABOVE, true),
        Relation::AT_LEAST => (Cc::BELOW.negated(), false),
        Relation::AT_MOST => (Cc::BELOW.negated(), true),
        _ => (Cc::PARITY.negated(), false),
    };
    (Outcome::When(if is_unordered { code.negated() } else { code }), is_exchanged)
}

impl Generator<'_> {
    fn compare(&mut self, relation: Relation, mut left: Value, mut right: Value) -> Outcome {
        let size = self.size(left);
        if bank_of(self.graph[left].kind) == VECTOR {
            let (outcome, is_exchanged) = float_outcome(relation);
            if is_exchanged {
                (left, right) = (right, left);
            }
            let (left, right) = (self.read(left), self.operand(right));
            self.asm.compare_floats(size, left, right);
            return outcome;
        }
        match self.immediate(right).map(|immediate| (immediate, self.operand(left))) {
            Some((0, Operand::Reg(register))) => self.asm.op(size, TEST, register, register),
            Some((immediate, operand)) => self.asm.alu_immediate(Alu::Cmp, size, operand, immediate),
            None => {
                let (left, right) = (self.read(left), self.operand(right));
                self.asm.alu(Alu::Cmp, size, left, right);
            }
        }
        Outcome::When(integer_code(relation))
    }

    pub(super) fn jump_when(&mut self, condition: Condition, node: &Node, target: Label) {
        let [otherwise] = self.labels();
        match condition {
            Condition::Type(test) => self.test_type(test, node, target, otherwise),
            Condition::Compare(relation) => match self.compare(relation, node.inputs[0], node.inputs[1]) {
                Outcome::When(code) => return self.asm.jump_if(code, target),
                Outcome::FloatEquality(is_equal) => {
                    self.asm.jump_if(Cc::PARITY, if is_equal { otherwise } else { target });
                    self.asm.jump_if(if is_equal { Cc::EQUAL } else { Cc::NOT_EQUAL }, target);
                }
            },
        }
        self.asm.bind(otherwise);
    }

    pub(super) fn branch(&mut self, condition: Condition, node: &Node) {
        let [mut taken, mut other] = [0, 1].map(|way| self.graph[self.block].successors[way]);
        let is_reversed = self.section_of(taken) == self.section_of(self.block) + 1;
        if is_reversed {
            (taken, other) = (other, taken);
        }
        self.jump_when(if is_reversed { condition.negated() } else { condition }, node, self.labels[taken.index()]);
        self.asm.jump(self.labels[other.index()]);
    }

    pub(super) fn table(&mut self, table: u32, node: &Node) {
        let (index, target, [entries]) = (self.read(node.inputs[0]), self.temporary(), self.labels());
        // Each entry is a distance from its own end.
        self.asm.op(Size::Qword, LEA, SCRATCH, Operand::At(entries));
        self.asm.op(Size::Qword, MOVSXD, target, SCRATCH.at(0).indexed(index, 2));
        self.asm.op(Size::Qword, LEA, SCRATCH, SCRATCH.at(4).indexed(index, 2));
        self.asm.alu(Alu::Add, Size::Qword, target, SCRATCH);
        self.asm.jump_indirect(target);
        let section = self.asm.switch_to(DATA);
        self.asm.align(4);
        self.asm.bind(entries);
        for &way in &self.graph.tables[table as usize] {
            self.asm.relative(self.labels[self.graph[self.block].successors[way as usize].index()]);
        }
        self.asm.switch_to(section);
    }

    pub(super) fn test(&mut self, value: Value, condition: Condition, node: &Node) {
        if let Condition::Compare(relation) = condition
            && bank_of(self.graph[node.inputs[0]].kind) != VECTOR
            && let Outcome::When(code) = self.compare(relation, node.inputs[0], node.inputs[1])
        {
            let result = self.define_late(value);
            return self.asm.set(code, result);
        }
        let (result, [done]) = (self.define(value), self.labels());
        self.asm.load_immediate(result, 1);
        self.jump_when(condition, node, done);
        self.asm.load_immediate(result, 0);
        self.asm.bind(done);
    }

    pub(super) fn select(&mut self, value: Value, relation: Relation, node: &Node) {
        let Outcome::When(mut code) = self.compare(relation, node.inputs[0], node.inputs[1]) else {
            unreachable!("a selection does not test floats for equality")
        };
        let (mut then, mut otherwise) = (node.inputs[2], node.inputs[3]);
        if self.registers.register_of(then).is_some() && !self.registers.survives(then) {
            (then, otherwise, code) = (otherwise, then, code.negated());
        }
        let (operand, result) = (self.operand(then), self.define_from(value, otherwise));
        self.asm.move_if(code, self.size(value), result, operand);
    }

    pub(super) fn order_of(&mut self, value: Value, unordered: i8, node: &Node) {
        let (result, [done]) = (self.define(value), self.labels());
        let is_float = bank_of(self.graph[node.inputs[0]].kind) == VECTOR;
        self.compare(Relation::GREATER, node.inputs[0], node.inputs[1]);
        if is_float {
            self.asm.load_immediate(result, (i32::from(unordered) as u32).into());
            self.asm.jump_if(Cc::PARITY, done);
        }
        self.asm.set(if is_float { Cc::ABOVE } else { Cc::GREATER }, result);
        self.asm.set(if is_float { Cc::BELOW } else { Cc::LESS }, SCRATCH);
        self.asm.alu(Alu::Sub, Size::Dword, result, SCRATCH);
        self.asm.bind(done);
    }

    pub(super) fn load_class_id(&mut self, to: Reg, object: Reg) {
        self.asm.load(Size::Dword, to, object.at(4));
        self.asm.shift(Shift::Shr, Size::Dword, to, Some(SHAPE_SHIFT as u8 - 32));
    }

    /// From a class id in the scratch register to the address of its row.
    pub(super) fn find_row(&mut self) {
        self.asm.shift(Shift::Shl, Size::Dword, SCRATCH, Some(size_of::<rows::Row>().ilog2() as u8));
        self.asm.alu(Alu::Add, Size::Qword, SCRATCH, context_field(offset_of!(Context, rows)));
    }

    /// Searches the interfaces of the row in the scratch register, and leaves the address of the one found in `entry`.
    pub(super) fn find_interface(&mut self, interface: &Class, entry: Reg, missing: Label) {
        let (id, scale) = (interface.id.get() as i32, Some(size_of::<InterfaceEntry>().ilog2() as u8));
        let [table, mask] =
            [offset_of!(Row, interfaces), offset_of!(Row, interface_mask)].map(|it| SCRATCH.at(it as i32));
        let ([probe, differs], found) = (self.labels(), entry.at(offset_of!(InterfaceEntry, id) as i32));
        self.asm.load_immediate(entry, id.into());
        self.asm.bind(probe);
        self.asm.alu(Alu::And, Size::Dword, entry, mask);
        self.asm.shift(Shift::Shl, Size::Dword, entry, scale);
        self.asm.alu(Alu::Add, Size::Qword, entry, table);
        self.asm.alu_immediate(Alu::Cmp, Size::Dword, found, id);
        self.asm.jump_if(Cc::NOT_EQUAL, differs);
        self.out_of_line(differs, probe, |this| {
            this.asm.alu_immediate(Alu::Cmp, Size::Dword, found, NO_CLASS as i32);
            this.asm.jump_if(Cc::EQUAL, missing);
            this.asm.alu(Alu::Sub, Size::Qword, entry, table);
            this.asm.shift(Shift::Shr, Size::Dword, entry, scale);
            this.asm.alu_immediate(Alu::Add, Size::Dword, entry, 1);
        });
    }

    /// Jumps to `target` if the test holds. Otherwise it falls through, or jumps to `otherwise`.
    fn test_type(&mut self, test: TypeTest, node: &Node, target: Label, otherwise: Label) {
        let (passes, fails) = if test.is_negated { (otherwise, target) } else { (target, otherwise) };
        let method = if test.is_exact { SubtypeTest::Exact } else { test.class.subtype_test() };
        let (object, id) = (self.read(node.inputs[0]), test.class.id.get() as i32);
        let spare = matches!(method, SubtypeTest::Interface | SubtypeTest::Search).then(|| self.temporary());
        match test.null {
            Null::Impossible => {}
            Null::Faults => self.may_fault(node),
            Null::Passes | Null::Fails => {
                self.asm.op(Size::Qword, TEST, object, object);
                self.asm.jump_if(Cc::EQUAL, if test.null == Null::Passes { passes } else { fails });
            }
        }
        self.load_class_id(SCRATCH, object);
        match (method, spare) {
            (SubtypeTest::Always, _) => return self.asm.jump(passes),
            (SubtypeTest::Display(level), _) => {
                self.find_row();
                self.asm.alu_immediate(
                    Alu::Cmp,
                    Size::Dword,
                    SCRATCH.at((offset_of!(Row, display) + 4 * usize::from(level)) as i32),
                    id,
                );
            }
            (SubtypeTest::Interface, Some(entry)) => {
                self.find_row();
                self.find_interface(test.class, entry, fails);
                return self.asm.jump(passes);
            }
            (_, Some(class)) => {
                let [search] = self.labels();
                self.asm.alu_immediate(Alu::Cmp, Size::Dword, SCRATCH, id);
                self.asm.jump_if(Cc::NOT_EQUAL, search);
                self.out_of_line(search, fails, |this| {
                    this.asm.load(Size::Dword, class, SCRATCH);
                    this.asm.load_immediate(SCRATCH, id.into());
                    this.call_c_preserving(tenure_jit::leaves::is_subtype as _, class);
                    this.asm.op(Size::Dword, TEST, SCRATCH, SCRATCH);
                    this.asm.jump_if(Cc::NOT_EQUAL, passes);
                });
                return self.asm.jump(passes);
            }
            _ => self.asm.alu_immediate(Alu::Cmp, Size::Dword, SCRATCH, id),
        }
        self.asm.jump_if(if test.is_negated { Cc::NOT_EQUAL } else { Cc::EQUAL }, target);
    }
}
