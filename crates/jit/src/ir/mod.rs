//! The SSA form: a graph of basic blocks, each a list of nodes that ends with a terminator.
//!
//! - The graph is reducible. A loop's header has one entry, its first predecessor.
//! - A block with several successors is the only predecessor of each.
//! - A node that can reach a safepoint or deoptimise has a [`State`].
//! - No value points into the middle of an object.

mod check;
mod kernel;
mod op;
mod order;
mod print;
mod sites;

use std::ops::{Index, IndexMut, Range};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenure_classfile::descriptor::Kind;
use tenure_engine::compiled::Position;
use tenure_engine::form::Register;
use tenure_runtime::Class;

pub use self::kernel::{Combine, Elements, Kernel, Step};
pub use self::op::*;
pub use self::order::{Loop, Order};
pub use self::sites::SiteWriter;

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident: $table:ident of $item:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$name> for Graph {
            type Output = $item;

            #[inline]
            fn index(&self, id: $name) -> &$item {
                &self.$table[id.index()]
            }
        }

        impl IndexMut<$name> for Graph {
            #[inline]
            fn index_mut(&mut self, id: $name) -> &mut $item {
                &mut self.$table[id.index()]
            }
        }
    )*};
}

indices! {
    /// A node, and its result.
    Value: nodes of Node;
    BlockId: blocks of Block;
    StateId: states of State;
}

impl BlockId {
    pub const ENTRY: BlockId = BlockId(0);
}

pub type Inputs = SmallVec<[Value; 4]>;

#[derive(Clone)]
pub struct Node {
    pub op: Op,
    /// A widened kind, or `Void`.
    pub kind: Kind,
    pub inputs: Inputs,
    pub state: Option<StateId>,
    pub block: BlockId,
    /// The class that the verifier vouches for, if the result is not null.
    pub declared: Option<&'static Class>,
}

impl Node {
    pub fn new(op: Op, kind: Kind, inputs: &[Value]) -> Node {
        Node { op, kind, inputs: Inputs::from_slice(inputs), state: None, block: BlockId::ENTRY, declared: None }
    }

    pub fn with_state(self, state: StateId) -> Node {
        Node { state: Some(state), ..self }
    }
}

#[derive(Clone, Default)]
pub struct Block {
    pub phis: Vec<Value>,
    pub nodes: Vec<Value>,
    pub predecessors: SmallVec<[BlockId; 2]>,
    pub successors: SmallVec<[BlockId; 2]>,
    /// The chance that its one predecessor goes to it rather than to another.
    pub chance: f32,
    /// How often it runs for each call of the method.
    pub frequency: f32,
}

/// What the interpreter would hold in one frame.
#[derive(Clone)]
pub struct State {
    /// An index into [`Graph::positions`].
    pub position: u32,
    /// A range of [`Graph::registers`].
    pub registers: Range<u32>,
    pub caller: Option<StateId>,
    /// A range of [`Graph::snapshots`]: the virtual objects of this frame and its callers. Only a node's own state has any.
    pub objects: Range<u32>,
    /// Whether this frame or a caller has a handler here.
    pub has_handlers: bool,
    /// It holds only where its guard fails, and would lead the interpreter astray anywhere else.
    pub is_supposed: bool,
}

/// The contents of a [`Op::Virtual`] object at one point.
#[derive(Clone)]
pub struct Snapshot {
    pub object: Value,
    pub class: &'static Class,
    pub length: Option<u32>,
    pub fields: Vec<(Access, Value)>,
    pub locks: u32,
    /// As [`tenure_engine::compiled::VirtualObject::cache`].
    pub cache: Option<tenure_heap::RootSlot>,
}

#[derive(Clone, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub blocks: Vec<Block>,
    pub states: Vec<State>,
    pub positions: Vec<Position>,
    pub registers: Vec<(Register, Value)>,
    pub snapshots: Vec<Snapshot>,
    /// For each [`Op::Table`], the number of the successor that each index selects.
    pub tables: Vec<Vec<u32>>,
    pub kernels: Vec<Kernel>,
    /// Whether the first parameter is `this`.
    pub has_receiver: bool,
    floating: FxHashMap<(Op, Kind), Value>,
}

