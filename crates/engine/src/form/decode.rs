//! Translates verified bytecode into the register form. Nothing is resolved, so no class is loaded.

use tenure_classfile::bytecode::{Instruction, Operand as Field, op::*};
use tenure_classfile::descriptor::{self, Kind};
use tenure_classfile::{Code, Constant, ConstantPool};
use tenure_runtime::resolve::{self, Call, Invoke, Loadable};
use tenure_runtime::{Method, known};

use super::emit::{Emitter, Label, Operand, Source};
use super::flow::{Flow, Returns};
use super::functions::{Function, function_of};
use super::{Body, Catch, Op, Register};

/// Only nested subroutines can expand to more instructions and labels than this.
const LARGEST_BODY: usize = 1 << 20;

const NO_REGISTER: Register = Register::MAX;

/// The kinds of the typed instructions, in the order of their opcodes.
const KINDS: [Kind; 8] =
    [Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Reference, Kind::Byte, Kind::Char, Kind::Short];

/// From `iadd` to `lxor`.
#[rustfmt::skip]
const ARITHMETIC: [Op; 36] = [
    Op::IAdd, Op::LAdd, Op::FAdd, Op::DAdd, Op::ISub, Op::LSub, Op::FSub, Op::DSub, Op::IMul, Op::LMul, Op::FMul, Op::DMul,
    Op::IDiv, Op::LDiv, Op::FDiv, Op::DDiv, Op::IRem, Op::LRem, Op::FRem, Op::DRem, Op::INeg, Op::LNeg, Op::FNeg, Op::DNeg,
    Op::IShl, Op::LShl, Op::IShr, Op::LShr, Op::IUshr, Op::LUshr, Op::IAnd, Op::LAnd, Op::IOr, Op::LOr, Op::IXor, Op::LXor,
];

/// From `i2l` to `i2s`.
#[rustfmt::skip]
const CONVERSIONS: [(Op, Kind); 15] = [
    (Op::I2L, Kind::Long), (Op::I2F, Kind::Float), (Op::I2D, Kind::Double),
    (Op::L2I, Kind::Int), (Op::L2F, Kind::Float), (Op::L2D, Kind::Double),
    (Op::F2I, Kind::Int), (Op::F2L, Kind::Long), (Op::F2D, Kind::Double),
    (Op::D2I, Kind::Int), (Op::D2L, Kind::Long), (Op::D2F, Kind::Float),
    (Op::I2B, Kind::Int), (Op::I2C, Kind::Int), (Op::I2S, Kind::Int),
];

const COMPARISONS: [Op; 5] = [Op::LCmp, Op::FCmpL, Op::FCmpG, Op::DCmpL, Op::DCmpG];
const BRANCHES: [Op; 8] = [Op::IfEq, Op::IfNe, Op::IfLt, Op::IfGe, Op::IfGt, Op::IfLe, Op::IfSame, Op::IfNotSame];
const CONSTANT_BRANCHES: [Op; 6] = [Op::IfEqImm, Op::IfNeImm, Op::IfLtImm, Op::IfGeImm, Op::IfGtImm, Op::IfLeImm];
const LOADS: [Op; 8] =
    [Op::LoadInt, Op::LoadLong, Op::LoadInt, Op::LoadLong, Op::LoadRef, Op::LoadByte, Op::LoadChar, Op::LoadShort];
#[rustfmt::skip]
const STORES: [Op; 8] = [
    Op::StoreInt, Op::StoreLong, Op::StoreInt, Op::StoreLong, Op::StoreRef, Op::StoreByte, Op::StoreShort, Op::StoreShort,
];

#[cold]
pub(super) fn decode(method: &'static Method) -> Option<Body> {
    match method.code() {
        _ if let Some(function) = function_of(method) => as_function(method, function),
        Some(code) => Decoder::run(method, code),
        None => without_code(method),
    }
}

/// The monitor of a synchronized method: the register that holds its object, and the handler that releases it.
#[derive(Clone, Copy)]
struct Monitor {
    object: Register,
    handler: Label,
}

