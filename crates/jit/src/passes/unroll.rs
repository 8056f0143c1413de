//! Runs most of a small loop ahead of it, in a loop whose body is several copies of its own.
//!
//! The copies share one poll and, if the loop counts, one test of its counter. None of them leaves by itself: a trip
//! that may be the last is handed to the loop, which starts it over. So what follows the loop need not know of the
//! copies, and a trip must have no effect before its last chance to leave.

use rustc_hash::{FxHashMap, FxHashSet};
use tenure_classfile::descriptor::Kind;

use super::loops::Counter;
use crate::ir::{Binary, BlockId, Condition, Graph, Loop, Node, Op, Order, Relation, State, StateId, Value, span};

/// A loop that makes fewer trips than this would gain less than handing over costs.
const LEAST_TRIPS: f32 = 20.0;

/// Of all the copies together.
const MOST_NODES: usize = 72;
const MOST_COPIES: usize = 4;

/// The steps of all the copies together must not wrap.
const LONGEST_STEP: i64 = 1 << 20;

/// Returns whether any loop was. Those with the headers in `finished` have few trips left.
pub fn run(graph: &mut Graph, order: &Order, finished: &[BlockId]) -> bool {
    let candidates = order.loops.iter().filter(|cycle| cycle.is_innermost && !finished.contains(&cycle.header));
    candidates.filter_map(|cycle| unroll(graph, order, cycle)).count() > 0
}

/// How many nodes a trip has, if it is simple and can be started over from each of its exits.
fn size_of_trip(graph: &Graph, order: &Order, cycle: &Loop) -> Option<usize> {
    let (mut size, mut after_effects) = (0, FxHashSet::default());
    for &block in order.blocks_of(cycle) {
        let mut has_effects = graph[block].predecessors.iter().any(|from| after_effects.contains(from));
        for node in &graph[block].nodes {
            match graph[*node].op {
                Op::Poll | Op::Jump => continue,
                Op::Store(_) => has_effects = true,
                Op::Load(_) | Op::Guard(..) | Op::Branch(_) => {}
                op => op.is_pure().then_some(())?,
            }
            size += 1;
        }
        if has_effects {
            graph[block].successors.iter().all(|&next| order.is_within(next, cycle)).then_some(())?;
            after_effects.insert(block);
        }
    }
    Some(size.max(1))
}

fn unroll(graph: &mut Graph, order: &Order, cycle: &Loop) -> Option<()> {
    let (header, preheader) = (cycle.header, graph[cycle.header].predecessors[0]);
    let is_busy = graph[header].frequency >= graph[preheader].frequency.max(0.25) * LEAST_TRIPS;
    let copies = is_busy.then(|| size_of_trip(graph, order, cycle))??;
    let copies = Some(MOST_COPIES.min(MOST_NODES / copies)).filter(|&copies| copies > 1)?;
    let is_invariant = |value: Value| order.is_invariant(graph, value, cycle);
    let counter = Counter::of(graph, order, cycle).filter(|it| is_invariant(it.limit) && it.step.abs() <= LONGEST_STEP);
    let test = counter.map(|counter| SharedTest::new(graph, preheader, counter, copies));

    let (handover, phis) = (graph.new_block(0.0), graph[header].phis.clone());
    graph.append(handover, Node::new(Op::Jump, Kind::Void, &[]));
    graph[handover].successors.push(header);
    graph[header].predecessors[0] = handover;
    let starts: Vec<Value> = phis.iter().map(|&phi| graph[phi].inputs[0]).collect();
    for &phi in &phis {
        graph[phi].inputs[0] = graph.add_phi(handover, graph[phi].kind, &[]);
    }

    let heads: Vec<BlockId> = (0..copies).map(|_| empty_copy(graph, header)).collect();
    graph[preheader].successors.clear();
    enter(graph, preheader, heads[0], &starts);
    for (number, &head) in heads.iter().enumerate() {
        let (blocks, values, states) = Default::default();
        let mut trip = Trip { graph, order, cycle, head, handover, blocks, values, states };
        trip.copy(heads[(number + 1) % copies], test.as_ref(), number == 0);
    }
    Some(())
}

/// A block with the chance of `original`, and with its phis but none of their inputs.
fn empty_copy(graph: &mut Graph, original: BlockId) -> BlockId {
    let copy = graph.new_block(0.0);
    graph[copy].chance = graph[original].chance;
    for phi in graph[original].phis.clone() {
        graph.add_phi(copy, graph[phi].kind, &[]);
    }
    copy
}

/// Adds an edge that brings `values` to the phis of `to`.
fn enter(graph: &mut Graph, from: BlockId, to: BlockId, values: &[Value]) {
    graph.connect(from, to);
    graph[to].phis.clone().into_iter().zip(values).for_each(|(phi, &value)| graph[phi].inputs.push(value));
}

/// A test of the counter that vouches for a trip through each of the copies.
struct SharedTest {
    counter: Counter,
    relation: Relation,
    limit: Value,
}

