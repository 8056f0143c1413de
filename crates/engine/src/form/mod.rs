//! The register form: what a method is decoded into at its first call. The interpreter runs it and keeps its profile
//! in it, and the compilers read both.
//!
//! A register is one word and holds a value of any kind; the upper half of an `int` or a `float` is unspecified.
//! Arguments come first, then the other locals, then one register for each operand stack value, then a scratch register
//! that takes the results nobody reads. Subroutines are copied for each caller, and a synchronized method locks and
//! unlocks with ordinary instructions, so nothing downstream knows of either.
//!
//! Profiles are updated without synchronisation. They are hints: a lost count is harmless, and a class id in one may
//! have been reused.

mod decode;
mod emit;
mod flow;
mod functions;
mod liveness;
mod op;
mod profile;

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use serde::{Deserialize, Serialize};
use tenure_classfile::descriptor::Kind;
use tenure_runtime::Method;
use tenure_runtime::resolve::{Call, Dispatch, Invoke};

pub use self::functions::Function;
pub use self::liveness::{Live, Liveness, Moment};
pub use self::op::Op;
use self::op::Role;
pub use self::profile::Profile;

pub type Register = u16;

#[repr(C, align(16))]
pub struct Inst {
    op: AtomicU8,
    /// The kind of the value that is moved, loaded, stored or returned.
    pub kind: Kind,
    pub a: Register,
    pub b: Register,
    /// A register, or the constant pool index of an instruction that links.
    pub c: u16,
    payload: AtomicU64,
}

impl Inst {
    pub(crate) const fn new(op: Op, kind: Kind, [a, b, c]: [u16; 3], payload: u64) -> Inst {
        Inst { op: AtomicU8::new(op as u8), kind, a, b, c, payload: AtomicU64::new(payload) }
    }

    #[inline(always)]
    pub fn op(&self) -> Op {
        // SAFETY: only an `Op` is ever stored.
        unsafe { std::mem::transmute::<u8, Op>(self.op.load(Acquire)) }
    }

    #[inline(always)]
    pub fn payload(&self) -> u64 {
        self.payload.load(Relaxed)
    }

    /// Racing threads link alike, and the `Link` operations never read a payload that this changes.
    pub(crate) fn rewrite(&self, op: Op, payload: u64) {
        self.payload.store(payload, Relaxed);
        self.op.store(op as u8, Release);
    }

    /// # Safety
    /// The operation's payload is the address of a `T`.
    #[inline(always)]
    pub unsafe fn referent<T>(&self) -> &'static T {
        // SAFETY: the caller's promise. What an instruction refers to lives as long as it does.
        unsafe { &*ptr::with_exposed_provenance(self.payload() as usize) }
    }

    /// A part of the payload. No instruction uses its payload both whole and in parts once it is published.
    #[inline(always)]
    fn part<T>(&self, index: usize) -> &T {
        // SAFETY: callers name an atomic integer that lies within the payload.
        unsafe { &*self.payload.as_ptr().cast::<T>().add(index) }
    }

    /// How far a jump goes, in bytes.
    #[inline(always)]
    pub(crate) fn displacement(&self) -> isize {
        self.part::<AtomicI32>(0).load(Relaxed) as isize
    }

    /// What a conditional branch compares with.
    #[inline(always)]
    pub fn comparand(&self) -> i32 {
        (u32::from(self.a) << 16 | u32::from(self.c)) as i32
    }

    /// How often a conditional branch went one way.
    #[inline(always)]
    pub fn outcomes(&self, taken: bool) -> &AtomicU16 {
        self.part(2 + usize::from(taken))
    }

    /// How often a `Loop` was passed.
    #[inline(always)]
    pub fn iterations(&self) -> &AtomicU32 {
        self.part(0)
    }

    /// The id of the class that a cast or a type test names.
    #[inline(always)]
    pub fn tested_class(&self) -> u32 {
        self.part::<AtomicU32>(0).load(Relaxed)
    }

    /// The one class that a cast, a type test or an array store has met: an id, zero for none, or [`MANY`].
    #[inline(always)]
    pub fn seen_class(&self) -> &AtomicU32 {
        self.part(1)
    }

    pub fn call_site(&self) -> Option<&'static CallSite> {
        // SAFETY: that is what these operations point to.
        self.op().has_call_site().then(|| unsafe { self.referent() })
    }

    pub fn switch(&self) -> Option<&'static Switch> {
        // SAFETY: that is what the operation points to.
        (self.op() == Op::Switch).then(|| unsafe { self.referent() })
    }

    pub fn written(&self) -> Option<Register> {
        (self.op().roles()[0] == Role::Writes).then_some(self.a)
    }

    /// The entry of the constant pool that the instruction names, whether or not it has been linked.
    pub fn pool_index(&self) -> Option<u16> {
        let op = self.op();
        let links = matches!(op, Op::Const | Op::ConstObject | Op::InstanceOf | Op::LinkCheckCast | Op::CheckCast)
            || (Op::LinkConst..=Op::PutVolatile).contains(&op) && op != Op::ArrayLength
            || (Op::LinkNewArray..=Op::NewArray).contains(&op)
            || (Op::LinkCall..=Op::NewMultiArray).contains(&op);
        (links && self.c != 0).then_some(self.c)
    }

    pub fn for_each_read(&self, mut visit: impl FnMut(Register, Kind)) {
        for (role, register) in self.op().roles().into_iter().zip([self.a, self.b, self.c]) {
            match role {
                Role::Reads(kind) => visit(register, kind),
                Role::ReadsOwn => visit(register, self.kind.widened()),
                Role::Unused | Role::Writes => {}
            }
        }
        for argument in self.call_site().map_or(&[][..], CallSite::arguments) {
            visit(argument.register, argument.kind);
        }
    }
}

