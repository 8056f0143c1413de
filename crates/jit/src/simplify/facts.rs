//! What is known about values. A fact holds in the block where it was learnt, and in those which that one dominates.

use tenure_classfile::descriptor::Kind;
use tenure_runtime::Class;
use tenure_runtime::class::SubtypeTest;

use super::Simplifier;
use crate::ir::{Binary, BlockId, Op, Relation, Unary, Value};
use crate::passes::loops::Counter;

/// The bounds of an `int`, or the type of a reference.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Known {
    pub low: i32,
    pub high: i32,
    /// Unless it is null, it is an instance of this.
    pub class: Option<&'static Class>,
    pub is_exact: bool,
    pub is_non_null: bool,
}

impl Known {
    pub const NOTHING: Known =
        Known { low: i32::MIN, high: i32::MAX, class: None, is_exact: false, is_non_null: false };

    /// Nothing, if the bounds show that the value may have wrapped.
    pub fn within(low: i64, high: i64) -> Known {
        match (i32::try_from(low), i32::try_from(high)) {
            (Ok(low), Ok(high)) => Known { low, high, ..Known::NOTHING },
            _ => Known::NOTHING,
        }
    }

    pub fn instance(class: Option<&'static Class>) -> Known {
        Known { class, is_exact: class.is_some_and(|it| it.subtype_test() == SubtypeTest::Exact), ..Known::NOTHING }
    }

    fn exactly(class: &'static Class) -> Known {
        Known { class: Some(class), is_exact: true, is_non_null: true, ..Known::NOTHING }
    }

    fn of_kind(kind: Kind) -> Known {
        match kind {
            Kind::Boolean | Kind::Byte => Known::within(i8::MIN.into(), i8::MAX.into()),
            Kind::Char => Known::within(0, u16::MAX.into()),
            Kind::Short => Known::within(i16::MIN.into(), i16::MAX.into()),
            _ => Known::NOTHING,
        }
    }

    pub fn bounds(self) -> (i64, i64) {
        (self.low.into(), self.high.into())
    }

    /// Whether a variable of this kind holds the value unchanged.
    pub fn fits(self, kind: Kind) -> bool {
        let room = Known::of_kind(kind);
        room.low <= self.low && self.high <= room.high
    }

    pub fn exact_class(self) -> Option<&'static Class> {
        self.class.filter(|_| self.is_exact)
    }

    pub fn either(self, other: Known) -> Known {
        let wider = |(one, other): (&'static Class, &'static Class)| {
            if one.is_subtype_of(other) { Some(other) } else { other.is_subtype_of(one).then_some(one) }
        };
        Known {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            class: self.class.zip(other.class).and_then(wider),
            is_exact: self.is_exact && other.is_exact && self.class == other.class,
            is_non_null: self.is_non_null && other.is_non_null,
        }
    }

    fn both(self, other: Known) -> Known {
        let is_wider =
            self.class.zip(other.class).is_some_and(|(ours, theirs)| !other.is_exact && ours.is_subtype_of(theirs));
        let typed = if self.is_exact || is_wider || other.class.is_none() { self } else { other };
        let is_non_null = self.is_non_null || other.is_non_null;
        Known { low: self.low.max(other.low), high: self.high.min(other.high), is_non_null, ..typed }
    }
}

#[derive(Clone, Copy)]
enum Fact {
    Is(Known),
    /// How it compares with another value.
    Relates(Relation, Value),
}

#[derive(Clone, Copy)]
struct Entry {
    block: BlockId,
    fact: Fact,
    /// The value's previous entry.
    earlier: u32,
}

/// A search reads no more entries than this, so that a value with very many facts is not quadratic.
const LONGEST_SEARCH: usize = 32;

pub(super) struct Facts {
    /// For each value: what holds wherever it is available, and its latest entry.
    values: Vec<(Known, u32)>,
    entries: Vec<Entry>,
    /// For each block, its immediate dominator and its depth in that tree.
    dominators: Vec<(BlockId, usize)>,
    /// The current block and those that dominate it, by depth.
    path: Vec<BlockId>,
}

