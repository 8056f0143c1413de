//! The language's types, as the heap sees them. This is all that the collectors need to be told.

use tenure_heap::safe::{Heap, Layout, Object, Shape, Thread};

use crate::Result;

/// `None` is the empty list.
pub type Value<'t> = Option<Object<'t>>;

pub struct Types {
    pub integer: Shape,
    pub pair: Shape,
    pub string: Shape,
    pub symbol: Shape,
    /// Frames are vectors too.
    pub vector: Shape,
    pub weak: Shape,
    /// The frame that it was made in, and the number of its function.
    pub closure: Shape,
    /// Its place in the table of primitives.
    pub primitive: Shape,
    /// The number of a thread.
    pub task: Shape,
}

impl Types {
    pub fn new(heap: &Heap) -> Self {
        let record = |references, words| heap.define(Layout::Record { references, words });
        Self {
            integer: record(0, 1),
            pair: record(2, 0),
            string: heap.define(Layout::Bytes),
            symbol: heap.define(Layout::Bytes),
            vector: heap.define(Layout::Array),
            weak: heap.define(Layout::Weak),
            closure: record(1, 1),
            primitive: record(0, 1),
            task: record(0, 1),
        }
    }

    /// The object, if it has the type that the program's operation needs.
    pub fn expect<'t>(&self, shape: Shape, value: Value<'t>) -> Result<Object<'t>> {
        let wrong = || format!("{} is not of type {}", self.show(value), self.name(shape)).into();
        value.filter(|object| object.shape() == shape).ok_or_else(wrong)
    }

    fn name(&self, shape: Shape) -> &'static str {
        ["integer", "pair", "string", "symbol", "vector", "weak", "closure", "primitive", "task"]
            [shape.index() - self.integer.index()]
    }

    pub fn show(&self, value: Value<'_>) -> String {
        self.show_within(value, &mut 1000)
    }

    /// `budget` counts pairs, and so ends a cycle.
    fn show_within(&self, value: Value<'_>, budget: &mut usize) -> String {
        let Some(object) = value else { return "()".into() };
        match object.shape() {
            shape if shape == self.integer => object.word(0).cast_signed().to_string(),
            shape if shape == self.string || shape == self.symbol => String::from_utf8_lossy(&object.to_vec()).into(),
            shape if shape == self.pair => {
                let (mut items, mut rest) = (Vec::new(), value);
                while let Some(pair) = rest.filter(|it| it.shape() == self.pair) {
                    let Some(left) = budget.checked_sub(1) else { return format!("({} ...)", items.join(" ")) };
                    *budget = left;
                    items.push(self.show_within(pair.get(0), budget));
                    rest = pair.get(1);
                }
                items.extend(rest.map(|_| format!(". {}", self.show_within(rest, budget))));
                format!("({})", items.join(" "))
            }
            shape => format!("<{}>", self.name(shape)),
        }
    }
}

/// A new record of one word.
pub fn boxed(thread: &mut Thread, shape: Shape, word: u64) -> Result<Object<'_>> {
    let object = thread.alloc(shape, &[])?;
    object.set_word(0, word);
    Ok(object)
}
