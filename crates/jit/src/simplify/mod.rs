//! Simplifies each node as it joins a block: folds it, finds an equal one that dominates it, or proves it needless.
//!
//! The builder adds every node through here, so that inlining sees constants and types at once. [`run`] takes a whole
//! graph through again, after passes that have exposed more.

mod arithmetic;
mod conditions;
mod facts;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenure_classfile::descriptor::Kind;
use tenure_runtime::Class;

pub use self::conditions::Question;
use self::facts::Facts;
pub use self::facts::Known;
use crate::ir::{Access, Alias, Binary, BlockId, Condition, Effects, Graph, Node, Op, Order, Unary, Value};
use crate::passes::loops::Counter;
use crate::saved::Event;
use crate::world::World;

/// A number for each [`Alias`], which changes whenever that memory may have.
type Memory = [u32; Alias::COUNT];

/// An operation, its inputs, and the version of the memory that it reads.
type Key = (Op, Kind, [u32; 4]);

pub struct Simplifier<'a, 'w> {
    pub graph: &'a mut Graph,
    pub world: &'a mut World<'w>,
    /// Where nodes go.
    pub block: BlockId,
    facts: Facts,
    /// The values that have been computed, with the block from which each is available.
    numbered: FxHashMap<Key, SmallVec<[(BlockId, Value); 2]>>,
    /// For each block that has been entered, its latest memory.
    memories: Vec<Memory>,
    versions: u32,
    /// For each allocation, the latest version of any memory when it was made.
    births: FxHashMap<Value, u32>,
}

impl<'a, 'w> Simplifier<'a, 'w> {
    /// Begins in the entry block.
    pub fn new(graph: &'a mut Graph, world: &'a mut World<'w>) -> Simplifier<'a, 'w> {
        let (facts, numbered, memories) = (Facts::new(), FxHashMap::default(), vec![[0; Alias::COUNT]]);
        Simplifier {
            graph,
            world,
            block: BlockId::ENTRY,
            facts,
            numbered,
            memories,
            versions: 0,
            births: FxHashMap::default(),
        }
    }

    /// Begins a block, all of whose forward predecessors are complete. `effects` are those of the loop that it heads.
    pub fn enter(&mut self, block: BlockId, forward: &[BlockId], effects: Effects) {
        self.memories.resize(self.memories.len().max(block.index() + 1), [0; Alias::COUNT]);
        self.versions += 1;
        let mut memory = self.memories[forward[0].index()];
        for other in &forward[1..] {
            for (ours, &theirs) in memory.iter_mut().zip(&self.memories[other.index()]) {
                *ours = if *ours == theirs { theirs } else { self.versions };
            }
        }
        (self.memories[block.index()], self.block) = (memory, block);
        self.facts.enter(block, forward);
        self.disturb(effects);
        if let [from] = *forward
            && let node = &self.graph[self.graph.terminator(from)]
            && let Op::Branch(condition) = node.op
        {
            let question = Question::new(condition, &node.inputs);
            self.assume(if self.graph[from].successors[0] == block { question } else { question.negated() });
        }
    }

    /// Goes back to a block that is not yet terminated.
    pub fn resume(&mut self, block: BlockId) {
        self.block = block;
        self.facts.resume(block);
    }

    fn disturb(&mut self, effects: Effects) {
        if effects == Effects::NONE {
            return;
        }
        self.versions += 1;
        for (alias, version) in (0..).zip(&mut self.memories[self.block.index()]) {
            *version = if effects.touch(Alias(alias)) { self.versions } else { *version };
        }
    }

    /// The result is the node, or a value to use instead. A guard that is needless gives a constant.
    pub fn add(&mut self, mut node: Node) -> Value {
        self.simplify(&mut node).unwrap_or_else(|| self.append(node))
    }

    /// Adds a node that is known to be as simple as can be.
    pub fn append(&mut self, node: Node) -> Value {
        let value = self.graph.append(self.block, node);
        self.record(value);
        value
    }

    pub fn op(&mut self, op: Op, kind: Kind, inputs: &[Value]) -> Value {
        self.add(Node::new(op, kind.widened(), inputs))
    }

    pub fn binary(&mut self, op: Binary, left: Value, right: Value) -> Value {
        self.op(Op::Binary(op), self.graph[left].kind, &[left, right])
    }

    pub fn binary_with(&mut self, op: Binary, left: Value, constant: i64) -> Value {
        let is_shift = matches!(op, Binary::Shl | Binary::Shr | Binary::Ushr | Binary::RotateLeft);
        let right = self.graph.constant(if is_shift { Kind::Int } else { self.graph[left].kind }, constant);
        self.binary(op, left, right)
    }

    pub fn unary(&mut self, op: Unary, kind: Kind, input: Value) -> Value {
        self.op(Op::Unary(op), kind, &[input])
    }

    pub fn class_id(&mut self, class: &'static Class) -> Value {
        self.world.journal.note(Event::Numbered(class));
        self.graph.int(class.id.get() as i32)
    }

