//! Bulk work on arrays and strings.

use tenure_classfile::descriptor::Kind;
use tenure_engine::form::Moment;
use tenure_heap::header::ARRAY_DATA_OFFSET;
use tenure_runtime::Class;

use super::{Builder, Outcome, Use};
use crate::build::control::RARELY;
use crate::ir::{Access, Alias, Binary, Effects, Node, Op, Relation, Unary, Value};
use crate::leaves::{self, big, text};
use crate::simplify::Question;

impl Builder<'_, '_> {
    pub(super) fn array_copy(&mut self, call: &mut Use<'_>) -> Outcome {
        let &[source, from, target, to, count] = call.arguments else { return self.decline(call) };
        self.allow_allocation();
        self.require_non_null(call, source)?;
        self.require_non_null(call, target)?;
        let [ours, theirs] =
            [source, target].map(|array| self.ssa.known(array).class.and_then(Class::component).map(Class::kind));
        let effects = theirs.map_or(Effects::ALL, |kind| Effects::of(Alias::elements(kind)));
        let Some(kind) = ours.filter(|&kind| Some(kind) == theirs && kind != Kind::Reference) else {
            let thread = self.ssa.graph.floating(Op::Thread, Kind::Long);
            let done = self.leaf(leaves::copy_any as _, effects, Kind::Int, &[thread, source, from, target, to, count]);
            return self.unless_refused(call, done, 0);
        };
        self.require_non_negative(call, count)?;
        let mut offsets = [from, to];
        for (array, start) in [source, target].into_iter().zip(&mut offsets) {
            self.require_non_negative(call, *start)?;
            let (end, length) =
                (self.ssa.binary(Binary::Add, *start, count), self.ssa.op(Op::ArrayLength, Kind::Int, &[array]));
            self.require(call, Question::compare(length, Relation::BELOW, end).negated())?;
            let bytes = self.bytes_in(*start, kind);
            *start = self.ssa.binary_with(Binary::Add, bytes, ARRAY_DATA_OFFSET as i64);
        }
        let bytes = self.bytes_in(count, kind);
        Some(self.leaf(leaves::copy_bytes as _, effects, Kind::Void, &[source, offsets[0], target, offsets[1], bytes]))
    }

    /// A new array of references, whose class has the id `class`.
    pub(super) fn allocate_references(
        &mut self,
        class: Value,
        length: Value,
        declared: Option<&'static Class>,
    ) -> Value {
        let node = Node::new(Op::NewReferenceArray, Kind::Reference, &[length, class]);
        let node = Node { declared, ..node.with_state(self.state(Moment::Before)) };
        self.ssa.add(node)
    }

    /// A new array of the class of `original`, which holds references, with its first `count` elements.
    fn copy_references(&mut self, original: Value, length: Value, count: Value) -> Value {
        let copy = match self.ssa.known(original).exact_class() {
            Some(class) => self.allocate(Op::NewArray(class), &[length]),
            None => {
                let class = self.ssa.op(Op::ClassId, Kind::Int, &[original]);
                self.allocate_references(class, length, self.ssa.known(original).class)
            }
        };
        let (thread, effects) =
            (self.ssa.graph.floating(Op::Thread, Kind::Long), Effects::of(Alias::elements(Kind::Reference)));
        self.leaf(leaves::copy_references as _, effects, Kind::Void, &[thread, original, copy, count]);
        copy
    }

    pub(super) fn clone_array(&mut self, call: &mut Use<'_>, original: Value) -> Outcome {
        let Some((class, component)) = self.ssa.known(original).class.and_then(|it| Some((it, it.component()?))) else {
            return self.decline(call);
        };
        let length = self.ssa.op(Op::ArrayLength, Kind::Int, &[original]);
        if !component.is_primitive() {
            return Some(self.copy_references(original, length, length));
        }
        let (copy, bytes) = (self.allocate(Op::NewArray(class), &[length]), self.bytes_in(length, component.kind()));
        let (start, effects) = (
            self.ssa.graph.constant(Kind::Long, ARRAY_DATA_OFFSET as i64),
            Effects::of(Alias::elements(component.kind())),
        );
        self.leaf(leaves::copy_bytes as _, effects, Kind::Void, &[original, start, copy, start, bytes]);
        Some(copy)
    }

