//! Methods of the JDK that become a few nodes, or a call of a function in [`crate::leaves`].
//!
//! An intrinsic handles the common case, and leaves the rest, above all whatever throws, to the method itself.

mod arrays;
mod classes;
mod codes;
mod crypto;
mod numbers;
mod unsafe_access;

use tenure_classfile::descriptor::Kind;
use tenure_engine::form::Mishap;
use tenure_runtime::{Method, known};

use super::control::RARELY;
use super::{Builder, Exits};
use crate::ir::{Access, Alias, BlockId, Op, Relation, Value};
use crate::leaves::codes::{Adler32, Crc32, Crc32C};
use crate::simplify::Question;

/// The call that an intrinsic is asked to stand in for.
struct Use<'a> {
    method: &'static Method,
    arguments: &'a [Value],
    /// The paths that must make the call after all.
    declined: Vec<BlockId>,
}

/// The result, which is ignored if the method has none. `None` if every path has been declined, or has ended.
type Outcome = Option<Value>;

impl Builder<'_, '_> {
    /// Control goes on where the method itself must run.
    pub(super) fn intrinsic(&mut self, method: &'static Method, arguments: &[Value], exits: &mut Exits) -> Option<()> {
        if !method.class().loader.is_boot() {
            return Some(());
        }
        let call = &mut Use { method, arguments, declined: Vec::new() };
        let outcome = match method.class().name.0 {
            b"jdk/internal/misc/Unsafe" => self.unsafe_access(call),
            b"java/lang/Math" | b"java/lang/StrictMath" => self.mathematics(call),
            b"java/lang/Integer" | b"java/lang/Long" | b"java/lang/Float" | b"java/lang/Double" => self.bits(call),
            b"java/lang/Class" | b"java/lang/reflect/Array" => self.reflection(call),
            b"java/lang/StringLatin1" | b"java/lang/StringUTF16" | b"java/lang/StringCoding" => self.strings(call),
            b"sun/nio/cs/ISO_8859_1$Encoder" => self.strings(call),
            b"java/util/zip/CRC32" => self.checksum::<Crc32>(call, false),
            b"java/util/zip/CRC32C" => self.checksum::<Crc32C>(call, true),
            b"java/util/zip/Adler32" => self.checksum::<Adler32>(call, false),
            b"java/util/Base64$Encoder" | b"java/util/Base64$Decoder" => self.base64(call),
            b"java/math/BigInteger" => self.big_integer(call),
            name if name.starts_with(b"sun/security/provider/") || name.starts_with(b"com/sun/crypto/provider/") => {
                self.cryptography(call)
            }
            _ => self.miscellany(call),
        };
        if let Some(result) = outcome {
            exits.returns.push((self.ssa.block, Some(result).filter(|_| method.result != Kind::Void)));
        }
        self.join(&call.declined)
    }

    fn decline(&mut self, call: &mut Use<'_>) -> Outcome {
        call.declined.push(self.ssa.block);
        None
    }

    /// Declines the call where the question does not hold, which is rare.
    fn require(&mut self, call: &mut Use<'_>, question: Question) -> Option<()> {
        if self.may_guess() && self.ssa.decide(question).is_err() {
            return self.guard(question, Some(Mishap::WrongGuess));
        }
        self.only_if(question, 1.0 - RARELY, &mut call.declined)
    }

    fn require_non_null(&mut self, call: &mut Use<'_>, object: Value) -> Option<()> {
        let question = self.is_non_null(object);
        self.require(call, question)
    }

    fn require_non_negative(&mut self, call: &mut Use<'_>, number: Value) -> Option<()> {
        let question = self.compare_with(number, Relation::AT_LEAST, 0);
        self.require(call, question)
    }

    fn miscellany(&mut self, call: &mut Use<'_>) -> Outcome {
        match (call.method.class().name.0, call.method.name.0, call.arguments) {
            (b"java/lang/Object", b"getClass", &[this]) => {
                let class = self.ssa.op(Op::ClassId, Kind::Int, &[this]);
                Some(self.ssa.op(Op::Mirror, Kind::Reference, &[class]))
            }
            (b"java/lang/Object", b"hashCode", &[object]) | (b"java/lang/System", b"identityHashCode", &[object]) => {
                self.identity_hash(call, object)
            }
            (b"java/lang/Object", b"clone", &[this]) => self.clone(call, this),
            (b"java/lang/ref/Reference" | b"java/lang/ref/PhantomReference", b"refersTo0", &[this, object]) => {
                // Comparing the referent does not keep it alive.
                let access = Access::raw(Kind::Reference, known().reference.referent.bytes(), Alias::PRIVATE);
                let referent = self.load(this, access);
                Some(self.test(Question::compare(referent, Relation::EQUAL, object)))
            }
            (b"jdk/internal/reflect/Reflection", b"getClassAccessFlags", &[mirror]) => self.access_flags(call, mirror),
            (b"java/util/Arrays", b"copyOf", &[original, length, class]) => self.copy_of(call, original, length, class),
            (b"jdk/internal/reflect/Reflection", b"getCallerClass", []) => self.caller_class(call),
            (b"java/lang/System", b"arraycopy", _) => self.array_copy(call),
            (b"jdk/internal/util/ArraysSupport", b"vectorizedMismatch", _) => self.mismatch(call),
            (b"java/lang/Thread", b"currentThread", _) => Some(self.ssa.op(Op::CurrentThread, Kind::Reference, &[])),
            (b"java/lang/Thread", b"currentCarrierThread", _) => {
                Some(self.ssa.op(Op::CarrierThread, Kind::Reference, &[]))
            }
            // No debugger can be listening.
            (b"java/lang/VirtualThread", name, _) if name.starts_with(b"notifyJvmti") => Some(self.ssa.graph.int(0)),
            (b"java/lang/Thread", b"scopedValueCache", _) => {
                Some(self.ssa.op(Op::ScopedValueCache, Kind::Reference, &[]))
            }
            (b"java/lang/ref/Reference", b"reachabilityFence", &[object])
            | (b"java/security/AccessController" | b"java/lang/Thread", b"ensureMaterializedForStackWalk", &[object]) => {
                Some(self.ssa.op(Op::Reachable, Kind::Void, &[object]))
            }
            (b"java/lang/invoke/MethodHandleImpl", b"isCompileConstant", &[object]) => {
                Some(self.ssa.graph.int(self.ssa.graph[object].op.is_floating().into()))
            }
            (b"java/lang/invoke/MethodHandleImpl", b"profileBoolean", &[result, _]) => Some(result),
            (b"jdk/internal/util/Preconditions", b"checkIndex", &[index, length, _]) => {
                self.require_non_negative(call, length)?;
                self.require(call, Question::compare(index, Relation::BELOW, length)).map(|()| index)
            }
            _ => self.decline(call),
        }
    }
}