impl Monitor {
    fn enter(method: &Method, out: &mut Emitter, object: Register) -> Option<Monitor> {
        if !method.access.is_synchronized() || method.name == "<clinit>" {
            return None;
        }
        if method.is_static() {
            let mirror = method.class().mirror_slot().address();
            out.emit(Op::ConstObject, Kind::Reference, [object, 0, 0], mirror as u64);
        } else {
            out.emit(Op::Move, Kind::Reference, [object, 0, 0], 0);
        }
        out.produce(Op::MonitorEnter, Kind::Void, object, 0, 0);
        Some(Monitor { object, handler: out.new_label() })
    }

    fn catch(self) -> Catch {
        Catch { class: 0, target: self.handler }
    }

    fn exit(self, out: &mut Emitter) {
        let catches = out.set_catches(Vec::new());
        out.emit(Op::MonitorExit, Kind::Void, [0, self.object, 0], 0);
        out.restore_catches(catches);
    }

    fn emit_handler(self, out: &mut Emitter) {
        out.bind(self.handler);
        out.set_catches(Vec::new());
        self.exit(out);
        out.emit(Op::Throw, Kind::Void, [0, out.home(0), 0], 0);
    }
}

fn emit_return(out: &mut Emitter, kind: Kind, monitor: Option<Monitor>) {
    let (op, value) = if kind == Kind::Void { (Op::ReturnVoid, 0) } else { (Op::Return, out.pop()) };
    if let Some(monitor) = monitor {
        monitor.exit(out);
    }
    out.emit(op, kind, [0, value, 0], 0);
}

fn as_function(method: &'static Method, function: Function) -> Option<Body> {
    let mut out = Emitter::new(method.argument_count.into(), 1, 2)?;
    out.produce(Op::Function, Kind::Double, 0, method.argument_count - 1, function as usize as u64);
    emit_return(&mut out, Kind::Double, None);
    Some(out.finish(method))
}

/// A native method, an abstract one, or a primitive under method handles.
fn without_code(method: &'static Method) -> Option<Body> {
    let count = usize::from(method.argument_count);
    let mut out = Emitter::new(count + 1, 1, 2)?;
    if method.access.is_abstract() {
        out.emit(Op::Abstract, Kind::Void, [0; 3], 0);
        return Some(out.finish(method));
    }
    let monitor = Monitor::enter(method, &mut out, count as Register);
    out.set_catches(monitor.map(Monitor::catch).into_iter().collect());
    (0..)
        .zip(method.argument_kinds())
        .for_each(|(register, kind)| out.push(kind.widened(), Source::Register(register)));
    let op = if method.intrinsic.is_some() { Op::CallUnusual } else { Op::CallNative };
    out.call(op, method.result, count, None, 0);
    emit_return(&mut out, method.result, monitor);
    if let Some(monitor) = monitor {
        monitor.emit_handler(&mut out);
    }
    let body = out.finish(method);
    if method.intrinsic.is_some() {
        body.insts[0].call_site()?.link(Call::direct(method));
    }
    Some(body)
}

/// Gives a register to each argument, and then to each other local variable as it is first used.
pub(super) struct Locals {
    registers: Vec<Register>,
    used: Register,
}

impl Locals {
    pub fn of_arguments(method: &Method, code: &Code<'_>) -> Locals {
        let (mut registers, mut slot, mut used) = (vec![NO_REGISTER; usize::from(code.max_locals)], 0, 0);
        for kind in method.argument_kinds() {
            registers[slot] = used;
            (slot, used) = (slot + kind.slots(), used + 1);
        }
        Locals { registers, used }
    }

    pub fn note(&mut self, instruction: &Instruction<'_>) {
        if let Field::Local(local) | Field::Increment { local, .. } = instruction.operand
            && let Some(unused @ &mut NO_REGISTER) = self.registers.get_mut(usize::from(local))
        {
            *unused = self.used;
            self.used += 1;
        }
    }

