//! Builds the graph from the register form, by running it abstractly, and inlines calls on the way.
//!
//! Functions here return `None` when control does not go on from the current block: it has jumped, thrown or trapped.

mod calls;
mod control;
mod exceptions;
mod inlining;
mod instructions;
mod intrinsics;
mod objects;
pub mod plan;
mod shortcuts;

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use tenure_classfile::descriptor::{self, Kind};
use tenure_engine::compiled::Position;
use tenure_engine::form::{Body, Mishap, Moment, Origin, Register};

use self::plan::Plan;
use crate::ir::{Access, Alias, BlockId, Effects, Graph, Node, Op, State, StateId, Value};
use crate::simplify::Simplifier;
use crate::tiers::Record;
use crate::world::World;
use crate::{Backend, Job};

/// A method whose graph grows beyond this many nodes stays in a lower tier.
const LARGEST_GRAPH: usize = 60_000;

/// So does one whose frame states and phis name more values than this, all told.
const MOST_MENTIONS: usize = 1 << 20;

/// The builder recurses for each loop within a loop, and several passes are quadratic in that depth.
const DEEPEST_NEST: usize = 64;

/// Each path has a copy of the registers, so their number times that of the instructions is bounded too.
const LARGEST_AREA: usize = 16 << 20;

/// How often a loop is taken to go round, while inlining. The profile gives better figures once the graph is whole.
const ASSUMED_TRIPS: f32 = 6.0;

type Registers = SmallVec<[Option<Value>; 12]>;

/// A block that is not yet terminated, and the frame at its end.
type Arrival = (BlockId, Registers);

/// The ways out of a call: blocks that are not yet terminated, each with its result or its exception.
#[derive(Default)]
struct Exits {
    returns: Vec<(BlockId, Option<Value>)>,
    throws: Vec<(BlockId, Value)>,
}

struct OpenLoop {
    blocks: Range<usize>,
    header: BlockId,
    phis: Vec<(Register, Value)>,
    /// How often it is entered.
    entries: f32,
}

/// The compiled method, or one that is being inlined.
struct Scope {
    body: &'static Body,
    plan: &'static Plan,
    registers: Registers,
    /// The current instruction, and its block in the plan.
    index: u32,
    block: usize,
    /// The state of the frame that has called this one.
    caller: Option<StateId>,
    /// The current instruction's states, by [`Moment`].
    states: [Option<StateId>; 2],
    /// For each block of the plan, what is waiting to enter it.
    pending: Vec<Vec<Arrival>>,
    loops: Vec<OpenLoop>,
    exits: Exits,
}

impl Scope {
    fn new(body: &'static Body, arguments: &[Value], caller: Option<StateId>) -> Scope {
        let plan = Record::of(body).plan(body);
        let mut registers: Registers = smallvec![None; body.registers as usize];
        registers.iter_mut().zip(arguments).for_each(|(register, &argument)| *register = Some(argument));
        let (pending, exits) = (vec![Vec::new(); plan.starts.len()], Exits::default());
        Scope {
            body,
            plan,
            registers,
            index: 0,
            block: 0,
            caller,
            states: [None; 2],
            pending,
            loops: Vec::new(),
            exits,
        }
    }
}

struct Builder<'a, 'w> {
    ssa: Simplifier<'a, 'w>,
    job: &'a Job,
    backend: &'a dyn Backend,
    scope: Scope,
    /// The scopes of the callers, outermost first.
    outer: Vec<Scope>,
    /// Whether escape analysis may want checkpoints.
    has_allocations: bool,
    /// The registers that paths have brought to merges, which bounds the inputs of the phis.
    arrived_registers: usize,
    /// How many loops, of any scope, the current block is in. It stays beyond the limit once it has been.
    nesting: usize,
}

/// `None` if the method is too large.
pub fn build(job: &Job, backend: &dyn Backend, world: &mut World<'_>) -> Option<Graph> {
    if job.body.registers as usize * job.body.insts.len() > LARGEST_AREA {
        return None;
    }
    if job.speculates {
        Record::of(job.body).restore_profile(job.body);
    }
    let mut graph = Graph::default();
    graph.new_block(1.0);
    graph.has_receiver = job.entry.is_none() && !job.body.method.is_static();
    let (ssa, scope) = (Simplifier::new(&mut graph, world), Scope::new(job.body, &[], None));
    let mut builder = Builder {
        ssa,
        job,
        backend,
        scope,
        outer: Vec::new(),
        has_allocations: false,
        arrived_registers: 0,
        nesting: 0,
    };
    match job.entry {
        None => builder.take_parameters(),
        Some(index) => builder.take_frame(index),
    }
    builder.parse(job.entry.unwrap_or(0));
    builder.is_within_bounds().then_some(graph)
}

