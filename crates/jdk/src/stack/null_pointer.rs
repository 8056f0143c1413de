//! The message of a `NullPointerException` that an instruction threw (JEP 358): what failed, and what was null.
//!
//! A data-flow pass finds which instruction pushed each word of the operand stack, and the message reads the null
//! word's expression back from those instructions.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tenure_classfile::bytecode::{Instruction, Operand, op};
use tenure_classfile::descriptor::{self, Kind};
use tenure_classfile::{Code, ConstantPool, MemberRef, Name};
use tenure_runtime::{Handle, Method, names, vm};

/// How many levels of an expression a message shows.
const MAX_DETAIL: usize = 5;
/// The analysis gives up after this many instructions, which only contrived code reaches.
const MAX_STEPS: usize = 1_000_000;

/// The operand stack and the locals before an instruction.
#[derive(Clone, Default, PartialEq)]
struct State {
    /// Where each word was pushed, or `None` where paths disagree.
    sources: Vec<Option<u32>>,
    /// The locals that may no longer hold the method's arguments. Those past the last bit count as written.
    written: u64,
}

impl State {
    fn merged(&self, other: &State) -> State {
        let sources = self.sources.iter().zip(&other.sources).map(|(&ours, &theirs)| ours.filter(|_| ours == theirs));
        State { sources: sources.collect(), written: self.written | other.written }
    }

    /// `None` if the stack underflows, as it can only in unverified code.
    fn after(mut self, instruction: &Instruction<'_>, pool: ConstantPool<'_>) -> Option<State> {
        let (opcode, depth) = (instruction.opcode, self.sources.len());
        if let (op::ISTORE..=op::ASTORE, Operand::Local(slot)) = (opcode, instruction.operand) {
            let words: u64 = if matches!(opcode, op::LSTORE | op::DSTORE) { 0b11 } else { 0b1 };
            self.written |= words.checked_shl(slot.into()).unwrap_or(0);
        }
        match opcode {
            op::CHECKCAST => {}
            op::SWAP => self.sources.get_mut(depth.checked_sub(2)?..)?.reverse(),
            op::DUP..=op::DUP2_X2 => {
                let (copied, skipped) = (usize::from(opcode - op::DUP) / 3 + 1, usize::from(opcode - op::DUP) % 3);
                let place = depth.checked_sub(copied + skipped)?;
                let copy = self.sources[depth - copied..].to_vec();
                self.sources.splice(place..place, copy);
            }
            _ => {
                let (popped, pushed) = stack_effect(instruction, pool);
                self.sources.truncate(depth.checked_sub(popped)?);
                self.sources.extend(std::iter::repeat_n(Some(instruction.pc), pushed));
            }
        }
        Some(self)
    }
}

/// How many words an instruction pops and pushes.
fn stack_effect(instruction: &Instruction<'_>, pool: ConstantPool<'_>) -> (usize, usize) {
    let opcode = instruction.opcode;
    // Typed instructions come in the order int, long, float, double, and then types of one word.
    let words = |first: u8| if matches!(opcode - first, 1 | 3) { 2 } else { 1 };
    let alternating = |first: u8| 1 + usize::from(opcode - first) % 2;
    let field = || Kind::of(pool.member(instruction.index()).descriptor).slots();
    let call = |method: Name<'_>, receiver: usize| {
        (descriptor::parameter_slots(method) + receiver, Kind::of(descriptor::result(method)).slots())
    };
    match (opcode, instruction.operand) {
        (op::LCONST_0 | op::LCONST_1 | op::DCONST_0 | op::DCONST_1 | op::LDC2_W, _) => (0, 2),
        (op::ACONST_NULL..=op::LDC | op::NEW | op::JSR, _) => (0, 1),
        (op::ILOAD..=op::ALOAD, _) => (0, words(op::ILOAD)),
        (op::IALOAD..=op::SALOAD, _) => (2, words(op::IALOAD)),
        (op::ISTORE..=op::ASTORE, _) => (words(op::ISTORE), 0),
        (op::IASTORE..=op::SASTORE, _) => (2 + words(op::IASTORE), 0),
        (op::IADD..=op::DREM | op::IAND..=op::LXOR, _) => (2 * alternating(op::IADD), alternating(op::IADD)),
        (op::INEG..=op::DNEG, _) => (alternating(op::INEG), alternating(op::INEG)),
        (op::ISHL..=op::LUSHR, _) => (alternating(op::ISHL) + 1, alternating(op::ISHL)),
        (op::I2L | op::I2D | op::F2L | op::F2D, _) => (1, 2),
        (op::L2D | op::D2L, _) => (2, 2),
        (op::L2I | op::L2F | op::D2I | op::D2F | op::FCMPL | op::FCMPG, _) => (2, 1),
        (op::I2F | op::F2I | op::I2B..=op::I2S | op::NEWARRAY..=op::ARRAYLENGTH | op::INSTANCEOF, _) => (1, 1),
        (op::LCMP | op::DCMPL | op::DCMPG, _) => (4, 1),
        (op::POP2 | op::IF_ICMPEQ..=op::IF_ACMPNE, _) => (2, 0),
        (op::POP | op::IFEQ..=op::IFLE | op::IFNULL | op::IFNONNULL | op::TABLESWITCH | op::LOOKUPSWITCH, _) => (1, 0),
        (op::MONITORENTER | op::MONITOREXIT | op::ATHROW, _) => (1, 0),
        (op::GETSTATIC, _) => (0, field()),
        (op::PUTSTATIC, _) => (field(), 0),
        (op::GETFIELD, _) => (1, field()),
        (op::PUTFIELD, _) => (1 + field(), 0),
        (op::INVOKEVIRTUAL..=op::INVOKEINTERFACE, _) => {
            call(pool.member(instruction.index()).descriptor, (opcode != op::INVOKESTATIC).into())
        }
        (op::INVOKEDYNAMIC, _) => call(pool.dynamic(instruction.index()).2, 0),
        (_, Operand::Dimensions { count, .. }) => (count.into(), 1),
        _ => (0, 0),
    }
}

