//! A method's basic blocks, in the order of its bytecode, and its loops as ranges of them.
//!
//! A loop here is no more than a block that something jumps back to, and all the blocks up to the last such jump. The
//! builder copies a loop's tail when it is entered in the middle, which makes any method reducible.

use tenure_engine::form::{Body, Op, Register};

const NO_BLOCK: u32 = u32::MAX;

pub struct Plan {
    /// The first instruction of each block.
    pub starts: Vec<u32>,
    /// For each block, the loop that it heads.
    pub loops: Vec<Option<Box<Span>>>,
    /// For each instruction, the block that it starts.
    numbers: Vec<u32>,
}

pub struct Span {
    /// The block after its last.
    pub end: usize,
    is_written: Vec<bool>,
}

impl Span {
    pub fn writes(&self, register: Register) -> bool {
        self.is_written[usize::from(register)]
    }
}

impl Plan {
    pub fn new(body: &Body) -> Plan {
        let count = body.insts.len() as u32;
        let mut starts = vec![0];
        for (index, inst) in (0..).zip(&body.insts) {
            if inst.op().is_conditional() || !inst.op().falls_through() {
                starts.extend(body.jumps(index).chain([index + 1]).filter(|&start| start < count));
            }
            starts.extend(body.catches(index).iter().map(|catch| catch.target));
        }
        // The handler that releases a synchronized method's monitor is the last two instructions, and has no bytecode.
        let release = body.method.access.is_synchronized().then(|| count.saturating_sub(2).max(1));
        starts.sort_unstable_by_key(|&start| {
            (start > 0, Some(start) == release, body.origins[start as usize].bci, start)
        });
        starts.dedup();
        let mut numbers = vec![NO_BLOCK; count as usize + 1];
        (0..).zip(&starts).for_each(|(number, &start)| numbers[start as usize] = number);
        let mut plan = Plan { loops: starts.iter().map(|_| None).collect(), starts, numbers };
        plan.find_loops(body);
        plan
    }

    /// The block that starts at this instruction.
    pub fn block_at(&self, index: u32) -> Option<usize> {
        Some(self.numbers[index as usize]).filter(|&number| number != NO_BLOCK).map(|number| number as usize)
    }

    pub fn has_loops(&self) -> bool {
        self.loops.iter().any(Option::is_some)
    }

    fn instructions(&self, block: usize) -> impl Iterator<Item = u32> {
        let (start, count) = (self.starts[block], self.numbers.len() as u32 - 1);
        (start..count).take_while(move |&index| index == start || self.block_at(index).is_none())
    }

    fn find_loops(&mut self, body: &Body) {
        let mut ends = vec![0; self.starts.len()];
        for block in 0..ends.len() {
            let last = self.instructions(block).last().unwrap_or(0);
            let next = body.insts[last as usize].op().falls_through().then_some(last + 1);
            for header in
                body.jumps(last).chain(next).filter_map(|target| self.block_at(target)).filter(|&it| it <= block)
            {
                ends[header] = block + 1;
            }
        }
        for header in (0..ends.len()).rev().filter(|&header| ends[header] > 0) {
            let (mut end, mut block) = (ends[header], header);
            let mut is_written = vec![false; body.registers as usize];
            is_written[usize::from(body.exception_register)] = true;
            while block < end {
                if let Some(inner) = &self.loops[block] {
                    is_written.iter_mut().zip(&inner.is_written).for_each(|(ours, theirs)| *ours |= theirs);
                    (end, block) = (end.max(inner.end), inner.end);
                    continue;
                }
                let written =
                    self.instructions(block).map(|index| &body.insts[index as usize]).filter_map(|it| it.written());
                written.for_each(|register| is_written[usize::from(register)] = true);
                block += 1;
            }
            self.loops[header] = Some(Box::new(Span { end, is_written }));
        }
    }
}

/// Whether there is nothing to learn by profiling the method.
pub fn is_trivial(body: &Body) -> bool {
    let is_profiled = |op: Op| {
        op.is_conditional() || matches!(op, Op::Switch | Op::Loop) || (op.has_call_site() && op != Op::CallNative)
    };
    !body.insts.iter().any(|inst| is_profiled(inst.op()))
}