    pub fn get(&self, slot: u16) -> Option<Register> {
        self.registers.get(usize::from(slot)).copied().filter(|&register| register != NO_REGISTER)
    }
}

struct Decoder {
    method: &'static Method,
    code: Code<'static>,
    pool: ConstantPool<'static>,
    out: Emitter,
    flow: Flow,
    /// The register of each local variable that is used.
    locals: Vec<Register>,
    returns: Returns,
    monitor: Option<Monitor>,
    is_traced: bool,
}

impl Decoder {
    fn run(method: &'static Method, code: Code<'static>) -> Option<Body> {
        let mut locals = Locals::of_arguments(method, &code);
        let flow = Flow::new(&code, |instruction| locals.note(instruction));
        let Locals { registers: locals, used } = locals;
        // No instruction of one byte adds more than two values.
        let depth = usize::from(code.max_stack).min(code.bytes.len() * 2);
        let depth = if depth > 1 << 15 { depth.min(code.bytes.len()) } else { depth };
        let lock_register = usize::from(method.access.is_synchronized());
        let mut out = Emitter::new(usize::from(used) + lock_register, depth, code.bytes.len() / 2 + 2)?;
        let monitor = Monitor::enter(method, &mut out, used);
        let pool = method.class().pool();
        let mut decoder = Decoder {
            method,
            code,
            pool,
            out,
            flow,
            locals,
            returns: Vec::new(),
            is_traced: method.is_traced(),
            monitor,
        };
        if decoder.is_traced {
            // The first `Trace` announces the frame. A loop may come back to pc 0, but not to here.
            decoder.out.trace();
        }
        decoder.blocks_from(0)?;
        while let Some((label, block)) = decoder.flow.next(&decoder.out) {
            decoder.out.bind(label);
            (decoder.out.stack, decoder.out.locks, decoder.returns) = (block.stack, block.locks, block.returns);
            decoder.enter_block(block.pc);
            let first = Instruction::at(code.bytes, block.pc).ok()?;
            if decoder.instruction(first)? {
                decoder.blocks_from(first.next)?;
            }
        }
        if let Some(monitor) = monitor {
            monitor.emit_handler(&mut decoder.out);
        }
        Some(decoder.out.finish(method))
    }

    /// Decodes from `pc` for as long as control falls through to code that is not yet decoded.
    fn blocks_from(&mut self, mut pc: u32) -> Option<()> {
        loop {
            if self.flow.starts_block(pc) {
                let label = self.label(pc);
                if self.out.is_bound(label) {
                    self.out.emit(Op::Goto, Kind::Void, [0; 3], label.into());
                    return Some(());
                }
                self.out.bind(label);
                self.enter_block(pc);
            } else if pc == 0 {
                self.enter_block(pc);
            }
            let instruction = Instruction::at(self.code.bytes, pc).ok()?;
            if !self.instruction(instruction)? {
                return Some(());
            }
            pc = instruction.next;
        }
    }

    fn enter_block(&mut self, pc: u32) {
        self.out.bci = pc as u16;
        self.choose_handlers(pc);
        if self.flow.heads_loop(pc) {
            self.out.emit(Op::Loop, Kind::Void, [0; 3], 0);
        }
    }

    fn choose_handlers(&mut self, pc: u32) {
        let mut catches = Vec::new();
        for handler in self.code.handlers().filter(|handler| (handler.start..handler.end).contains(&(pc as u16))) {
            let exception = vec![Operand { kind: Kind::Reference, source: Source::Register(self.out.home(0)) }];
            let target = self.flow.label(&mut self.out, handler.target.into(), exception, &self.returns);
            catches.push(Catch { class: handler.class, target });
        }
        catches.extend(self.monitor.map(Monitor::catch));
        if let Some(last) = catches.iter().position(|catch| catch.class == 0) {
            catches.truncate(last + 1);
        }
        self.out.set_catches(catches);
    }