/// Messages leave the package off the two commonest classes.
fn abbreviated(name: &str) -> &str {
    name.strip_prefix("java.lang.").filter(|rest| matches!(*rest, "Object" | "String")).unwrap_or(name)
}

/// In a list of parameters, HotSpot does so for any name that only begins like theirs.
fn abbreviated_parameter(name: &str) -> &str {
    name.strip_prefix("java.lang.")
        .filter(|rest| rest.starts_with("Object") || rest.starts_with("String"))
        .unwrap_or(name)
}

struct Analysis {
    method: &'static Method,
    code: Code<'static>,
    pool: ConstantPool<'static>,
    states: FxHashMap<u32, Rc<State>>,
}

impl Analysis {
    /// Follows the code in order, so that what comes after `target` in a loop does not blur what led to it.
    fn up_to(method: &'static Method, target: u32) -> Option<Analysis> {
        let (code, pool) = (method.code()?, method.class().pool());
        let caught = Rc::new(State { sources: vec![None], written: 0 });
        let mut states: FxHashMap<_, _> =
            code.handlers().map(|handler| (handler.target.into(), Rc::clone(&caught))).collect();
        states.insert(0, Rc::default());
        let passes = std::iter::repeat_with(|| code.instructions()).flatten();
        for instruction in passes.take(MAX_STEPS) {
            let Some(state) = states.get(&instruction.pc) else { continue };
            if instruction.pc == target {
                return Some(Analysis { method, code, pool, states });
            }
            let (before, after) = (Rc::clone(state), Rc::new(State::clone(state).after(&instruction, pool)?));
            let next = match instruction.opcode {
                op::JSR => Some((instruction.next, &before)),
                _ => instruction.falls_through().then_some((instruction.next, &after)),
            };
            for (pc, state) in instruction.targets().map(|pc| (pc, &after)).chain(next) {
                states
                    .entry(pc)
                    .and_modify(|old| *old = Rc::new(old.merged(state)))
                    .or_insert_with(|| Rc::clone(state));
            }
        }
        None
    }

