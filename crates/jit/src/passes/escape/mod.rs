//! Partial escape analysis (Stadler, Würthinger and Mössenböck, 2014).
//!
//! One walk in block order keeps each object *virtual*, as a list of its fields' values, until something needs its
//! address, and allocates it there. The walk is optimistic. When it meets what it cannot do, it starts again from a copy
//! of the graph, with that object allocated earlier.

mod candidates;
mod merge;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tenure_classfile::descriptor::Kind;

use self::candidates::Candidate;
use crate::ir::{
    Access, Alias, BlockId, Condition, Graph, Node, Op, Order, Relation, Snapshot, State, StateId, Unary, Value, span,
};

const MOST_ATTEMPTS: usize = 6;

#[derive(Clone, Default)]
struct Contents {
    /// Those that have been written.
    fields: Vec<(Access, Value)>,
    locks: u32,
}

impl Contents {
    fn get(&self, access: Access) -> Option<Value> {
        self.fields.iter().find(|field| field.0.offset == access.offset).map(|field| field.1)
    }

    fn set(&mut self, access: Access, value: Value) {
        self.fields.retain(|field| field.0.offset != access.offset);
        self.fields.push((access, value));
    }
}

#[derive(Clone)]
enum Status {
    /// Not yet allocated, or no longer used.
    Absent,
    Virtual(Rc<Contents>),
    Real(Value),
}

/// The objects at one point, by their numbers.
#[derive(Clone, Default)]
struct Point {
    block: Option<BlockId>,
    objects: Vec<Status>,
    /// A state from which the interpreter could come here again without repeating any effect.
    checkpoint: Option<StateId>,
}

/// What one attempt teaches the next.
#[derive(Default)]
struct Lessons {
    /// Allocations to leave as they are.
    kept: Vec<Value>,
    /// Allocations to make before the loop with this header.
    early: Vec<(Value, BlockId)>,
}

struct Walk<'a> {
    graph: Graph,
    order: &'a Order,
    candidates: &'a [Candidate],
    numbers: FxHashMap<Value, usize>,
    /// For each value, the last place in the order where it may be needed.
    last_uses: Vec<u32>,
    ends: Vec<Point>,
    loops: FxHashMap<BlockId, merge::LoopEntry>,
    lessons: &'a mut Lessons,
}

/// Returns whether anything changed.
pub fn run(graph: &mut Graph, order: &Order) -> bool {
    let (mut candidates, mut lessons) = (candidates::find(graph, order), Lessons::default());
    for _ in 0..MOST_ATTEMPTS {
        candidates.retain(|it| !lessons.kept.contains(&it.value));
        if candidates.is_empty() {
            break;
        }
        let learnt = lessons.kept.len() + lessons.early.len();
        let mut walk = Walk {
            graph: graph.clone(),
            order,
            candidates: &candidates,
            numbers: candidates.iter().enumerate().map(|(number, it)| (it.value, number)).collect(),
            last_uses: last_uses(graph, order),
            ends: vec![Point::default(); graph.blocks.len()],
            loops: FxHashMap::default(),
            lessons: &mut lessons,
        };
        order.blocks.iter().for_each(|&block| walk.block(block));
        if walk.lessons.kept.len() + walk.lessons.early.len() == learnt {
            *graph = walk.graph;
            graph.apply_replacements();
            return true;
        }
    }
    false
}

