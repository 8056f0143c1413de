//! Finds out which methods a call may run: from types, from the hierarchy, from the profile, and through method handles.
//!
//! Each function here ends the current block's part, and lists how the call may come back in an [`Exits`].

use std::mem::offset_of;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;
use tenure_classfile::descriptor::{self, Kind};
use tenure_engine::form::{CallSite, Inst, Moment, Op as Bytecode, Receivers};
use tenure_runtime::class::rows::Row;
use tenure_runtime::known::Reference;
use tenure_runtime::resolve::{self, Call, Dispatch};
use tenure_runtime::{Class, Intrinsic, Method, known};

use super::{Builder, Exits};
use crate::ir::{Access, Address, Alias, Effects, Inputs, Node, Null, Op, Relation, Value};
use crate::leaves;
use crate::simplify::Question;

/// A receiver class with at least this share of a megamorphic call is tested for, so that its method can be inlined.
const LEADING_SHARE: f32 = 0.35;

impl Builder<'_, '_> {
    pub(super) fn invoke(&mut self, inst: &'static Inst, op: Bytecode) -> Option<()> {
        let site = inst.call_site()?;
        let mut arguments: SmallVec<[Value; 8]> = site.arguments().iter().map(|it| self.get(it.register)).collect();
        let mut exits = Exits::default();
        if op == Bytecode::CallNative {
            self.call_native(&arguments, &mut exits);
        } else {
            let call = site.call().or_else(|| self.peek_call(inst, site)).or_else(|| self.trap(None))?;
            arguments.extend(call.appendix.map(|slot| self.root(slot)));
            self.call(call, site, &arguments, &mut exits);
        }
        if let Some(exception) = self.join_values(&exits.throws) {
            self.throw(exception);
        }
        if let [(block, result)] = exits.returns[..] {
            self.ssa.resume(block);
            self.scope.registers[usize::from(inst.a)] = result;
            return Some(());
        }
        let arrival = |(block, result)| {
            let mut registers = self.scope.registers.clone();
            registers[usize::from(inst.a)] = result;
            (block, registers)
        };
        let (arrivals, next): (Vec<_>, _) = (exits.returns.into_iter().map(arrival).collect(), self.scope.index + 1);
        if self.scope.plan.block_at(next).is_none() {
            return self.converge(arrivals, next);
        }
        for arrival in arrivals {
            self.restore(arrival);
            self.go_to(next);
        }
        None
    }

    fn peek_call(&self, inst: &Inst, site: &CallSite) -> Option<Call> {
        let method = self.scope.body.method;
        match site.invoke {
            Some(invoke) => resolve::peek_call(method.class(), inst.c, invoke),
            None => resolve::peek_call_site(method, self.origin().bci),
        }
    }

    fn call(&mut self, call: Call, site: &'static CallSite, arguments: &[Value], exits: &mut Exits) -> Option<()> {
        let method = call.method;
        if method.is_static() {
            if method.intrinsic.is_none() {
                self.initialize(method.class())?;
            }
            return self.call_directly(method, arguments, exits);
        }
        self.non_null(arguments[0])?;
        if call.dispatch == Dispatch::Direct {
            self.check_receiver(arguments[0], call.receiver_check)?;
            return self.call_directly(method, arguments, exits);
        }
        self.dispatch(method, call.receiver_check, Some(&site.receivers), arguments, exits)
    }

    /// The interpreter throws if the check fails.
    fn check_receiver(&mut self, receiver: Value, required: Option<&'static Class>) -> Option<()> {
        required.map_or(Some(()), |class| self.guard(Question::instance(receiver, class, Null::Impossible), None))
    }

