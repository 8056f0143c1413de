//! Decides conditions from facts, and learns facts from conditions.

use tenure_classfile::descriptor::Kind;
use tenure_runtime::Class;
use tenure_runtime::class::SubtypeTest;

use super::{Known, Simplifier};
use crate::ir::{Binary, Condition, Node, Null, Op, Relation, TypeTest, Unary, Value};

/// A condition with its operands.
#[derive(Clone, Copy)]
pub struct Question {
    pub condition: Condition,
    /// A type test has its object twice.
    operands: [Value; 2],
}

impl Question {
    pub fn new(condition: Condition, inputs: &[Value]) -> Question {
        Question { condition, operands: [inputs[0], inputs[usize::from(matches!(condition, Condition::Compare(_)))]] }
    }

    pub fn compare(left: Value, relation: Relation, right: Value) -> Question {
        Question::new(Condition::Compare(relation), &[left, right])
    }

    pub fn instance(object: Value, class: &'static Class, null: Null) -> Question {
        Question::new(Condition::Type(TypeTest { class, is_exact: false, null, is_negated: false }), &[object])
    }

    pub fn exactly(object: Value, class: &'static Class, null: Null) -> Question {
        Question::new(Condition::Type(TypeTest { class, is_exact: true, null, is_negated: false }), &[object])
    }

    pub fn negated(self) -> Question {
        Question { condition: self.condition.negated(), ..self }
    }

    pub fn operands(&self) -> &[Value] {
        &self.operands[..if matches!(self.condition, Condition::Compare(_)) { 2 } else { 1 }]
    }
}

/// The answer, or else the simplest form of the question.
type Decision = Result<bool, Question>;

impl Simplifier<'_, '_> {
    pub fn decide(&mut self, question: Question) -> Decision {
        let [left, right] = question.operands;
        match question.condition {
            Condition::Type(test) => self.decide_type(left, test),
            Condition::Compare(relation)
                if self.graph[left].op.is_floating() && !self.graph[right].op.is_floating() =>
            {
                self.decide_comparison(right, relation.mirrored(), left)
            }
            Condition::Compare(relation) => self.decide_comparison(left, relation, right),
        }
    }

    fn decide_comparison(&mut self, left: Value, relation: Relation, right: Value) -> Decision {
        let possible = self.possible_relation(left, right);
        if relation.includes(possible) || relation.and(possible) == Relation::NEVER {
            return Ok(relation.includes(possible));
        }
        let (node, constant) = (&self.graph[left], self.graph.bits(right));
        let holds_for = |result: i64| constant.is_some_and(|it| relation.includes(Relation::between(result, it)));
        let simpler = match (node.op, self.graph[right].op) {
            (Op::Test(condition), Op::Const(_)) => {
                let inner = Question::new(condition, &node.inputs);
                match (holds_for(0), holds_for(1)) {
                    (false, true) => inner,
                    (true, false) => inner.negated(),
                    (always, _) => return Ok(always),
                }
            }
            (Op::Order(unordered), Op::Const(_)) => {
                let ways = [
                    (-1, Relation::LESS),
                    (0, Relation::EQUAL),
                    (1, Relation::GREATER),
                    (unordered, Relation::UNORDERED),
                ];
                let ways = ways.into_iter().filter(|&(result, _)| holds_for(result.into()));
                Question::compare(
                    node.inputs[0],
                    ways.fold(Relation::NEVER, |all, (_, way)| all.or(way)),
                    node.inputs[1],
                )
            }
            (Op::Unary(Unary::Convert), _)
                if node.kind == Kind::Long && self.graph[node.inputs[0]].kind == Kind::Int =>
            {
                let narrow = node.inputs[0];
                match self.as_int(right) {
                    Some(right) => Question::compare(narrow, relation, right),
                    None => return Err(Question::compare(left, relation, right)),
                }
            }
            (Op::Unary(Unary::ZeroExtend), Op::Const(bits @ 0..=0x7fff_ffff)) if is_unsigned(relation) => {
                Question::compare(node.inputs[0], relation, self.graph.int(bits as i32))
            }
            (Op::Mirror, Op::Mirror) => Question::compare(node.inputs[0], relation, self.graph[right].inputs[0]),
            (Op::Mirror, Op::Object(slot)) if let Some(class) = self.world.mirrored_class(slot) => {
                Question::compare(node.inputs[0], relation, self.class_id(class))
            }
            (Op::ClassId, Op::Const(id)) if is_equality(relation) => {
                let exactly =
                    Question::exactly(node.inputs[0], tenure_engine::class_with_id(id as u32), Null::Impossible);
                if relation.includes(Relation::EQUAL) { exactly } else { exactly.negated() }
            }
            _ => return Err(Question::compare(left, relation, right)),
        };
        self.decide(simpler)
    }

