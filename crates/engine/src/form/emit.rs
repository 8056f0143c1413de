//! Appends instructions, and models the operand stack so that most loads, stores and constants need none.
//!
//! Stack position `p` has a home register. A value there may instead be a constant, a local, or the home of a lower
//! position whose own value is at home. Between basic blocks every value is at home.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU8, AtomicU32};

use tenure_classfile::descriptor::Kind;
use tenure_runtime::Method;
use tenure_runtime::resolve::Invoke;

use super::{Argument, Body, CallSite, Case, Catch, EAGER_ARGUMENTS, Inst, Op, Origin, Register, Switch};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Register(Register),
    Int(i32),
    /// What `jsr` pushes. It exists only while decoding.
    ReturnTo(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Operand {
    pub kind: Kind,
    pub source: Source,
}

/// Names a place in the code before its index is known.
pub(super) type Label = u32;

pub(super) struct Emitter {
    insts: Vec<Inst>,
    origins: Vec<Origin>,
    sites: Vec<(u32, u16, Option<Invoke>)>,
    arguments: Vec<Argument>,
    switches: Vec<Switch>,
    catches: Vec<Vec<Catch>>,
    catch_lists: Vec<u32>,
    labels: Vec<u32>,
    pub stack: Vec<Operand>,
    first_home: Register,
    pub scratch: Register,
    /// The first instruction that may still be changed: those before it belong to another block.
    fence: usize,
    pub bci: u16,
    /// How many monitors are held.
    pub locks: u8,
    current_catches: u32,
}

impl Emitter {
    /// `None` if there are too many registers.
    pub fn new(locals: usize, depth: usize, expected_insts: usize) -> Option<Emitter> {
        // `swap` takes one position more than the class file declares.
        let scratch = Register::try_from(locals + depth + 1).ok().filter(|&last| last < Register::MAX)?;
        Some(Emitter {
            insts: Vec::with_capacity(expected_insts),
            origins: Vec::with_capacity(expected_insts),
            sites: Vec::new(),
            arguments: Vec::new(),
            switches: Vec::new(),
            catches: vec![Vec::new()],
            catch_lists: Vec::new(),
            labels: Vec::new(),
            stack: Vec::new(),
            first_home: locals as Register,
            scratch,
            fence: 0,
            bci: 0,
            locks: 0,
            current_catches: 0,
        })
    }

    pub fn size(&self) -> usize {
        self.insts.len() + self.labels.len()
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push(u32::MAX);
        self.labels.len() as Label - 1
    }

    pub fn is_bound(&self, label: Label) -> bool {
        self.labels[label as usize] != u32::MAX
    }

    pub fn bind(&mut self, label: Label) {
        self.fence = self.insts.len();
        self.labels[label as usize] = self.fence as u32;
    }

    /// Sets the handlers, whose targets are labels, of what is emitted next. Returns a token for the previous ones.
    pub fn set_catches(&mut self, catches: Vec<Catch>) -> u32 {
        let last = self.catches.len() - 1;
        let index = [0, last].into_iter().find(|&index| self.catches[index] == catches).unwrap_or_else(|| {
            self.catches.push(catches);
            last + 1
        });
        std::mem::replace(&mut self.current_catches, index as u32)
    }

    pub fn restore_catches(&mut self, token: u32) {
        self.current_catches = token;
    }

    pub fn emit(&mut self, op: Op, kind: Kind, registers: [u16; 3], payload: u64) {
        if self.current_catches != 0 {
            self.catch_lists.resize(self.insts.len(), 0);
            self.catch_lists.push(self.current_catches);
        }
        self.insts.push(Inst::new(op, kind, registers, payload));
        self.origins.push(Origin { bci: self.bci, mishaps: AtomicU8::new(0), locks: self.locks });
        self.locks =
            self.locks.saturating_add((op == Op::MonitorEnter).into()).saturating_sub((op == Op::MonitorExit).into());
    }

    /// Emits an instruction and pushes its result, if it has one.
    pub fn produce(&mut self, op: Op, kind: Kind, b: u16, c: u16, payload: u64) {
        let has_result = kind != Kind::Void;
        let result = if has_result { self.home(self.stack.len()) } else { self.scratch };
        self.emit(op, kind, [result, b, c], payload);
        if has_result {
            self.push(kind.widened(), Source::Register(result));
        }
    }

    /// As `produce`, for an instruction that takes `count` values off the stack.
    pub fn call(&mut self, op: Op, result: Kind, count: usize, invoke: Option<Invoke>, index: u16) {
        let base = self.stack.len() - count;
        self.sites.push((self.arguments.len() as u32, count as u16, invoke));
        for position in base..self.stack.len() {
            let argument = Argument { register: self.in_register(position), kind: self.stack[position].kind };
            self.arguments.push(argument);
        }
        self.stack.truncate(base);
        self.produce(op, result, 0, index, self.sites.len() as u64 - 1);
    }

    /// Emits a `Trace`, with the whole stack at home.
    pub fn trace(&mut self) {
        self.settle();
        self.sites.push((self.arguments.len() as u32, self.stack.len() as u16, None));
        for (position, value) in self.stack.iter().enumerate() {
            let kind = if matches!(value.source, Source::ReturnTo(_)) { Kind::Int } else { value.kind };
            self.arguments.push(Argument { register: self.home(position), kind });
        }
        self.emit(Op::Trace, Kind::Void, [0; 3], self.sites.len() as u64 - 1);
    }

    /// `cases` ends with the default.
    pub fn switch(&mut self, key: Register, cases: Vec<(i32, Label)>) {
        let is_dense = cases[..cases.len() - 1].windows(2).all(|pair| pair[0].0.wrapping_add(1) == pair[1].0);
        let cases = cases.into_iter().map(|(key, target)| Case { key, target, count: AtomicU32::new(0) }).collect();
        self.emit(Op::Switch, Kind::Void, [0, key, 0], self.switches.len() as u64);
        self.switches.push(Switch { cases, is_dense });
    }

    pub fn home(&self, position: usize) -> Register {
        self.first_home + position as Register
    }

    pub fn push(&mut self, kind: Kind, source: Source) {
        self.stack.push(Operand { kind, source });
    }

    pub fn top(&self) -> Operand {
        self.stack[self.stack.len() - 1]
    }

    pub fn pop(&mut self) -> Register {
        let register = self.in_register(self.stack.len() - 1);
        self.stack.pop();
        register
    }

    /// Pops the top value if it is a constant.
    pub fn pop_int(&mut self) -> Option<i32> {
        let Source::Int(value) = self.top().source else { return None };
        self.stack.pop();
        Some(value)
    }

    fn in_register(&mut self, position: usize) -> Register {
        match self.stack[position].source {
            Source::Register(register) => register,
            _ => self.send_home(position),
        }
    }

    fn send_home(&mut self, position: usize) -> Register {
        let home = self.home(position);
        self.stack[position] = self.copy(home, self.stack[position]);
        home
    }

    fn copy(&mut self, to: Register, value: Operand) -> Operand {
        match value.source {
            Source::ReturnTo(_) => return value,
            Source::Register(from) if from == to => {}
            Source::Register(from) => self.emit(Op::Move, value.kind, [to, from, 0], 0),
            Source::Int(bits) => self.emit(Op::Const, value.kind, [to, 0, 0], bits as u64),
        }
        Operand { source: Source::Register(to), ..value }
    }

    /// Sends every value home, as a block's end requires.
    pub fn settle(&mut self) {
        for position in 0..self.stack.len() {
            self.send_home(position);
        }
    }

    /// Makes ready to change `local`. Returns whether the stack held its value.
    pub fn release(&mut self, local: Register) -> bool {
        let before = self.insts.len();
        for position in 0..self.stack.len() {
            if self.stack[position].source == Source::Register(local) {
                self.send_home(position);
            }
        }
        before != self.insts.len()
    }

    /// Pops a value into `local`, by redirecting the instruction that made it where that is safe.
    pub fn store(&mut self, local: Register) {
        let value = self.top();
        self.stack.pop();
        let home = self.home(self.stack.len());
        let is_fresh = !self.release(local) && value.source == Source::Register(home);
        match self.insts[self.fence..].last_mut() {
            Some(last) if is_fresh && last.written() == Some(home) => last.a = local,
            _ => drop(self.copy(local, value)),
        }
    }

    /// How many values, beneath the top `above`, fill `slots` of the specification's stack.
    pub fn values_in(&self, slots: usize, above: usize) -> usize {
        let mut filled = 0;
        let values = self.stack.iter().rev().skip(above);
        values.take_while(|value| (filled < slots, filled += value.kind.slots()).0).count()
    }

    /// Copies the top `count` values to beneath the `under` values below them.
    pub fn duplicate(&mut self, count: usize, under: usize) {
        let depth = self.stack.len();
        self.stack.extend_from_within(depth - count..);
        if under == 0 {
            return;
        }
        let base = depth - count - under;
        let upward = (base..depth).rev().map(|from| (from, from + count));
        for (from, to) in upward.chain((0..count).map(|offset| (depth + offset, base + offset))) {
            let value = self.stack[from];
            let is_disturbed = matches!(value.source, Source::Register(register) if register >= self.home(base));
            self.stack[to] = if is_disturbed { self.copy(self.home(to), value) } else { value };
        }
    }

    pub fn finish(mut self, method: &'static Method) -> Body {
        let labels = self.labels;
        if !self.sites.is_empty() {
            self.arguments.extend([Argument { register: 0, kind: Kind::Void }; EAGER_ARGUMENTS]);
        }
        let arguments = self.arguments.into_boxed_slice();
        let site = |(first, count, invoke)| CallSite {
            first: arguments.as_ptr().wrapping_add(first as usize),
            count,
            invoke,
            linkage: AtomicU8::new(0),
            method: AtomicPtr::default(),
            slot: AtomicU32::new(0),
            receivers: Default::default(),
            call: AtomicPtr::default(),
        };
        let sites: Box<[CallSite]> = self.sites.into_iter().map(site).collect();
        let mut switches = self.switches.into_boxed_slice();
        let cases = switches.iter_mut().flat_map(|switch| switch.cases.iter_mut().map(|case| &mut case.target));
        for target in cases.chain(self.catches.iter_mut().flatten().map(|catch| &mut catch.target)) {
            *target = labels[*target as usize];
        }
        for (index, inst) in (0i32..).zip(&mut self.insts) {
            let (op, payload) = (inst.op(), inst.payload.get_mut());
            if op.has_call_site() {
                *payload = std::ptr::from_ref(&sites[*payload as usize]).expose_provenance() as u64;
            } else if op == Op::Switch {
                *payload = std::ptr::from_ref(&switches[*payload as usize]).expose_provenance() as u64;
            } else if op == Op::Goto || op.is_conditional() {
                *payload = u64::from(((labels[*payload as usize] as i32 - index) * size_of::<Inst>() as i32) as u32);
            }
        }
        Body {
            insts: self.insts.into(),
            registers: u32::from(self.scratch) + 1,
            countdown: AtomicI32::new(crate::first_countdown(method)),
            method,
            exception_register: self.first_home,
            origins: self.origins.into(),
            catches: if self.catches.len() > 1 { self.catches.into() } else { Box::default() },
            catch_lists: self.catch_lists.into(),
            liveness: OnceLock::new(),
            attachment: OnceLock::new(),
            tables: (sites, arguments, switches),
        }
    }
}
