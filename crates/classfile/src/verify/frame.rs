//! The types of the locals and the operand stack at one place in the code.
//!
//! A `Long` or a `Double` is always followed by a `High`.

use super::types::Type;

#[derive(Clone, Debug, Default)]
pub(super) struct Frame {
    /// Those past the end are `Top`, so a large `max_locals` costs nothing.
    pub locals: Vec<Type>,
    pub stack: Vec<Type>,
    /// A constructor has yet to call another.
    pub is_this_uninitialized: bool,
}

impl Frame {
    pub fn size(&self) -> usize {
        self.locals.len() + self.stack.len()
    }

    pub fn local(&self, index: usize) -> Type {
        self.locals.get(index).copied().unwrap_or(Type::Top)
    }

    pub fn store(&mut self, index: usize, value: Type) {
        let end = index + value.slots().count();
        if self.locals.len() < end {
            self.locals.resize(end, Type::Top);
        }
        if index > 0 && self.locals[index - 1].is_wide() {
            self.locals[index - 1] = Type::Top;
        }
        self.locals[index..end].iter_mut().zip(value.slots()).for_each(|(slot, value)| *slot = value);
    }

    pub fn slots(&self) -> impl Iterator<Item = Type> {
        self.locals.iter().chain(&self.stack).copied()
    }

    pub fn replace(&mut self, is_old: impl Fn(Type) -> bool, new: Type) {
        self.locals.iter_mut().chain(&mut self.stack).filter(|slot| is_old(**slot)).for_each(|slot| *slot = new);
    }
}