    fn label(&mut self, pc: u32) -> Label {
        self.out.settle();
        let stack = self.out.stack.clone();
        self.flow.label(&mut self.out, pc, stack, &self.returns)
    }

    fn jump(&mut self, op: Op, registers: [u16; 3], pc: u32) {
        let label = self.label(pc);
        self.out.emit(op, Kind::Void, registers, label.into());
    }

    /// Returns whether control falls through.
    fn instruction(&mut self, instruction: Instruction<'_>) -> Option<bool> {
        let (opcode, index) = (instruction.opcode, instruction.index());
        let nth = |first: u8| usize::from(opcode - first);
        let out = &mut self.out;
        out.bci = instruction.pc as u16;
        if self.is_traced {
            out.trace();
        }
        match (opcode, instruction.operand) {
            (NOP, _) => {}
            (ACONST_NULL, _) => out.push(Kind::Reference, Source::Int(0)),
            (_, Field::Int(value)) => out.push(Kind::Int, Source::Int(value)),
            (LCONST_0 | LCONST_1, _) => out.push(Kind::Long, Source::Int(nth(LCONST_0) as i32)),
            (FCONST_0..=FCONST_2, _) => out.push(Kind::Float, Source::Int((nth(FCONST_0) as f32).to_bits() as i32)),
            (DCONST_0 | DCONST_1, _) => out.produce(Op::Const, Kind::Double, 0, 0, (nth(DCONST_0) as f64).to_bits()),
            (LDC | LDC2_W, _) => self.constant(index),
            (ILOAD..=ALOAD, _) => out.push(KINDS[nth(ILOAD)], Source::Register(self.locals[usize::from(index)])),
            (ISTORE..=ASTORE, _) => self.store(instruction),
            (_, Field::Increment { by, .. }) => {
                let local = self.locals[usize::from(index)];
                out.release(local);
                out.emit(Op::IAddImm, Kind::Int, [local, local, 0], by as u64);
            }
            (IALOAD..=SALOAD, _) => self.binary(LOADS[nth(IALOAD)], KINDS[nth(IALOAD)]),
            (IASTORE..=SASTORE, _) => {
                let (value, index, array) = (out.pop(), out.pop(), out.pop());
                out.emit(STORES[nth(IASTORE)], KINDS[nth(IASTORE)], [value, array, index], 0);
            }
            (POP | POP2, _) => out.stack.truncate(out.stack.len() - out.values_in(nth(POP) + 1, 0)),
            (DUP..=DUP2_X2, _) => {
                let count = out.values_in(nth(DUP) / 3 + 1, 0);
                out.duplicate(count, out.values_in(nth(DUP) % 3, count));
            }
            (SWAP, _) => {
                out.duplicate(1, 1);
                out.stack.pop();
            }
            (INEG..=DNEG, _) => self.unary(ARITHMETIC[nth(IADD)], KINDS[nth(INEG)], 0),
            (IADD..=DREM, _) => self.arithmetic(ARITHMETIC[nth(IADD)], KINDS[nth(IADD) % 4]),
            (ISHL..=LXOR, _) => self.arithmetic(ARITHMETIC[nth(IADD)], KINDS[nth(IADD) % 2]),
            (I2L..=I2S, _) => self.unary(CONVERSIONS[nth(I2L)].0, CONVERSIONS[nth(I2L)].1, 0),
            (LCMP..=DCMPG, _) => self.binary(COMPARISONS[nth(LCMP)], Kind::Int),
            (_, Field::Target(target)) => self.branch(instruction, target),
            (RET, _) => {
                let place = self.returns.iter().position(|&(local, _)| local == index)?;
                let (_, address) = self.returns[place];
                self.returns.truncate(place);
                self.jump(Op::Goto, [0; 3], address);
            }
            (_, Field::Switch(switch)) => {
                let key = out.pop();
                let cases =
                    switch.cases().chain([(0, switch.default)]).map(|(key, pc)| (key, self.label(pc))).collect();
                self.out.switch(key, cases);
            }
            (IRETURN..=RETURN, _) => self.leave(),
            (GETSTATIC..=PUTFIELD, _) => self.field(opcode, index),
            (INVOKEVIRTUAL..=INVOKEDYNAMIC, _) => self.invoke(opcode, index)?,
            (NEW, _) => out.produce(Op::LinkNew, Kind::Reference, 0, index, 0),
            (_, Field::Element(kind)) => {
                let (length, class) = (out.pop(), known().array_of(kind));
                out.produce(
                    Op::NewArray,
                    Kind::Reference,
                    length,
                    0,
                    std::ptr::from_ref(class).expose_provenance() as u64,
                );
            }
            (ANEWARRAY, _) => self.unary(Op::LinkNewArray, Kind::Reference, index),
            (_, Field::Dimensions { count, .. }) => {
                out.call(Op::NewMultiArray, Kind::Reference, count.into(), None, index)
            }
            (ARRAYLENGTH, _) => self.unary(Op::ArrayLength, Kind::Int, 0),
            (INSTANCEOF, _) => self.unary(Op::LinkInstanceOf, Kind::Int, index),
            (MONITORENTER, _) => self.unary(Op::MonitorEnter, Kind::Void, 0),
            (MONITOREXIT, _) => self.unary(Op::MonitorExit, Kind::Void, 0),
            (ATHROW, _) => self.unary(Op::Throw, Kind::Void, 0),
            (CHECKCAST, _) => {
                let object = out.pop();
                out.emit(Op::LinkCheckCast, Kind::Void, [0, object, index], 0);
                out.push(Kind::Reference, Source::Register(object));
            }
            _ => return None,
        }
        (self.out.size() < LARGEST_BODY).then(|| instruction.falls_through())
    }