    /// A virtual or interface call, on a receiver that is not null.
    fn dispatch(
        &mut self,
        resolved: &'static Method,
        required: Option<&'static Class>,
        profile: Option<&'static Receivers>,
        arguments: &[Value],
        exits: &mut Exits,
    ) -> Option<()> {
        let receiver = arguments[0];
        if let Some(target) = self.only_target(receiver, resolved) {
            self.check_receiver(receiver, required)?;
            return self.call_directly(target, arguments, exits);
        }
        if let Some(profile) = profile.filter(|_| self.job.speculates) {
            let is_allowed = |class: &'static Class| required.is_none_or(|required| class.is_subtype_of(required));
            self.guess_receivers(resolved, profile, is_allowed, arguments, exits)?;
        }
        self.check_receiver(receiver, required)?;
        let class = self.ssa.op(Op::ClassId, Kind::Int, &[receiver]);
        if let Some(profile) = profile.filter(|_| self.job.profiles) {
            self.ssa.op(Op::NoteReceiver(std::ptr::from_ref(profile).expose_provenance()), Kind::Void, &[class]);
        }
        let target = if resolved.class().is_interface() {
            self.with_state(Op::InterfaceMethod(resolved), Kind::Long, &[class], Moment::Before)
        } else {
            let vtable = self.row_field(class, Kind::Long, offset_of!(Row, vtable));
            let slot = resolved.table_index().expect("a method without a slot is its own only target") as usize;
            self.load(vtable, Access::raw(Kind::Long, slot * size_of::<usize>(), Alias::IMMUTABLE))
        };
        self.call_address(target, resolved, arguments, exits)
    }