impl Builder<'_, '_> {
    fn is_within_bounds(&self) -> bool {
        let graph = &self.ssa.graph;
        graph.nodes.len() <= LARGEST_GRAPH
            && graph.registers.len() + self.arrived_registers <= MOST_MENTIONS
            && self.nesting <= DEEPEST_NEST
    }

    fn take_parameters(&mut self) {
        let method = self.scope.body.method;
        let this = (!method.is_static()).then(|| Some(method.class()).filter(|class| !class.is_interface()));
        let this = this.map(|class| class.or(Some(tenure_runtime::known().object)));
        let others =
            descriptor::parameters(method.descriptor).map(|it| self.ssa.world.declared_class(method.class(), it));
        let classes: Vec<_> = this.into_iter().chain(others).collect();
        for ((register, kind), declared) in (0..).zip(method.argument_kinds()).zip(classes) {
            let parameter = self.ssa.add(Node { declared, ..Node::new(Op::Parameter(register), kind.widened(), &[]) });
            self.set(register, parameter);
        }
    }

    /// Reads the registers of the interpreter's frame, which is in the loop at `index`.
    fn take_frame(&mut self, index: u32) {
        let (frame, zero) = (self.ssa.op(Op::Parameter(0), Kind::Long, &[]), self.ssa.graph.int(0));
        for (register, kind) in self.scope.body.live(index, Moment::Before).iter() {
            let stored = if kind == Kind::Reference { Kind::Long } else { kind };
            let access = Access::raw(stored, usize::from(register) * size_of::<u64>(), Alias::PRIVATE);
            let value = self.ssa.op(Op::Load(access), kind, &[frame, zero]);
            self.set(register, value);
        }
    }

    fn get(&self, register: Register) -> Value {
        self.scope.registers[usize::from(register)].expect("verified code reads only what it has written")
    }

    fn set(&mut self, register: Register, value: Value) {
        self.scope.registers[usize::from(register)] = Some(value);
    }