    /// The `int` that a `long` was widened from.
    pub(super) fn as_int(&mut self, long: Value) -> Option<Value> {
        match self.graph[long].op {
            Op::Const(bits) => i32::try_from(bits).ok().map(|it| self.graph.int(it)),
            Op::Unary(Unary::Convert) => {
                Some(self.graph[long].inputs[0]).filter(|&it| self.graph[it].kind == Kind::Int)
            }
            _ => None,
        }
    }

    fn possible_relation(&self, left: Value, right: Value) -> Relation {
        let (kind, recalled) = (self.graph[left].kind, self.recalled_relation(left, right));
        let possible = match (self.graph[left].op, self.graph[right].op) {
            _ if kind.is_float_or_double() => return recalled,
            _ if left == right => Relation::EQUAL,
            (Op::Const(one), Op::Const(other)) => Relation::between(one, other),
            (Op::Object(one), Op::Object(other)) if self.world.is_same(one, other) => Relation::EQUAL,
            (Op::Object(_) | Op::New(_), Op::Object(_) | Op::New(_)) => Relation::NOT_EQUAL,
            (_, Op::Const(_)) if self.known(left).is_non_null => Relation::NOT_EQUAL,
            (Op::Const(_), _) if self.known(right).is_non_null => Relation::NOT_EQUAL,
            _ if kind == Kind::Int => self.relation_of_ints(left, right),
            _ => Relation::ORDERED,
        };
        possible.and(recalled)
    }

    fn relation_of_ints(&self, left: Value, right: Value) -> Relation {
        let ((a, b), (c, d)) = (self.known(left).bounds(), self.known(right).bounds());
        let ways = [(a < d, Relation::LESS), (b > c, Relation::GREATER), (a <= d && c <= b, Relation::EQUAL)];
        let mut possible = ways.into_iter().filter(|way| way.0).fold(Relation::NEVER, |all, (_, way)| all.or(way));
        if a >= 0 && c >= 0 {
            possible = possible.and(Relation::ALIKE);
        }
        // What is derived from `right` by a subtraction, a mask or a remainder is smaller.
        let is_less = |value: Value| {
            let node = &self.graph[value];
            let amount =
                || self.graph.bits(node.inputs[1]).filter(|&amount| amount < 0 && c + amount >= i32::MIN.into());
            node.op == Op::Binary(Binary::Add) && node.inputs[0] == right && amount().is_some()
        };
        let node = &self.graph[left];
        let is_derived = match node.op {
            Op::Binary(Binary::And) => {
                c > 0 && node.inputs.iter().any(|&mask| is_less(mask) && self.known(mask).low >= 0)
            }
            Op::Binary(Binary::Rem) => c >= 0 && node.inputs[1] == right,
            _ => is_less(left),
        };
        if is_derived { possible.and(Relation::LESS) } else { possible }
    }

