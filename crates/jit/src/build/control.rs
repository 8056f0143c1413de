//! Branches, guards and switches.

use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;
use tenure_classfile::descriptor::Kind;
use tenure_engine::form::{Case, Inst, Mishap, Moment, Switch};

use super::{Builder, Scope};
use crate::helpers;
use crate::ir::{Access, Address, Alias, Binary, BlockId, Condition, Effects, Node, Op, Relation, Routine, Value};
use crate::simplify::Question;

/// The chance of a path that is there only for correctness.
pub(super) const RARELY: f32 = 0.0005;

/// Keys from `low` up to the next run's go to one case.
#[derive(Clone, Copy)]
struct Run {
    low: i64,
    high: i64,
    /// `None` if it has never been taken, and is to trap.
    case: Option<&'static Case>,
    weight: f32,
}

impl Builder<'_, '_> {
    pub(super) fn jump(&mut self, from: BlockId, to: BlockId) {
        self.ssa.graph.append(from, Node::new(Op::Jump, Kind::Void, &[]));
        self.ssa.graph.connect(from, to);
    }

    /// Ends the current block, and gives it a new successor for each chance.
    pub(super) fn split(&mut self, terminator: Node, chances: &[f32]) -> SmallVec<[BlockId; 2]> {
        let (from, frequency) = (self.ssa.block, self.frequency());
        self.ssa.graph.append(from, terminator);
        let successor = |&chance: &f32| {
            let block = self.ssa.graph.new_block(frequency * chance);
            self.ssa.graph[block].chance = chance;
            self.ssa.graph.connect(from, block);
            self.ssa.enter(block, &[from], Effects::NONE);
            block
        };
        chances.iter().map(successor).collect()
    }

    /// The block for when the question holds, and the one for when it does not.
    pub(super) fn fork(&mut self, question: Question, chance: f32) -> [Option<BlockId>; 2] {
        match self.ssa.decide(question) {
            Ok(holds) => [holds.then_some(self.ssa.block), (!holds).then_some(self.ssa.block)],
            Err(open) => {
                let ways = self
                    .split(Node::new(Op::Branch(open.condition), Kind::Void, open.operands()), &[chance, 1.0 - chance]);
                [Some(ways[0]), Some(ways[1])]
            }
        }
    }

    /// Goes on where the question holds. The block for when it does not is added to `others`.
    pub(super) fn only_if(&mut self, question: Question, chance: f32, others: &mut Vec<BlockId>) -> Option<()> {
        let [yes, no] = self.fork(question, chance);
        others.extend(no);
        yes.map(|block| self.ssa.resume(block))
    }