    /// The instruction that pushed the word `depth` below the top of the stack at `pc`.
    fn source(&self, pc: u32, depth: usize) -> Option<Instruction<'static>> {
        Instruction::at(self.code.bytes, (*self.states.get(&pc)?.sources.iter().rev().nth(depth)?)?).ok()
    }

    fn holder(&self, member: &MemberRef<'_>) -> String {
        abbreviated(&self.pool.class_name(member.class).dotted()).to_owned()
    }

    fn callee(&self, call: &Instruction<'_>) -> String {
        let member = self.pool.member(call.index());
        let parameters = names::parameter_names(member.descriptor);
        format!(
            "{}.{}({})",
            self.holder(&member),
            member.name,
            parameters.split(", ").map(abbreviated_parameter).collect::<Vec<_>>().join(", ")
        )
    }

    fn local(&self, slot: u16, load: u32, user: u32) -> String {
        let covers =
            |start: u16, length: u16| (u32::from(start)..=u32::from(start) + u32::from(length)).contains(&load);
        if let Some(variable) =
            self.code.local_variables(self.pool).find(|it| it.slot == slot && covers(it.start, it.length))
        {
            return self.pool.utf8(variable.name).to_string();
        }
        let is_argument = slot < 64 && self.states.get(&user).is_some_and(|state| state.written >> slot & 1 == 0);
        let first = usize::from(!self.method.is_static());
        let mut starts = descriptor::parameters(self.method.descriptor)
            .scan(first, |next, parameter| Some(std::mem::replace(next, *next + Kind::of(parameter).slots())));
        match starts.position(|start| start == usize::from(slot)) {
            _ if is_argument && usize::from(slot) < first => "this".to_owned(),
            Some(index) if is_argument => format!("<parameter{}>", index + 1),
            _ => format!("<local{slot}>"),
        }
    }

    fn expression(&self, user: u32, depth: usize, detail: usize) -> Option<String> {
        let source = self.source(user, depth).filter(|_| detail > 0)?;
        let part = |depth: usize, detail: usize| self.expression(source.pc, depth, detail);
        Some(match (source.opcode, source.operand) {
            (op::ACONST_NULL, _) => "null".to_owned(),
            (op::SIPUSH, Operand::Int(value)) => value.to_string(),
            (op::ILOAD | op::ALOAD, Operand::Local(slot)) => self.local(slot, source.pc, user),
            (op::IALOAD | op::AALOAD, _) => {
                let (array, index) = (part(1, detail - 1), part(0, detail));
                format!("{}[{}]", array.as_deref().unwrap_or("<array>"), index.as_deref().unwrap_or("..."))
            }
            (op::GETSTATIC | op::GETFIELD, Operand::Constant(index)) => {
                let field = self.pool.member(index);
                let holder =
                    if source.opcode == op::GETSTATIC { Some(self.holder(&field)) } else { part(0, detail - 1) };
                holder.map_or_else(|| field.name.to_string(), |holder| format!("{holder}.{}", field.name))
            }
            (op::INVOKEVIRTUAL..=op::INVOKEINTERFACE, _) => self.callee(&source),
            _ => return None,
        })
    }

    /// `None` if the instruction needs no object, and so only made the exception or called what did.
    fn action(&self, failed: &Instruction<'_>) -> Option<String> {
        const ELEMENTS: [&str; 8] = ["int", "long", "float", "double", "object", "byte/boolean", "char", "short"];
        let member = || self.pool.member(failed.index()).name;
        Some(match failed.opcode {
            opcode @ op::IALOAD..=op::SALOAD => {
                format!("load from {} array", ELEMENTS[usize::from(opcode - op::IALOAD)])
            }
            opcode @ op::IASTORE..=op::SASTORE => {
                format!("store to {} array", ELEMENTS[usize::from(opcode - op::IASTORE)])
            }
            op::ARRAYLENGTH => "read the array length".to_owned(),
            op::ATHROW => "throw exception".to_owned(),
            op::MONITORENTER => "enter synchronized block".to_owned(),
            op::MONITOREXIT => "exit synchronized block".to_owned(),
            op::GETFIELD => format!("read field \"{}\"", member()),
            op::PUTFIELD => format!("assign field \"{}\"", member()),
            op::INVOKEVIRTUAL | op::INVOKESPECIAL | op::INVOKEINTERFACE if member() != "<init>" => {
                format!("invoke \"{}\"", self.callee(failed))
            }
            _ => return None,
        })
    }
}

fn message(method: &'static Method, pc: u32) -> Option<String> {
    let analysis = Analysis::up_to(method, pc)?;
    let failed = Instruction::at(analysis.code.bytes, pc).ok()?;
    let action = analysis.action(&failed)?;
    // The object is the first thing that each of those instructions is given.
    let depth = stack_effect(&failed, analysis.pool).0 - 1;
    let Some(expression) = analysis.expression(pc, depth, MAX_DETAIL) else { return Some(format!("Cannot {action}")) };
    let is_call = matches!(analysis.source(pc, depth)?.opcode, op::INVOKEVIRTUAL..=op::INVOKEINTERFACE);
    Some(format!(
        "Cannot {action} because {}\"{expression}\" is null",
        if is_call { "the return value of " } else { "" }
    ))
}

jvm! {
    fn JVM_GetExtendedNPEMessage(thread, throwable: Handle) -> Option<Handle> {
        let origin = thread.origin(throwable).filter(|_| vm().options.flags.show_code_details_in_exception_messages);
        origin.and_then(|frame| message(frame.method, frame.bci.into())).map(|text| thread.new_string(&text)).transpose()
    }
}
