//! Finds a method's basic blocks, and hands the reachable ones to the decoder, lowest first.
//!
//! A block is decoded once for each set of return addresses that it can be reached with. Inside each copy of a
//! subroutine `ret` is then a plain jump, and every register has one kind at each instruction.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use tenure_classfile::Code;

use super::emit::{Emitter, Label, Operand, Source};

const STARTS_BLOCK: u8 = 1;
const HEADS_LOOP: u8 = 2;

/// The locals that hold return addresses, oldest first, and the addresses.
pub(super) type Returns = Vec<(u16, u32)>;

#[derive(Clone, Default)]
pub(super) struct Block {
    pub pc: u32,
    pub stack: Vec<Operand>,
    pub returns: Returns,
    pub locks: u8,
}

pub(super) struct Flow {
    marks: Vec<u8>,
    /// By pc, and by the return addresses in locals and on the stack.
    labels: FxHashMap<(u32, Returns), Label>,
    pending: BinaryHeap<Reverse<(u32, Label)>>,
    blocks: FxHashMap<Label, Block>,
}

impl Flow {
    /// `visit` sees each instruction, reachable or not.
    pub fn new(code: &Code<'_>, mut visit: impl FnMut(&tenure_classfile::bytecode::Instruction<'_>)) -> Flow {
        let mut marks = vec![0; code.bytes.len() + 1];
        for instruction in code.instructions() {
            visit(&instruction);
            for target in instruction.targets() {
                marks[target as usize] |=
                    if target <= instruction.pc { STARTS_BLOCK | HEADS_LOOP } else { STARTS_BLOCK };
            }
        }
        for pc in code.handlers().flat_map(|handler| [handler.start, handler.end, handler.target]) {
            marks[usize::from(pc)] |= STARTS_BLOCK;
        }
        Flow { marks, labels: FxHashMap::default(), pending: BinaryHeap::new(), blocks: FxHashMap::default() }
    }

    pub fn starts_block(&self, pc: u32) -> bool {
        self.marks[pc as usize] & STARTS_BLOCK != 0
    }

    pub fn heads_loop(&self, pc: u32) -> bool {
        self.marks[pc as usize] & HEADS_LOOP != 0
    }

    /// The label of the block at `pc`, which is entered with a settled `stack`.
    pub fn label(&mut self, out: &mut Emitter, pc: u32, stack: Vec<Operand>, returns: &Returns) -> Label {
        let on_stack = stack.iter().filter_map(|value| match value.source {
            Source::ReturnTo(address) => Some((u16::MAX, address)),
            _ => None,
        });
        let key = (pc, returns.iter().copied().chain(on_stack).collect());
        *self.labels.entry(key).or_insert_with(|| {
            let label = out.new_label();
            self.pending.push(Reverse((pc, label)));
            self.blocks.insert(label, Block { pc, stack, returns: returns.clone(), locks: out.locks });
            label
        })
    }

    /// A block that has a label and no code yet.
    pub fn next(&mut self, out: &Emitter) -> Option<(Label, Block)> {
        let mut labels = std::iter::from_fn(|| self.pending.pop()).map(|Reverse((_, label))| label);
        let label = labels.find(|&label| !out.is_bound(label))?;
        Some((label, self.blocks.remove(&label)?))
    }
}