/// In place of a class id: more than one class was seen.
pub const MANY: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Argument {
    pub register: Register,
    pub kind: Kind,
}

/// The interpreter copies this many arguments without counting, so each list is followed by enough others.
pub(crate) const EAGER_ARGUMENTS: usize = 4;

pub struct CallSite {
    first: *const Argument,
    pub(crate) count: u16,
    /// `None` for `invokedynamic`.
    pub invoke: Option<Invoke>,
    /// A [`Linkage`]. With `method` and `slot`, it is all that most calls need.
    linkage: AtomicU8,
    pub(crate) method: AtomicPtr<Method>,
    pub(crate) slot: AtomicU32,
    pub receivers: Receivers,
    /// Only for [`Linkage::Unusual`].
    call: AtomicPtr<Call>,
}

/// Zero stands for a site that is not linked.
#[repr(u8)]
enum Linkage {
    Direct = 1,
    Virtual,
    Interface,
    Unusual,
}

impl CallSite {
    #[inline(always)]
    pub fn arguments(&self) -> &'static [Argument] {
        // SAFETY: the body that owns the site owns its arguments.
        unsafe { std::slice::from_raw_parts(self.first, self.count.into()) }
    }

    #[inline(always)]
    pub(crate) fn padded_arguments(&self) -> &[Argument; EAGER_ARGUMENTS] {
        // SAFETY: see `EAGER_ARGUMENTS`.
        unsafe { &*self.first.cast() }
    }

    /// What the site has been linked to.
    pub fn call(&self) -> Option<Call> {
        let dispatch = match self.linkage.load(Acquire) {
            0 => return None,
            it if it == Linkage::Direct as u8 => Dispatch::Direct,
            it if it == Linkage::Virtual as u8 => Dispatch::Virtual(self.slot.load(Relaxed)),
            it if it == Linkage::Interface as u8 => Dispatch::Interface,
            // SAFETY: `link` stored a box, which lives until the site is dropped.
            _ => return Some(unsafe { *self.call.load(Relaxed) }),
        };
        // SAFETY: `link` stored a method, which the site's class keeps loaded.
        let method = unsafe { &*self.method.load(Relaxed) };
        Some(Call { method, dispatch, appendix: None, receiver_check: None })
    }

    pub(crate) fn link(&self, call: Call) {
        self.method.store(ptr::from_ref(call.method).cast_mut(), Relaxed);
        self.slot.store(call.method.table_index().unwrap_or(0), Relaxed);
        let linkage = match call.dispatch {
            _ if call.appendix.is_some() || call.receiver_check.is_some() => {
                publish(&self.call, call);
                Linkage::Unusual
            }
            Dispatch::Direct => Linkage::Direct,
            Dispatch::Virtual(_) => Linkage::Virtual,
            Dispatch::Interface => Linkage::Interface,
        };
        self.linkage.store(linkage as u8, Release);
    }
}

