//! Runs most of a simple loop over arrays ahead of it, a vector at a time. The loop itself then does the rest.

use rustc_hash::FxHashMap;
use tenure_classfile::descriptor::Kind;

use super::loops::Counter;
use crate::Backend;
use crate::ir::{
    Access, Binary, BlockId, Combine, Elements, Graph, Kernel, Loop, Node, Op, Order, Relation, Step, Unary, Value,
};

/// A loop that makes fewer trips than this would spend longer getting ready than it saves.
const LEAST_TRIPS: f32 = 12.0;

struct Translation<'a> {
    graph: &'a Graph,
    order: &'a Order,
    cycle: &'a Loop,
    counter: Value,
    zero: Value,
    kernel: Kernel,
    /// The first three are for the start, the end and the reduction.
    inputs: Vec<Value>,
    steps: FxHashMap<Value, usize>,
}

/// Returns the headers of the loops that were.
pub fn run(graph: &mut Graph, order: &Order, backend: &dyn Backend) -> Vec<BlockId> {
    let innermost = order.loops.iter().filter(|cycle| cycle.is_innermost);
    innermost.filter_map(|cycle| vectorize(graph, order, cycle, backend).map(|()| cycle.header)).collect()
}

fn vectorize(graph: &mut Graph, order: &Order, cycle: &Loop, backend: &dyn Backend) -> Option<()> {
    let (header, zero) = (cycle.header, graph.int(0));
    let &[preheader, _] = &graph[header].predecessors[..] else { return None };
    let counter = Counter::of(graph, order, cycle).filter(|it| it.step == 1 && it.relation == Relation::LESS)?;
    let accumulator = match graph[header].phis[..] {
        [_] => None,
        [one, other] => Some(if one == counter.phi { other } else { one }),
        _ => return None,
    };
    let kernel = Kernel { lane: 0, steps: Vec::new(), reduction: None };
    let mut translation = Translation {
        graph,
        order,
        cycle,
        counter: counter.phi,
        zero,
        kernel,
        inputs: vec![zero; 3],
        steps: FxHashMap::default(),
    };
    if graph[header].frequency < graph[preheader].frequency * LEAST_TRIPS || !translation.is_invariant(counter.limit) {
        return None;
    }
    translation.translate(&counter, accumulator)?;
    let (rivals, Translation { kernel, mut inputs, .. }) = (translation.arrays_that_must_differ()?, translation);
    let lanes = backend.lanes(&kernel)?;

    let [mask, one] = [-(lanes as i32), 1].map(|it| graph.int(it));
    let mut emit = |op: Op, inputs: &[Value]| graph.insert_at_end(preheader, Node::new(op, Kind::Int, inputs));
    // The last trip is always left to the loop, since what follows may use its values.
    let last = emit(Op::Binary(Binary::Sub), &[counter.limit, one]);
    let count = emit(Op::Binary(Binary::Sub), &[last, counter.start]);
    let whole = emit(Op::Binary(Binary::And), &[count, mask]);
    let mut whole = emit(Op::Select(Relation::LESS), &[counter.start, counter.limit, whole, zero]);
    for (one, other) in rivals {
        whole = emit(Op::Select(Relation::EQUAL), &[one, other, zero, whole]);
    }
    let end = emit(Op::Binary(Binary::Add), &[counter.start, whole]);
    inputs[..3].copy_from_slice(&[counter.start, end, accumulator.map_or(zero, |it| graph[it].inputs[0])]);
    graph.kernels.push(kernel);
    let (op, kind) = (Op::Vector(graph.kernels.len() as u32 - 1), accumulator.map_or(Kind::Void, |it| graph[it].kind));
    let total = graph.insert_at_end(preheader, Node::new(op, kind, &inputs));
    graph[counter.phi].inputs[0] = end;
    accumulator.inspect(|&phi| graph[phi].inputs[0] = total);
    Some(())
}

