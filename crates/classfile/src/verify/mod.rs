//! The bytecode verifier (JVMS 4.9 and 4.10).
//!
//! Each method passes the static constraints ([`constraints`]), then one of two drivers over the same rules for
//! instructions ([`rules`]): [`checking`] follows the stack maps of version 50 and later, and [`inference`] works the
//! types out for older files. Work is metered, so a class that would take quadratic time or memory is refused.

mod checking;
mod constraints;
mod frame;
mod inference;
mod members;
mod rules;
mod stack_map;
mod types;

use std::cell::Cell;
use std::collections::HashSet;

use self::frame::Frame;
use self::types::{Type, Types};
use crate::bytecode::{Instruction, mnemonic};
use crate::{ClassFile, Code, ConstantPool, MemberRef, MethodInfo, Name};

/// The classes that the one being verified can see.
pub trait Hierarchy<'a> {
    type Class: Copy + Eq;
    /// Why a class could not be loaded.
    type Error;

    /// The class being verified.
    fn this(&self) -> Self::Class;

    /// Whether it is hidden, so that its own name in a descriptor means another class.
    fn is_hidden(&self) -> bool;

    /// Loads a class or an interface through its loader.
    fn load(&mut self, name: Name<'a>) -> std::result::Result<Self::Class, Self::Error>;

    fn name(&self, class: Self::Class) -> Name<'a>;

    fn super_class(&self, class: Self::Class) -> Option<Self::Class>;

    fn is_interface(&self, class: Self::Class) -> bool;

    /// Whether `member`, looked up from `class`, is protected and declared in another run-time package.
    fn is_protected_elsewhere(&self, class: Self::Class, member: MemberRef<'a>) -> bool;

    /// Is told how many values the operand stack holds before each instruction of a method that has stack maps.
    fn observe(&mut self, _method: &MethodInfo<'a>, _pc: u32, _values: impl FnOnce() -> usize) {}
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error<E> {
    /// A `VerifyError`, with its message.
    Verify(String),
    /// A `ClassFormatError` that shows only once the code is read.
    Format(String),
    Load(E),
}

type Result<T, E> = std::result::Result<T, Error<E>>;

/// Returns a `VerifyError` unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::verify::Error::Verify(format!($($message)+)));
        }
    };
}

use ensure;

/// The steps that any class may take, and the further ones for each of its bytes. A step is about one slot compared.
const STEPS: (usize, usize) = (1 << 26, 1 << 8);

struct Verifier<'a, 'h, H: Hierarchy<'a>> {
    class: &'a ClassFile<'a>,
    pool: ConstantPool<'a>,
    hierarchy: &'h mut H,
    types: Types<'a, H::Class>,
    /// The names and descriptors of the class's own fields, once a constructor has needed them.
    own_fields: Option<HashSet<(Name<'a>, Name<'a>)>>,
    steps_left: Cell<usize>,
    /// The instruction that a failure is reported at.
    at: Option<Instruction<'a>>,
}

/// The method being verified.
#[derive(Clone, Copy)]
struct Method<'a> {
    info: &'a MethodInfo<'a>,
    code: &'a Code<'a>,
}

/// A row of the exception table, with the type that its handler receives.
struct Catch {
    range: std::ops::Range<u32>,
    target: u32,
    exception: Type,
}

/// Verifies a class that has passed the format checks.
pub fn verify<'a, H: Hierarchy<'a>>(class: &'a ClassFile<'a>, hierarchy: &mut H) -> Result<(), H::Error> {
    let types = Types::new(class.name, hierarchy.this(), hierarchy.is_hidden());
    let steps_left = Cell::new(STEPS.0 + STEPS.1 * class.bytes.len());
    let mut verifier = Verifier { class, pool: class.pool(), hierarchy, types, own_fields: None, steps_left, at: None };
    match verifier.methods(class.major >= 50) {
        // JVMS 4.10 lets version 50, whose stack maps tools often left stale, fall back on inference.
        Err(Error::Format(why)) if why.starts_with(stack_map::MALFORMED) => Err(Error::Format(why)),
        Err(Error::Verify(_) | Error::Format(_)) if class.major == 50 => verifier.methods(false),
        result => result,
    }
}

impl<'a, H: Hierarchy<'a>> Verifier<'a, '_, H> {
    fn methods(&mut self, has_stack_maps: bool) -> Result<(), H::Error> {
        for info in &self.class.methods {
            let Some(code) = &info.code else { continue };
            self.at = None;
            self.method(Method { info, code }, has_stack_maps).map_err(|error| match error {
                Error::Verify(why) => Error::Verify(self.locate(why, info)),
                Error::Format(why) => Error::Format(self.locate(why, info)),
                load => load,
            })?;
        }
        Ok(())
    }

    fn method(&mut self, method: Method<'a>, has_stack_maps: bool) -> Result<(), H::Error> {
        let starts = self.check_constraints(method, has_stack_maps)?;
        self.at = None;
        let catches = method.code.handlers().map(|handler| {
            let exception = if handler.class == 0 { Type::THROWABLE } else { self.class_at(handler.class) };
            ensure!(self.is_assignable(exception, Type::THROWABLE)?, "Catch type is not a subclass of Throwable");
            Ok(Catch { range: handler.start.into()..handler.end.into(), target: handler.target.into(), exception })
        });
        let catches = catches.collect::<Result<Vec<_>, _>>()?;
        ensure!(catches.is_empty() || method.code.max_stack > 0, "Operand stack overflow: no room for an exception");
        let frame = self.entry_frame(method.info);
        if has_stack_maps { self.check(method, &starts, &catches, frame) } else { self.infer(method, &catches, frame) }
    }

    fn entry_frame(&mut self, method: &MethodInfo<'a>) -> Frame {
        let mut frame = Frame::default();
        if !method.access.is_static() {
            frame.is_this_uninitialized = method.name == "<init>" && self.class.super_name.is_some();
            frame.locals.push(if frame.is_this_uninitialized { Type::UninitializedThis } else { self.types.this });
        }
        frame.locals.extend(self.types.signature(method.descriptor).parameters.iter().flat_map(|it| it.slots()));
        frame
    }

    fn locate(&self, why: String, method: &MethodInfo<'a>) -> String {
        let at = self.at.map(|at| format!(" @{}: {}", at.pc, mnemonic(at.opcode))).unwrap_or_default();
        let (class, name, descriptor) = (self.class.name, method.name, method.descriptor);
        format!("{why}\nException Details:\n  Location:\n    {class}.{name}{descriptor}{at}\n")
    }

    fn spend(&self, steps: usize) -> Result<(), H::Error> {
        let left = self.steps_left.get().checked_sub(steps);
        ensure!(left.is_some(), "Class is too complex to verify: it has too many branches and handlers for its locals");
        self.steps_left.set(left.unwrap_or(0));
        Ok(())
    }

    /// Accounts for a frame that is kept. Memory is dearer than time.
    fn spend_on_copy(&self, frame: &Frame) -> Result<(), H::Error> {
        self.spend(4 * (frame.size() + 16))
    }
}
