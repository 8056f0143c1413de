//! Gives values registers as they are needed, and takes them from the values that are needed furthest ahead.
//!
//! A live value is in its slot of the frame unless it is in a register and *dirty*. So nothing is stored until a call or
//! a shortage demands it, and a rare path pays for its own spills.

use tenure_classfile::descriptor::Kind;
use tenure_engine::compiled::Location;
use tenure_jit::ir::{Graph, Op, Value};

use super::{Generator, size_of_kind};
use crate::asm::{Mem, Operand, RBP, Reg, SCRATCH, Size, THREAD, VECTOR_SCRATCH, XORPS};

/// All but `rsp`, `rbp`, the scratch registers and the thread.
pub const GENERAL: u32 = 0xffff & !(0b11 << 4 | 1 << SCRATCH.0 | 1 << THREAD.0);
pub const VECTOR: u32 = 0xffff_0000 & !(1 << VECTOR_SCRATCH.0);

/// What a C function preserves.
pub const PRESERVED_BY_C: u32 = 1 << 3 | 0b111 << 12;

const NO_REGISTER: u8 = u8::MAX;
const NO_SLOT: u32 = u32::MAX;

pub fn bank_of(kind: Kind) -> u32 {
    if kind.is_float_or_double() { VECTOR } else { GENERAL }
}

pub fn each(set: u32) -> impl Iterator<Item = Reg> {
    let rests = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| Reg(rest.trailing_zeros() as u8))
}

pub fn slot_memory(slot: u32) -> Mem {
    RBP.at(-8 * (slot as i32 + 1))
}

/// What the registers hold at one point.
#[derive(Clone, Copy, Default)]
pub struct Assignment {
    values: [u32; 32],
    pub occupied: u32,
    pub dirty: u32,
    /// An instance that was allocated since the last safepoint. Stores into it need no barrier.
    pub fresh: Option<Value>,
}

impl Assignment {
    pub fn holder(&self, register: Reg) -> Value {
        Value(self.values[usize::from(register.0)])
    }

    pub fn find(&self, value: Value) -> Option<Reg> {
        each(self.occupied).find(|&register| self.holder(register) == value)
    }

    pub fn assign(&mut self, register: Reg, value: Value, is_dirty: bool) {
        self.values[usize::from(register.0)] = value.0;
        self.occupied |= register.bit();
        self.dirty = self.dirty & !register.bit() | u32::from(is_dirty) << register.0;
    }

    pub fn release(&mut self, register: Reg) {
        self.occupied &= !register.bit();
        self.dirty &= !register.bit();
    }

    pub fn is_dirty(&self, register: Reg) -> bool {
        self.dirty & register.bit() != 0
    }
}

#[derive(Clone, Copy, Default)]
pub enum Preference {
    #[default]
    Any,
    Register(Reg),
    /// Whichever register this phi has or prefers.
    Like(Value),
}

pub struct Registers {
    pub current: Assignment,
    /// The registers that the current node is using.
    pub locked: u32,
    pub position: u32,
    /// For each value that is live in the current block, its last use there; the maximum if it lives on.
    pub last_uses: Vec<u32>,
    /// Includes every reference that is live.
    pub references: Vec<Value>,
    pub preferences: Vec<Preference>,
    /// The code needs `rbp` or an aligned stack, even if it has no slots.
    pub needs_frame: bool,
    /// The first slots, which hold the arguments of native methods.
    pub native_words: u32,
    places: Vec<u8>,
    slots: Vec<u32>,
    /// For each slot, the end of the lifetime of its latest value.
    slot_ends: Vec<u32>,
}

impl Registers {
    pub fn new(graph: &Graph, native_words: usize) -> Registers {
        let count = graph.nodes.len();
        Registers {
            current: Assignment::default(),
            locked: 0,
            position: 0,
            last_uses: vec![0; count],
            references: Vec::new(),
            preferences: vec![Preference::Any; count],
            needs_frame: false,
            native_words: native_words as u32,
            places: vec![NO_REGISTER; count],
            slots: vec![NO_SLOT; count],
            slot_ends: vec![u32::MAX; native_words],
        }
    }

    pub fn slot_count(&self) -> u32 {
        self.slot_ends.len() as u32
    }

    pub fn adopt(&mut self, assignment: Assignment) {
        each(self.current.occupied).for_each(|register| self.release(register));
        self.current = assignment;
        each(assignment.occupied).for_each(|register| self.places[assignment.holder(register).index()] = register.0);
    }

    pub fn register_of(&self, value: Value) -> Option<Reg> {
        Some(Reg(self.places[value.index()])).filter(|register| register.0 != NO_REGISTER)
    }

    pub fn assign(&mut self, register: Reg, value: Value, is_dirty: bool) {
        self.current.assign(register, value, is_dirty);
        self.places[value.index()] = register.0;
    }

