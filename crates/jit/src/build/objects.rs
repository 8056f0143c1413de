//! Fields, arrays, allocation and type tests.

use std::mem::offset_of;
use std::sync::atomic::Ordering::Relaxed;

use tenure_classfile::descriptor::Kind;
use tenure_engine::form::{Inst, MANY, Mishap, Moment, Op as Bytecode};
use tenure_runtime::class::rows::{self, Row};
use tenure_runtime::class::{State, SubtypeTest};
use tenure_runtime::resolve::{self, FieldUse};
use tenure_runtime::{Class, Field, known};

use super::Builder;
use super::control::RARELY;
use super::exceptions::Failure;
use crate::ir::{Access, Address, Alias, Binary, Effects, Node, Null, Op, Relation, Routine, Value};
use crate::simplify::Question;
use crate::{helpers, leaves};

/// A matrix with no more rows than this is allocated as that many arrays would be.
const MOST_INLINE_ROWS: i64 = 6;

impl Builder<'_, '_> {
    /// The class that the instruction names. It traps if that is not resolved.
    fn named_class(&mut self, inst: &Inst) -> Option<&'static Class> {
        resolve::peek_class(self.scope.body.method.class(), inst.c).or_else(|| self.trap(None))
    }

    pub(super) fn initialize(&mut self, class: &'static Class) -> Option<()> {
        let method = self.scope.body.method;
        match class.state() {
            _ if self.ssa.world.is_initialized(class) => Some(()),
            _ if method.is_static() && method.class() == class => Some(()),
            State::Initializing | State::Failed | State::Initialized => {
                let address = self.address(Address::Class(class));
                let state = self.load(address, Access::raw(Kind::Byte, offset_of!(Class, state), Alias::PRIVATE));
                let is_pending = self.compare_with(state, Relation::NOT_EQUAL, State::Initialized as i64);
                self.when(is_pending, RARELY, |this| {
                    this.with_state(
                        Op::Prepare(Routine::of(helpers::initialize)),
                        Kind::Void,
                        &[address],
                        Moment::Before,
                    );
                    Some(())
                })
            }
            State::Loaded | State::Linked => self.trap(None),
        }
    }

    /// The field, and the object that holds it.
    fn field(&mut self, inst: &Inst, usage: FieldUse) -> Option<(&'static Field, Value)> {
        let field = resolve::peek_field(self.scope.body.method, inst.c, usage).or_else(|| self.trap(None))?;
        if usage.is_static {
            self.initialize(field.class())?;
            return Some((field, self.ssa.mirror(field.class())));
        }
        Some((field, self.non_null(self.get(inst.b))?))
    }

    pub(super) fn get_field(&mut self, inst: &Inst, is_static: bool) -> Option<Value> {
        let (field, holder) = self.field(inst, FieldUse { is_static, is_put: false })?;
        let value = self.read_field(holder, field);
        if let (Op::Object(site), true) = (self.ssa.graph[holder].op, self.job.speculates)
            && let Some(target) = self.ssa.world.steady_target(site, field)
        {
            let target = self.ssa.constant_of(target, Kind::Reference);
            return self.guard(Question::compare(value, Relation::EQUAL, target), None).map(|()| target);
        }
        Some(value)
    }

    pub(super) fn read_field(&mut self, holder: Value, field: &'static Field) -> Value {
        let (mut access, zero) = (self.ssa.world.access(field), self.ssa.graph.int(0));
        let is_referent = field.is_referent();
        if is_referent {
            // A collection may clear it at any safepoint.
            access.alias = Alias::PRIVATE;
        }
        let declared = self.ssa.world.declared_class(field.class(), field.descriptor);
        let value =
            self.ssa.add(Node { declared, ..Node::new(Op::Load(access), field.kind.widened(), &[holder, zero]) });
        if is_referent {
            self.ssa.op(Op::KeepAlive, Kind::Void, &[value]);
        } else if field.access.is_volatile() {
            self.ssa.op(Op::Fence(false), Kind::Void, &[]);
        }
        value
    }

    pub(super) fn put_field(&mut self, inst: &Inst, is_static: bool) -> Option<()> {
        let (field, holder) = self.field(inst, FieldUse { is_static, is_put: true })?;
        let (access, zero) = (self.ssa.world.access(field), self.ssa.graph.int(0));
        self.store(access, holder, zero, self.get(inst.a));
        if field.access.is_volatile() {
            self.ssa.op(Op::Fence(true), Kind::Void, &[]);
        }
        Some(())
    }

    pub(super) fn store(&mut self, access: Access, base: Value, index: Value, value: Value) {
        if access.kind == Kind::Reference && !self.ssa.graph[value].op.is_floating() {
            self.allow_allocation();
        }
        let value = if access.kind == Kind::Boolean { self.ssa.binary_with(Binary::And, value, 1) } else { value };
        self.ssa.op(Op::Store(access), Kind::Void, &[base, index, value]);
    }

    /// The array and the index, both checked.
    pub(super) fn element(&mut self, inst: &Inst) -> Option<(Value, Value)> {
        let (array, index) = (self.non_null(self.get(inst.b))?, self.get(inst.c));
        let length = self.ssa.op(Op::ArrayLength, Kind::Int, &[array]);
        self.check(Question::compare(index, Relation::BELOW, length), Failure::BOUNDS, &[index, length])?;
        Some((array, index))
    }

    pub(super) fn store_element(&mut self, inst: &'static Inst) -> Option<()> {
        let ((array, index), mut value) = (self.element(inst)?, self.get(inst.a));
        match inst.kind {
            Kind::Reference => self.check_store(inst, array, value)?,
            // `bastore` also stores into arrays of `boolean`.
            Kind::Byte if !matches!(self.ssa.known(value).bounds(), (0.., ..=1)) => {
                let class = self.ssa.op(Op::ClassId, Kind::Int, &[array]);
                let booleans = self.ssa.class_id(known().array_of(Kind::Boolean));
                let (one, all) = (self.ssa.graph.int(1), self.ssa.graph.int(-1));
                let mask = self.ssa.op(Op::Select(Relation::EQUAL), Kind::Int, &[class, booleans, one, all]);
                value = self.ssa.binary(Binary::And, value, mask);
            }
            _ => {}
        }
        self.store(Access::element(inst.kind), array, index, value);
        Some(())
    }

    fn check_store(&mut self, inst: &'static Inst, array: Value, value: Value) -> Option<()> {
        let stored = &self.ssa.graph[value];
        if matches!(stored.op, Op::Const(_))
            || (matches!(stored.op, Op::Load(it) if it.scale > 0) && stored.inputs[0] == array)
        {
            return Some(());
        }
        self.guess_class(inst, array, |class| class.is_array())?;
        if let Some(component) = self.ssa.known(array).exact_class().and_then(Class::component) {
            return self.check(Question::instance(value, component, Null::Passes), Failure::STORE, &[value]);
        }
        let (mut fitting, is_non_null) = (Vec::new(), self.is_non_null(value));
        let mut test = || {
            self.only_if(is_non_null, 0.9, &mut fitting)?;
            self.only_if(
                Question::exactly(array, known().object_array, Null::Impossible).negated(),
                0.6,
                &mut fitting,
            )?;
            let [array_class, class] = [array, value].map(|object| self.ssa.op(Op::ClassId, Kind::Int, &[object]));
            let component = self.row_field(array_class, Kind::Int, offset_of!(Row, component));
            self.only_if(Question::compare(class, Relation::NOT_EQUAL, component), 0.3, &mut fitting)?;
            let fits = self.leaf(leaves::is_subtype as _, Effects::NONE, Kind::Int, &[class, component]);
            let fits = self.compare_with(fits, Relation::NOT_EQUAL, 0);
            self.check(fits, Failure::STORE, &[value])
        };
        if test().is_some() {
            fitting.push(self.ssa.block);
        }
        self.join(&fitting)
    }

    pub(super) fn row_field(&mut self, class: Value, kind: Kind, offset: usize) -> Value {
        let rows = self.address(Address::of(rows::base()));
        let place = self.ssa.binary_with(Binary::Mul, class, size_of::<Row>() as i64);
        self.ssa.op(Op::Load(Access::raw(kind, offset, Alias::IMMUTABLE)), kind, &[rows, place])
    }

    /// Records the object's class in the instruction's profile, or bets that it is the only one there.
    fn guess_class(
        &mut self,
        inst: &'static Inst,
        object: Value,
        is_useful: impl Fn(&'static Class) -> bool,
    ) -> Option<()> {
        let (seen, known) = (inst.seen_class().load(Relaxed), self.ssa.known(object));
        if known.is_exact || seen == MANY || self.ssa.graph[object].op.is_floating() {
            return Some(());
        }
        if self.job.profiles {
            self.ssa.op(Op::NoteClass(inst.seen_class().as_ptr().expose_provenance()), Kind::Void, &[object]);
        } else if self.may_guess()
            && let Some(class) = self.ssa.world.profiled_class(seen)
            && is_useful(class)
            && known.class.is_none_or(|declared| class.is_subtype_of(declared))
        {
            self.guard(Question::exactly(object, class, Null::Passes), Some(Mishap::WrongGuess))?;
        }
        Some(())
    }

    /// The question that a cast or a type test asks.
    fn type_test(&mut self, inst: &'static Inst, null: Null) -> Option<(Question, &'static Class)> {
        let object = self.get(inst.b);
        let class = resolve::peek_class(self.scope.body.method.class(), inst.c).or_else(|| {
            // Only null has come this way, and any class does for that.
            let is_null = self.is_non_null(object).negated();
            self.guard(is_null, None).map(|()| known().object)
        })?;
        let question = Question::instance(object, class, null);
        if class.subtype_test() != SubtypeTest::Exact && self.ssa.decide(question).is_err() {
            self.guess_class(inst, object, |seen| seen.is_subtype_of(class))?;
        }
        Some((question, class))
    }

    pub(super) fn cast(&mut self, inst: &'static Inst) -> Option<()> {
        let (question, class) = self.type_test(inst, Null::Passes)?;
        let arguments = [self.get(inst.b), self.address(Address::Class(class))];
        self.check(question, Failure::CAST, &arguments)
    }

    pub(super) fn instance_of(&mut self, inst: &'static Inst) -> Option<Value> {
        self.type_test(inst, Null::Fails).map(|(question, _)| self.test(question))
    }

    pub(super) fn test(&mut self, question: Question) -> Value {
        self.ssa.op(Op::Test(question.condition), Kind::Int, question.operands())
    }

    pub(super) fn new_instance(&mut self, inst: &Inst) -> Option<Value> {
        let class = self.named_class(inst)?;
        if !class.is_instantiable() || class == known::mirror().class {
            return self.trap(None);
        }
        self.initialize(class)?;
        Some(self.allocate(Op::New(class), &[]))
    }

    pub(super) fn allocate(&mut self, op: Op, inputs: &[Value]) -> Value {
        self.has_allocations = self.job.removes_allocations;
        self.with_state(op, Kind::Reference, inputs, Moment::Before)
    }

    pub(super) fn new_array(&mut self, inst: &Inst, op: Bytecode) -> Option<Value> {
        let class = match op {
            // SAFETY: that is what the operation points to.
            Bytecode::NewArray => unsafe { inst.referent::<Class>() },
            _ => self.named_class(inst)?.peek_array_class().or_else(|| self.trap(None))?,
        };
        Some(self.allocate(Op::NewArray(class), &[self.get(inst.b)]))
    }

    pub(super) fn new_multi_array(&mut self, inst: &Inst) -> Option<Value> {
        let (class, lengths) = (self.named_class(inst)?, inst.call_site()?.arguments());
        if let (&[outer, inner], Some(row)) = (lengths, class.component())
            && let Some(rows @ 1..=MOST_INLINE_ROWS) = self.ssa.graph.bits(self.get(outer.register))
        {
            let array = self.allocate(Op::NewArray(class), &[self.get(outer.register)]);
            for index in 0..rows as i32 {
                let (index, row) =
                    (self.ssa.graph.int(index), self.allocate(Op::NewArray(row), &[self.get(inner.register)]));
                self.store(Access::element(Kind::Reference), array, index, row);
            }
            return Some(array);
        }
        let count = self.ssa.graph.int(lengths.len() as i32);
        let array = self.allocate(Op::NewArray(known().array_of(Kind::Int)), &[count]);
        for (index, length) in (0..).zip(lengths) {
            let index = self.ssa.graph.int(index);
            self.store(Access::element(Kind::Int), array, index, self.get(length.register));
        }
        let (arguments, state) = ([self.address(Address::Class(class)), array], self.state(Moment::During));
        let node = Node::new(Op::Perform(Routine::of(helpers::new_multi_array)), Kind::Reference, &arguments);
        Some(self.attempt(Node { declared: Some(class), ..node.with_state(state) }))
    }

    /// What `Object.<init>` does.
    pub(super) fn finish_construction(&mut self, object: Value) -> Option<()> {
        let flag = match self.ssa.known(object).exact_class() {
            Some(class) => self.ssa.graph.int(class.has_finalizer.into()),
            None => {
                let id = self.ssa.op(Op::ClassId, Kind::Int, &[object]);
                let class = self.row_field(id, Kind::Long, offset_of!(Row, class));
                self.load(class, Access::raw(Kind::Byte, offset_of!(Class, has_finalizer), Alias::IMMUTABLE))
            }
        };
        let has_finalizer = self.compare_with(flag, Relation::NOT_EQUAL, 0);
        if self.may_guess() {
            return self.guard(has_finalizer.negated(), Some(Mishap::WrongGuess));
        }
        self.when(has_finalizer, RARELY, |this| {
            this.with_state(
                Op::Perform(Routine::of(helpers::register_finalizer)),
                Kind::Void,
                &[object],
                Moment::During,
            );
            Some(())
        })
    }
}