fn last_uses(graph: &Graph, order: &Order) -> Vec<u32> {
    let (mut last, mut seen_in) = (vec![0; graph.nodes.len()], vec![None; graph.states.len()]);
    for &block in &order.blocks {
        let mut note = |value: Value, user: BlockId| {
            if graph[value].kind == Kind::Reference {
                // A value from outside a loop is needed for as long as the loop runs.
                let around = order.loops_around(user);
                let outermost = around.take_while(|it| !order.is_within(graph[value].block, it)).last();
                last[value.index()] =
                    last[value.index()].max(outermost.map_or(order.place(user), |it| it.range.end - 1) as u32);
            }
        };
        for &phi in &graph[block].phis {
            graph[phi].inputs.iter().zip(&graph[block].predecessors).for_each(|(&input, &from)| note(input, from));
        }
        for node in graph[block].nodes.iter().map(|&node| &graph[node]) {
            let frames = node.state.into_iter().flat_map(|state| graph.frames(state));
            let fresh = frames.take_while(|frame| seen_in[frame.index()].replace(block) != Some(block));
            node.inputs
                .iter()
                .copied()
                .chain(fresh.flat_map(|frame| graph.values_in(frame)))
                .for_each(|it| note(it, block));
        }
    }
    last
}

impl Walk<'_> {
    fn number(&self, value: Value) -> Option<usize> {
        (self.graph[value].op == Op::Virtual).then(|| self.numbers[&value])
    }

    /// What stands for `value` here. It is a [`Op::Virtual`] only if the object still is.
    fn actual(&self, point: &Point, value: Value) -> Value {
        let value = self.graph.resolve(value);
        match self.number(value).map(|number| &point.objects[number]) {
            Some(&Status::Real(real)) => real,
            _ => value,
        }
    }

    /// Allocates the object at the end of the point's block if it is virtual, and with it those that it refers to.
    fn realize(&mut self, point: &mut Point, value: Value) -> Value {
        let value = self.actual(point, value);
        let Some((number, block)) = self.number(value).zip(point.block) else { return value };
        let terminator =
            self.graph.blocks[block.index()].nodes.pop_if(|last| self.graph.nodes[last.index()].op.is_terminator());
        // All are still virtual to the interpreter, should it take over at one of the allocations.
        let state = point.checkpoint.map(|state| self.describe(point, state));
        let mut waiting = Vec::new();
        let real = self.allocate(point, number, state, &mut Vec::new(), &mut waiting);
        for (holder, access, value) in waiting {
            let (zero, value) = (self.graph.int(0), self.actual(point, value));
            self.graph.append(block, Node::new(Op::Store(access), Kind::Void, &[holder, zero, value]));
        }
        self.graph[block].nodes.extend(terminator);
        real
    }

    /// Parts come before their holder, so that stores follow each allocation at once. Those that close a cycle wait.
    fn allocate(
        &mut self,
        point: &mut Point,
        number: usize,
        state: Option<StateId>,
        holders: &mut Vec<usize>,
        waiting: &mut Vec<(Value, Access, Value)>,
    ) -> Value {
        let (Candidate { value, class, length, boxing }, block) =
            (self.candidates[number], point.block.unwrap_or(BlockId::ENTRY));
        let contents = match &point.objects[number] {
            Status::Virtual(contents) if contents.locks == 0 && state.is_some() => Rc::clone(contents),
            _ => (self.lessons.kept.push(value), Rc::default()).1,
        };
        if let Some(((field, [cache, cached]), &(_, number_in_box))) = boxing.zip(contents.fields.first()) {
            let node = Node { state, ..Node::new(Op::Box(field), Kind::Reference, &[number_in_box, cache, cached]) };
            let real = self.graph.append(block, node);
            point.objects[number] = Status::Real(real);
            return real;
        }
        holders.push(number);
        for &(_, part) in &contents.fields {
            if let Some(part) = self.number(self.actual(point, part)).filter(|part| !holders.contains(part)) {
                self.allocate(point, part, state, holders, waiting);
            }
        }
        holders.pop();
        let length = length.map(|length| self.graph.int(length as i32));
        let op = if length.is_some() { Op::NewArray(class) } else { Op::New(class) };
        let real = self.graph.append(block, Node { state, ..Node::new(op, Kind::Reference, length.as_slice()) });
        point.objects[number] = Status::Real(real);
        for &(access, field) in &contents.fields {
            let (zero, field) = (self.graph.int(0), self.actual(point, field));
            match self.graph[field].op {
                Op::Const(0) => {}
                Op::Virtual => waiting.push((real, access, field)),
                _ => _ = self.graph.append(block, Node::new(Op::Store(access), Kind::Void, &[real, zero, field])),
            }
        }
        real
    }

    /// The state, with the objects as they are here.
    fn describe(&mut self, point: &Point, state: StateId) -> StateId {
        let mut virtuals = Vec::new();
        let state = self.substitute(point, state, &mut virtuals);
        let first = self.graph.snapshots.len() as u32;
        while let Some(&number) = virtuals.get(self.graph.snapshots.len() - first as usize) {
            let Candidate { value: object, class, length, boxing } = self.candidates[number];
            let Contents { mut fields, locks } = match &point.objects[number] {
                Status::Virtual(contents) => Contents::clone(contents),
                _ => (self.lessons.kept.push(object), Contents::default()).1,
            };
            fields.iter_mut().for_each(|field| field.1 = self.note(point, field.1, &mut virtuals));
            let cache = boxing.and_then(
                |(_, [cache, _])| if let Op::Object(root) = self.graph[cache].op { Some(root) } else { None },
            );
            self.graph.snapshots.push(Snapshot { object, class, length, fields, locks, cache });
        }
        if virtuals.is_empty() {
            return state;
        }
        self.graph.add_state(State { objects: first..self.graph.snapshots.len() as u32, ..self.graph[state].clone() })
    }

    fn note(&self, point: &Point, value: Value, virtuals: &mut Vec<usize>) -> Value {
        let actual = self.actual(point, value);
        virtuals.extend(self.number(actual).filter(|number| !virtuals.contains(number)));
        actual
    }

    fn substitute(&mut self, point: &Point, state: StateId, virtuals: &mut Vec<usize>) -> StateId {
        let old = self.graph[state].clone();
        let caller = old.caller.map(|caller| self.substitute(point, caller, virtuals));
        let (first, mut has_changed) = (self.graph.registers.len(), false);
        for place in span(&old.registers) {
            let (register, value) = self.graph.registers[place];
            let actual = self.note(point, value, virtuals);
            has_changed |= actual != self.graph.resolve(value);
            self.graph.registers.push((register, actual));
        }
        let registers =
            if has_changed { first as u32..self.graph.registers.len() as u32 } else { old.registers.clone() };
        self.graph.registers.truncate(first.max(registers.end as usize));
        if has_changed || caller != old.caller {
            self.graph.add_state(State { registers, caller, ..old })
        } else {
            state
        }
    }

    fn block(&mut self, block: BlockId) {
        let mut point = self.enter(block);
        point.block = Some(block);
        for value in std::mem::take(&mut self.graph[block].nodes) {
            let (op, state) = (self.graph[value].op, self.graph[value].state);
            let is_checkpoint =
                matches!(op, Op::Checkpoint | Op::Guard(..) | Op::Poll | Op::New(_) | Op::NewArray(_) | Op::Box(_));
            if is_checkpoint && state.is_none_or(|state| !self.graph[state].is_supposed) {
                point.checkpoint = state;
            }
            if !self.absorb(&mut point, value) {
                for place in 0..self.graph[value].inputs.len() {
                    self.graph[value].inputs[place] = self.realize(&mut point, self.graph[value].inputs[place]);
                }
                let has_objects = point.objects.iter().any(|status| !matches!(status, Status::Absent));
                self.graph[value].state =
                    state.map(|state| if has_objects { self.describe(&point, state) } else { state });
                self.graph[block].nodes.push(value);
            }
            if !(op.is_pure() || op.condition().is_some() || matches!(op, Op::Load(_) | Op::Jump) || is_checkpoint) {
                point.checkpoint = None;
            }
        }
        if let [header] = self.graph[block].successors[..]
            && self.order.place(header) <= self.order.place(block)
        {
            self.close_loop(&mut point, header);
        }
        self.ends[block.index()] = point;
    }

    /// Carries out a node on virtual objects, if it can. Returns whether the node has gone.
    fn absorb(&mut self, point: &mut Point, value: Value) -> bool {
        if let Some(&number) = self.numbers.get(&value) {
            let field = self.candidates[number]
                .boxing
                .map(|(field, _)| (Access::of(field, Alias::IMMUTABLE), self.graph[value].inputs[0]));
            self.graph[value] = Node::new(Op::Virtual, Kind::Reference, &[]);
            point.objects[number] =
                Status::Virtual(Rc::new(Contents { fields: field.into_iter().collect(), locks: 0 }));
            return true;
        }
        let Node { op, kind, mut inputs, .. } = self.graph[value].clone();
        inputs.iter_mut().for_each(|input| *input = self.actual(point, *input));
        let is_box = |&input: &Value| self.number(input).is_some_and(|number| self.candidates[number].boxing.is_some());
        if inputs.iter().any(is_box)
            && (matches!(op, Op::Store(_)) && is_box(&inputs[0])
                || candidates::needs_identity(&self.graph, op, &inputs))
        {
            return false;
        }
        if let Some(condition) = op.condition() {
            self.decide(value, condition, &inputs);
            return false;
        }
        let Some(number) = inputs.first().and_then(|&first| self.number(first)) else { return false };
        let (candidate, Status::Virtual(contents)) = (self.candidates[number], &mut point.objects[number]) else {
            return false;
        };
        let result = match op {
            Op::Load(access) if candidate.has(&self.graph, access, inputs[1]) => {
                contents.get(access).unwrap_or_else(|| self.graph.constant(kind, 0))
            }
            Op::Store(access) if candidate.has(&self.graph, access, inputs[1]) => {
                let narrow = if access.kind == Kind::Boolean { Kind::Byte } else { access.kind };
                let mut stored = inputs[2];
                if narrow != narrow.widened() {
                    let node = Node::new(Op::Unary(Unary::Narrow(narrow)), Kind::Int, &[stored]);
                    stored = self.graph.append(self.graph[value].block, node);
                }
                Rc::make_mut(contents).set(access, stored);
                return true;
            }
            Op::MonitorEnter => return (Rc::make_mut(contents).locks += 1, true).1,
            Op::MonitorExit if contents.locks > 0 => return (Rc::make_mut(contents).locks -= 1, true).1,
            Op::ClassId => self.graph.int(candidate.class.id.get() as i32),
            Op::ArrayLength => self.graph.int(candidate.length.unwrap_or(0) as i32),
            Op::Reachable => return (self.lessons.kept.push(candidate.value), true).1,
            _ => return false,
        };
        if self.number(result).is_some() {
            self.last_uses[result.index()] = self.last_uses[result.index()].max(self.last_uses[value.index()]);
        }
        self.graph.replace(value, result);
        true
    }

    /// Makes a condition on a virtual object into one on constants.
    fn decide(&mut self, value: Value, condition: Condition, inputs: &[Value]) {
        let holds = match (condition, self.number(inputs[0])) {
            (Condition::Compare(relation), first) if first.or(self.number(inputs[1])).is_some() => {
                relation.includes(if inputs[0] == inputs[1] { Relation::EQUAL } else { Relation::NOT_EQUAL })
            }
            (Condition::Type(test), Some(number)) => {
                let class = self.candidates[number].class;
                (class == test.class || (!test.is_exact && class.is_subtype_of(test.class))) != test.is_negated
            }
            _ => return,
        };
        let (zero, equal) = (self.graph.int(0), Condition::Compare(Relation::EQUAL));
        let (other, node) = (self.graph.int((!holds).into()), &mut self.graph[value]);
        node.inputs = [zero, other].into_iter().chain(inputs.iter().skip(2).copied()).collect();
        node.op = match node.op {
            Op::Test(_) => Op::Test(equal),
            Op::Guard(_, mishap) => Op::Guard(equal, mishap),
            Op::Branch(_) => Op::Branch(equal),
            _ => Op::Select(Relation::EQUAL),
        };
    }
}