    fn decide_type(&mut self, object: Value, test: TypeTest) -> Decision {
        let (known, null) = (self.known(object), self.graph.constant(Kind::Reference, 0));
        let is_exact = test.is_exact || test.class.subtype_test() == SubtypeTest::Exact;
        let is_plain_class = |class: &'static Class| !class.is_interface() && !class.is_array();
        let verdict = match known.class {
            _ if object == null => return Ok((test.null == Null::Passes) != test.is_negated),
            _ if !is_exact && test.class.subtype_test() == SubtypeTest::Always => Some(true),
            Some(class) if known.is_exact => {
                Some(class == test.class || (!is_exact && class.is_subtype_of(test.class)))
            }
            Some(class) if is_exact => (!test.class.is_subtype_of(class)).then_some(false),
            Some(class) if class.is_subtype_of(test.class) => Some(true),
            Some(class) if is_plain_class(class) && is_plain_class(test.class) => {
                (!test.class.is_subtype_of(class)).then_some(false)
            }
            _ => None,
        };
        let handling = if known.is_non_null { Null::Impossible } else { test.null };
        match (verdict, handling) {
            (None, _) => Err(Question::new(Condition::Type(TypeTest { is_exact, null: handling, ..test }), &[object])),
            (Some(passes), Null::Impossible)
            | (Some(passes @ true), Null::Passes)
            | (Some(passes @ false), Null::Fails) => Ok(passes != test.is_negated),
            (Some(passes), _) => {
                let relation = if passes != test.is_negated { Relation::NOT_EQUAL } else { Relation::EQUAL };
                self.decide(Question::compare(object, relation, null))
            }
        }
    }

    pub(super) fn fold_conditional(&mut self, node: &mut Node) -> Option<Value> {
        let decision = self.decide(Question::new(node.op.condition()?, &node.inputs));
        match (node.op, decision) {
            (Op::Select(_), Ok(holds)) => return Some(node.inputs[if holds { 2 } else { 3 }]),
            (Op::Test(_), Ok(holds)) | (Op::Guard(..), Ok(holds @ true)) => return Some(self.graph.int(holds.into())),
            (Op::Test(_), Err(open)) => (node.op, node.inputs) = (Op::Test(open.condition), open.operands().into()),
            (Op::Guard(_, mishap), Err(open)) => {
                (node.op, node.inputs) = (Op::Guard(open.condition, mishap), open.operands().into())
            }
            _ => {}
        }
        None
    }

    /// Takes the question to hold from here on.
    pub fn assume(&mut self, question: Question) {
        let [left, right] = question.operands;
        match question.condition {
            Condition::Type(test) if test.is_negated => {
                self.refine(left, Known { is_non_null: test.null == Null::Passes, ..Known::NOTHING });
            }
            Condition::Type(TypeTest { class, is_exact, null, .. }) => {
                self.refine(
                    left,
                    Known { is_exact, is_non_null: null != Null::Passes, ..Known::instance(Some(class)) },
                );
            }
            Condition::Compare(relation) => {
                let (kind, ordered) = (self.graph[left].kind, relation.and(Relation::ORDERED));
                if kind == Kind::Reference && ordered == Relation::NOT_EQUAL && self.graph.bits(right).is_some() {
                    return self.refine(left, Known { is_non_null: true, ..Known::NOTHING });
                }
                if kind == Kind::Reference && ordered == Relation::EQUAL {
                    self.refine(left, self.known(right));
                }
                let mut relation = relation;
                if kind == Kind::Int {
                    // Below a bound that is not negative, an index is not negative either.
                    if self.known(right).low >= 0 && Relation::BELOW.or(Relation::EQUAL).includes(ordered) {
                        relation = ordered.and(Relation::ALIKE);
                        self.refine(left, Known::within(0, i32::MAX.into()));
                    }
                    self.narrow_bounds(left, relation, right);
                    self.narrow_bounds(right, relation.mirrored(), left);
                }
                self.relate(left, relation, right);
            }
        }
    }

    fn narrow_bounds(&mut self, value: Value, relation: Relation, other: Value) {
        let ((mut low, mut high), (least, most)) = (self.known(value).bounds(), self.known(other).bounds());
        let gap = i64::from(!relation.includes(Relation::EQUAL));
        if relation.and(Relation::GREATER) == Relation::NEVER || (high == least && least == most) {
            high = most - gap;
        }
        if relation.and(Relation::LESS) == Relation::NEVER || (low == least && least == most) {
            low = least + gap;
        }
        self.refine(value, Known::within(low, high));
    }
}

fn is_unsigned(relation: Relation) -> bool {
    matches!(relation.and(Relation::NOT_EQUAL), Relation::BELOW | Relation::ABOVE)
}

fn is_equality(relation: Relation) -> bool {
    matches!(relation.and(Relation::ORDERED), Relation::EQUAL | Relation::NOT_EQUAL)
}