    fn unary(&mut self, op: Op, kind: Kind, index: u16) {
        let operand = self.out.pop();
        self.out.produce(op, kind, operand, index, 0);
    }

    fn binary(&mut self, op: Op, kind: Kind) {
        let (right, left) = (self.out.pop(), self.out.pop());
        self.out.produce(op, kind, left, right, 0);
    }

    fn arithmetic(&mut self, op: Op, kind: Kind) {
        let with_constant = match op {
            Op::IAdd | Op::ISub => Op::IAddImm,
            Op::IMul => Op::IMulImm,
            Op::IAnd => Op::IAndImm,
            Op::IShl => Op::IShlImm,
            Op::IShr => Op::IShrImm,
            Op::IUshr => Op::IUshrImm,
            _ => return self.binary(op, kind),
        };
        let Some(constant) = self.out.pop_int() else { return self.binary(op, kind) };
        let (left, constant) = (self.out.pop(), if op == Op::ISub { constant.wrapping_neg() } else { constant });
        self.out.produce(with_constant, kind, left, 0, constant as u64);
    }

    fn constant(&mut self, index: u16) {
        let kind = match self.pool.get(index) {
            Some(Constant::Dynamic { name_and_type, .. }) => Kind::of(self.pool.name_and_type(name_and_type).1),
            _ => Kind::Reference,
        };
        // The form must not depend on what has run, since saved code counts on its indices.
        let is_computed = self.method.class().pool().try_dynamic(index).is_some();
        match resolve::peek_constant(self.method.class(), index).filter(|_| !is_computed) {
            Some(Loadable::Bits(kind, bits)) if kind.slots() == 1 => {
                self.out.push(kind.widened(), Source::Int(bits as i32))
            }
            Some(Loadable::Bits(kind, bits)) => self.out.produce(Op::Const, kind, 0, 0, bits),
            _ => self.out.produce(Op::LinkConst, kind, 0, index, 0),
        }
    }