    /// Runs `work` where the question holds, and goes on from both paths.
    pub(super) fn when(
        &mut self,
        question: Question,
        chance: f32,
        work: impl FnOnce(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let mut ends = Vec::new();
        if self.only_if(question, chance, &mut ends).and_then(|()| work(self)).is_some() {
            ends.push(self.ssa.block);
        }
        self.join(&ends)
    }

    /// Goes on from all of these blocks.
    pub(super) fn join(&mut self, blocks: &[BlockId]) -> Option<()> {
        if blocks.len() < 2 {
            return blocks.first().map(|&only| self.ssa.resume(only));
        }
        let inflow: f32 = blocks.iter().map(|&block| self.ssa.graph[block].frequency).sum();
        let merged = self.ssa.graph.new_block(inflow);
        blocks.iter().for_each(|&block| self.jump(block, merged));
        self.ssa.enter(merged, blocks, Effects::NONE);
        Some(())
    }

    pub(super) fn join_values(&mut self, paths: &[(BlockId, Value)]) -> Option<Value> {
        let (blocks, values): (Vec<_>, Vec<_>) = paths.iter().copied().unzip();
        self.join(&blocks).map(|()| self.ssa.phi(&values))
    }

    /// Leaves the current instruction to the interpreter.
    pub(super) fn trap<T>(&mut self, mishap: Option<Mishap>) -> Option<T> {
        self.with_state(Op::Trap(mishap), Kind::Void, &[], Moment::Before);
        None
    }

    pub(super) fn guard(&mut self, question: Question, mishap: Option<Mishap>) -> Option<()> {
        match self.ssa.decide(question) {
            Ok(true) => {}
            Ok(false) => self.trap(mishap)?,
            Err(open) => {
                let state = self.state(Moment::Before);
                self.ssa.append(
                    Node::new(Op::Guard(open.condition, mishap), Kind::Void, open.operands()).with_state(state),
                );
            }
        }
        Some(())
    }

    pub(super) fn compare_with(&mut self, value: Value, relation: Relation, constant: i64) -> Question {
        Question::compare(value, relation, self.ssa.graph.constant(self.ssa.graph[value].kind, constant))
    }

    pub(super) fn is_non_null(&mut self, object: Value) -> Question {
        self.compare_with(object, Relation::NOT_EQUAL, 0)
    }

    pub(super) fn address(&mut self, address: Address) -> Value {
        self.ssa.graph.floating(Op::Address(address), Kind::Long)
    }

    pub(super) fn load(&mut self, base: Value, access: Access) -> Value {
        let zero = self.ssa.graph.int(0);
        self.ssa.op(Op::Load(access), access.kind, &[base, zero])
    }

    fn count<T>(&mut self, counter: &T, kind: Kind) {
        if self.job.profiles {
            self.ssa.op(Op::Count(std::ptr::from_ref(counter).expose_provenance(), kind), Kind::Void, &[]);
        }
    }

    pub(super) fn branch(&mut self, inst: &Inst, question: Question) -> Option<()> {
        let index = self.scope.index;
        let targets = [self.scope.body.target(index), index + 1];
        let counts = [true, false].map(|taken| f32::from(inst.outcomes(taken).load(Relaxed)));
        if let Ok(holds) = self.ssa.decide(question) {
            self.count(inst.outcomes(holds), Kind::Char);
            return self.go_to(targets[usize::from(!holds)]);
        }
        self.branch_as_value(question, targets)?;
        let unseen = (0..2).find(|&way| self.job.speculates && counts[way] == 0.0 && counts[1 - way] > 0.0);
        // The way out of a loop stays a branch, for the passes that look for one.
        let leaves_loop = |target: u32| {
            let block = self.scope.plan.block_at(target);
            self.scope.loops.last().zip(block).is_some_and(|(open, block)| !open.blocks.contains(&block))
        };
        if let Some(way) = unseen.filter(|&way| !leaves_loop(targets[way])) {
            let tested = self.suppose_outcome(inst, question, way == 0);
            let passed = self.guard(if way == 0 { question.negated() } else { question }, None);
            self.set(inst.b, tested);
            return passed.and_then(|()| self.go_to(targets[1 - way]));
        }
        let chance = ((counts[0] + 0.01) / (counts[0] + counts[1] + 0.02)).clamp(RARELY, 1.0 - RARELY);
        for (way, block) in self.fork(question, chance).into_iter().enumerate() {
            self.ssa.resume(block?);
            self.count(inst.outcomes(way == 0), Kind::Char);
            if unseen == Some(way) {
                let tested = self.suppose_outcome(inst, question, way == 0);
                self.trap::<()>(None);
                self.set(inst.b, tested);
            } else {
                self.go_to(targets[way]);
            }
        }
        None
    }

    /// A branch that traps would need the result of the comparison or type test before it, which the code otherwise
    /// never works out. So this puts a result that leads the same way in its register, and returns what was there.
    fn suppose_outcome(&mut self, inst: &Inst, question: Question, holds: bool) -> Value {
        let (tested, Scope { body, index, .. }) = (self.get(inst.b), &self.scope);
        let is_read_again = |next: u32| body.live(next, Moment::Before).kind(inst.b).is_some();
        let results: &[i64] = match self.ssa.graph[tested].op {
            Op::Test(_) => &[0, 1],
            Op::Order(_) if !is_read_again(if holds { body.target(*index) } else { index + 1 }) => &[-1, 0, 1],
            _ => &[],
        };
        if let (Condition::Compare(relation), Some(other)) =
            (question.condition, self.ssa.graph.bits(question.operands()[1]))
            && let Some(&result) = results.iter().find(|&&it| relation.includes(Relation::between(it, other)) == holds)
        {
            let result = self.ssa.graph.constant(Kind::Int, result);
            self.set(inst.b, result);
            self.scope.states = [None; 2];
            let state = self.state(Moment::Before);
            self.ssa.graph[state].is_supposed = true;
        }
        tested
    }

    pub(super) fn pass_loop(&mut self, inst: &Inst) -> Option<()> {
        self.with_state(Op::Poll, Kind::Void, &[], Moment::Before);
        if !self.job.profiles {
            return Some(());
        }
        let (counter, access) =
            (self.address(Address::of(inst.iterations())), Access::raw(Kind::Int, 0, Alias::PRIVATE));
        let (earlier, zero) = (self.load(counter, access), self.ssa.graph.int(0));
        let iterations = self.ssa.binary_with(Binary::Add, earlier, 1);
        self.ssa.op(Op::Store(access), Kind::Void, &[counter, zero, iterations]);
        let phase =
            self.ssa.binary_with(Binary::And, iterations, i64::from(tenure_engine::interpreter::LOOP_PERIOD) - 1);
        let is_due = self.compare_with(phase, Relation::EQUAL, 0);
        self.when(is_due, RARELY, |this| {
            let arguments = [this.address(Address::of(this.scope.body)), this.ssa.graph.int(this.scope.index as i32)];
            this.with_state(Op::Prepare(Routine::of(helpers::loop_is_hot)), Kind::Void, &arguments, Moment::Before);
            Some(())
        })
    }

    pub(super) fn switch(&mut self, switch: &'static Switch, key: Value) -> Option<()> {
        // Compiled code counts on one case for each target.
        let mut by_target = rustc_hash::FxHashMap::<u32, (&Case, f32, f32)>::default();
        for case in &switch.cases {
            let (_, count, cases) = by_target.entry(case.target).or_insert((case, 0.0, 0.0));
            (*count, *cases) = (*count + case.count.load(Relaxed) as f32, *cases + 1.0);
        }
        let prunes = self.job.speculates && by_target.values().any(|it| it.1 > 0.0);
        let (least, most) = self.ssa.known(key).bounds();
        let mut runs: Vec<Run> = Vec::new();
        let mut add = |low: i64, high: i64, target: u32| {
            let ((case, count, cases), low, high) = (by_target[&target], low.max(least), high.min(most));
            let run =
                Run { low, high, case: Some(case).filter(|_| count > 0.0 || !prunes), weight: count / cases + 0.01 };
            match runs.last_mut() {
                _ if low > high => {}
                Some(last) if last.case.map(|it| it.target) == run.case.map(|it| it.target) => {
                    (last.high, last.weight) = (high, last.weight + run.weight);
                }
                _ => runs.push(run),
            }
        };
        let (default, keyed) = switch.cases.split_last()?;
        let mut next = i64::from(i32::MIN);
        for (case, at) in keyed.iter().map(|case| (case, i64::from(case.key))) {
            add(next, at - 1, default.target);
            add(at, at, case.target);
            next = at + 1;
        }
        add(next, i32::MAX.into(), default.target);
        self.choose(key, &runs)
    }

    /// The key is in one of `runs`.
    fn choose(&mut self, key: Value, runs: &[Run]) -> Option<()> {
        let [first, .., last] = runs else {
            let Some(case) = runs.first().and_then(|only| only.case) else { return self.trap(None) };
            self.count(&case.count, Kind::Int);
            return self.go_to(case.target);
        };
        let total: f32 = runs.iter().map(|run| run.weight).sum();
        let heaviest = (0..runs.len()).max_by(|&one, &other| runs[one].weight.total_cmp(&runs[other].weight))?;
        let inner = &runs[1..runs.len() - 1];
        let (question, chosen, rest): (_, &[Run], Vec<Run>) = if runs[heaviest].weight > total * 0.6 || runs.len() == 3
        {
            let rest = runs.iter().enumerate().filter(|&(place, _)| place != heaviest).map(|(_, run)| *run);
            (self.is_in(key, runs[heaviest].low, runs[heaviest].high), &runs[heaviest..=heaviest], rest.collect())
        } else if inner.len() >= 5 && last.low - first.high <= inner.len() as i64 * 8 {
            return self.choose_by_table(key, runs, total);
        } else {
            let mut below = 0.0;
            let lighter = runs.iter().take_while(|run| (below += run.weight, below < total / 2.0).1).count();
            // Lopsided weights must not make the tree deep.
            let cut = (lighter + 1).clamp(runs.len().div_ceil(4), runs.len() - runs.len().div_ceil(4));
            (self.compare_with(key, Relation::LESS, runs[cut].low), &runs[..cut], runs[cut..].to_vec())
        };
        let chance = chosen.iter().map(|run| run.weight).sum::<f32>() / total;
        for (block, runs) in self.fork(question, chance.clamp(RARELY, 1.0 - RARELY)).into_iter().zip([chosen, &rest]) {
            if let Some(block) = block {
                self.ssa.resume(block);
                self.choose(key, if runs.iter().all(|run| run.case.is_none()) { &[] } else { runs });
            }
        }
        None
    }

    fn is_in(&mut self, key: Value, low: i64, high: i64) -> Question {
        if low == high {
            return self.compare_with(key, Relation::EQUAL, low);
        }
        let offset = self.ssa.binary_with(Binary::Sub, key, low);
        self.compare_with(offset, Relation::BELOW.or(Relation::EQUAL), high - low)
    }

    fn choose_by_table(&mut self, key: Value, runs: &[Run], total: f32) -> Option<()> {
        let (ends, inner) = ([runs[0], runs[runs.len() - 1]], &runs[1..runs.len() - 1]);
        let (low, high) = (inner[0].low, inner[inner.len() - 1].high);
        let (is_inside, weight) = (self.is_in(key, low, high), total - ends[0].weight - ends[1].weight);
        let [inside, outside] = self.fork(is_inside, (weight / total).clamp(RARELY, 1.0 - RARELY));
        if let Some(outside) = outside {
            self.ssa.resume(outside);
            let is_one_target = ends[0].case.map(|it| it.target) == ends[1].case.map(|it| it.target);
            self.choose(key, &ends[..if is_one_target { 1 } else { 2 }]);
        }
        self.ssa.resume(inside?);
        let (mut distinct, mut table) = (Vec::<Run>::new(), Vec::new());
        for run in inner {
            let earlier = distinct.iter().position(|it| it.case.map(|it| it.target) == run.case.map(|it| it.target));
            let number = earlier.unwrap_or_else(|| (distinct.len(), distinct.push(Run { weight: 0.0, ..*run })).0);
            distinct[number].weight += run.weight;
            // Keys that an earlier test has taken leave gaps, which may go anywhere.
            table.resize((run.high - low + 1) as usize, number as u32);
        }
        let index = self.ssa.binary_with(Binary::Sub, key, low);
        self.ssa.graph.tables.push(table);
        let terminator = Node::new(Op::Table(self.ssa.graph.tables.len() as u32 - 1), Kind::Void, &[index]);
        let chances: Vec<f32> = distinct.iter().map(|run| run.weight / weight.max(run.weight)).collect();
        for (block, run) in self.split(terminator, &chances).into_iter().zip(distinct) {
            self.ssa.resume(block);
            self.choose(key, &[run]);
        }
        None
    }
}