impl Facts {
    pub fn new() -> Facts {
        Facts {
            values: Vec::new(),
            entries: Vec::new(),
            dominators: vec![(BlockId::ENTRY, 0)],
            path: vec![BlockId::ENTRY],
        }
    }

    pub fn enter(&mut self, block: BlockId, forward: &[BlockId]) {
        let common = forward[1..].iter().fold(forward[0], |mut one, &(mut other)| {
            while one != other {
                let deeper = if self.depth(one) > self.depth(other) { &mut one } else { &mut other };
                *deeper = self.dominators[deeper.index()].0;
            }
            one
        });
        self.dominators.resize(self.dominators.len().max(block.index() + 1), (BlockId::ENTRY, 0));
        self.dominators[block.index()] = (common, self.depth(common) + 1);
        self.resume(block);
    }

    pub fn resume(&mut self, mut block: BlockId) {
        self.path.resize(self.depth(block) + 1, BlockId::ENTRY);
        while !self.is_above(block) {
            let (parent, depth) = self.dominators[block.index()];
            (self.path[depth], block) = (block, parent);
        }
    }

    fn depth(&self, block: BlockId) -> usize {
        self.dominators[block.index()].1
    }

    /// Whether `block` dominates the current one.
    #[inline]
    pub fn is_above(&self, block: BlockId) -> bool {
        self.path.get(self.depth(block)) == Some(&block)
    }

    fn slot(&mut self, value: Value) -> &mut (Known, u32) {
        self.values.resize(self.values.len().max(value.index() + 1), (Known::NOTHING, u32::MAX));
        &mut self.values[value.index()]
    }

    pub fn define(&mut self, value: Value, known: Known) {
        self.slot(value).0 = known;
    }

    fn learn(&mut self, value: Value, fact: Fact) {
        let (block, next) = (self.path[self.path.len() - 1], self.entries.len() as u32);
        let earlier = std::mem::replace(&mut self.slot(value).1, next);
        self.entries.push(Entry { block, fact, earlier });
    }

    /// Latest first.
    fn about(&self, value: Value) -> impl Iterator<Item = Fact> {
        let latest = self.values.get(value.index()).and_then(|slot| self.entries.get(slot.1 as usize));
        let entries = std::iter::successors(latest, |entry| self.entries.get(entry.earlier as usize));
        entries.take(LONGEST_SEARCH).filter(|entry| self.is_above(entry.block)).map(|entry| entry.fact)
    }
}

impl Simplifier<'_, '_> {
    /// What is known of a value in the current block.
    pub fn known(&self, value: Value) -> Known {
        match (self.graph[value].op, self.graph[value].kind) {
            (Op::Const(bits), Kind::Int) => Known::within(bits, bits),
            (Op::Object(slot), _) => Known::exactly(self.world.class_of(slot)),
            _ => {
                let learnt = self
                    .facts
                    .about(value)
                    .find_map(|fact| if let Fact::Is(known) = fact { Some(known) } else { None });
                learnt.or_else(|| Some(self.facts.values.get(value.index())?.0)).unwrap_or(Known::NOTHING)
            }
        }
    }

    pub fn refine(&mut self, value: Value, more: Known) {
        let known = self.known(value);
        let refined = known.both(more);
        if refined != known && !self.graph[value].op.is_floating() {
            self.facts.learn(value, Fact::Is(refined));
        }
    }

    pub(super) fn relate(&mut self, left: Value, relation: Relation, right: Value) {
        self.facts.learn(left, Fact::Relates(relation, right));
    }

    /// The ways in which two values may compare, going by the comparisons that have been made of just those two.
    pub(super) fn recalled_relation(&self, left: Value, right: Value) -> Relation {
        let between = |one: Value, other: Value| {
            self.facts.about(one).fold(Relation::NEVER.negated(), |all, fact| match fact {
                Fact::Relates(relation, with) if with == other => all.and(relation),
                _ => all,
            })
        };
        between(left, right).and(between(right, left).mirrored())
    }

