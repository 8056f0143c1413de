//! `-XX:TraceMethod`: prints a frame, as the specification describes it, before each of its instructions.

use std::fmt::Write as _;

use tenure_classfile::bytecode::{Instruction, Operand, mnemonic, op};
use tenure_classfile::descriptor::{self, Kind};
use tenure_classfile::{Code, Constant, MemberKind, Name};
use tenure_runtime::class::rows;
use tenure_runtime::{Method, Thread, Value, known, names, resolve, vm};

use super::value::object;
use crate::form::{Argument, Live, Moment, Op};
use crate::frame::{Context, Frame};

/// How much of a string a trace shows.
const LONGEST_TEXT: usize = 24;

/// The instruction's call site lists the operand stack. This reaches no safepoint.
#[cold]
#[inline(never)]
pub(super) fn trace(thread: &mut Thread, frame: Frame) {
    Context::of(thread).top = frame;
    thread.scope(|thread| vm().trace.line(|| describe(thread, frame)));
}

fn describe(thread: &Thread, frame: Frame) -> String {
    let (body, stack) = (frame.running(), frame.inst().call_site().expect("a trace has a site").arguments());
    let (method, pc) = (body.method, body.origins[frame.index() as usize].bci);
    let code = method.code().expect("only code is traced");
    let instruction = Instruction::at(code.bytes, pc.into()).expect("the code has been decoded");
    let name = thread.java_thread().map(|object| vm().library.thread_name(thread, object)).unwrap_or_default();

    if !body.insts[..frame.index() as usize].iter().any(|inst| inst.op() == Op::Trace) {
        vm().trace.note_frame();
        let mut callers = thread.frames().into_iter().skip(1).filter(|caller| !caller.is_hidden());
        let caller =
            callers.next().map(|it| format!("; it returns to {}", return_place(it.method, it.bci))).unwrap_or_default();
        return format!("[{name}] frame of {method}: {}{caller}", sizes(method));
    }
    let values: Vec<_> = stack.iter().map(|it| show(thread, it.kind, frame.get(it.register))).collect();
    let locals = locals(thread, frame, code, pc, &body.live(frame.index(), Moment::Before));
    // The decoded instruction folds `iload_0` and its kin into their general forms.
    let operation = match code.bytes[usize::from(pc)] {
        opcode if instruction.next == instruction.pc + 1 => mnemonic(opcode),
        op::WIDE => format!("wide {} {}", mnemonic(instruction.opcode), operand(method, &instruction)),
        opcode => format!("{} {}", mnemonic(opcode), operand(method, &instruction)),
    };
    let mut text =
        format!("[{name}] {pc:>3}: {operation:<22} stack [{}]  locals {}", values.join(", "), locals.join(" "));
    if matches!(instruction.opcode, op::INVOKEVIRTUAL..=op::INVOKEINTERFACE) {
        let _ = write!(text, "\n[{name}]      {}", call(frame, stack, &instruction));
    }
    text
}

fn sizes(method: &Method) -> String {
    let sizes = method.code().map(|code| format!("{} locals, an operand stack of {}", code.max_locals, code.max_stack));
    sizes.unwrap_or_else(|| if method.access.is_native() { "native, on the native stack" } else { "abstract" }.into())
}

fn return_place(method: &Method, call: u16) -> String {
    let next = method.code().and_then(|code| Instruction::at(code.bytes, call.into()).ok()).map(|it| it.next);
    format!("{}.{} {}", method.class(), method.name, next.map_or("(native)".into(), |pc| format!("at pc {pc}")))
}

fn show(thread: &Thread, kind: Kind, word: u64) -> String {
    match Value::from_bits(kind, word) {
        Value::Int(value) if kind == Kind::Boolean => (value != 0).to_string(),
        Value::Int(value) if kind == Kind::Char => {
            char::from_u32(value as u32).map_or_else(|| format!("'\\u{value:04x}'"), |it| format!("{it:?}"))
        }
        Value::Int(value) => value.to_string(),
        Value::Long(value) => format!("{value}L"),
        Value::Float(value) => format!("{value:?}f").replace("inf", "Infinity"),
        Value::Double(value) => format!("{value:?}").replace("inf", "Infinity"),
        Value::Reference(_) | Value::Void => {
            let Some(object) = object(word) else { return "null".into() };
            match rows::class(object.shape()) {
                class if class == known().string.class => quoted(&thread.text(thread.handle(object))),
                class if class.is_array() => {
                    descriptor::source_form(class.name).replacen("[]", &format!("[{}]", object.array_length()), 1)
                }
                class => format!("{class}@{:x}", object.address().0),
            }
        }
    }
}

fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(LONGEST_TEXT).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
}

/// A reference that will not be read again is no root, so what its register holds may be stale.
fn locals(thread: &Thread, frame: Frame, code: Code<'static>, pc: u16, live: &Live) -> Vec<String> {
    let pool = frame.running().method.class().pool();
    let in_scope: Vec<_> = code.local_variables(pool).filter(|it| pc.wrapping_sub(it.start) < it.length).collect();
    let local = |slot| {
        let declared = in_scope
            .iter()
            .find(|it| it.slot == slot)
            .map(|it| (pool.utf8(it.name), Kind::of(pool.utf8(it.descriptor))));
        let register = frame.running().register_of_local(slot)?;
        let value = match (declared, live.kind(register)) {
            (Some((_, kind)), _) if kind != Kind::Reference => show(thread, kind, frame.get(register)),
            (_, Some(kind)) => show(thread, kind, frame.get(register)),
            (Some(_), None) => "(dead)".into(),
            (None, None) => return None,
        };
        Some(declared.map_or(format!("#{slot}={value}"), |(name, _)| format!("{name}={value}")))
    };
    (0..code.max_locals).filter_map(local).collect()
}

fn operand(method: &Method, instruction: &Instruction<'_>) -> String {
    let pool = method.class().pool();
    match instruction.operand {
        Operand::None | Operand::Switch(_) => String::new(),
        Operand::Int(value) => value.to_string(),
        Operand::Local(local) => local.to_string(),
        Operand::Increment { local, by } => format!("{local} by {by}"),
        Operand::Target(pc) => pc.to_string(),
        Operand::Element(kind) => kind.name().into(),
        Operand::Constant(index) | Operand::Dimensions { class: index, .. } => match pool.get(index) {
            Some(Constant::Class(_)) => format!("#{index} {}", pool.class_name(index).dotted()),
            Some(Constant::Member { .. }) => format!("#{index} {}", pool.member(index).name),
            Some(Constant::InvokeDynamic { .. } | Constant::Dynamic { .. }) => {
                format!("#{index} {}", pool.dynamic(index).1)
            }
            Some(Constant::String(text)) => format!("#{index} {}", quoted(&pool.utf8(text).to_str())),
            _ => format!("#{index}"),
        },
    }
}

/// What an invoke instruction is about to call, as far as can be told without loading a class.
fn call(frame: Frame, stack: &[Argument], instruction: &Instruction<'_>) -> String {
    let (caller, index) = (frame.running().method.class(), instruction.index());
    let member = caller.pool().member(index);
    let class_name: Name<'_> = caller.pool().class_name(member.class);
    let sort = if member.kind == MemberKind::InterfaceMethod { "InterfaceMethodref" } else { "Methodref" };
    let entry = format!(
        "#{index} is the {sort} {}.{}({})",
        class_name.dotted(),
        member.name,
        names::parameter_names(member.descriptor)
    );

    let is_selected = matches!(instruction.opcode, op::INVOKEVIRTUAL | op::INVOKEINTERFACE);
    let receiver = is_selected.then(|| stack[stack.len() - descriptor::parameters(member.descriptor).count() - 1]);
    let receiver = receiver.and_then(|it| object(frame.get(it.register))).map(|it| rows::class(it.shape()));
    let named = resolve::peek_class(caller, member.class).or_else(|| caller.loader.find(class_name)).or(receiver);
    let named = named.or_else(|| vm().boot_loader.find(class_name));
    let resolved = named.and_then(|class| resolve::find_method(class, member.name, member.descriptor));
    match resolved
        .map(|method| receiver.filter(|_| method.is_virtual()).and_then(|it| it.try_select(method)).unwrap_or(method))
    {
        Some(callee) => format!("{entry}; calls {callee}: {}; it returns to pc {}", sizes(callee), instruction.next),
        None => format!("{entry}, which is not resolved yet; it returns to pc {}", instruction.next),
    }
}