    /// `Arrays.copyOf`, where the copy is to be of the original's class.
    pub(super) fn copy_of(&mut self, call: &mut Use<'_>, original: Value, length: Value, wanted: Value) -> Outcome {
        self.require_non_null(call, original)?;
        let class = self.ssa.op(Op::ClassId, Kind::Int, &[original]);
        let mirror = self.ssa.op(Op::Mirror, Kind::Reference, &[class]);
        self.only_if(Question::compare(mirror, Relation::EQUAL, wanted), 0.8, &mut call.declined)?;
        self.require_non_negative(call, length)?;
        let available = self.ssa.op(Op::ArrayLength, Kind::Int, &[original]);
        let count = self.ssa.op(Op::Select(Relation::LESS), Kind::Int, &[available, length, available, length]);
        Some(self.copy_references(original, length, count))
    }

    fn bytes_in(&mut self, count: Value, kind: Kind) -> Value {
        let wide = self.ssa.unary(Unary::ZeroExtend, Kind::Long, count);
        self.ssa.binary_with(Binary::Mul, wide, kind.size() as i64)
    }

    /// A leaf answers `refusal`, having changed nothing, when the method must run after all.
    pub(super) fn unless_refused(&mut self, call: &mut Use<'_>, answer: Value, refusal: i32) -> Outcome {
        let is_done = self.compare_with(answer, Relation::NOT_EQUAL, refusal.into());
        self.only_if(is_done, 1.0 - RARELY, &mut call.declined).map(|()| answer)
    }

    /// Calls a leaf that checks its arguments, and writes only elements of this kind.
    pub(super) fn checked_leaf(
        &mut self,
        call: &mut Use<'_>,
        function: *const (),
        arguments: &[Value],
        writes: Option<Kind>,
    ) -> Outcome {
        self.allow_allocation();
        let effects = writes.map_or(Effects::NONE, |kind| Effects::of(Alias::elements(kind)));
        let answer = self.leaf(function, effects, Kind::Int, arguments);
        if self.may_guess() {
            let is_done = self.compare_with(answer, Relation::NOT_EQUAL, leaves::REFUSED.into());
            return self.require(call, is_done).map(|()| answer);
        }
        self.unless_refused(call, answer, leaves::REFUSED)
    }

    pub(super) fn mismatch(&mut self, call: &mut Use<'_>) -> Outcome {
        self.allow_allocation();
        Some(self.leaf(leaves::mismatch as _, Effects::NONE, Kind::Int, call.arguments))
    }

