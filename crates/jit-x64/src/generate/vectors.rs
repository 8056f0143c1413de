//! Loops over arrays, with AVX2. Step `n` of a kernel has register `n`, and the reduction the one after the last.

use tenure_classfile::descriptor::Kind;
use tenure_jit::ir::{Binary, Combine, Elements, Kernel, Node, Step, Value};

use super::Generator;
use super::registers::{VECTOR, each};
use crate::asm::*;

const VECTOR_BYTES: usize = 32;
const MOST_STEPS: usize = 14;
const MOST_ARRAYS: usize = 6;

const LOAD: Avx = Avx(2, 1, 0x6f);
const STORE: Avx = Avx(2, 1, 0x7f);

fn combination(combine: Combine, kind: Kind, lane: usize) -> Option<Avx> {
    let width = lane.ilog2() as usize;
    let Combine::Binary(op) = combine else {
        return (lane == 4).then_some(Avx(1, 2, if combine == Combine::Min { 0x39 } else { 0x3d }));
    };
    if kind.is_float_or_double() {
        return Some(Avx(u8::from(kind == Kind::Double), 1, Scalar::of(op) as u8));
    }
    Some(match (op, lane) {
        (Binary::Add, _) => Avx(1, 1, [0xfc, 0xfd, 0xfe, 0xd4][width]),
        (Binary::Sub, _) => Avx(1, 1, 0xf8 + width as u8),
        (Binary::Mul, 2) => Avx(1, 1, 0xd5),
        (Binary::Mul, 4) => Avx(1, 2, 0x40),
        (Binary::And, _) => Avx(1, 1, 0xdb),
        (Binary::Or, _) => Avx(1, 1, 0xeb),
        (Binary::Xor, _) => Avx(1, 1, 0xef),
        _ => return None,
    })
}

/// `vpmovsx` or `vpmovzx`, unless the elements fill their lanes.
fn loading(kind: Kind, lane: usize) -> Avx {
    match [(1, 2), (1, 4), (1, 8), (2, 4), (2, 8), (4, 8)].iter().position(|&sizes| sizes == (kind.size(), lane)) {
        Some(form) => Avx(1, 2, if kind == Kind::Char { 0x30 } else { 0x20 } + form as u8),
        None => LOAD,
    }
}

fn arrays_of(kernel: &Kernel) -> Vec<Elements> {
    let mut arrays = Vec::new();
    for &step in &kernel.steps {
        if let Step::Load(elements) | Step::Store(elements, _) = step
            && !arrays.contains(&elements)
        {
            arrays.push(elements);
        }
    }
    arrays
}

/// How many indices the kernel takes at a time, if AVX2 can run it.
pub fn lanes(kernel: &Kernel) -> Option<usize> {
    let has_instruction = |step: &Step| match *step {
        Step::Combine(combine, kind, ..) => combination(combine, kind, kernel.lane).is_some(),
        Step::Shift(op, ..) => op != Binary::Shr || kernel.lane == 4,
        _ => true,
    };
    let reduces = kernel.reduction.is_none_or(|(combine, _)| combination(combine, Kind::Int, kernel.lane).is_some());
    let fits = kernel.steps.len() <= MOST_STEPS && arrays_of(kernel).len() <= MOST_ARRAYS;
    (fits && reduces && kernel.steps.iter().all(has_instruction)).then_some(VECTOR_BYTES / kernel.lane)
}

fn register_of(step: usize) -> Reg {
    Reg(XMM0.0 + step as u8)
}

