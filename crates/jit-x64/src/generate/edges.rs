//! Where paths meet: which registers a block starts with, and the moves that each edge needs to agree.

use smallvec::SmallVec;
use tenure_jit::ir::{BlockId, Loop, Op, Value};

use super::Generator;
use super::calls::JAVA_ARGUMENTS;
use super::registers::{Assignment, GENERAL, Preference, VECTOR, bank_of, each};
use crate::asm::{Mem, Operand, RAX, Reg, SCRATCH, Size, VECTOR_SCRATCH};

/// Registers that a loop's header leaves free, for the values of its body.
const SPARE: u32 = 3;

/// With more values than this in registers, a loop is expected to spill some.
const COMFORTABLE: u32 = 7;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Register(Reg),
    Memory(Mem),
}

#[derive(Clone, Copy)]
pub struct Move {
    pub to: Place,
    /// `None` for a constant.
    pub from: Option<Place>,
    pub value: Value,
}

pub type Moves = SmallVec<[Move; 16]>;

impl Generator<'_> {
    pub(super) fn choose_preferences(&mut self) {
        let graph = self.graph;
        for &block in self.order.blocks.iter().rev() {
            for node in graph[block].nodes.iter().rev().map(|&node| &graph[node]) {
                let wanted: &[Reg] = match node.op {
                    Op::Call(_) => &JAVA_ARGUMENTS,
                    Op::Return => &[RAX],
                    _ => continue,
                };
                for (input, &register) in
                    node.inputs.iter().zip(wanted).filter(|(input, _)| bank_of(graph[**input].kind) == GENERAL)
                {
                    self.registers.preferences[input.index()] = Preference::Register(register);
                }
            }
        }
        for &phi in self.order.blocks.iter().rev().flat_map(|&block| &graph[block].phis) {
            for input in graph[phi].inputs.iter().filter(|&&input| input != phi && !graph[input].op.is_floating()) {
                self.registers.preferences[input.index()] = Preference::Like(phi);
            }
        }
    }

    pub(super) fn positions_of(&self, cycle: &Loop) -> (u32, u32) {
        let span = |place: usize| &self.liveness.spans[self.order.blocks[place].index()];
        (span(cycle.range.start).start, span(cycle.range.end - 1).end)
    }

    /// Also completes the forward edges into the block.
    pub(super) fn entry_assignment(&mut self, block: BlockId) -> Assignment {
        let (graph, cycle) = (self.graph, self.order.loop_headed_by(block));
        let forward = &graph[block].predecessors[..if cycle.is_some() { 1 } else { graph[block].predecessors.len() }];
        let busiest = (0..forward.len())
            .max_by(|&one, &other| graph[forward[one]].frequency.total_cmp(&graph[forward[other]].frequency));
        let Some(busiest) = busiest else { return Assignment::default() };
        let model = self.exits[forward[busiest].index()];
        let mut entry = model;
        each(model.occupied)
            .filter(|&it| !self.liveness.is_live_in(block, model.holder(it)))
            .for_each(|it| entry.release(it));
        if forward.iter().any(|from| self.exits[from.index()].fresh != model.fresh) {
            entry.fresh = None;
        }
        match cycle {
            Some(cycle) => self.assign_for_loop(cycle, &model, &mut entry),
            None => self.assign_phis(block, busiest, &model, &mut entry),
        }
        self.entries[block.index()] = entry;
        for &from in forward.iter().filter(|&&from| graph[graph.terminator(from)].op == Op::Jump) {
            self.asm.switch_to(self.section_of(from));
            self.pass_edge(from, block, entry);
        }
        entry
    }

    fn assign_phis(&mut self, block: BlockId, busiest: usize, model: &Assignment, entry: &mut Assignment) {
        let mut homeless = SmallVec::<[Value; 8]>::new();
        for &phi in &self.graph[block].phis {
            match model.find(self.graph[phi].inputs[busiest]).filter(|it| entry.occupied & it.bit() == 0) {
                Some(register) => entry.assign(register, phi, true),
                None => homeless.push(phi),
            }
        }
        let is_used = |&phi: &Value| self.liveness.next_use(phi, 0).is_some();
        for phi in homeless.into_iter().filter(is_used) {
            let free = bank_of(self.graph[phi].kind) & !entry.occupied;
            if let Some(register) =
                self.registers.preferred(phi).filter(|it| free & it.bit() != 0).or(each(free).next())
            {
                entry.assign(register, phi, true);
            }
        }
    }

    /// Registers go to the values that the loop uses first, up to its first call.
    fn assign_for_loop(&mut self, cycle: &Loop, model: &Assignment, entry: &mut Assignment) {
        let (graph, header, (start, end)) = (self.graph, cycle.header, self.positions_of(cycle));
        let common =
            self.order.blocks_of(cycle).iter().filter(|&&it| graph[it].frequency > graph[header].frequency * 0.3);
        let call =
            common.flat_map(|&it| &graph[it].nodes).find(|&&node| super::calls::clobbers_registers(graph[node].op));
        let horizon = call.map_or(end, |call| self.liveness.lifetimes[call.index()].start + 1);
        let values = graph[header].phis.iter().copied().chain(self.liveness.live_in(header));
        let used =
            values.filter_map(|value| Some((self.liveness.next_use(value, start).filter(|&it| it < horizon)?, value)));
        let mut wanted: SmallVec<[(u32, Value); 24]> = used.collect();
        wanted.sort_unstable_by_key(|&(first_use, value)| (graph[value].block != header, first_use));
        let before = std::mem::take(entry);
        for bank in [GENERAL, VECTOR] {
            let in_bank = wanted.iter().map(|it| it.1).filter(|&value| bank_of(graph[value].kind) == bank);
            let chosen: SmallVec<[Value; 16]> = in_bank.take((bank.count_ones() - SPARE) as usize).collect();
            let idle = each(before.occupied & bank)
                .filter(|&it| !chosen.contains(&before.holder(it)))
                .fold(0, |set, it| set | it.bit());
            let is_roomy =
                call.is_none() && cycle.is_innermost && chosen.len() as u32 + idle.count_ones() <= COMFORTABLE;
            let is_phi = |value: Value| graph[value].block == header;
            for register in each(before.occupied & bank & if is_roomy { !0 } else { !idle }) {
                entry.assign(register, before.holder(register), is_roomy && before.is_dirty(register));
            }
            let source = |value: Value| model.find(if is_phi(value) { graph[value].inputs[0] } else { value });
            for keeps_register in [true, false] {
                for &value in &chosen {
                    let free = bank & !entry.occupied;
                    let register = if keeps_register {
                        source(value).filter(|it| free & it.bit() != 0)
                    } else {
                        each(free).last()
                    };
                    if let Some(register) = register.filter(|_| entry.find(value).is_none()) {
                        entry.assign(register, value, is_phi(value));
                    }
                }
            }
        }
        for register in each(entry.occupied) {
            self.registers.preferences[entry.holder(register).index()] = Preference::Register(register);
        }
    }

    pub(super) fn place_in(&mut self, assignment: &Assignment, value: Value) -> Option<Place> {
        let is_placed = !self.graph[value].op.is_floating();
        is_placed.then(|| assignment.find(value).map_or_else(|| Place::Memory(self.slot_of(value)), Place::Register))
    }

    /// Ends `from`, in the current section, with the moves that lead to `entry` and a jump.
    pub(super) fn pass_edge(&mut self, from: BlockId, to: BlockId, entry: Assignment) {
        let (graph, exit, mut moves) = (self.graph, self.exits[from.index()], Moves::new());
        let place = graph.predecessor_index(from, to);
        for &phi in &graph[to].phis {
            let value = graph[phi].inputs[place];
            let from = self.place_in(&exit, value);
            moves.extend(self.place_in(&entry, phi).map(|to| Move { to, from, value }));
        }
        let is_phi = |value: Value| graph[value].block == to && graph[value].op == Op::Phi;
        for (register, value) in each(entry.occupied).map(|it| (it, entry.holder(it))).filter(|it| !is_phi(it.1)) {
            moves.push(Move { to: Place::Register(register), from: self.place_in(&exit, value), value });
        }
        for (register, value) in each(exit.dirty).map(|it| (it, exit.holder(it))) {
            if self.liveness.is_live_in(to, value) && entry.find(value).is_none_or(|it| !entry.is_dirty(it)) {
                moves.push(Move {
                    to: Place::Memory(self.slot_of(value)),
                    from: Some(Place::Register(register)),
                    value,
                });
            }
        }
        self.move_all(moves);
        self.asm.jump(self.labels[to.index()]);
    }

    /// Makes the moves as if at once.
    pub(super) fn move_all(&mut self, mut moves: Moves) {
        moves.retain(|it| it.from != Some(it.to));
        while !moves.is_empty() {
            match moves.iter().position(|one| moves.iter().all(|other| other.from != Some(one.to))) {
                Some(ready) => self.move_one(moves.swap_remove(ready)),
                // Only cycles are left, and putting one value aside opens one.
                None => {
                    let (blocked, aside) = (Some(moves[0].to), Place::Register(VECTOR_SCRATCH));
                    for (index, waiting) in moves.iter_mut().filter(|it| it.from == blocked).enumerate() {
                        if index == 0 {
                            self.move_one(Move { to: aside, ..*waiting });
                        }
                        waiting.from = Some(aside);
                    }
                }
            }
        }
    }

    pub(super) fn move_one(&mut self, Move { to, from, value }: Move) {
        let size = self.size(value);
        match (to, from, self.immediate(value)) {
            (Place::Register(to), None, _) => self.copy_into(to, value),
            (Place::Register(to), Some(from), _) => self.asm.load(size, to, from),
            (Place::Memory(to), Some(Place::Register(from)), _) => self.asm.store(size, to, from),
            (Place::Memory(to), None, Some(immediate)) => self.asm.store_immediate(Size::Qword, to, immediate),
            (Place::Memory(to), ..) => {
                self.move_one(Move { to: Place::Register(SCRATCH), from, value });
                self.asm.store(size, to, SCRATCH);
            }
        }
    }
}

impl From<Place> for Operand {
    fn from(place: Place) -> Operand {
        match place {
            Place::Register(register) => register.into(),
            Place::Memory(memory) => memory.into(),
        }
    }
}