    pub(super) fn strings(&mut self, call: &mut Use<'_>) -> Outcome {
        let (class, name, descriptor) = (
            call.method.class().name.rsplit(|&byte| byte == b'/').next()?,
            call.method.name.0,
            call.method.descriptor.0,
        );
        // The library checks the index before it calls these two.
        let wide = Access { alias: Alias::elements(Kind::Byte), ..Access::element(Kind::Char) };
        let (function, writes): (*const (), _) = match (class, name, descriptor) {
            (b"StringUTF16", b"getChar", _) => return Some(self.ssa.op(Op::Load(wide), Kind::Int, call.arguments)),
            (b"StringUTF16", b"putChar", _) => return Some(self.ssa.op(Op::Store(wide), Kind::Void, call.arguments)),
            (b"StringLatin1", b"equals", _) => (text::equals as _, None),
            (b"StringLatin1", b"compareTo", b"([B[B)I") => (text::compare::<u8> as _, None),
            (b"StringLatin1", b"indexOfChar", _) => (text::index_of_byte as _, None),
            (b"StringLatin1", b"indexOf", b"([BI[BII)I") => (text::index_of as _, None),
            (b"StringLatin1", b"hashCode", _) => (text::hash::<u8> as _, None),
            (b"StringUTF16", b"compareTo", b"([B[B)I") => (text::compare::<u16> as _, None),
            (b"StringUTF16", b"indexOfChar", _) => (text::index_of_unit as _, None),
            (b"StringUTF16", b"indexOf", b"([BI[BII)I") => (text::index_in_wide::<u16> as _, None),
            (b"StringUTF16", b"indexOfLatin1", b"([BI[BII)I") => (text::index_in_wide::<u8> as _, None),
            (b"StringUTF16", b"hashCode", _) => (text::hash::<u16> as _, None),
            (b"StringCoding", b"hasNegatives", _) => (text::has_negatives as _, None),
            (b"StringCoding", b"countPositives", _) => (text::count_positives as _, None),
            (_, b"implEncodeAsciiArray", b"([CI[BII)I") => (text::encode::<1, 0x7f> as _, Some(Kind::Byte)),
            (_, b"implEncodeISOArray", b"([CI[BII)I") => (text::encode::<1, 0xff> as _, Some(Kind::Byte)),
            (_, b"implEncodeISOArray", b"([BI[BII)I") => (text::encode::<2, 0xff> as _, Some(Kind::Byte)),
            (b"StringLatin1", b"inflate", b"([BI[CII)V") => (text::inflate::<1> as _, Some(Kind::Char)),
            (b"StringLatin1", b"inflate", b"([BI[BII)V") => (text::inflate::<2> as _, Some(Kind::Byte)),
            (b"StringUTF16", b"compress", b"([CI[BII)I") => (text::compress::<1> as _, Some(Kind::Byte)),
            (b"StringUTF16", b"compress", b"([BI[BII)I") => (text::compress::<2> as _, Some(Kind::Byte)),
            _ => return self.decline(call),
        };
        self.checked_leaf(call, function, call.arguments, writes)
    }

    pub(super) fn big_integer(&mut self, call: &mut Use<'_>) -> Outcome {
        match (call.method.name.0, call.arguments) {
            (b"implMulAdd", _) => {
                let carry = self.leaf(
                    big::multiply_add as _,
                    Effects::of(Alias::elements(Kind::Int)),
                    Kind::Long,
                    call.arguments,
                );
                self.unless_refused(call, carry, leaves::REFUSED)
                    .map(|_| self.ssa.unary(Unary::Convert, Kind::Int, carry))
            }
            (b"implSquareToLen", &[_, _, product, _]) => {
                self.checked_leaf(call, big::square as _, call.arguments, Some(Kind::Int)).map(|_| product)
            }
            (b"implMontgomeryMultiply", &[left, right, modulus, length, inverse, product])
            | (b"implMontgomerySquare", &[left @ right, modulus, length, inverse, product]) => {
                let arguments = [left, right, modulus, length, inverse, product];
                self.checked_leaf(call, big::montgomery as _, &arguments, Some(Kind::Int)).map(|_| product)
            }
            (b"implMultiplyToLen", &[_, left, _, right, product]) => self.multiply(call, left, right, product),
            _ => self.decline(call),
        }
    }

    /// The method makes the array for the product if it is given none that is long enough.
    fn multiply(&mut self, call: &mut Use<'_>, left: Value, right: Value, given: Value) -> Outcome {
        let (needed, is_given) = (self.ssa.binary(Binary::Add, left, right), self.is_non_null(given));
        let (mut lacking, mut paths) = (Vec::new(), Vec::new());
        if self.only_if(is_given, 0.5, &mut lacking).is_some() {
            let length = self.ssa.op(Op::ArrayLength, Kind::Int, &[given]);
            let fits = self.only_if(Question::compare(length, Relation::AT_LEAST, needed), 0.9, &mut lacking);
            paths.extend(fits.map(|()| (self.ssa.block, given)));
        }
        if self.join(&lacking).is_some() {
            let made = self.allocate(Op::NewArray(tenure_runtime::known().array_of(Kind::Int)), &[needed]);
            paths.push((self.ssa.block, made));
        }
        let product = self.join_values(&paths)?;
        let arguments = [&call.arguments[..4], &[product]].concat();
        let answer = self.leaf(big::multiply as _, Effects::of(Alias::elements(Kind::Int)), Kind::Int, &arguments);
        self.unless_refused(call, answer, leaves::REFUSED).map(|_| product)
    }
}