    pub fn release(&mut self, register: Reg) {
        if self.current.occupied & register.bit() != 0 {
            self.places[self.current.holder(register).index()] = NO_REGISTER;
            self.current.release(register);
        }
    }

    /// Whether the value is needed once the current node has read its inputs.
    pub fn survives(&self, value: Value) -> bool {
        self.last_uses[value.index()] > self.position
    }

    pub fn finish_node(&mut self, value: Value, kind: Kind) {
        self.locked = 0;
        for register in each(self.current.occupied) {
            if self.last_uses[self.current.holder(register).index()] <= self.position + 1 {
                self.release(register);
            }
        }
        self.references.extend((kind == Kind::Reference).then_some(value));
    }

    fn in_frame(&self, value: Value) -> Location {
        Location::Slot(slot_memory(self.slots[value.index()]).displacement)
    }

    pub fn locate(&self, value: Value) -> Location {
        self.register_of(value).map_or_else(|| self.in_frame(value), |register| Location::Register(register.0))
    }

    /// Every copy of every live reference.
    pub fn roots(&self) -> impl Iterator<Item = Location> {
        self.references.iter().filter(|&&value| self.survives(value)).flat_map(|&value| {
            let register = self.register_of(value);
            let is_stored = register.is_none_or(|register| !self.current.is_dirty(register));
            register.map(|it| Location::Register(it.0)).into_iter().chain(is_stored.then(|| self.in_frame(value)))
        })
    }

    pub fn preferred(&self, value: Value) -> Option<Reg> {
        match self.preferences[value.index()] {
            Preference::Register(register) => Some(register),
            Preference::Like(phi) if let Preference::Register(register) = self.preferences[phi.index()] => {
                Some(register)
            }
            _ => None,
        }
    }
}