    fn origin(&self) -> &'static Origin {
        &self.scope.body.origins[self.scope.index as usize]
    }

    fn frequency(&self) -> f32 {
        self.ssa.graph[self.ssa.block].frequency
    }

    /// Whether a guess may be made at the current instruction.
    fn may_guess(&self) -> bool {
        self.job.speculates && !self.origin().had(Mishap::WrongGuess)
    }

    fn go_to_instruction(&mut self, index: u32) {
        (self.scope.index, self.scope.states) = (index, [None; 2]);
    }

    /// The frames at the current instruction.
    fn state(&mut self, moment: Moment) -> StateId {
        let (scope, graph) = (&mut self.scope, &mut *self.ssa.graph);
        *scope.states[moment as usize].get_or_insert_with(|| {
            let Scope { body, index, caller, .. } = *scope;
            let first = graph.registers.len() as u32;
            let live = body.live(index, moment);
            graph.registers.extend(live.iter().filter_map(|(it, _)| Some((it, scope.registers[usize::from(it)]?))));
            graph.positions.push(Position { body, index, caller: caller.map(|caller| graph[caller].position) });
            graph.add_state(State {
                position: graph.positions.len() as u32 - 1,
                registers: first..graph.registers.len() as u32,
                caller,
                objects: 0..0,
                is_supposed: false,
                has_handlers: !body.catches(index).is_empty()
                    || caller.is_some_and(|caller| graph[caller].has_handlers),
            })
        })
    }

    fn with_state(&mut self, op: Op, kind: Kind, inputs: &[Value], moment: Moment) -> Value {
        let state = self.state(moment);
        self.ssa.add(Node::new(op, kind.widened(), inputs).with_state(state))
    }

    /// Marks a place where an object may escape, so that it can be allocated there.
    fn allow_allocation(&mut self) {
        if self.has_allocations {
            self.with_state(Op::Checkpoint, Kind::Void, &[], Moment::Before);
        }
    }

    /// Builds the current scope's method, starting from the block at `index`.
    fn parse(&mut self, index: u32) {
        self.go_to(index);
        self.sweep(0..self.scope.plan.starts.len());
    }

    fn sweep(&mut self, blocks: Range<usize>) {
        let mut block = blocks.start;
        while block < blocks.end && self.is_within_bounds() {
            let Some(span) = &self.scope.plan.loops[block] else {
                self.parse_block(block, None);
                block += 1;
                continue;
            };
            self.nesting += 1;
            // What enters in the middle runs through a copy of the tail, until it comes round to the header.
            let tail = block + 1..span.end;
            if self.scope.pending[tail.clone()].iter().any(|waiting| !waiting.is_empty()) {
                self.sweep(tail.clone());
            }
            if !self.scope.pending[block].is_empty() {
                self.parse_block(block, Some(span));
                self.sweep(tail);
                self.scope.loops.pop();
            }
            self.nesting -= usize::from(self.nesting <= DEEPEST_NEST);
            block = span.end;
        }
    }

    fn parse_block(&mut self, block: usize, span: Option<&plan::Span>) -> Option<()> {
        let (arrivals, mut index) = (std::mem::take(&mut self.scope.pending[block]), self.scope.plan.starts[block]);
        self.scope.block = block;
        self.ssa.world.poll();
        match span {
            Some(span) => self.open_loop(arrivals, block, span),
            None => self.converge(arrivals, index)?,
        }
        loop {
            self.go_to_instruction(index);
            self.instruction()?;
            self.is_within_bounds().then_some(())?;
            index += 1;
            if self.scope.plan.block_at(index).is_some() {
                return self.go_to(index);
            }
        }
    }

    fn open_loop(&mut self, arrivals: Vec<Arrival>, block: usize, span: &plan::Span) {
        let index = self.scope.plan.starts[block];
        self.merge(arrivals, index);
        self.go_to_instruction(index);
        if self.job.optimizes {
            self.with_state(Op::Checkpoint, Kind::Void, &[], Moment::Before);
        }
        let (entry, entries) = (self.ssa.block, self.frequency());
        let header = self.ssa.graph.new_block(entries * ASSUMED_TRIPS);
        self.jump(entry, header);
        self.ssa.enter(header, &[entry], Effects::ALL);
        let mut phis = Vec::new();
        for (register, kind) in self.scope.body.live(index, Moment::Before).iter().filter(|it| span.writes(it.0)) {
            let phi = self.ssa.graph.add_phi(header, kind, &[self.get(register)]);
            self.set(register, phi);
            phis.push((register, phi));
        }
        self.scope.loops.push(OpenLoop { blocks: block..span.end, header, phis, entries });
    }

    /// Leaves the current block for the one that starts at `index`.
    fn go_to(&mut self, index: u32) -> Option<()> {
        let (from, block) = (self.ssa.block, self.scope.plan.block_at(index).expect("a jump goes to a block"));
        self.arrived_registers += self.scope.registers.len();
        let loops = &self.scope.loops;
        if let Some(open) = loops.iter().position(|open| open.blocks.start == block) {
            for &(register, phi) in &loops[open].phis {
                let value = self.get(register);
                self.ssa.graph[phi].inputs.push(value);
            }
            self.allow_allocation_before(index);
            self.jump(from, self.scope.loops[open].header);
        } else {
            if let Some(left) = loops.iter().find(|open| !open.blocks.contains(&block)) {
                self.ssa.graph[from].frequency = left.entries;
            }
            self.scope.pending[block].push((from, self.scope.registers.clone()));
        }
        None
    }

    fn allow_allocation_before(&mut self, index: u32) {
        let current = (self.scope.index, self.scope.states);
        self.go_to_instruction(index);
        self.allow_allocation();
        (self.scope.index, self.scope.states) = current;
    }

    fn restore(&mut self, (block, registers): Arrival) {
        self.ssa.resume(block);
        (self.scope.registers, self.scope.states) = (registers, [None; 2]);
    }

    /// Brings paths together ahead of the instruction at `index`; or takes each alone through the next few, where
    /// those end in a return or in a test of what some of the paths know.
    fn converge(&mut self, arrivals: Vec<Arrival>, index: u32) -> Option<()> {
        let end = (arrivals.len() > 1).then(|| self.worth_threading_to(&arrivals, index)).flatten();
        let Some(end) = end else { return (!arrivals.is_empty()).then(|| self.merge(arrivals, index)) };
        for arrival in arrivals {
            self.restore(arrival);
            for index in index..=end {
                self.go_to_instruction(index);
                self.instruction();
            }
        }
        None
    }

    fn merge(&mut self, mut arrivals: Vec<Arrival>, index: u32) {
        if arrivals.len() == 1 {
            return self.restore(arrivals.swap_remove(0));
        }
        if self.has_allocations {
            for arrival in &arrivals {
                self.restore(arrival.clone());
                self.allow_allocation_before(index);
            }
        }
        self.join(&arrivals.iter().map(|arrival| arrival.0).collect::<SmallVec<[_; 4]>>());
        self.scope.registers.fill(None);
        for (register, _) in self.scope.body.live(index, Moment::Before).iter() {
            let inputs: Option<SmallVec<[Value; 4]>> = arrivals.iter().map(|it| it.1[usize::from(register)]).collect();
            self.scope.registers[usize::from(register)] = inputs.map(|inputs| self.ssa.phi(&inputs));
        }
    }
}