    fn store(&mut self, instruction: Instruction<'_>) {
        let (local, value, before) = (instruction.index(), self.out.top(), self.returns.clone());
        self.returns.retain(|&(holder, _)| holder != local);
        if let Source::ReturnTo(address) = value.source {
            self.returns.push((local, address));
        }
        self.out.store(self.locals[usize::from(local)]);
        if self.returns != before {
            self.choose_handlers(instruction.pc);
        }
    }

    fn branch(&mut self, instruction: Instruction<'_>, target: u32) {
        let (opcode, out) = (instruction.opcode, &mut self.out);
        let constant = match opcode {
            IFEQ..=IFLE => Some(0),
            IF_ICMPEQ..=IF_ICMPLE => out.pop_int(),
            _ => None,
        };
        let (op, registers) = match (opcode, constant) {
            (_, Some(value)) => {
                (CONSTANT_BRANCHES[usize::from(opcode - IFEQ) % 6], [(value >> 16) as u16, out.pop(), value as u16])
            }
            (IFNULL, _) => (Op::IfNull, [0, out.pop(), 0]),
            (IFNONNULL, _) => (Op::IfNonNull, [0, out.pop(), 0]),
            (GOTO, _) => (Op::Goto, [0; 3]),
            (JSR, _) => {
                out.push(Kind::Reference, Source::ReturnTo(instruction.next));
                (Op::Goto, [0; 3])
            }
            _ => {
                let (right, left) = (out.pop(), out.pop());
                (BRANCHES[usize::from(opcode - IF_ICMPEQ)], [0, left, right])
            }
        };
        self.jump(op, registers, target);
    }

    fn leave(&mut self) {
        let (class, result) = (self.method.class(), self.method.result);
        if class.super_class.is_none() && self.method.is_constructor() {
            self.out.emit(Op::RegisterFinalizer, Kind::Void, [0; 3], 0);
        }
        // JVMS 6.5 narrows what `ireturn` returns. The JDK's own code is narrow already.
        let is_narrow =
            class.loader.is_boot() || (result != Kind::Void && matches!(self.out.top().source, Source::Int(0 | 1)));
        match result {
            _ if is_narrow => {}
            Kind::Boolean => {
                self.out.push(Kind::Int, Source::Int(1));
                self.arithmetic(Op::IAnd, Kind::Int);
            }
            Kind::Byte => self.unary(Op::I2B, Kind::Int, 0),
            Kind::Char => self.unary(Op::I2C, Kind::Int, 0),
            Kind::Short => self.unary(Op::I2S, Kind::Int, 0),
            _ => {}
        }
        emit_return(&mut self.out, result, self.monitor);
    }

    fn field(&mut self, opcode: u8, index: u16) {
        let kind = Kind::of(self.pool.member(index).descriptor);
        match opcode {
            GETSTATIC => self.out.produce(Op::LinkGetStatic, kind, 0, index, 0),
            GETFIELD => self.unary(Op::LinkGetField, kind, index),
            _ => {
                let value = self.out.pop();
                let (op, object) =
                    if opcode == PUTFIELD { (Op::LinkPutField, self.out.pop()) } else { (Op::LinkPutStatic, 0) };
                self.out.emit(op, kind, [value, object, index], 0);
            }
        }
    }

    fn invoke(&mut self, opcode: u8, index: u16) -> Option<()> {
        let invoke = match opcode {
            INVOKEVIRTUAL => Some(Invoke::Virtual),
            INVOKESPECIAL => Some(Invoke::Special),
            INVOKESTATIC => Some(Invoke::Static),
            INVOKEINTERFACE => Some(Invoke::Interface),
            _ => None,
        };
        let (Constant::Member { name_and_type, .. } | Constant::InvokeDynamic { name_and_type, .. }) =
            self.pool.get(index)?
        else {
            return None;
        };
        let (_, signature) = self.pool.name_and_type(name_and_type);
        let count =
            descriptor::parameters(signature).count() + usize::from(invoke.is_some_and(|it| it != Invoke::Static));
        self.out.call(Op::LinkCall, Kind::of(descriptor::result(signature)), count, invoke, index);
        Some(())
    }
}