pub(crate) fn span(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Graph {
    /// Makes a node that is in no block yet.
    pub fn create(&mut self, node: Node) -> Value {
        self.nodes.push(node);
        Value(self.nodes.len() as u32 - 1)
    }

    pub fn append(&mut self, block: BlockId, node: Node) -> Value {
        let value = self.create(Node { block, ..node });
        self[block].nodes.push(value);
        value
    }

    /// Adds a node to a block that is already terminated.
    pub fn insert_at_end(&mut self, block: BlockId, node: Node) -> Value {
        let value = self.append(block, node);
        let nodes = &mut self[block].nodes;
        let last = nodes.len() - 1;
        nodes.swap(last - 1, last);
        value
    }

    pub fn add_phi(&mut self, block: BlockId, kind: Kind, inputs: &[Value]) -> Value {
        let phi = self.create(Node { block, ..Node::new(Op::Phi, kind, inputs) });
        self[block].phis.push(phi);
        phi
    }

    /// The one node for a floating operation.
    pub fn floating(&mut self, op: Op, kind: Kind) -> Value {
        let next = Value(self.nodes.len() as u32);
        let value = *self.floating.entry((op, kind)).or_insert(next);
        if value == next { self.create(Node::new(op, kind, &[])) } else { value }
    }

    pub fn constant(&mut self, kind: Kind, bits: i64) -> Value {
        let kind = kind.widened();
        self.floating(
            Op::Const(if matches!(kind, Kind::Int | Kind::Float) { i64::from(bits as i32) } else { bits }),
            kind,
        )
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.constant(Kind::Int, value.into())
    }

    #[inline]
    pub fn bits(&self, value: Value) -> Option<i64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn new_block(&mut self, frequency: f32) -> BlockId {
        self.blocks.push(Block { chance: 1.0, frequency, ..Block::default() });
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn connect(&mut self, from: BlockId, to: BlockId) {
        self[from].successors.push(to);
        self[to].predecessors.push(from);
    }

    /// Takes `from` off the predecessors of `to`, and out of its phis.
    pub fn forget_predecessor(&mut self, from: BlockId, to: BlockId) {
        let place = self.predecessor_index(from, to);
        self[to].predecessors.remove(place);
        for phi in &self.blocks[to.index()].phis {
            self.nodes[phi.index()].inputs.remove(place);
        }
    }

    pub fn predecessor_index(&self, from: BlockId, to: BlockId) -> usize {
        self[to].predecessors.iter().position(|&block| block == from).expect("the edge exists")
    }

    pub fn terminator(&self, block: BlockId) -> Value {
        *self[block].nodes.last().expect("a block ends with a terminator")
    }

    /// The caller takes `old` out of its block. Uses follow at the next [`Graph::apply_replacements`].
    pub fn replace(&mut self, old: Value, new: Value) {
        self[old] = Node::new(Op::Replaced, self[old].kind, &[new]);
    }

    #[inline]
    pub fn resolve(&self, value: Value) -> Value {
        resolve(&self.nodes, value)
    }

    pub fn resolve_inputs(&mut self, value: Value) {
        for index in 0..self[value].inputs.len() {
            self[value].inputs[index] = self.resolve(self[value].inputs[index]);
        }
    }

    pub fn apply_replacements(&mut self) {
        (0..self.nodes.len() as u32).for_each(|value| self.resolve_inputs(Value(value)));
        let fields = self.snapshots.iter_mut().flat_map(|snapshot| &mut snapshot.fields).map(|(_, value)| value);
        for value in self.registers.iter_mut().map(|(_, value)| value).chain(fields) {
            *value = resolve(&self.nodes, *value);
        }
    }

    pub fn add_state(&mut self, state: State) -> StateId {
        self.states.push(state);
        StateId(self.states.len() as u32 - 1)
    }

    /// A state and those of its callers.
    pub fn frames(&self, state: StateId) -> impl Iterator<Item = StateId> {
        std::iter::successors(Some(state), |&inner| self[inner].caller)
    }

    /// The values that one frame's state names, itself or in its virtual objects.
    pub fn values_in(&self, state: StateId) -> impl Iterator<Item = Value> {
        let fields = self.snapshots[span(&self[state].objects)].iter().flat_map(|snapshot| &snapshot.fields);
        self.registers[span(&self[state].registers)].iter().map(|entry| entry.1).chain(fields.map(|entry| entry.1))
    }

    pub fn position(&self, state: StateId) -> Position {
        self.positions[self[state].position as usize]
    }
}

#[inline]
fn resolve(nodes: &[Node], mut value: Value) -> Value {
    while matches!(nodes[value.index()].op, Op::Replaced) {
        value = nodes[value.index()].inputs[0];
    }
    value
}