impl Drop for CallSite {
    fn drop(&mut self) {
        // SAFETY: `link` stored a box.
        drop(ptr::NonNull::new(*self.call.get_mut()).map(|call| unsafe { Box::from_raw(call.as_ptr()) }));
    }
}

/// Boxes `value` into an empty `place`, and returns what the place then holds.
fn publish<T>(place: &AtomicPtr<T>, value: T) -> *mut T {
    let ours = Box::into_raw(Box::new(value));
    place.compare_exchange(ptr::null_mut(), ours, AcqRel, Acquire).map_or_else(
        |theirs| {
            // SAFETY: nobody else has seen the box.
            drop(unsafe { Box::from_raw(ours) });
            theirs
        },
        |_| ours,
    )
}

/// The first few receiver classes of a call, and how often each was seen. The last count is for all others.
#[derive(Default)]
pub struct Receivers {
    pub classes: [AtomicU32; Receivers::CLASSES],
    pub counts: [AtomicU32; Receivers::CLASSES + 1],
}

impl Receivers {
    pub const CLASSES: usize = 4;

    #[inline(always)]
    pub(crate) fn record(&self, class: u32) {
        let row = if self.classes[0].load(Relaxed) == class { 0 } else { self.claim(class) };
        self.counts[row].store(self.counts[row].load(Relaxed).wrapping_add(1), Relaxed);
    }

    fn claim(&self, class: u32) -> usize {
        let row = self.classes.iter().position(|seen| [class, 0].contains(&seen.load(Relaxed)));
        row.inspect(|&row| self.classes[row].store(class, Relaxed)).unwrap_or(Receivers::CLASSES)
    }
}

pub struct Case {
    pub key: i32,
    /// An index into the body's instructions.
    pub target: u32,
    pub count: AtomicU32,
}

pub struct Switch {
    /// In ascending order, and then the default.
    pub cases: Box<[Case]>,
    /// Whether the keys are consecutive.
    is_dense: bool,
}