    /// A counter that cannot wrap stays on one side of where it started.
    pub(super) fn bound_counter(&mut self, counter: &Counter) {
        let (start, (least, most)) = (self.known(counter.start), self.known(counter.limit).bounds());
        let beyond = if counter.step > 0 { most } else { least } + counter.overshoot() + counter.step;
        if i32::try_from(beyond).is_ok() {
            let (low, high) = if counter.step > 0 { (start.low, i32::MAX) } else { (i32::MIN, start.high) };
            self.facts.define(counter.phi, Known { low, high, ..Known::NOTHING });
        }
    }

    /// What follows from a node's operation and its inputs.
    pub(super) fn infer(&self, value: Value) -> Known {
        let node = &self.graph[value];
        match node.op {
            Op::New(class) | Op::NewArray(class) => Known::exactly(class),
            Op::NewReferenceArray => Known { is_non_null: true, ..Known::instance(node.declared) },
            Op::Box(field) => Known::exactly(field.0.class()),
            Op::Mirror => Known::exactly(tenure_runtime::known::mirror().class),
            Op::Caught | Op::CurrentThread | Op::CarrierThread => Known { is_non_null: true, ..Known::NOTHING },
            Op::Parameter(0) if node.declared.is_some() && self.graph.has_receiver => {
                Known { is_non_null: true, ..Known::instance(node.declared) }
            }
            Op::Load(access) if access.kind == Kind::Reference && access.scale > 0 => {
                let component = self.known(node.inputs[0]).class.and_then(Class::component);
                Known::instance(component.filter(|it| !it.is_primitive()))
            }
            _ if node.kind == Kind::Reference => Known::instance(node.declared),
            Op::Load(access) => Known::of_kind(access.kind),
            Op::Unary(Unary::Narrow(kind)) => Known::of_kind(kind),
            Op::Unary(Unary::LeadingZeros | Unary::TrailingZeros | Unary::BitCount) => Known::within(0, 64),
            Op::ArrayLength | Op::ClassId => Known::within(0, i32::MAX.into()),
            Op::Test(_) => Known::within(0, 1),
            Op::Order(_) => Known::within(-1, 1),
            Op::Select(_) => self.known(node.inputs[2]).either(self.known(node.inputs[3])),
            Op::Binary(op) => bounds_of(op, self.known(node.inputs[0]).bounds(), self.known(node.inputs[1]).bounds()),
            _ => Known::NOTHING,
        }
    }
}

fn bounds_of(op: Binary, (a, b): (i64, i64), (c, d): (i64, i64)) -> Known {
    let (is_constant, distance) = (c == d, c & 31);
    match op {
        Binary::Add => Known::within(a + c, b + d),
        Binary::Sub => Known::within(a - d, b - c),
        Binary::Mul if a >= 0 && c >= 0 => Known::within(a * c, b * d),
        Binary::And if a >= 0 && c >= 0 => Known::within(0, b.min(d)),
        Binary::And if a >= 0 || c >= 0 => Known::within(0, if a >= 0 { b } else { d }),
        Binary::Or | Binary::Xor if a >= 0 && c >= 0 => {
            Known::within(0, (b.max(d) as u64 + 1).next_power_of_two() as i64 - 1)
        }
        Binary::Shl if is_constant => Known::within(a << distance, b << distance),
        Binary::Shr | Binary::Ushr if is_constant && (a >= 0 || op == Binary::Shr) => {
            Known::within(a >> distance, b >> distance)
        }
        Binary::Ushr if is_constant => Known::within(0, i64::from(u32::MAX) >> distance),
        Binary::Shr | Binary::Ushr | Binary::Div if a >= 0 && (c >= 0 || op != Binary::Div) => Known::within(0, b),
        Binary::Rem if a >= 0 && c > 0 => Known::within(0, d - 1),
        _ => Known::NOTHING,
    }
}
