//! Moves work out of loops: what does not change, and the checks on an index that one test beforehand can stand for.
//!
//! A guard that is moved may fail where the loop would never have reached it. That costs a deoptimisation, after which
//! the loop is left alone.

use rustc_hash::FxHashSet;
use tenure_classfile::descriptor::Kind;
use tenure_engine::form::Mishap;

use crate::ir::{Binary, BlockId, Condition, Graph, Loop, Node, Op, Order, Relation, StateId, Unary, Value};

/// Nothing is moved out of a block that has a smaller share of the loop's trips.
const LEAST_SHARE: f32 = 0.2;

/// A test of the whole range takes several instructions, which so many trips repay.
const TRIPS_FOR_A_RANGE_TEST: f32 = 7.0;

/// An `int` that moves by a constant on each trip, and is compared with a limit before it does.
pub struct Counter {
    pub phi: Value,
    pub start: Value,
    pub step: i64,
    pub limit: Value,
    /// How the counter compares with the limit in `body`, and in the blocks that it dominates.
    pub relation: Relation,
    pub body: BlockId,
}

impl Counter {
    pub fn of(graph: &Graph, order: &Order, cycle: &Loop) -> Option<Counter> {
        Counter::find(graph, order, cycle, |step, relation| {
            relation == toward(step) || relation == toward(step).or(Relation::EQUAL)
        })
    }

    /// One whose step and relation are `accepted`.
    fn find(graph: &Graph, order: &Order, cycle: &Loop, accepted: impl Fn(i64, Relation) -> bool) -> Option<Counter> {
        let latches = &graph[cycle.header].predecessors[1..];
        order.blocks_of(cycle).iter().take(4).find_map(|&block| {
            let test = &graph[graph.terminator(block)];
            let Op::Branch(Condition::Compare(relation)) = test.op else { return None };
            let stays = graph[block].successors.iter().map(|&next| order.is_within(next, cycle));
            let (body, relation) = match stays.collect::<Vec<_>>()[..] {
                [true, false] => (graph[block].successors[0], relation),
                [false, true] => (graph[block].successors[1], relation.negated()),
                _ => return None,
            };
            let [left, right] = [0, 1].map(|side| graph.resolve(test.inputs[side]));
            let sides = [(left, relation, right), (right, relation.mirrored(), left)].into_iter();
            let mut counters = sides.filter_map(|(phi, relation, limit)| {
                let (step, relation) = (step_of(graph, phi, cycle.header)?, relation.and(Relation::ORDERED));
                let start = graph.resolve(graph[phi].inputs[0]);
                accepted(step, relation).then_some(Counter { phi, start, step, limit, relation, body })
            });
            counters.next().filter(|_| latches.iter().all(|&latch| order.dominates(body, latch)))
        })
    }

    /// What to add to the limit for the furthest value that the body can see.
    pub fn overshoot(&self) -> i64 {
        if self.relation.includes(Relation::EQUAL) { 0 } else { -self.step.signum() }
    }
}

/// How a counter with this step compares with a limit that it has yet to reach.
fn toward(step: i64) -> Relation {
    if step > 0 { Relation::LESS } else { Relation::GREATER }
}

fn step_of(graph: &Graph, phi: Value, header: BlockId) -> Option<i64> {
    let node = Some(&graph[phi]).filter(|node| node.op == Op::Phi && node.block == header && node.kind == Kind::Int)?;
    let mut steps = node.inputs[1..].iter().map(|&next| {
        let next = &graph[graph.resolve(next)];
        let is_step = next.op == Op::Binary(Binary::Add) && graph.resolve(next.inputs[0]) == phi;
        is_step.then(|| graph.bits(graph.resolve(next.inputs[1]))).flatten()
    });
    steps.next()?.filter(|&first| steps.all(|step| step == Some(first)))
}

struct Hoister<'a> {
    graph: &'a mut Graph,
    order: &'a Order,
    cycle: &'a Loop,
    preheader: BlockId,
    /// The frames just before the loop.
    state: Option<StateId>,
}