    pub fn mirror(&mut self, class: &Class) -> Value {
        self.graph.floating(Op::Object(class.mirror_slot()), Kind::Reference)
    }

    /// May change the node in place, and add others ahead of it.
    fn simplify(&mut self, node: &mut Node) -> Option<Value> {
        let folded = match node.op {
            Op::Binary(op) => self.fold_binary(op, node),
            Op::Unary(op) => self.fold_unary(op, node.kind, node.inputs[0]),
            Op::Test(_) | Op::Guard(..) | Op::Select(_) => self.fold_conditional(node),
            Op::ClassId => self.known(node.inputs[0]).exact_class().map(|class| self.class_id(class)),
            Op::Mirror => {
                self.graph.bits(node.inputs[0]).map(|id| self.mirror(tenure_engine::class_with_id(id as u32)))
            }
            Op::ArrayLength => self.fold_length(node.inputs[0]),
            Op::Load(access) => {
                node.op = Op::Load(self.fold_index(access, &mut node.inputs[1]));
                let is_zero = self.is_still_zero(node.inputs[0], access);
                is_zero.then(|| self.graph.constant(node.kind, 0)).or_else(|| self.fold_load(node))
            }
            Op::Store(access) => {
                node.op = Op::Store(self.fold_index(access, &mut node.inputs[1]));
                Some(node.inputs[2])
                    .filter(|&it| self.graph.bits(it) == Some(0) && self.is_still_zero(node.inputs[0], access))
            }
            _ => None,
        };
        folded.or_else(|| {
            let candidates = self.numbered.get(&self.key(node.op, node.kind, &node.inputs)?)?;
            candidates.iter().rev().take(8).find(|(block, _)| self.facts.is_above(*block)).map(|&(_, value)| value)
        })
    }

    fn key(&self, op: Op, kind: Kind, inputs: &[Value]) -> Option<Key> {
        let mut words = [u32::MAX; 4];
        match op {
            Op::Load(Access { alias, .. }) if alias.is_repeatable() => {
                words[3] = self.memories[self.block.index()][usize::from(alias.0)];
            }
            _ if op.is_pure() => {}
            _ => return None,
        }
        words.iter_mut().zip(inputs).for_each(|(word, input)| *word = input.0);
        Some((op, kind, words))
    }

    /// Learns from a node that has just joined the block.
    fn record(&mut self, value: Value) {
        let (op, kind) = (self.graph[value].op, self.graph[value].kind);
        self.disturb(op.effects());
        if matches!(op, Op::New(_) | Op::NewArray(_)) {
            self.births.insert(value, self.versions);
        }
        let inputs = &self.graph[value].inputs;
        let numbered = match op {
            Op::Store(access) if self.known(inputs[2]).fits(access.kind) => {
                self.key(Op::Load(access), access.kind.widened(), &inputs[..2]).map(|key| (key, inputs[2]))
            }
            Op::Guard(condition, _) => return self.assume(Question::new(condition, inputs)),
            Op::NewArray(_) => {
                self.refine(inputs[0], Known::within(0, i32::MAX.into()));
                None
            }
            _ => self.key(op, kind, inputs).map(|key| (key, value)),
        };
        if let Some((key, value)) = numbered {
            self.numbered.entry(key).or_default().push((self.block, value));
        }
        if matches!(kind, Kind::Int | Kind::Reference) {
            let known = self.infer(value);
            self.facts.define(value, known);
        }
    }

    /// Whether `object` is allocated here, and nothing since may have written this part of it.
    fn is_still_zero(&self, object: Value, Access { alias, .. }: Access) -> bool {
        let version = self.memories[self.block.index()][usize::from(alias.0)];
        alias.is_repeatable()
            && alias != Alias::IMMUTABLE
            && self.births.get(&object).is_some_and(|&birth| version <= birth)
    }

    fn fold_length(&mut self, array: Value) -> Option<Value> {
        match self.graph[array].op {
            Op::NewArray(_) | Op::NewReferenceArray => Some(self.graph[array].inputs[0]),
            Op::Object(slot) if self.world.class_of(slot).is_array() => {
                Some(self.graph.int(self.world.length(slot) as i32))
            }
            _ => None,
        }
    }

    /// Moves a constant index into the offset, and so too the constant part of a `long` one.
    fn fold_index(&mut self, access: Access, index: &mut Value) -> Access {
        let node = &self.graph[*index];
        let (rest, constant) = match node.op {
            Op::Const(bits) => (None, Some(bits)),
            Op::Binary(Binary::Add) if node.kind == Kind::Long => {
                (Some(node.inputs[0]), self.graph.bits(node.inputs[1]))
            }
            _ => (None, None),
        };
        let offset = constant.and_then(|it| it.checked_mul(1 << access.scale)?.checked_add(access.offset.into()));
        let Some(offset) = offset.and_then(|it| i32::try_from(it).ok()) else { return access };
        *index = rest.unwrap_or_else(|| self.graph.int(0));
        Access { offset, ..access }
    }

