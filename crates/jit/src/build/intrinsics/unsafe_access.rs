//! `jdk.internal.misc.Unsafe`. The forms that are not here are written in Java, in terms of these.

use tenure_classfile::descriptor::Kind;
use tenure_runtime::{Field, known};

use super::{Builder, Outcome, Use};
use crate::ir::{Access, Alias, Op, Relation, Value};
use crate::simplify::Question;

const KINDS: [(&str, Kind); 9] = [
    ("Reference", Kind::Reference),
    ("Boolean", Kind::Boolean),
    ("Byte", Kind::Byte),
    ("Char", Kind::Char),
    ("Short", Kind::Short),
    ("Int", Kind::Int),
    ("Long", Kind::Long),
    ("Float", Kind::Float),
    ("Double", Kind::Double),
];

/// `getIntVolatile` is `get`, `int` and `Volatile`.
fn parse(name: &str) -> Option<(&str, Kind, &str)> {
    KINDS.into_iter().find_map(|(word, kind)| name.split_once(word).map(|(verb, order)| (verb, kind, order)))
}

impl Builder<'_, '_> {
    pub(super) fn unsafe_access(&mut self, call: &mut Use<'_>) -> Outcome {
        let name = call.method.name.to_str();
        match (&*name, call.arguments) {
            ("loadFence" | "storeFence" | "fullFence", _) => {
                return Some(self.ssa.op(Op::Fence(name == "fullFence"), Kind::Void, &[]));
            }
            ("allocateInstance", &[_, mirror]) => {
                let class = self
                    .constant_class(mirror)
                    .filter(|it| it.is_instantiable() && self.ssa.world.is_initialized(it) && !it.is_array());
                return match class.filter(|&it| it != known::mirror().class) {
                    Some(class) => Some(self.allocate(Op::New(class), &[])),
                    None => self.decline(call),
                };
            }
            _ => {}
        }
        let (Some((verb, kind, order)), &[_, base, offset, ref operands @ ..]) = (parse(&name), call.arguments) else {
            return self.decline(call);
        };
        if !call.method.descriptor.starts_with(b"(Ljava/lang/Object;J") {
            return self.decline(call);
        }
        let (access, is_plain) = (Access::raw(kind, 0, Alias::UNKNOWN), matches!(order, "" | "Unaligned"));
        let is_atomic = matches!(kind, Kind::Int | Kind::Long | Kind::Reference);
        if is_atomic && verb != "get" && verb != "put" {
            self.allow_allocation();
        }
        match (verb, operands) {
            ("get", []) if is_plain && let Some(field) = self.field_at(base, offset, kind) => {
                Some(self.read_field(base, field))
            }
            ("get", []) => {
                let value = self.ssa.op(Op::Load(access), kind, &[base, offset]);
                let may_be_referent =
                    self.ssa.graph.bits(offset).is_none_or(|it| it as usize == known().reference.referent.bytes());
                if kind == Kind::Reference
                    && may_be_referent
                    && !self.ssa.known(base).class.is_some_and(|it| it.is_array())
                {
                    self.ssa.op(Op::KeepAlive, Kind::Void, &[value]);
                }
                if !is_plain {
                    self.ssa.op(Op::Fence(false), Kind::Void, &[]);
                }
                let is_true = self.compare_with(value, Relation::NOT_EQUAL, 0);
                Some(if kind == Kind::Boolean { self.test(is_true) } else { value })
            }
            ("put", &[value]) => {
                match self.field_at(base, offset, kind).filter(|_| is_plain) {
                    Some(field) => {
                        let (access, zero) = (self.ssa.world.access(field), self.ssa.graph.int(0));
                        self.store(access, base, zero, value);
                    }
                    None if is_plain => {
                        self.store(Access { alias: self.memory_of(base), ..access }, base, offset, value);
                    }
                    None => self.store(access, base, offset, value),
                }
                Some(if order == "Volatile" { self.ssa.op(Op::Fence(true), Kind::Void, &[]) } else { value })
            }
            ("compareAndSet" | "compareAndExchange", &[expected, value]) if is_atomic => {
                let found = self.ssa.op(Op::CompareExchange(access), kind, &[base, offset, value, expected]);
                Some(if verb == "compareAndSet" {
                    self.test(Question::compare(found, Relation::EQUAL, expected))
                } else {
                    found
                })
            }
            ("getAndSet", &[value]) if is_atomic => Some(self.ssa.op(Op::Swap(access), kind, &[base, offset, value])),
            ("getAndAdd", &[amount]) if is_atomic => {
                Some(self.ssa.op(Op::FetchAdd(access), kind, &[base, offset, amount]))
            }
            _ => self.decline(call),
        }
    }

    /// What a store at some offset from `base` may change.
    fn memory_of(&self, base: Value) -> Alias {
        match self.ssa.known(base) {
            _ if self.ssa.graph.bits(base).is_some() => Alias::PRIVATE,
            it if it.class == Some(known().array_of(Kind::Byte)) => Alias::elements(Kind::Byte),
            _ => Alias::UNKNOWN,
        }
    }

    /// The ordinary field that an access is known to be to.
    fn field_at(&self, base: Value, offset: Value, kind: Kind) -> Option<&'static Field> {
        let (known, offset) = (self.ssa.known(base), self.ssa.graph.bits(offset)?);
        let mut fields = known.class.filter(|_| known.is_non_null)?.ancestry().flat_map(|class| class.fields.all());
        fields
            .find(|it| !it.is_static() && i64::from(it.offset) == offset && it.kind == kind && !it.access.is_volatile())
    }
}
