//! The evaluator.
//!
//! Whatever must outlast an allocation is in a `Local`. A function that allocates more than once is given the local
//! `out` to leave its result in, so that its own locals can end with its scope.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::JoinHandle;

use parking_lot::Mutex;
use tenure_heap::safe::{Heap, Local, Object, Root, Thread};

use crate::Result;
use crate::compiler::{self, Expression, Place, Program, Static};
use crate::primitives::{Call, PRIMITIVES};
use crate::reader::{self, Datum};
use crate::values::{Types, Value, boxed};

const DEEPEST: usize = 10_000;
const STACK_BYTES: usize = 4096 * DEEPEST;

/// What a program's threads share.
pub struct Machine {
    pub types: Types,
    pub print: Box<dyn Fn(&str) + Send + Sync>,
    program: Program,
    statics: Root,
    /// Never locked across a safepoint.
    tasks: Mutex<HashMap<u64, JoinHandle<Result<Option<Root>>>>>,
    tasks_started: AtomicU64,
}

/// Runs a program, until its first thread ends.
pub fn run(heap: &Heap, source: &str, print: impl Fn(&str) + Send + Sync + 'static) -> Result<()> {
    let (program, types) = (compiler::compile(&reader::read(source)?)?, Types::new(heap));
    let mut thread = heap.attach();
    let statics = load_statics(&mut thread, &types, &program.statics)?;
    let main = Root::new(boxed(&mut thread, types.closure, program.functions.len() as u64 - 1)?);
    let (tasks, tasks_started) = Default::default();
    let machine = Arc::new(Machine { types, print: Box::new(print), program, statics, tasks, tasks_started });
    let task = machine.spawn(heap, main)?;
    machine.join(&mut thread, task).map(drop)
}

fn load_statics(thread: &mut Thread, types: &Types, statics: &[Static]) -> Result<Root> {
    let array = Root::new(thread.alloc_array(types.vector, statics.len())?);
    for (index, entry) in statics.iter().enumerate() {
        let value = match entry {
            Static::Primitive(number) => boxed(thread, types.primitive, *number as u64)?,
            Static::Constant(Datum::Integer(number)) => boxed(thread, types.integer, number.cast_unsigned())?,
            Static::Constant(Datum::String(text)) => thread.alloc_bytes(types.string, text.as_bytes())?,
            Static::Constant(Datum::Symbol(name)) => thread.alloc_bytes(types.symbol, name.as_bytes())?,
            Static::Constant(Datum::List(_)) | Static::Global(_) => continue,
        };
        array.get(value.thread()).set(index, Some(value));
    }
    Ok(array)
}

/// The frame in a local.
pub fn frame(thread: &Thread, local: Local) -> Object<'_> {
    thread.get(local).expect("every expression runs in a frame")
}

impl Machine {
    /// Calls a closure of no arguments on a new thread, and returns the task's number.
    pub fn spawn(self: &Arc<Self>, heap: &Heap, closure: Root) -> Result<u64> {
        let (machine, heap) = (Arc::clone(self), heap.clone());
        let handle = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let thread = &mut heap.attach();
            let (callee, out) = (thread.alloc_array(machine.types.vector, 1)?.keep(), thread.local(None));
            frame(thread, callee).set(0, Some(closure.get(thread)));
            machine.evaluate(thread, machine.enter(frame(thread, callee))?, callee, out, 0)?;
            Ok(thread.get(out).map(Root::new))
        })?;
        let task = self.tasks_started.fetch_add(1, Relaxed);
        self.tasks.lock().insert(task, handle);
        Ok(task)
    }

    pub fn join(&self, thread: &mut Thread, task: u64) -> Result<Option<Root>> {
        let handle = self.tasks.lock().remove(&task).ok_or("the task has been joined already")?;
        thread.blocking(|| handle.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    pub fn truth<'t>(&self, thread: &'t Thread, holds: bool) -> Value<'t> {
        self.statics.get(thread).get(compiler::TRUE).filter(|_| holds)
    }

    /// The vector that holds a variable, and its index there.
    fn locate<'t>(&self, thread: &'t Thread, environment: Local, place: Place) -> (Object<'t>, usize) {
        match place {
            Place::Static(index) => (self.statics.get(thread), index),
            Place::Frame { up, index } => {
                let mut frames = std::iter::successors(thread.get(environment), |frame| frame.get(0));
                (frames.nth(up).expect("the compiler counted the frames"), index)
            }
        }
    }

    /// Turns a vector of a closure and its arguments into the closure's frame, and returns the body to run in it.
    fn enter(&self, callee: Object<'_>) -> Result<&Expression> {
        let closure = self.types.expect(self.types.closure, callee.get(0))?;
        let (function, given) = (&self.program.functions[closure.word(0) as usize], callee.reference_count() - 1);
        if function.arity != given {
            return Err(format!("a function of {} arguments is given {given}", function.arity).into());
        }
        callee.set(0, closure.get(0));
        Ok(&function.body)
    }

    fn evaluate(
        self: &Arc<Self>,
        thread: &mut Thread,
        expression: &Expression,
        environment: Local,
        out: Local,
        depth: usize,
    ) -> Result<()> {
        if depth > DEEPEST {
            return Err("the recursion is too deep".into());
        }
        thread.scope(|thread| {
            // A tail call replaces the expression and this copy of the environment.
            let (mut expression, environment) = (expression, thread.local(thread.get(environment)));
            let callee = thread.local(None);
            let nested = |thread: &mut Thread, inner| self.evaluate(thread, inner, environment, out, depth + 1);
            loop {
                expression = match expression {
                    Expression::Nil => break thread.set(out, None),
                    Expression::Get(place) => {
                        let (holder, index) = self.locate(thread, environment, *place);
                        break thread.set(out, holder.get(index));
                    }
                    Expression::Set(place, value) => {
                        nested(thread, value)?;
                        let (holder, index) = self.locate(thread, environment, *place);
                        break holder.set(index, thread.get(out));
                    }
                    Expression::Lambda(function) => {
                        let closure = thread.alloc(self.types.closure, &[environment])?;
                        closure.set_word(0, *function as u64);
                        break closure.keep_in(out);
                    }
                    Expression::If(parts) => {
                        let [test, yes, no] = &**parts;
                        nested(thread, test)?;
                        if thread.get(out).is_some() { yes } else { no }
                    }
                    Expression::Begin(effects, last) => {
                        effects.iter().try_for_each(|effect| nested(thread, effect))?;
                        last
                    }
                    Expression::Call(parts) => {
                        thread.alloc_array(self.types.vector, parts.len())?.keep_in(callee);
                        for (index, part) in parts.iter().enumerate() {
                            nested(thread, part)?;
                            frame(thread, callee).set(index, thread.get(out));
                        }
                        let function = frame(thread, callee).get(0);
                        if let Some(primitive) = function.filter(|it| it.shape() == self.types.primitive) {
                            let primitive = &PRIMITIVES[primitive.word(0) as usize];
                            break primitive.apply(Call { machine: self, thread, callee, out })?;
                        }
                        thread.set(environment, thread.get(callee));
                        self.enter(frame(thread, callee))?
                    }
                };
            }
            Ok(())
        })
    }
}