impl Switch {
    #[inline]
    pub fn select(&self, key: i32) -> &Case {
        let keyed = self.cases.len() - 1;
        let index = if self.is_dense {
            (key.wrapping_sub(self.cases[0].key) as u32 as usize).min(keyed)
        } else {
            self.cases[..keyed].binary_search_by_key(&key, |case| case.key).unwrap_or(keyed)
        };
        &self.cases[index]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Catch {
    /// A constant pool index, or zero for any exception.
    pub class: u16,
    pub target: u32,
}

/// What has gone wrong at an instruction, and should not be assumed away again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u8)]
pub enum Mishap {
    /// An exception was thrown by it or passed through it.
    Threw = 1,
    /// A guess about a class or a value was wrong.
    WrongGuess = 2,
    /// A check that was moved ahead of this loop failed.
    Hoisted = 4,
    /// A test ahead of this loop, of the whole range of its indices, failed.
    Predicated = 8,
}

/// What is known of an instruction besides what running it takes.
pub struct Origin {
    pub bci: u16,
    mishaps: AtomicU8,
    locks: u8,
}

impl Origin {
    pub fn note(&self, mishap: Mishap) {
        if !self.had(mishap) {
            self.mishaps.fetch_or(mishap as u8, Relaxed);
        }
    }

    pub fn had(&self, mishap: Mishap) -> bool {
        self.mishaps.load(Relaxed) & mishap as u8 != 0
    }
}

/// A decoded method. It lives until its class is unloaded.
pub struct Body {
    pub insts: Box<[Inst]>,
    pub registers: u32,
    /// Calls count it down, in the interpreter and in quickly compiled code. Below zero, the compiler is asked.
    pub countdown: AtomicI32,
    pub method: &'static Method,
    /// Where a handler finds the exception.
    pub exception_register: Register,
    pub origins: Box<[Origin]>,
    /// The distinct lists of handlers, if any has one. The first is empty.
    catches: Box<[Vec<Catch>]>,
    /// Which of them each instruction has, up to the last that has any.
    catch_lists: Box<[u32]>,
    liveness: OnceLock<Box<Liveness>>,
    /// What the compiler keeps about the method.
    pub attachment: OnceLock<Box<dyn std::any::Any + Send + Sync>>,
    tables: Tables,
}

/// What a body's instructions point to.
type Tables = (Box<[CallSite]>, Box<[Argument]>, Box<[Switch]>);

// SAFETY: the raw pointers in call sites are to the body's own arguments, which never change.
unsafe impl Sync for Body {}
// SAFETY: as above.
unsafe impl Send for Body {}

impl Body {
    /// The body, if the method has been decoded.
    #[inline(always)]
    pub fn peek(method: &Method) -> Option<&'static Body> {
        // SAFETY: only `of` stores there.
        unsafe { method.engine_data.load(Acquire).cast::<Body>().as_ref() }
    }

    /// Decodes the method if need be, without a safepoint. `None` if its frame would have too many registers, or its
    /// subroutines too many copies.
    #[inline]
    pub fn of(method: &'static Method) -> Option<&'static Body> {
        Body::peek(method).or_else(|| {
            // SAFETY: `AtomicPtr` has one layout for all sized types.
            let place = unsafe { &*ptr::from_ref(&method.engine_data).cast::<AtomicPtr<Body>>() };
            // SAFETY: the box lives until `free`.
            Some(unsafe { &*publish(place, decode::decode(method)?) })
        })
    }

    /// A copy of the method's body that is only for reading. None of it is linked.
    pub fn decode_apart(method: &'static Method) -> Option<Body> {
        decode::decode(method)
    }

    /// # Safety
    /// Nothing refers to the body, and the method will not be called again.
    pub(crate) unsafe fn free(method: &Method) {
        let body = method.engine_data.swap(ptr::null_mut(), Relaxed).cast::<Body>();
        if !body.is_null() {
            // SAFETY: `of` stored a box.
            let mut body = unsafe { Box::from_raw(body) };
            body.attachment.take();
            method.class().drop_with_metadata(body);
        }
    }

    pub fn index_of(&self, inst: *const Inst) -> u32 {
        ((inst.addr() - self.insts.as_ptr().addr()) / size_of::<Inst>()) as u32
    }

    /// The handlers of an instruction, in the order in which they are tried.
    pub fn catches(&self, index: u32) -> &[Catch] {
        self.catch_lists.get(index as usize).map_or(&[], |&list| &self.catches[list as usize])
    }

    /// Where the jump or conditional branch at `index` goes.
    pub fn target(&self, index: u32) -> u32 {
        index.wrapping_add_signed((self.insts[index as usize].displacement() / size_of::<Inst>() as isize) as i32)
    }

    /// Where an instruction may jump to, with repeats, leaving out the next one and the handlers.
    pub fn jumps(&self, index: u32) -> impl Iterator<Item = u32> {
        let inst = &self.insts[index as usize];
        let branch = (inst.op().is_conditional() || inst.op() == Op::Goto).then(|| self.target(index));
        branch.into_iter().chain(inst.switch().into_iter().flat_map(|it| it.cases.iter().map(|case| case.target)))
    }

    /// How many monitors a frame at this instruction has entered, if its locking is structured.
    pub fn locks_held(&self, index: u32) -> u16 {
        self.origins[index as usize].locks.into()
    }

    /// The register that holds a local variable, if the code uses it.
    pub fn register_of_local(&self, slot: u16) -> Option<Register> {
        let mut locals = decode::Locals::of_arguments(self.method, &self.method.code()?);
        self.method.code()?.instructions().for_each(|instruction| locals.note(&instruction));
        locals.get(slot)
    }

    pub fn liveness(&self) -> &Liveness {
        self.liveness.get_or_init(|| Box::new(Liveness::compute(self)))
    }

    /// The registers that may still be read, and their kinds.
    pub fn live(&self, index: u32, moment: Moment) -> Live {
        self.liveness().at(self, index, moment)
    }
}