impl Generator<'_> {
    fn broadcast_scratch(&mut self, to: Reg, lane: usize) {
        self.asm.load(Size::Qword, to, SCRATCH);
        self.asm.avx(Avx(1, 2, [0x78, 0x79, 0x58, 0x59][lane.ilog2() as usize]), to, XMM0, to);
    }

    pub(super) fn vector_loop(&mut self, value: Value, kernel: &Kernel, node: &Node) {
        for register in each(self.registers.current.occupied & VECTOR) {
            self.save(register);
            self.registers.release(register);
        }
        // These point into the arrays, which is safe because the loop has no safepoint.
        let arrays: Vec<(Elements, Reg)> = arrays_of(kernel).into_iter().map(|it| (it, self.temporary())).collect();
        let (index, end, [again, done]) = (self.temporary(), self.temporary(), self.labels());
        let result = kernel.reduction.map(|_| self.define(value));
        result.inspect(|&result| self.copy_into(result, node.inputs[2]));
        for (register, input) in [(index, 0), (end, 1)] {
            self.copy_into(register, node.inputs[input]);
            self.asm.op(Size::Qword, MOVSXD, register, register);
        }
        self.asm.alu(Alu::Cmp, Size::Qword, index, end);
        self.asm.jump_if(Cc::LESS.negated(), done);
        for &(elements, pointer) in &arrays {
            self.copy_into(pointer, node.inputs[elements.array]);
            if self.immediate(node.inputs[elements.offset]) != Some(0) {
                self.copy_into(SCRATCH, node.inputs[elements.offset]);
                self.asm.op(Size::Qword, MOVSXD, SCRATCH, SCRATCH);
                self.asm.op(Size::Qword, LEA, pointer, pointer.at(0).indexed(SCRATCH, elements.access.scale));
            }
        }
        for (number, &step) in kernel.steps.iter().enumerate() {
            if let Step::Broadcast(input) = step {
                self.copy_into(SCRATCH, node.inputs[input]);
                self.broadcast_scratch(register_of(number), kernel.lane);
            }
        }
        let total = register_of(kernel.steps.len());
        let reduction = kernel.reduction.zip(result).and_then(|((combine, step), result)| {
            // The first value may go into every lane only if it does not matter how often it is combined.
            let is_counted = matches!(combine, Combine::Binary(Binary::Add | Binary::Xor));
            if is_counted {
                self.asm.load_immediate(SCRATCH, 0)
            } else {
                self.asm.load(Size::Qword, SCRATCH, result)
            }
            self.broadcast_scratch(total, kernel.lane);
            Some((combination(combine, Kind::Int, kernel.lane)?, step, result, is_counted))
        });
        self.asm.align(32);
        self.asm.bind(again);
        let place = |wanted: Elements| {
            let pointer = arrays.iter().find(|it| it.0 == wanted).expect("each array has a pointer").1;
            pointer.at(wanted.access.offset).indexed(index, wanted.access.scale)
        };
        kernel
            .steps
            .iter()
            .enumerate()
            .for_each(|(number, &step)| self.vector_step(step, register_of(number), kernel.lane, place));
        reduction.inspect(|&(op, step, ..)| self.asm.avx(op, total, total, register_of(step)));
        self.asm.alu_immediate(Alu::Add, Size::Qword, index, (VECTOR_BYTES / kernel.lane) as i32);
        self.asm.alu(Alu::Cmp, Size::Qword, index, end);
        self.asm.jump_if(Cc::LESS, again);
        if let Some((op, _, result, is_counted)) = reduction {
            self.fold_lanes(op, total, kernel.lane, is_counted.then_some(result));
            self.asm.load(self.size(value), result, total);
        } else {
            self.asm.clear_upper_halves();
        }
        self.asm.bind(done);
    }

    fn vector_step(&mut self, step: Step, to: Reg, lane: usize, place: impl Fn(Elements) -> Mem) {
        match step {
            Step::Broadcast(_) => {}
            Step::Load(elements) => self.asm.avx(loading(elements.access.kind, lane), to, XMM0, place(elements)),
            Step::Store(elements, from) => self.asm.avx(STORE, register_of(from), XMM0, place(elements)),
            Step::Combine(combine, kind, left, right) => {
                let op = combination(combine, kind, lane).expect("the kernel was accepted");
                self.asm.avx(op, to, register_of(left), register_of(right));
            }
            Step::Shift(op, from, distance) => {
                let extension = Reg(if op == Binary::Shl { 6 } else { 2 + 2 * u8::from(op == Binary::Shr) });
                self.asm.avx(Avx(1, 1, 0x72 + u8::from(lane == 8)), extension, to, register_of(from));
                self.asm.byte(distance);
            }
        }
    }

    /// Leaves the combination of all the lanes of `total`, and of `first`, in the lowest.
    fn fold_lanes(&mut self, op: Avx, total: Reg, lane: usize, first: Option<Reg>) {
        // `vperm2i128` exchanges the halves, and `vpshufd` their quadwords and then their doublewords.
        let exchanges = [(Avx(1, 3, 0x46), total, 1), (Avx(1, 1, 0x70), XMM0, 0x4e), (Avx(1, 1, 0x70), XMM0, 0xb1)];
        for (exchange, other, selector) in exchanges.into_iter().take(if lane == 8 { 2 } else { 3 }) {
            self.asm.avx(exchange, VECTOR_SCRATCH, other, total);
            self.asm.byte(selector);
            self.asm.avx(op, total, total, VECTOR_SCRATCH);
        }
        if let Some(first) = first {
            self.asm.clear_upper_halves();
            self.asm.load(Size::Qword, VECTOR_SCRATCH, first);
            self.asm.avx(op, total, total, VECTOR_SCRATCH);
        }
        self.asm.clear_upper_halves();
    }
}
