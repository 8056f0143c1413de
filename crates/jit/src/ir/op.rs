//! The operations. Each one's inputs are listed in brackets.

use std::fmt;
use std::hash::{Hash, Hasher};

use tenure_classfile::descriptor::Kind;
use tenure_engine::compiled::Helper;
use tenure_engine::form::Mishap;
use tenure_heap::RootSlot;
use tenure_runtime::{Class, Field, Method};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of a number, sign-extended if it is an `int`; or null. Constants are in no block.
    Const(i64),
    /// The object in a root, which always holds the same one.
    Object(RootSlot),
    /// Never a [`Op::Const`], so that it can be found in the code and changed for another run.
    Address(Address),
    /// The address of the running thread.
    Thread,
    /// Stands, in frame states, for an allocation that has been taken apart.
    Virtual,
    /// Has been replaced by its input.
    Replaced,
    Parameter(u16),
    /// One input for each predecessor.
    Phi,

    /// Shifts take their distance modulo the width. An integer's divisor is not zero.
    Binary(Binary),
    Unary(Unary),
    /// `[a, b, c]`: `a * b + c`, rounded once.
    FusedMultiplyAdd,
    /// `[a, b]`, both floats: `Math.max` if `true`, and otherwise `Math.min`.
    Extremum(bool),
    /// `[a, b]`: -1, 0 or 1, and this value if they are unordered.
    Order(i8),
    /// The operands of the condition: 1 if it holds, else 0.
    Test(Condition),
    /// `[a, b, then, otherwise]`, all integers or references.
    Select(Relation),

    /// The running thread's `java.lang.Thread`.
    CurrentThread,
    /// The platform thread's own, whatever is mounted on it.
    CarrierThread,
    /// Its cache of scoped values, or null.
    ScopedValueCache,
    ClassId,
    /// `[class id]`: the `java.lang.Class`.
    Mirror,
    ArrayLength,
    /// `[base, index]`. An `int` index is not negative.
    Load(Access),
    /// `[base, index, value]`, with the collector's barriers.
    Store(Access),
    /// `[base, index, value, expected]`: what was there.
    CompareExchange(Access),
    /// `[base, index, value]`: what was there.
    Swap(Access),
    /// `[base, index, amount]`: what was there.
    FetchAdd(Access),
    /// No load moves above it. If `true`, the processor also completes earlier stores first.
    Fence(bool),
    /// `[object]`: the barrier for a referent that has been read.
    KeepAlive,
    /// `[object]`: stays reachable until here.
    Reachable,

    New(&'static Class),
    /// `[length]`, of this array class.
    NewArray(&'static Class),
    /// `[number, cache, its length]`: `Integer.valueOf` or `Long.valueOf`, whose class has this one field.
    Box(FieldRef),
    /// `[length, class id]`.
    NewReferenceArray,
    MonitorEnter,
    MonitorExit,
    Poll,
    /// `[class id]`: the address of the method that this interface method selects.
    InterfaceMethod(&'static Method),
    /// `[method, arguments...]`, and the method if it is a constant.
    Call(Option<&'static Method>),
    /// The arguments of this native method, whose frame is the innermost of the state.
    Native(&'static Method),
    /// Up to three arguments. The instruction starts over if the frame is deoptimised meanwhile.
    Prepare(Routine),
    /// Up to three arguments. It completes the instruction.
    Perform(Routine),
    /// A C function at this address that reaches no safepoint, and what it writes.
    Leaf(usize, Effects),
    /// `[start, end, first value of the reduction, ...]`: runs this one of the graph's kernels over those indices.
    Vector(u32),
    /// Takes the pending exception.
    Caught,

    /// The operands of the condition. Deoptimises unless it holds.
    Guard(Condition, Option<Mishap>),
    /// No code: it offers its frame state to the passes that need to add guards or allocations.
    Checkpoint,

    /// Adds one to the counter of this kind at this address, short of overflow.
    Count(usize, Kind),
    /// `[class id]`: updates the `Receivers` at this address.
    NoteReceiver(usize),
    /// `[object]`, which may be null: updates the `seen_class` at this address.
    NoteClass(usize),

    Jump,
    /// The operands of the condition. The first successor is for when it holds.
    Branch(Condition),
    /// `[index]`, which is within this one of the graph's tables.
    Table(u32),
    /// Follows a call. The second successor is for when it has thrown.
    Outcome,
    /// `[]` or `[result]`.
    Return,
    /// Deoptimises.
    Trap(Option<Mishap>),
    /// Follows a call that always throws.
    Unreachable,
}

impl Op {
    /// Whether it has no place in a block, and costs nothing to keep.
    pub fn is_floating(self) -> bool {
        matches!(self, Op::Const(_) | Op::Object(_) | Op::Address(_) | Op::Thread | Op::Virtual)
    }

    /// Whether its result depends on its inputs alone, and it does nothing else.
    pub fn is_pure(self) -> bool {
        match self {
            Op::Binary(_) | Op::Unary(_) | Op::FusedMultiplyAdd | Op::Order(_) | Op::Test(_) | Op::Select(_) => true,
            Op::Extremum(_) | Op::ClassId | Op::Mirror | Op::ArrayLength => true,
            Op::Load(access) => access.alias == Alias::IMMUTABLE,
            _ => false,
        }
    }

    pub fn is_terminator(self) -> bool {
        matches!(
            self,
            Op::Jump | Op::Branch(_) | Op::Table(_) | Op::Outcome | Op::Return | Op::Trap(_) | Op::Unreachable
        )
    }

    /// The memory whose loads may give other values afterwards.
    pub fn effects(self) -> Effects {
        match self {
            Op::Store(access) => Effects::of(access.alias),
            Op::Leaf(_, effects) => effects,
            Op::CompareExchange(_) | Op::Swap(_) | Op::FetchAdd(_) | Op::Fence(_) | Op::MonitorEnter => Effects::ALL,
            Op::Call(_) | Op::Native(_) | Op::Vector(_) | Op::Prepare(_) | Op::Perform(_) => Effects::ALL,
            _ => Effects::NONE,
        }
    }

    pub fn condition(self) -> Option<Condition> {
        match self {
            Op::Test(condition) | Op::Guard(condition, _) | Op::Branch(condition) => Some(condition),
            Op::Select(relation) => Some(Condition::Compare(relation)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// The upper half of the product of two `long`s.
    MulHigh,
    Div,
    /// Only of integers.
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Ushr,
    RotateLeft,
}

impl Binary {
    pub fn is_commutative(self) -> bool {
        matches!(self, Binary::Add | Binary::Mul | Binary::MulHigh | Binary::And | Binary::Or | Binary::Xor)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Neg,
    /// From the input's kind to the node's, as a cast does.
    Convert,
    /// From `int` to `long`.
    ZeroExtend,
    /// An `int`, through this smaller kind.
    Narrow(Kind),
    /// The same bits, between an integer and a float.
    Reinterpret,
    /// Only of floats, as are the next four.
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Rint,
    LeadingZeros,
    TrailingZeros,
    BitCount,
    ReverseBytes,
}

/// A set of the ways in which two values can compare.
///
/// Unequal integers compare both as signed and as unsigned, which gives four ways. Floats use the signed relations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Relation(u8);

impl Relation {
    pub const NEVER: Relation = Relation(0);
    pub const EQUAL: Relation = Relation(1);
    pub const LESS: Relation = Relation(2 | 4);
    pub const GREATER: Relation = Relation(8 | 16);
    pub const BELOW: Relation = Relation(2 | 8);
    pub const ABOVE: Relation = Relation(4 | 16);
    pub const UNORDERED: Relation = Relation(32);
    pub const ORDERED: Relation = Relation(31);
    pub const NOT_EQUAL: Relation = Relation::LESS.or(Relation::GREATER);
    pub const AT_MOST: Relation = Relation::LESS.or(Relation::EQUAL);
    pub const AT_LEAST: Relation = Relation::GREATER.or(Relation::EQUAL);
    /// The ways that two integers of one sign can compare.
    pub const ALIKE: Relation = Relation(1 | 2 | 16);

    pub const fn or(self, other: Relation) -> Relation {
        Relation(self.0 | other.0)
    }

    pub const fn and(self, other: Relation) -> Relation {
        Relation(self.0 & other.0)
    }

    pub fn includes(self, other: Relation) -> bool {
        self.and(other) == other
    }

    pub fn negated(self) -> Relation {
        Relation(!self.0 & 63)
    }

    /// With the operands exchanged.
    pub fn mirrored(self) -> Relation {
        Relation(self.0 & 33 | (self.0 & 2) << 3 | (self.0 & 16) >> 3 | (self.0 & 4) << 1 | (self.0 & 8) >> 1)
    }

    pub fn between(left: i64, right: i64) -> Relation {
        let signed = if left < right { Relation::LESS } else { Relation::GREATER };
        let unsigned = if (left as u64) < right as u64 { Relation::BELOW } else { Relation::ABOVE };
        if left == right { Relation::EQUAL } else { signed.and(unsigned) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// `[left, right]`.
    Compare(Relation),
    /// `[object]`.
    Type(TypeTest),
}

impl Condition {
    pub fn negated(self) -> Condition {
        match self {
            Condition::Compare(relation) => Condition::Compare(relation.negated()),
            Condition::Type(test) => Condition::Type(TypeTest { is_negated: !test.is_negated, ..test }),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeTest {
    pub class: &'static Class,
    /// Whether an instance of a subclass fails.
    pub is_exact: bool,
    pub null: Null,
    pub is_negated: bool,
}

/// What a type test makes of null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Null {
    Passes,
    Fails,
    Impossible,
    /// Only in a guard, and only for backends: reading the header faults, which fails the guard.
    Faults,
}

/// The memory at `base + (index << scale) + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub field: Option<FieldRef>,
    pub offset: i32,
    pub kind: Kind,
    pub scale: u8,
    pub alias: Alias,
}

impl Access {
    /// Outside the heap, or in an object's header.
    pub fn raw(kind: Kind, offset: usize, alias: Alias) -> Access {
        Access { field: None, offset: offset as i32, kind, scale: 0, alias }
    }

    pub fn of(field: FieldRef, alias: Alias) -> Access {
        Access { field: Some(field), offset: field.0.offset as i32, kind: field.0.kind, scale: 0, alias }
    }

    pub fn element(kind: Kind) -> Access {
        let (offset, scale) = (tenure_heap::header::ARRAY_DATA_OFFSET as i32, kind.size().ilog2() as u8);
        Access { field: None, offset, kind, scale, alias: Alias::elements(kind) }
    }
}

/// A part of memory that no access to another part overlaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Alias(pub(crate) u8);

impl Alias {
    /// Written at most once, before it is read.
    pub const IMMUTABLE: Alias = Alias(0);
    /// May overlap anything. Each load is carried out.
    pub const UNKNOWN: Alias = Alias(1);
    /// Each load is carried out, but it overlaps nothing else.
    pub const PRIVATE: Alias = Alias(2);
    pub(crate) const FIRST_FIELD: u8 = 12;
    pub(crate) const COUNT: usize = 64;

    pub fn elements(kind: Kind) -> Alias {
        Alias(3 + if kind == Kind::Boolean { Kind::Byte } else { kind } as u8)
    }

    /// Whether a load gives the same value until something has an effect on this part.
    pub fn is_repeatable(self) -> bool {
        self != Alias::UNKNOWN && self != Alias::PRIVATE
    }
}

/// A set of [`Alias`]es.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Effects(u64);

impl Effects {
    pub const NONE: Effects = Effects(0);
    pub const ALL: Effects = Effects(!1);

    pub fn of(alias: Alias) -> Effects {
        if alias == Alias::UNKNOWN { Effects::ALL } else { Effects(1 << alias.0 & !1) }
    }

    pub fn or(self, other: Effects) -> Effects {
        Effects(self.0 | other.0)
    }

    pub fn touch(self, alias: Alias) -> bool {
        self.0 >> alias.0 & 1 != 0
    }
}

/// A field, compared by identity.
#[derive(Clone, Copy)]
pub struct FieldRef(pub &'static Field);

impl PartialEq for FieldRef {
    fn eq(&self, other: &FieldRef) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for FieldRef {}

impl Hash for FieldRef {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl fmt::Debug for FieldRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.0, f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    Class(&'static Class),
    Method(&'static Method),
    /// In the executable, or in a body that the code runs.
    Other(usize),
}

impl Address {
    pub fn of<T>(target: *const T) -> Address {
        Address::Other(target.expose_provenance())
    }

    pub fn get(self) -> usize {
        match self {
            Address::Class(class) => std::ptr::from_ref(class).expose_provenance(),
            Address::Method(method) => std::ptr::from_ref(method).expose_provenance(),
            Address::Other(address) => address,
        }
    }
}

/// The address of a [`Helper`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Routine(pub usize);

impl Routine {
    pub fn of(helper: Helper) -> Routine {
        Routine(helper as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::Relation;

    #[test]
    fn relations_agree_with_integer_comparison() {
        for (a, b) in [-2i64, -1, 0, 1, 2].into_iter().flat_map(|a| [-2, -1, 0, 1, 2].map(|b| (a, b))) {
            let found = Relation::between(a, b);
            assert_eq!(Relation::AT_MOST.includes(found), a <= b);
            assert_eq!(Relation::BELOW.negated().includes(found), a as u64 >= b as u64);
            assert_eq!(found.mirrored(), Relation::between(b, a));
            assert_eq!(Relation::ALIKE.includes(found), (a < 0) == (b < 0));
        }
    }
}