impl Translation<'_> {
    fn is_invariant(&self, value: Value) -> bool {
        self.order.is_invariant(self.graph, value, self.cycle)
    }

    fn translate(&mut self, counter: &Counter, accumulator: Option<Value>) -> Option<()> {
        let (graph, order) = (self.graph, self.order);
        let nodes = || {
            order
                .blocks_of(self.cycle)
                .iter()
                .flat_map(|&block| &graph[block].nodes)
                .map(|&value| (value, &graph[value]))
        };
        let stored =
            nodes().find_map(|(_, node)| if let Op::Store(access) = node.op { Some(access.kind) } else { None });
        self.kernel.lane = stored.or(accumulator.map(|it| graph[it].kind))?.size();
        let exit = graph.terminator(graph[counter.body].predecessors[0]);
        for (value, node) in nodes().collect::<Vec<_>>() {
            match node.op {
                Op::Load(access) | Op::Store(access) if order.dominates(counter.body, node.block) => {
                    let elements = self.elements(access, node)?;
                    let step = match node.op {
                        Op::Load(_) => Step::Load(elements),
                        _ if access.kind.size() == self.kernel.lane => {
                            Step::Store(elements, self.step_of(node.inputs[2])?)
                        }
                        _ => return None,
                    };
                    self.add(value, step);
                }
                Op::Poll | Op::Jump | Op::Binary(_) | Op::Unary(_) | Op::Select(_) => {}
                _ if value == exit => {}
                _ => return None,
            }
        }
        let Some(phi) = accumulator else { return Some(()) };
        let (combine, left, right) = self.combination(&graph[graph[phi].inputs[1]])?;
        let is_associative = !matches!(combine, Combine::Binary(op) if !matches!(op, Binary::Add | Binary::And | Binary::Or | Binary::Xor));
        let is_integer =
            matches!(graph[phi].kind, Kind::Int | Kind::Long) && graph[phi].kind.size() == self.kernel.lane;
        let term = [(left, right), (right, left)].into_iter().find(|it| it.0 == phi && is_associative && is_integer)?.1;
        self.kernel.reduction = Some((combine, self.step_of(term)?));
        Some(())
    }

    fn input(&mut self, value: Value) -> usize {
        let known = self.inputs.iter().skip(3).position(|&it| it == value).map(|place| place + 3);
        known.unwrap_or_else(|| (self.inputs.len(), self.inputs.push(value)).0)
    }

    fn add(&mut self, value: Value, step: Step) -> usize {
        self.kernel.steps.push(step);
        *self.steps.entry(value).or_insert(self.kernel.steps.len() - 1)
    }

    fn elements(&mut self, access: Access, node: &Node) -> Option<Elements> {
        let (array, index) = (node.inputs[0], &self.graph[node.inputs[1]]);
        let offset = match index.inputs[..] {
            _ if node.inputs[1] == self.counter => self.zero,
            [one, other] if index.op == Op::Binary(Binary::Add) && one == self.counter => other,
            [one, other] if index.op == Op::Binary(Binary::Add) && other == self.counter => one,
            _ => return None,
        };
        let is_plain = access.field.is_none() && access.alias.is_repeatable() && access.kind != Kind::Reference;
        let fits = access.kind.size() == self.kernel.lane
            || (access.kind.size() < self.kernel.lane && access.kind != Kind::Float);
        (is_plain
            && fits
            && 1 << access.scale == access.kind.size()
            && self.is_invariant(array)
            && self.is_invariant(offset))
        .then(|| Elements { access, array: self.input(array), offset: self.input(offset) })
    }

    fn combination(&self, node: &Node) -> Option<(Combine, Value, Value)> {
        match (node.op, &node.inputs[..]) {
            (Op::Binary(op), &[left, right]) => Some((Combine::Binary(op), left, right)),
            (Op::Select(relation), &[left, right, then, otherwise]) if (left, right) == (then, otherwise) => {
                match relation {
                    Relation::LESS => Some((Combine::Min, left, right)),
                    Relation::GREATER => Some((Combine::Max, left, right)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Lanes may be narrower than an `int`, so long as no operation lets the upper bits affect the lower.
    fn step_of(&mut self, value: Value) -> Option<usize> {
        let (node, lane) = (&self.graph[value], self.kernel.lane);
        let is_whole = node.kind.size() == lane;
        if !(is_whole || (node.kind == Kind::Int && lane < 4)) || self.kernel.steps.len() > 32 {
            return None;
        }
        let step = match node.op {
            _ if let Some(&known) = self.steps.get(&value) => return Some(known),
            _ if self.is_invariant(value) => Step::Broadcast(self.input(value)),
            Op::Unary(Unary::Narrow(kind)) if kind.size() >= lane => return self.step_of(node.inputs[0]),
            // The load has extended it already.
            Op::Unary(Unary::Convert)
                if node.kind == Kind::Long && matches!(self.graph[node.inputs[0]].op, Op::Load(_)) =>
            {
                return self
                    .steps
                    .get(&node.inputs[0])
                    .copied()
                    .filter(|_| self.graph[node.inputs[0]].kind == Kind::Int);
            }
            Op::Binary(op @ (Binary::Shl | Binary::Shr | Binary::Ushr)) if is_whole => {
                let distance = self.graph.bits(node.inputs[1])? as usize % (8 * lane);
                Step::Shift(op, self.step_of(node.inputs[0])?, distance as u8)
            }
            _ => {
                let (combine, left, right) =
                    self.combination(node).filter(|it| is_whole || matches!(it.0, Combine::Binary(_)))?;
                Step::Combine(combine, node.kind, self.step_of(left)?, self.step_of(right)?)
            }
        };
        Some(self.add(value, step))
    }

    /// One trip must not touch what another writes. `None` if it plainly does.
    fn arrays_that_must_differ(&self) -> Option<Vec<(Value, Value)>> {
        let accessed = |step: &Step| if let Step::Load(it) | Step::Store(it, _) = *step { Some(it) } else { None };
        let mut rivals = Vec::new();
        for written in self.kernel.steps.iter().filter(|step| matches!(step, Step::Store(..))).filter_map(accessed) {
            for other in
                self.kernel.steps.iter().filter_map(accessed).filter(|it| it.access.alias == written.access.alias)
            {
                if (other.offset, other.access.scale) != (written.offset, written.access.scale) {
                    rivals
                        .push(Some((self.inputs[written.array], self.inputs[other.array])).filter(|it| it.0 != it.1)?);
                }
            }
        }
        Some(rivals)
    }
}