impl SharedTest {
    fn new(graph: &mut Graph, preheader: BlockId, counter: Counter, copies: usize) -> SharedTest {
        let (relation, never) =
            if counter.step > 0 { (Relation::LESS, i32::MIN) } else { (Relation::GREATER, i32::MAX) };
        let [margin, never] = [counter.step as i32 * (copies as i32 - 1), never].map(|it| graph.int(it));
        let mut emit = |op: Op, inputs: &[Value]| graph.insert_at_end(preheader, Node::new(op, Kind::Int, inputs));
        let nearer = emit(Op::Binary(Binary::Sub), &[counter.limit, margin]);
        // If that has wrapped, the copies do not run.
        let limit = emit(Op::Select(relation), &[nearer, counter.limit, nearer, never]);
        SharedTest { counter, relation, limit }
    }
}

/// One copy of the loop's body, and what stands in it for each part of the original.
struct Trip<'a> {
    graph: &'a mut Graph,
    order: &'a Order,
    cycle: &'a Loop,
    head: BlockId,
    handover: BlockId,
    blocks: FxHashMap<BlockId, BlockId>,
    values: FxHashMap<Value, Value>,
    states: FxHashMap<StateId, StateId>,
}

impl Trip<'_> {
    fn copy(&mut self, next_head: BlockId, test: Option<&SharedTest>, is_first: bool) {
        let originals = self.order.blocks_of(self.cycle);
        for &block in originals {
            let copy = if block == self.cycle.header { self.head } else { empty_copy(self.graph, block) };
            self.values.extend(self.graph[block].phis.iter().copied().zip(self.graph[copy].phis.iter().copied()));
            self.blocks.insert(block, copy);
        }
        for &block in originals {
            let copy = self.blocks[&block];
            for value in self.graph[block].nodes.clone() {
                if is_first || self.graph[value].op != Op::Poll {
                    self.copy_node(value, copy);
                }
            }
            let mut successors = self.graph[block].successors.clone();
            if let Some(test) = test.filter(|test| successors.contains(&test.counter.body)) {
                successors.sort_by_key(|&next| next != test.counter.body);
                let mut terminator = Node::new(
                    Op::Branch(Condition::Compare(test.relation)),
                    Kind::Void,
                    &[self.value(test.counter.phi), test.limit],
                );
                if !is_first {
                    terminator = Node::new(Op::Jump, Kind::Void, &[]);
                    successors.truncate(1);
                    self.graph[self.blocks[&test.counter.body]].chance = 1.0;
                }
                let place = self.graph.terminator(copy);
                self.graph[place] = Node { block: copy, ..terminator };
            }
            successors.into_iter().for_each(|next| self.copy_edge(block, next, next_head));
        }
    }

    fn copy_edge(&mut self, from: BlockId, to: BlockId, next_head: BlockId) {
        if !self.order.is_within(to, self.cycle) {
            let (exit, at_start) = (empty_copy(self.graph, to), self.graph[self.head].phis.clone());
            self.graph.connect(self.blocks[&from], exit);
            self.graph.append(exit, Node::new(Op::Jump, Kind::Void, &[]));
            return enter(self.graph, exit, self.handover, &at_start);
        }
        let place = self.graph.predecessor_index(from, to);
        let values: Vec<Value> =
            self.graph[to].phis.iter().map(|&phi| self.value(self.graph[phi].inputs[place])).collect();
        enter(
            self.graph,
            self.blocks[&from],
            if to == self.cycle.header { next_head } else { self.blocks[&to] },
            &values,
        );
    }

    fn value(&self, original: Value) -> Value {
        self.values.get(&original).copied().unwrap_or(original)
    }

    fn copy_node(&mut self, original: Value, block: BlockId) {
        let mut node = self.graph[original].clone();
        node.inputs.iter_mut().for_each(|input| *input = self.value(*input));
        node.state = node.state.map(|state| self.state(state));
        self.values.insert(original, self.graph.append(block, node));
    }

    fn state(&mut self, original: StateId) -> StateId {
        if let Some(&copy) = self.states.get(&original) {
            return copy;
        }
        let old = self.graph[original].clone();
        let caller = old.caller.map(|caller| self.state(caller));
        let (first_register, first_object) = (self.graph.registers.len() as u32, self.graph.snapshots.len() as u32);
        for place in span(&old.registers) {
            let (register, value) = self.graph.registers[place];
            let value = self.value(value);
            self.graph.registers.push((register, value));
        }
        for place in span(&old.objects) {
            let mut snapshot = self.graph.snapshots[place].clone();
            snapshot.fields.iter_mut().for_each(|field| field.1 = self.value(field.1));
            self.graph.snapshots.push(snapshot);
        }
        let registers = first_register..self.graph.registers.len() as u32;
        let objects = first_object..self.graph.snapshots.len() as u32;
        let copy = self.graph.add_state(State { registers, caller, objects, ..old });
        self.states.insert(original, copy);
        copy
    }
}