impl Generator<'_> {
    pub(super) fn slot_of(&mut self, value: Value) -> Mem {
        let (registers, lifetime) = (&mut self.registers, &self.liveness.lifetimes[value.index()]);
        if registers.slots[value.index()] == NO_SLOT {
            let slot = registers.slot_ends.iter().position(|&end| end < lifetime.start).unwrap_or_else(|| {
                registers.slot_ends.push(0);
                registers.slot_ends.len() - 1
            });
            (registers.slot_ends[slot], registers.slots[value.index()]) = (lifetime.end, slot as u32);
        }
        slot_memory(registers.slots[value.index()])
    }

    pub(super) fn size(&self, value: Value) -> Size {
        size_of_kind(self.graph[value].kind)
    }

    /// Makes sure that the register's value is in its slot too.
    pub(super) fn save(&mut self, register: Reg) {
        if self.registers.current.is_dirty(register) {
            let value = self.registers.current.holder(register);
            let slot = self.slot_of(value);
            self.asm.store(self.size(value), slot, register);
            self.registers.current.dirty &= !register.bit();
        }
    }

    /// How far ahead a value is next an input, which may be on the next trip round the loop.
    fn distance_to_use(&self, value: Value) -> u32 {
        let (position, far) = (self.registers.position, u32::MAX / 2);
        let next = self.liveness.next_use(value, position);
        let Some(cycle) = self.order.loop_around(self.block) else { return next.map_or(u32::MAX, |it| it - position) };
        let (start, end) = self.positions_of(cycle);
        let again = || {
            self.liveness.next_use(value, start).filter(|&it| it < end && self.liveness.is_live_in(cycle.header, value))
        };
        match next.filter(|&it| it < end) {
            Some(next) => next - position,
            None => again().map(|it| end - position + it - start).or(next.map(|it| far + it)).unwrap_or(u32::MAX),
        }
    }

    /// A register of the bank for the current node to use.
    fn take(&mut self, bank: u32, preferred: Option<Reg>) -> Reg {
        let (open, current) = (bank & !self.registers.locked, self.registers.current);
        let free = open & !current.occupied;
        let register = preferred.filter(|it| free & it.bit() != 0).or_else(|| each(free).next()).unwrap_or_else(|| {
            let cost = |&register: &Reg| (self.distance_to_use(current.holder(register)), !current.is_dirty(register));
            let victim = each(open).max_by_key(cost).expect("no node uses every register");
            self.save(victim);
            self.registers.release(victim);
            victim
        });
        self.registers.locked |= register.bit();
        register
    }

    pub(super) fn temporary(&mut self) -> Reg {
        self.take(GENERAL, None)
    }

    /// Empties one particular register for the current node, which has not yet taken any but by this function.
    pub(super) fn claim(&mut self, wanted: u32) {
        self.registers.locked |= wanted;
        for register in each(wanted & self.registers.current.occupied) {
            let current = self.registers.current;
            match each(GENERAL & !current.occupied & !self.registers.locked).next() {
                Some(other) => {
                    self.asm.load(Size::Qword, other, register);
                    self.registers.release(register);
                    self.registers.assign(other, current.holder(register), current.is_dirty(register));
                }
                None => {
                    self.save(register);
                    self.registers.release(register);
                }
            }
        }
    }

    /// Copies a value from wherever it is, without changing the flags or the assignment.
    pub(super) fn copy_into(&mut self, to: Reg, value: Value) {
        let size = self.size(value);
        match (self.graph[value].op, self.registers.register_of(value)) {
            (Op::Const(0), _) if to.is_vector() => self.asm.op(Size::Dword, XORPS, to, to),
            (Op::Const(bits), _) if to.is_vector() => {
                let constant = self.constant(u128::from(bits as u64));
                self.asm.load(size, to, constant);
            }
            (Op::Const(bits), _) => {
                self.asm.load_immediate(to, if size == Size::Dword { (bits as u32).into() } else { bits })
            }
            (Op::Object(slot), _) => {
                self.asm.load_address(to, slot.address());
                self.asm.load(size, to, to.at(0));
            }
            (Op::Address(address), _) => self.asm.load_address(to, address.get()),
            (Op::Thread, _) => self.asm.load(size, to, THREAD),
            (_, Some(from)) if from == to => {}
            (_, Some(from)) => self.asm.load(size, to, from),
            (_, None) => {
                let slot = self.slot_of(value);
                self.asm.load(size, to, slot);
            }
        }
    }

    /// The value in a register that the current node must not change.
    pub(super) fn read(&mut self, value: Value) -> Reg {
        if let Some(register) = self.registers.register_of(value) {
            self.registers.locked |= register.bit();
            return register;
        }
        let register = self.take(bank_of(self.graph[value].kind), self.registers.preferred(value));
        self.copy_into(register, value);
        if !self.graph[value].op.is_floating() {
            self.registers.assign(register, value, false);
        }
        register
    }

    /// As [`Generator::read`], but memory will do.
    pub(super) fn operand(&mut self, value: Value) -> Operand {
        let (node, current) = (&self.graph[value], &self.registers.current);
        let has_room = bank_of(node.kind) & !current.occupied & !self.registers.locked != 0;
        match node.op {
            Op::Const(bits) if bank_of(node.kind) == VECTOR => self.constant(u128::from(bits as u64)),
            op if op.is_floating() || self.registers.register_of(value).is_some() => self.read(value).into(),
            _ if has_room && self.liveness.next_use(value, self.registers.position + 1).is_some() => {
                self.read(value).into()
            }
            _ => self.slot_of(value).into(),
        }
    }

    /// The value as an immediate, if it is a constant that fits one.
    pub(super) fn immediate(&self, value: Value) -> Option<i32> {
        self.graph.bits(value).and_then(|bits| i32::try_from(bits).ok())
    }

    fn settle(&mut self, register: Reg, value: Value) -> Reg {
        self.registers.release(register);
        self.registers.assign(register, value, true);
        self.registers.locked |= register.bit();
        // The other inputs of the phi then aim for the same register.
        if let Preference::Like(phi) = self.registers.preferences[value.index()]
            && self.registers.preferred(phi).is_none()
        {
            self.registers.preferences[phi.index()] = Preference::Register(register);
        }
        register
    }

    /// A register for the node's result, which is none of those that it reads.
    pub(super) fn define(&mut self, value: Value) -> Reg {
        let register = self.take(bank_of(self.graph[value].kind), self.registers.preferred(value));
        self.settle(register, value)
    }

    /// The result is in a register that the node has claimed.
    pub(super) fn define_in(&mut self, value: Value, register: Reg) {
        self.settle(register, value);
    }

    /// A register for the result of one instruction, which may be that of an input that is not needed again.
    pub(super) fn define_late(&mut self, value: Value) -> Reg {
        let (registers, bank) = (&self.registers, bank_of(self.graph[value].kind));
        let is_needed =
            |&it: &Reg| registers.current.occupied & it.bit() != 0 && registers.survives(registers.current.holder(it));
        let spent = each(registers.locked & bank).filter(|it| !is_needed(it)).fold(0, |set, it| set | it.bit());
        let free = bank & !registers.current.occupied & !registers.locked;
        match registers.preferred(value).filter(|it| (spent | free) & it.bit() != 0).or_else(|| each(spent).next()) {
            Some(register) => self.settle(register, value),
            None => self.define(value),
        }
    }

    /// A register for the result, which starts with a copy of `input`. The node has read its other operands.
    pub(super) fn define_from(&mut self, value: Value, input: Value) -> Reg {
        if let Some(register) = self.registers.register_of(input) {
            if !self.registers.survives(input) {
                return self.settle(register, value);
            }
            self.registers.locked |= register.bit();
        }
        let register = self.define(value);
        self.copy_into(register, input);
        register
    }
}
