//! Which registers are live, and what kind of value each holds.
//!
//! One backward analysis gives both. Every read names a kind, and in verified code a register that will be read as a
//! reference holds one on every path. So the live references are an exact stack map, and need no `StackMapTable`.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::{SmallVec, smallvec};
use tenure_classfile::descriptor::Kind;

use super::{Body, Register};

/// No query replays more instructions than this.
const LONGEST_RUN: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// The instruction may yet start over, so its operands are live.
    Before,
    /// It has consumed its operands, and will either write its result or throw.
    During,
}

/// For each register: zero if it is dead, else its kind. The kinds that meet are equal, so `|` joins them.
#[derive(Clone, PartialEq, Eq)]
pub struct Live(SmallVec<[u8; 64]>);

impl Live {
    pub fn kind(&self, register: Register) -> Option<Kind> {
        const KINDS: [Kind; 5] = [Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Reference];
        self.0[usize::from(register)]
            .checked_sub(Kind::Int as u8)
            .and_then(|kind| KINDS.get(usize::from(kind)).copied())
    }

    pub fn iter(&self) -> impl Iterator<Item = (Register, Kind)> {
        (0..self.0.len() as Register).filter_map(|register| Some((register, self.kind(register)?)))
    }

    fn join(&mut self, other: &[u8]) {
        self.0.iter_mut().zip(other).for_each(|(ours, theirs)| *ours |= theirs);
    }
}

/// What is live at the start of each run of instructions. A run is a basic block, or a piece of a long one.
pub struct Liveness {
    /// The first instruction of each run, and then the number of instructions.
    starts: Vec<u32>,
    rows: Vec<u8>,
    registers: usize,
    /// For each instruction and moment that a frame has been found at: [`KNOWN`], and a bit for each live reference.
    /// Only a body with fewer registers than that has them.
    maps: OnceLock<Box<[[AtomicU64; 2]]>>,
}

const KNOWN: u64 = 1 << 63;

impl Liveness {
    pub(super) fn compute(body: &Body) -> Liveness {
        let count = body.insts.len() as u32;
        let mut starts: Vec<u32> = (0..count).step_by(LONGEST_RUN as usize).chain([count]).collect();
        starts.extend(body.catches.iter().flatten().map(|catch| catch.target));
        for (index, inst) in (0..).zip(&body.insts) {
            if inst.op().is_conditional() || !inst.op().falls_through() {
                starts.extend(body.jumps(index).chain([index + 1]));
            }
        }
        starts.sort_unstable();
        starts.dedup();
        let (runs, registers) = (starts.len() - 1, body.registers as usize);
        let mut liveness = Liveness { starts, rows: vec![0; runs * registers], registers, maps: OnceLock::new() };
        let mut is_changed = true;
        while std::mem::take(&mut is_changed) {
            for run in (0..runs).rev() {
                let live = liveness.replay(body, run, liveness.starts[run], Moment::Before);
                let row = &mut liveness.rows[run * registers..][..registers];
                is_changed |= *row != *live.0;
                row.copy_from_slice(&live.0);
            }
        }
        liveness
    }

    pub(super) fn at(&self, body: &Body, index: u32, moment: Moment) -> Live {
        self.replay(body, self.run_of(index), index, moment)
    }

    /// The stack map. Collections and virtual threads ask for the same few again and again.
    #[inline]
    pub(crate) fn for_each_reference(&self, body: &Body, index: u32, moment: Moment, mut visit: impl FnMut(Register)) {
        let work_out = |visit: &mut dyn FnMut(Register)| {
            self.at(body, index, moment).iter().filter(|it| it.1 == Kind::Reference).for_each(|it| visit(it.0));
        };
        if self.registers > KNOWN.ilog2() as usize {
            return work_out(&mut visit);
        }
        let maps = self.maps.get_or_init(|| body.insts.iter().map(|_| Default::default()).collect());
        let place = &maps[index as usize][moment as usize];
        let mut map = place.load(Relaxed);
        if map == 0 {
            work_out(&mut |register| map |= 1 << register);
            place.store(map | KNOWN, Relaxed);
        }
        crate::set_bits(map & !KNOWN).for_each(|register| visit(register as Register));
    }

    fn run_of(&self, index: u32) -> usize {
        self.starts.partition_point(|&start| start <= index) - 1
    }

    fn row(&self, start: u32) -> &[u8] {
        &self.rows[self.run_of(start) * self.registers..][..self.registers]
    }

    /// Works back from the end of `run` to `goal`.
    fn replay(&self, body: &Body, run: usize, goal: u32, moment: Moment) -> Live {
        let end = self.starts[run + 1];
        let mut live = Live(smallvec![0; self.registers]);
        let next = body.insts[end as usize - 1].op().falls_through().then_some(end);
        body.jumps(end - 1).chain(next).for_each(|successor| live.join(self.row(successor)));
        for index in (goal..end).rev() {
            let inst = &body.insts[index as usize];
            if let Some(register) = inst.written() {
                live.0[usize::from(register)] = 0;
            }
            if inst.op().can_throw() {
                let exception = usize::from(body.exception_register);
                let without_handlers = live.0[exception];
                body.catches(index).iter().for_each(|catch| live.join(self.row(catch.target)));
                live.0[exception] = without_handlers;
            }
            if index != goal || moment == Moment::Before {
                inst.for_each_read(|register, kind| live.0[usize::from(register)] = kind as u8);
            }
        }
        live
    }
}