    fn only_target(&mut self, receiver: Value, resolved: &'static Method) -> Option<&'static Method> {
        let (known, holder) = (self.ssa.known(receiver), resolved.class());
        match known.class.filter(|class| class.is_subtype_of(holder) && !class.is_interface()) {
            _ if resolved.table_index().is_none() => Some(resolved),
            Some(class) if known.is_exact => class.try_select(resolved).filter(|it| !it.access.is_abstract()),
            Some(class) => self.ssa.world.assume_only_target(class, resolved),
            None if holder.is_interface() => None,
            None => self.ssa.world.assume_only_target(holder, resolved),
        }
    }

    /// Calls the methods of the classes that the profile expects. Control goes on for any other class.
    fn guess_receivers(
        &mut self,
        resolved: &'static Method,
        profile: &Receivers,
        is_allowed: impl Fn(&'static Class) -> bool,
        arguments: &[Value],
        exits: &mut Exits,
    ) -> Option<()> {
        let (receiver, counts) = (arguments[0], profile.counts.each_ref().map(|count| count.load(Relaxed) as f32));
        let declared = self.ssa.known(receiver).class;
        let mut guesses = SmallVec::<[(&Class, &Method, f32); 4]>::new();
        let mut others = counts[Receivers::CLASSES];
        for (id, &count) in profile.classes.iter().map(|id| id.load(Relaxed)).zip(&counts).filter(|&(id, _)| id != 0) {
            let class =
                self.ssa.world.profiled_class(id).filter(|&it| it.is_subtype_of(resolved.class()) && is_allowed(it));
            match class
                .and_then(|class| Some((class, class.try_select(resolved).filter(|it| !it.access.is_abstract())?)))
            {
                // Another caller of this method has left it in the profile.
                Some((class, _)) if declared.is_some_and(|declared| !class.is_subtype_of(declared)) => {}
                Some((class, target)) => guesses.push((class, target, count + 1.0)),
                None => others += count + 1.0,
            }
        }
        guesses.sort_by(|one, other| other.2.total_cmp(&one.2));
        let mut remaining = others + guesses.iter().map(|guess| guess.2).sum::<f32>();
        let is_complete = others == 0.0 && (guesses.len() <= 2 || guesses.iter().all(|guess| self.is_small(guess.1)));
        if !is_complete {
            guesses.retain(|&mut (_, target, count)| {
                count >= remaining * LEADING_SHARE && self.wants_to_inline(target, count / remaining, arguments)
            });
        }
        // Classes that share a method share one copy of it.
        let mut ways = SmallVec::<[(&Method, Vec<_>); 4]>::new();
        let mut rest = Some(self.ssa.block);
        for (place, &(class, target, count)) in guesses.iter().enumerate() {
            let Some(block) = rest else { break };
            self.ssa.resume(block);
            let question = Question::exactly(receiver, class, Null::Impossible);
            let found = if is_complete && place == guesses.len() - 1 {
                [self.guard(question, None).map(|()| self.ssa.block), None]
            } else {
                self.fork(question, (count / remaining).min(0.999))
            };
            (rest, remaining) = (found[1], remaining - count);
            match ways.iter_mut().find(|way| way.0 == target) {
                Some(way) => way.1.extend(found[0]),
                None => ways.push((target, found[0].into_iter().collect())),
            }
        }
        for (target, blocks) in ways {
            self.join(&blocks).and_then(|()| self.call_directly(target, arguments, exits));
        }
        rest.map(|block| self.ssa.resume(block))
    }

    /// The receiver, if there is one, is not null.
    pub(super) fn call_directly(
        &mut self,
        method: &'static Method,
        arguments: &[Value],
        exits: &mut Exits,
    ) -> Option<()> {
        if let Some(primitive) = method.intrinsic {
            return self.call_through_handle(primitive, method, arguments, exits);
        }
        if method.is_constructor() && method.class() == known().object {
            self.finish_construction(arguments[0])?;
            exits.returns.push((self.ssa.block, None));
            return None;
        }
        self.intrinsic(method, arguments, exits)?;
        self.inline(method, arguments, exits)?;
        let target = self.address(Address::Method(method));
        self.call_address(target, method, arguments, exits)
    }

    /// Calls the method at `target`, which returns what `like` does, and is `like` if it is a constant.
    fn call_address(
        &mut self,
        target: Value,
        like: &'static Method,
        arguments: &[Value],
        exits: &mut Exits,
    ) -> Option<()> {
        let inputs: Inputs = std::iter::once(target).chain(arguments.iter().copied()).collect();
        let is_known = matches!(self.ssa.graph[target].op, Op::Address(_));
        self.finish_with(Op::Call(is_known.then_some(like)), like, &inputs, exits)
    }

    fn call_native(&mut self, arguments: &[Value], exits: &mut Exits) -> Option<()> {
        let method = self.scope.body.method;
        if self.outer.is_empty() {
            self.intrinsic(method, arguments, exits)?;
        }
        self.finish_with(Op::Native(method), method, arguments, exits)
    }

    fn finish_with(&mut self, op: Op, like: &'static Method, inputs: &[Value], exits: &mut Exits) -> Option<()> {
        if inputs.iter().any(|&input| self.ssa.graph[input].kind == Kind::Reference) {
            self.allow_allocation();
        }
        let declared = self.ssa.world.declared_class(like.class(), descriptor::result(like.descriptor));
        let node =
            Node { declared, ..Node::new(op, like.result.widened(), inputs) }.with_state(self.state(Moment::During));
        let result = self.attempt(node);
        exits.returns.push((self.ssa.block, Some(result).filter(|_| like.result != Kind::Void)));
        None
    }

    fn follow(&mut self, holder: Value, class: &'static Class, field: Reference) -> Value {
        let found = class.fields.all().iter().find(|it| !it.is_static() && it.offset as usize == field.bytes());
        self.read_field(holder, found.expect("the class declares the field"))
    }

    fn call_through_handle(
        &mut self,
        primitive: Intrinsic,
        like: &'static Method,
        arguments: &[Value],
        exits: &mut Exits,
    ) -> Option<()> {
        let (member, arguments) = if primitive == Intrinsic::InvokeBasic {
            let (handle, form) = (&known().method_handle, &known().lambda_form);
            let found = self.follow(arguments[0], handle.class, handle.form);
            (self.follow(found, form.class, form.vmentry), arguments)
        } else {
            arguments.split_last().map(|(&member, rest)| (member, rest))?
        };
        if primitive != Intrinsic::LinkToStatic {
            self.non_null(arguments[0])?;
        }
        let selects = matches!(primitive, Intrinsic::LinkToVirtual | Intrinsic::LinkToInterface);
        if let Op::Object(slot) = self.ssa.graph[member].op
            && let Some(target) = self.ssa.world.member_target(slot)
            // Code that a failing guard makes unreachable may call a handle of another type.
            && target.result.widened() == like.result.widened()
            && target.argument_kinds().map(Kind::widened).eq(arguments.iter().map(|&it| self.ssa.graph[it].kind))
        {
            self.ssa.world.keep(target.class());
            return if selects {
                self.dispatch(target, None, None, arguments, exits)
            } else {
                self.call_directly(target, arguments, exits)
            };
        }
        let mut target =
            self.load(member, Access::raw(Kind::Long, known().member_name.vmtarget.bytes(), Alias::PRIVATE));
        if selects {
            let class = self.ssa.op(Op::ClassId, Kind::Int, &[arguments[0]]);
            target = self.leaf(leaves::select as _, Effects::NONE, Kind::Long, &[class, target]);
            let is_selected = self.compare_with(target, Relation::NOT_EQUAL, 0);
            self.guard(is_selected, None)?;
        }
        self.call_address(target, like, arguments, exits)
    }
}