    fn fold_load(&mut self, node: &Node) -> Option<Value> {
        if let (Op::Load(access), Op::Box(field)) = (node.op, self.graph[node.inputs[0]].op) {
            return (access.field == Some(field)).then(|| self.graph[node.inputs[0]].inputs[0]);
        }
        let (Op::Load(access), Op::Object(holder)) = (node.op, self.graph[node.inputs[0]].op) else { return None };
        self.graph.bits(node.inputs[1]).filter(|&index| index == 0)?;
        self.world.fold_load(holder, access).map(|constant| self.constant_of(constant, node.kind))
    }

    /// The value for an [`Op::Const`] or an [`Op::Object`].
    pub fn constant_of(&mut self, op: Op, kind: Kind) -> Value {
        match op {
            Op::Const(bits) => self.graph.constant(kind, bits),
            _ => self.graph.floating(op, kind),
        }
    }

    /// The value that is `inputs[n]` when the current block, which is no loop's header, is reached from predecessor `n`.
    pub fn phi(&mut self, inputs: &[Value]) -> Value {
        if inputs.iter().all(|&input| input == inputs[0]) {
            return inputs[0];
        }
        let phi = self.graph.add_phi(self.block, self.graph[inputs[0]].kind, inputs);
        self.infer_phi(phi);
        phi
    }

    fn infer_phi(&mut self, phi: Value) {
        let known = self.graph[phi].inputs.iter().map(|&input| self.known(input)).reduce(Known::either);
        self.facts.define(phi, known.unwrap_or(Known::NOTHING));
    }

    /// The current block is no loop's header, and only its predecessors in `reached` can still lead to it.
    fn revisit_phis(&mut self, reached: &[BlockId]) {
        let block = self.block;
        if reached.len() < self.graph[block].predecessors.len() {
            let dead = self.graph[block].predecessors.clone().into_iter().filter(|from| !reached.contains(from));
            dead.for_each(|from| self.graph.forget_predecessor(from, block));
        }
        let mut phis = std::mem::take(&mut self.graph[block].phis);
        phis.retain(|&phi| {
            let first = self.graph[phi].inputs[0];
            let is_needed = self.graph[phi].inputs.iter().any(|&input| input != first);
            if is_needed {
                self.infer_phi(phi)
            } else {
                self.graph.replace(phi, first)
            }
            is_needed
        });
        self.graph[block].phis = phis;
    }

    /// Takes the current block's nodes out, and adds them again.
    fn revisit(&mut self) {
        let block = self.block;
        for value in std::mem::take(&mut self.graph[block].nodes) {
            self.graph.resolve_inputs(value);
            let mut node = self.graph[value].clone();
            if let Op::Branch(condition) = node.op {
                self.revisit_branch(&mut node, condition);
            }
            match self.simplify(&mut node) {
                Some(other) => self.graph.replace(value, other),
                None => {
                    self.graph[value] = node;
                    self.graph[block].nodes.push(value);
                    self.record(value);
                }
            }
        }
    }

    fn revisit_branch(&mut self, node: &mut Node, condition: Condition) {
        match self.decide(Question::new(condition, &node.inputs)) {
            Err(open) => (node.op, node.inputs) = (Op::Branch(open.condition), open.operands().into()),
            Ok(holds) => {
                (node.op, node.inputs) = (Op::Jump, SmallVec::new());
                let untaken = self.graph[self.block].successors.remove(usize::from(holds));
                self.graph[untaken].predecessors.clear();
                let taken = self.graph[self.block].successors[0];
                self.graph[taken].chance = 1.0;
            }
        }
    }
}

/// Simplifies a whole graph. It may remove edges.
pub fn run(graph: &mut Graph, order: &Order, world: &mut World<'_>) {
    let mut is_reached = vec![false; graph.blocks.len()];
    let mut simplifier = Simplifier::new(graph, world);
    for &block in &order.blocks {
        let forward: SmallVec<[BlockId; 4]> =
            simplifier.graph[block].predecessors.iter().copied().filter(|from| is_reached[from.index()]).collect();
        if block != BlockId::ENTRY {
            if forward.is_empty() {
                continue;
            }
            let cycle = order.loop_headed_by(block);
            simplifier.enter(block, &forward, cycle.map_or(Effects::NONE, |it| order.effects_of(simplifier.graph, it)));
            simplifier.graph[block].phis.clone().into_iter().for_each(|phi| simplifier.graph.resolve_inputs(phi));
            if cycle.is_none() {
                simplifier.revisit_phis(&forward);
            }
            if let Some(counter) = cycle.and_then(|cycle| Counter::of(simplifier.graph, order, cycle)) {
                simplifier.bound_counter(&counter);
            }
        }
        is_reached[block.index()] = true;
        simplifier.revisit();
    }
    graph.apply_replacements();
}