/// Returns whether anything moved.
pub fn run(graph: &mut Graph, order: &Order, speculates: bool) -> bool {
    order.loops.iter().rev().fold(false, |has_changed, cycle| {
        let preheader = graph[cycle.header].predecessors[0];
        let checkpoint =
            graph[preheader].nodes.iter().rev().map(|&node| &graph[node]).find(|node| node.op == Op::Checkpoint);
        let state = checkpoint.and_then(|node| node.state).filter(|_| speculates);
        let trips = graph[cycle.header].frequency / graph[preheader].frequency;
        let mut hoister = Hoister { graph, order, cycle, preheader, state };
        has_changed
            | (trips > 1.5 && hoister.hoist())
            | (trips > 1.5 && hoister.order_the_exit().is_some())
            | (trips >= TRIPS_FOR_A_RANGE_TEST && hoister.test_range().is_some())
    })
}

impl Hoister<'_> {
    fn is_invariant(&self, value: Value) -> bool {
        self.order.is_invariant(self.graph, value, self.cycle)
    }

    fn is_common(&self, block: BlockId) -> bool {
        self.graph[block].frequency >= self.graph[self.cycle.header].frequency * LEAST_SHARE
    }

    /// The state for a guard ahead of the loop, unless such a guard has failed before.
    fn state_unless(&self, mishap: Mishap) -> Option<StateId> {
        self.state.filter(|&state| {
            let at = self.graph.position(state);
            !at.body.origins[at.index as usize].had(mishap)
        })
    }

    fn hoist(&mut self) -> bool {
        let (effects, state) = (self.order.effects_of(self.graph, self.cycle), self.state_unless(Mishap::Hoisted));
        // A condition that stays in the loop may be what makes it safe to use its operands, so those uses stay too.
        let mut tested = FxHashSet::default();
        let terminator = self.graph[self.preheader].nodes.pop();
        let before = self.graph[self.preheader].nodes.len();
        for &block in self.order.blocks_of(self.cycle) {
            let mut nodes = std::mem::take(&mut self.graph[block].nodes);
            nodes.retain(|&value| {
                let node = &self.graph[value];
                let is_invariant = self.is_common(block) && node.inputs.iter().all(|&input| self.is_invariant(input));
                let is_tested =
                    is_invariant && node.inputs.iter().any(|&input| depends_on(self.graph, input, &tested, 5));
                let is_safe = match node.op {
                    Op::Binary(Binary::Div | Binary::Rem) | Op::Test(_) | Op::ClassId | Op::ArrayLength => !is_tested,
                    Op::Load(access) => !is_tested && access.alias.is_repeatable() && !effects.touch(access.alias),
                    Op::Guard(..) => !is_tested && state.is_some(),
                    op => op.is_pure(),
                };
                if !(is_safe && is_invariant) {
                    if matches!(node.op, Op::Guard(..) | Op::Branch(_) | Op::NewArray(_)) {
                        node.inputs.iter().for_each(|&input| note_tested(self.graph, input, &mut tested));
                    }
                    return true;
                }
                if let Op::Guard(condition, _) = node.op {
                    (self.graph[value].op, self.graph[value].state) =
                        (Op::Guard(condition, Some(Mishap::Hoisted)), state);
                }
                self.graph[value].block = self.preheader;
                self.graph[self.preheader].nodes.push(value);
                false
            });
            self.graph[block].nodes = nodes;
        }
        let has_moved = self.graph[self.preheader].nodes.len() > before;
        self.graph[self.preheader].nodes.extend(terminator);
        has_moved
    }

    fn emit(&mut self, op: Op, kind: Kind, inputs: &[Value]) -> Value {
        self.graph.insert_at_end(self.preheader, Node::new(op, kind, inputs))
    }

    fn widen(&mut self, value: Value) -> Value {
        self.emit(Op::Unary(Unary::Convert), Kind::Long, &[value])
    }

    fn plus(&mut self, long: Value, constant: i64) -> Value {
        let constant = self.graph.constant(Kind::Long, constant);
        self.emit(Op::Binary(Binary::Add), Kind::Long, &[long, constant])
    }

    /// A loop that runs until its counter equals a limit, as an iterator's does, counts like any other so long as it
    /// does not start beyond the limit.
    fn order_the_exit(&mut self) -> Option<()> {
        let is_until = |step: i64, relation| step.abs() == 1 && relation == Relation::NOT_EQUAL;
        let counter =
            Counter::find(self.graph, self.order, self.cycle, is_until).filter(|it| self.is_invariant(it.limit))?;
        let (state, test) = (self.state_unless(Mishap::Predicated)?, self.graph[counter.body].predecessors[0]);
        let starts_short =
            Op::Guard(Condition::Compare(toward(counter.step).or(Relation::EQUAL)), Some(Mishap::Predicated));
        let guard = self.emit(starts_short, Kind::Void, &[counter.start, counter.limit]);
        self.graph[guard].state = Some(state);
        let (stays, branch) = (Condition::Compare(toward(counter.step)), self.graph.terminator(test));
        self.graph[branch].op =
            Op::Branch(if self.graph[test].successors[0] == counter.body { stays } else { stays.negated() });
        self.graph[branch].inputs = [counter.phi, counter.limit].into_iter().collect();
        Some(())
    }

    /// Whether `value` is a multiple of the counter plus something invariant, by few enough steps not to wrap a `long`.
    fn is_linear(&self, value: Value, counter: Value, steps: u32) -> bool {
        let node = &self.graph[value];
        let is_linear = |side: usize| steps > 0 && self.is_linear(node.inputs[side], counter, steps - 1);
        let is_small = |most: i64| self.graph.bits(node.inputs[1]).is_some_and(|bits| (0..=most).contains(&bits));
        match node.op {
            _ if value == counter => true,
            Op::Binary(Binary::Add | Binary::Sub) => {
                (0..2).any(|side| is_linear(side) && self.is_invariant(node.inputs[1 - side]))
            }
            Op::Binary(Binary::Shl) => is_small(8) && is_linear(0),
            Op::Binary(Binary::Mul) => is_small(256) && is_linear(0),
            _ => false,
        }
    }

    /// A linear value as a `long`, for one value of the counter.
    fn evaluate(&mut self, value: Value, counter: Value, at: Value) -> Value {
        if value == counter {
            return at;
        }
        if self.is_invariant(value) {
            return self.widen(value);
        }
        let (op, left, right) = (self.graph[value].op, self.graph[value].inputs[0], self.graph[value].inputs[1]);
        let right = if op == Op::Binary(Binary::Shl) { right } else { self.evaluate(right, counter, at) };
        let left = self.evaluate(left, counter, at);
        self.emit(op, Kind::Long, &[left, right])
    }

    /// Removes the guards on linear values: if one holds at both ends of the counter's range, it holds in between.
    fn test_range(&mut self) -> Option<()> {
        let counter = Counter::of(self.graph, self.order, self.cycle).filter(|it| self.is_invariant(it.limit))?;
        let state = self.state_unless(Mishap::Predicated)?;
        let mut checks = Vec::new();
        for &block in self.order.blocks_of(self.cycle) {
            // A check that is not made on every trip is likely to be kept in range by whatever skips it.
            let is_usual = self.graph[block].frequency >= self.graph[counter.body].frequency * 0.9;
            if is_usual && self.order.dominates(counter.body, block) {
                let mut nodes = std::mem::take(&mut self.graph[block].nodes);
                nodes.retain(|&node| self.linear_check(node, counter.phi).map(|check| checks.push(check)).is_none());
                self.graph[block].nodes = nodes;
            }
        }
        checks.first()?;
        let (first, limit) = (self.widen(counter.start), self.widen(counter.limit));
        let last = self.furthest(&counter, first, limit);
        let beyond = self.plus(last, counter.step);
        let wrapped = self.emit(Op::Unary(Unary::Convert), Kind::Int, &[beyond]);
        let mut conditions = vec![(beyond, Relation::EQUAL, self.widen(wrapped))];
        if (counter.step + counter.overshoot()) == 0 {
            conditions.clear();
        }
        for (linear, relation, bound) in checks {
            for end in [first, last] {
                let found = self.evaluate(linear, counter.phi, end);
                if relation == Relation::BELOW {
                    conditions.push((found, relation, self.emit(Op::Unary(Unary::ZeroExtend), Kind::Long, &[bound])));
                } else {
                    conditions.push((found, relation, self.widen(bound)));
                    conditions.push((found, Relation::BELOW, self.graph.constant(Kind::Long, 1 << 31)));
                }
            }
        }
        let mut failed = self.graph.int(0);
        for (left, relation, right) in conditions {
            let fails = self.emit(Op::Test(Condition::Compare(relation.negated())), Kind::Int, &[left, right]);
            failed = self.emit(Op::Binary(Binary::Or), Kind::Int, &[failed, fails]);
        }
        let runs =
            self.emit(Op::Test(Condition::Compare(counter.relation)), Kind::Int, &[counter.start, counter.limit]);
        let operands = [self.emit(Op::Binary(Binary::And), Kind::Int, &[failed, runs]), self.graph.int(0)];
        let guard =
            self.emit(Op::Guard(Condition::Compare(Relation::EQUAL), Some(Mishap::Predicated)), Kind::Void, &operands);
        self.graph[guard].state = Some(state);
        Some(())
    }

    /// The counter's value on the last trip, or a little beyond it if its step is no power of two.
    fn furthest(&mut self, counter: &Counter, first: Value, limit: Value) -> Value {
        let bound = self.plus(limit, counter.overshoot());
        if counter.step <= 1 || counter.step.count_ones() > 1 {
            return bound;
        }
        let distance = self.emit(Op::Binary(Binary::Sub), Kind::Long, &[bound, first]);
        let mask = self.graph.constant(Kind::Long, -counter.step);
        let whole_steps = self.emit(Op::Binary(Binary::And), Kind::Long, &[distance, mask]);
        self.emit(Op::Binary(Binary::Add), Kind::Long, &[first, whole_steps])
    }

    /// The node as a guard that a linear value relates so to an invariant one.
    fn linear_check(&self, node: Value, counter: Value) -> Option<(Value, Relation, Value)> {
        let Op::Guard(Condition::Compare(relation), _) = self.graph[node].op else { return None };
        let (left, right) = (self.graph[node].inputs[0], self.graph[node].inputs[1]);
        let monotonic = [Relation::BELOW, Relation::LESS, Relation::AT_MOST, Relation::GREATER, Relation::AT_LEAST];
        let sides = [(left, relation, right), (right, relation.mirrored(), left)].into_iter();
        sides.map(|(linear, relation, bound)| (linear, relation.and(Relation::ORDERED), bound)).find(
            |&(linear, relation, bound)| {
                monotonic.contains(&relation) && self.is_invariant(bound) && self.is_linear(linear, counter, 3)
            },
        )
    }
}

/// Whether what is known of `value` may have been inferred from one of `tested`. It errs toward yes beyond `depth`.
fn depends_on(graph: &Graph, value: Value, tested: &FxHashSet<Value>, depth: u32) -> bool {
    let sources = match graph[value].op {
        Op::Binary(_) | Op::Select(_) => &graph[value].inputs[..],
        // What is known of a new array's length is learnt of the value that it was made with.
        Op::NewArray(_) | Op::NewReferenceArray => &graph[value].inputs[..1],
        Op::Load(access) if access.kind == Kind::Reference && access.scale > 0 => &graph[value].inputs[..1],
        _ => &[],
    };
    tested.contains(&value) || sources.iter().any(|&it| depth == 0 || depends_on(graph, it, tested, depth - 1))
}

fn note_tested(graph: &Graph, value: Value, tested: &mut FxHashSet<Value>) {
    if !matches!(graph[value].op, Op::Const(_)) {
        tested.insert(value);
    }
    if matches!(graph[value].op, Op::ArrayLength | Op::ClassId) {
        tested.insert(graph[value].inputs[0]);
    }
}
