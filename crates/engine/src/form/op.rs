//! The operations of the register form, and which registers each reads and writes.
//!
//! `a` is the destination, `b` and `c` are sources. An operation whose name starts with `Link` rewrites itself into
//! another the first time it runs, so one that is still there has never completed.

use tenure_classfile::descriptor::Kind;

/// What an instruction does with one of its three register fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Unused,
    Writes,
    Reads(Kind),
    /// Reads a value of the instruction's own kind.
    ReadsOwn,
}

const __: Role = Role::Unused;
const W: Role = Role::Writes;
const K: Role = Role::ReadsOwn;
const I: Role = Role::Reads(Kind::Int);
const L: Role = Role::Reads(Kind::Long);
const F: Role = Role::Reads(Kind::Float);
const D: Role = Role::Reads(Kind::Double);
const R: Role = Role::Reads(Kind::Reference);

macro_rules! ops {
    ($($throws:literal { $([$a:ident $b:ident $c:ident] $($(#[$doc:meta])* $op:ident)+;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[repr(u8)]
        pub enum Op { $($($($(#[$doc])* $op,)+)*)* }

        impl Op {
            pub(super) fn roles(self) -> [Role; 3] {
                match self { $($($(Op::$op)|+ => [$a, $b, $c],)*)* }
            }

            /// Whether it may throw or reach a safepoint.
            pub fn can_throw(self) -> bool {
                match self { $($($(Op::$op)|+ => $throws,)*)* }
            }
        }
    };
}

ops! {
    false {
        [W K __] Move;
        [W __ __]
            /// The payload holds the bits.
            Const
            /// The payload is the address of a root.
            ConstObject;
        [W I I] IAdd ISub IMul IAnd IOr IXor IShl IShr IUshr;
        [W I __] IAddImm IMulImm IAndImm IShlImm IShrImm IUshrImm INeg I2L I2F I2D I2B I2C I2S;
        [W L L] LAdd LSub LMul LAnd LOr LXor LCmp;
        [W L I] LShl LShr LUshr;
        [W L __] LNeg L2I L2F L2D;
        [W F F] FAdd FSub FMul FDiv FRem FCmpL FCmpG;
        [W F __] FNeg F2I F2L F2D;
        [W D D] DAdd DSub DMul DDiv DRem DCmpL DCmpG
            /// The payload is a [`super::Function`].
            Function;
        [W D __] DNeg D2I D2L D2F;
        [W R __] InstanceOf;
        [__ I I] IfEq IfNe IfLt IfGe IfGt IfLe;
        [__ I __] IfEqImm IfNeImm IfLtImm IfGeImm IfGtImm IfLeImm;
        [__ R R] IfSame IfNotSame;
        [__ R __] IfNull IfNonNull;
        [__ __ __] Goto;
        [__ I __] Switch;
        [__ K __] Return;
        [__ __ __]
            ReturnVoid
            /// Leaves the interpreter. Only the frame beneath each activation has it.
            Exit;
    }
    true {
        [__ __ __]
            /// Heads every loop: counts, polls, and enters compiled code.
            Loop
            /// The body of an abstract method.
            Abstract;
        [W I I] IDiv IRem;
        [W L L] LDiv LRem;
        [W __ __] LinkConst LinkGetStatic GetStatic LinkNew New;
        [K __ __] LinkPutStatic PutStatic;
        [W R __]
            LinkGetField GetByte GetChar GetShort GetInt GetLong GetRef GetVolatile
            /// Reads `Reference.referent`, which needs the keep-alive barrier.
            GetReferent
            ArrayLength LinkInstanceOf;
        [K R __] LinkPutField PutBoolean PutByte PutShort PutInt PutLong PutRef PutVolatile;
        [W R I] LoadByte LoadChar LoadShort LoadInt LoadLong LoadRef;
        [K R I] StoreByte StoreShort StoreInt StoreLong StoreRef;
        [W I __] LinkNewArray NewArray;
        [__ R __] LinkCheckCast CheckCast Throw MonitorExit RegisterFinalizer;
        [W R __] MonitorEnter;
        [W __ __]
            LinkCall CallStatic CallDirect CallVirtual CallInterface
            /// Calls `Object.<init>`, which needs no frame.
            CallObjectInit
            /// A call with an appendix or a receiver check, or of a primitive under method handles.
            CallUnusual
            /// The body of a native method.
            CallNative
            NewMultiArray;
        [__ __ __]
            /// Prints the frame. Its arguments are the operand stack, which it leaves alone. It is never compiled.
            Trace;
    }
}

impl Op {
    /// Whether the payload points to a [`super::CallSite`], which lists further operands.
    pub fn has_call_site(self) -> bool {
        self >= Op::LinkCall
    }

    pub fn is_conditional(self) -> bool {
        (Op::IfEq..=Op::IfNonNull).contains(&self)
    }

    pub fn falls_through(self) -> bool {
        !matches!(self, Op::Goto | Op::Switch | Op::Return | Op::ReturnVoid | Op::Exit | Op::Throw | Op::Abstract)
    }
}
