//! The built-in functions.

use std::sync::Arc;

use tenure_heap::safe::{Local, Object, Root, Shape, Thread};

use crate::Result;
use crate::machine::{Machine, frame};
use crate::values::{Types, Value, boxed};

pub struct Primitive {
    pub name: &'static str,
    /// `None` if it takes any number of arguments.
    arity: Option<usize>,
    body: fn(&mut Call<'_>, &Types) -> Result<()>,
}

const fn primitive(
    name: &'static str,
    arity: Option<usize>,
    body: fn(&mut Call<'_>, &Types) -> Result<()>,
) -> Primitive {
    Primitive { name, arity, body }
}

pub const PRIMITIVES: &[Primitive] = &[
    primitive("+", Some(2), |call, _| call.arithmetic(i64::checked_add)),
    primitive("-", Some(2), |call, _| call.arithmetic(i64::checked_sub)),
    primitive("*", Some(2), |call, _| call.arithmetic(i64::checked_mul)),
    primitive("/", Some(2), |call, _| call.arithmetic(i64::checked_div)),
    primitive("mod", Some(2), |call, _| call.arithmetic(i64::checked_rem_euclid)),
    primitive("=", Some(2), |call, _| call.answer(call.integer(0)? == call.integer(1)?)),
    primitive("<", Some(2), |call, _| call.answer(call.integer(0)? < call.integer(1)?)),
    primitive("eq?", Some(2), |call, _| call.answer(call.argument(0) == call.argument(1))),
    primitive("pair?", Some(1), |call, types| call.answer(call.argument(0).is_some_and(|it| it.shape() == types.pair))),
    primitive("cons", Some(2), |call, _| call.prepend(1, call.argument(1).map(Object::keep))),
    primitive("list", None, |call, _| call.prepend(call.count(), None)),
    primitive("car", Some(1), |call, types| call.give(call.object(0, types.pair)?.get(0))),
    primitive("cdr", Some(1), |call, types| call.give(call.object(0, types.pair)?.get(1))),
    primitive("set-cdr!", Some(2), |call, types| call.put(call.object(0, types.pair)?, 1, call.argument(1))),
    primitive("make-vector", Some(1), |call, types| {
        let length = usize::try_from(call.integer(0)?).map_err(|_| "the length is negative")?;
        call.make(|thread| Ok(thread.alloc_array(types.vector, length)?))
    }),
    primitive("vector-ref", Some(2), |call, _| call.element().and_then(|(vector, index)| call.give(vector.get(index)))),
    primitive("vector-set!", Some(3), |call, _| {
        let (vector, index) = call.element()?;
        call.put(vector, index, call.argument(2))
    }),
    primitive("vector-swap!", Some(4), |call, _| {
        let (vector, index) = call.element()?;
        call.answer(vector.compare_exchange(index, call.argument(2), call.argument(3)).is_ok())
    }),
    primitive("string", None, |call, types| {
        let text = call.shown().concat();
        call.make(|thread| Ok(thread.alloc_bytes(types.string, text.as_bytes())?))
    }),
    primitive("string-length", Some(1), |call, types| {
        let length = call.object(0, types.string)?.bytes().len();
        call.make(|thread| boxed(thread, types.integer, length as u64))
    }),
    primitive("print", None, |call, _| {
        (call.machine.print)(&call.shown().join(" "));
        call.give(None)
    }),
    primitive("weak", Some(1), |call, types| {
        let target = call.thread.local(call.argument(0));
        call.make(|thread| Ok(thread.alloc_weak(types.weak, target)?))
    }),
    primitive("weak-ref", Some(1), |call, types| call.give(call.object(0, types.weak)?.target())),
    primitive("collect", Some(0), |call, _| {
        call.give(None)?;
        call.thread.collect();
        Ok(())
    }),
    primitive("spawn", Some(1), |call, types| {
        let task = call.machine.spawn(call.thread.heap(), Root::new(call.object(0, types.closure)?))?;
        call.make(|thread| boxed(thread, types.task, task))
    }),
    primitive("join", Some(1), |call, types| {
        let task = call.object(0, types.task)?.word(0);
        let result = call.machine.join(call.thread, task)?;
        call.give(result.map(|root| root.get(call.thread)))
    }),
];

impl Primitive {
    pub fn apply(&self, mut call: Call<'_>) -> Result<()> {
        let (machine, given) = (call.machine, call.count());
        let outcome = match self.arity {
            Some(arity) if arity != given => Err(format!("it takes {arity} arguments, and is given {given}").into()),
            _ => (self.body)(&mut call, &machine.types),
        };
        outcome.map_err(|error| format!("{}: {error}", self.name).into())
    }
}

/// One call of a primitive.
pub struct Call<'a> {
    pub machine: &'a Arc<Machine>,
    pub thread: &'a mut Thread,
    /// A vector of the primitive and its arguments.
    pub callee: Local,
    pub out: Local,
}

impl Call<'_> {
    fn count(&self) -> usize {
        frame(self.thread, self.callee).reference_count() - 1
    }

    fn argument(&self, index: usize) -> Value<'_> {
        frame(self.thread, self.callee).get(index + 1)
    }

    fn object(&self, index: usize, shape: Shape) -> Result<Object<'_>> {
        self.machine.types.expect(shape, self.argument(index))
    }

    fn integer(&self, index: usize) -> Result<i64> {
        Ok(self.object(index, self.machine.types.integer)?.word(0).cast_signed())
    }

    /// The vector and the index that the first two arguments name.
    fn element(&self) -> Result<(Object<'_>, usize)> {
        let (vector, index) = (self.object(0, self.machine.types.vector)?, self.integer(1)?);
        let inside = usize::try_from(index).ok().filter(|&index| index < vector.reference_count());
        Ok((vector, inside.ok_or_else(|| format!("the vector has no element {index}"))?))
    }

    fn shown(&self) -> Vec<String> {
        (0..self.count()).map(|index| self.machine.types.show(self.argument(index))).collect()
    }

    fn give(&self, value: Value<'_>) -> Result<()> {
        self.thread.set(self.out, value);
        Ok(())
    }

    fn answer(&self, holds: bool) -> Result<()> {
        self.give(self.machine.truth(self.thread, holds))
    }

    fn put(&self, holder: Object<'_>, index: usize, value: Value<'_>) -> Result<()> {
        holder.set(index, value);
        self.give(value)
    }

    fn make(&mut self, allocate: impl FnOnce(&mut Thread) -> Result<Object<'_>>) -> Result<()> {
        allocate(self.thread)?.keep_in(self.out);
        Ok(())
    }

    fn arithmetic(&mut self, operation: fn(i64, i64) -> Option<i64>) -> Result<()> {
        let number = operation(self.integer(0)?, self.integer(1)?).ok_or("the result is not a 64-bit integer")?;
        let integer = self.machine.types.integer;
        self.make(|thread| boxed(thread, integer, number.cast_unsigned()))
    }

    /// Gives a list of the first `count` arguments, followed by what `rest` holds.
    fn prepend(&mut self, count: usize, rest: Option<Local>) -> Result<()> {
        self.give(rest.and_then(|rest| self.thread.get(rest)))?;
        let item = self.thread.local(None);
        for index in (0..count).rev() {
            self.thread.set(item, self.argument(index));
            self.thread.alloc(self.machine.types.pair, &[item, self.out])?.keep_in(self.out);
        }
        Ok(())
    }
}
