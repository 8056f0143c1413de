//! The dispatch loop.
//!
//! The code is verified and the decoder is trusted, so operands have the kinds that their instructions expect, and an
//! object has the field or is the array that an instruction takes it for. Each `unsafe` here rests on that.

use std::hint::cold_path;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use tenure_classfile::descriptor::Kind;
use tenure_heap::header::{ARRAY_DATA_OFFSET, REFERENCE_BYTES};
use tenure_heap::{Obj, ObjRef};
use tenure_runtime::class::rows;
use tenure_runtime::{Class, Field, Method, Thread, known};

use super::value::{Word, compare, load_field, object, remainder, store_field, word};
use super::{LOOP_PERIOD, Request, Step, calls, catch, enter, is_routine_call, link, pass_loop, slow};
use crate::form::{Body, CallSite, Function, Inst, MANY, Op, Switch};
use crate::frame::{Context, Frame};
use crate::{class_with_id, interpreter_entry};

#[inline(always)]
fn note_class(seen: &AtomicU32, class: u32) {
    let earlier = seen.load(Relaxed);
    if earlier != class && earlier != MANY {
        seen.store(if earlier == 0 { class } else { MANY }, Relaxed);
    }
}

/// Tests an object against the class of a cast or a type test.
#[inline(always)]
fn is_instance(inst: &Inst, found: Obj<'_>) -> bool {
    let class = found.shape();
    note_class(inst.seen_class(), class.get());
    class.get() == inst.tested_class() || rows::class(class).is_subtype_of(class_with_id(inst.tested_class()))
}

#[inline(always)]
fn can_store(inst: &Inst, array: Obj<'_>, element: Obj<'_>) -> bool {
    let component = rows::row(array.shape()).component;
    note_class(inst.seen_class(), array.shape().get());
    element.shape().get() == component || rows::class(element.shape()).is_subtype_of(class_with_id(component))
}

#[inline(always)]
fn mirror<'a>(class: &Class) -> Obj<'a> {
    // SAFETY: a class that is in use has a mirror, and the thread is in the VM.
    unsafe { Obj::new(class.mirror_slot().peek().unwrap_unchecked()) }
}

/// Interprets from the stored pc of `frame`, until the stub has something to do.
#[inline(never)]
pub(super) fn run(thread: &mut Thread, mut frame: Frame) -> Request {
    let mut pc = frame.pc();
    'dispatch: loop {
        // SAFETY: control never leaves a body's instructions.
        let inst = unsafe { &*pc };

        macro_rules! read {
            ($field:ident) => {
                Word::from_word(frame.get(inst.$field))
            };
        }
        macro_rules! write {
            ($value:expr) => {{
                let value = Word::into_word($value);
                frame.set(inst.a, value)
            }};
        }
        macro_rules! unary {
            ($type:ty, |$b:ident| $result:expr) => {{
                let $b: $type = read!(b);
                write!($result)
            }};
        }
        macro_rules! binary {
            ($type:ty, |$b:ident, $c:ident| $result:expr) => {{
                let ($b, $c): ($type, $type) = (read!(b), read!(c));
                write!($result)
            }};
        }
        macro_rules! take {
            ($step:expr) => {
                match $step {
                    Step::Run(next) => {
                        (frame, pc) = (next, next.pc());
                        continue 'dispatch;
                    }
                    Step::Ask(request) => return request,
                }
            };
        }
        // Evaluates what may reach a safepoint or throw.
        macro_rules! attempt {
            ($work:expr) => {{
                frame.set_pc(pc);
                Context::of(thread).top = frame;
                match $work {
                    Ok(value) => value,
                    Err(_) => take!(catch(thread)),
                }
            }};
        }
        macro_rules! refuse {
            () => {{
                cold_path();
                attempt!(Err(slow::refuse(thread, frame)))
            }};
        }
        macro_rules! non_null {
            ($register:expr) => {
                match object(frame.get($register)) {
                    Some(object) => object,
                    None => refuse!(),
                }
            };
        }
        macro_rules! initialize {
            ($class:expr) => {
                if !$class.is_initialized() {
                    cold_path();
                    attempt!(slow::initialize(thread, $class));
                }
            };
        }
        macro_rules! divide {
            ($type:ty, $operation:ident) => {
                binary!($type, |b, c| if c == 0 { refuse!() } else { b.$operation(c) })
            };
        }
        macro_rules! branch {
            ($is_taken:expr) => {{
                let count = |is_taken| {
                    inst.outcomes(is_taken).store(inst.outcomes(is_taken).load(Relaxed).saturating_add(1), Relaxed)
                };
                if $is_taken {
                    count(true);
                    pc = pc.wrapping_byte_offset(inst.displacement());
                    continue;
                }
                count(false);
            }};
        }
        macro_rules! compare {
            ($operator:tt, $right:expr) => { branch!((frame.get(inst.b) as i32) $operator $right) };
        }
        macro_rules! get {
            ($type:ty) => {{
                let holder = non_null!(inst.b);
                // SAFETY: see the module.
                write!(unsafe { holder.read::<$type>(inst.payload() as usize) } as u64)
            }};
        }
        macro_rules! put {
            ($value:expr) => {{
                let (holder, value) = (non_null!(inst.b), $value);
                // SAFETY: see the module.
                unsafe { holder.write(inst.payload() as usize, value) }
            }};
        }
        // The array, and the offset of the element in it.
        macro_rules! element {
            ($size:expr) => {{
                let (array, index) = (non_null!(inst.b), frame.get(inst.c) as u32);
                if index >= array.array_length() {
                    refuse!()
                }
                (array, ARRAY_DATA_OFFSET + index as usize * $size)
            }};
        }
        macro_rules! load {
            ($type:ty) => {{
                let (array, offset) = element!(size_of::<$type>());
                // SAFETY: see the module.
                write!(unsafe { array.read::<$type>(offset) } as u64)
            }};
        }
        macro_rules! store {
            ($type:ty) => {{
                let (array, offset) = element!(size_of::<$type>());
                // SAFETY: see the module.
                unsafe { array.write(offset, frame.get(inst.a) as $type) }
            }};
        }
        macro_rules! referent {
            ($type:ty) => {
                // SAFETY: each use is under an operation whose payload points to that type.
                unsafe { inst.referent::<$type>() }
            };
        }
        macro_rules! linked_method {
            ($site:expr) => {
                // SAFETY: a site has its method before its instruction is rewritten.
                unsafe { &*$site.method.load(Relaxed) }
            };
        }
        macro_rules! receiver {
            ($site:expr) => {
                non_null!($site.padded_arguments()[0].register)
            };
        }
        macro_rules! call {
            ($site:expr, $method:expr $(, $appendix:expr)?) => {{
                let method: &'static Method = $method;
                let callee = frame.above_registers(frame.running().registers);
                frame.set_pc(pc);
                for (register, argument) in (0..).zip($site.padded_arguments()) {
                    callee.set(register, frame.get(argument.register));
                }
                for register in $site.padded_arguments().len() as u16..$site.count {
                    callee.set(register, frame.get($site.arguments()[usize::from(register)].register));
                }
                $(if let Some(appendix) = $appendix {
                    callee.set($site.count, appendix);
                })?
                let entry = method.entry.load(Acquire);
                if entry != interpreter_entry() && callee.address() < Context::of(thread).limit {
                    return Request::call(thread, frame, entry, method, callee.slot(0), method.argument_count);
                }
                match Body::peek(method).filter(|body| is_routine_call(thread, body, callee)) {
                    Some(body) => {
                        callee.begin(body, frame);
                        (frame, pc) = (callee, body.insts.as_ptr());
                        continue;
                    }
                    None => take!(enter(thread, method, frame)),
                }
            }};
        }

        match inst.op() {
            Op::Move => write!(frame.get(inst.b)),
            Op::Const => write!(inst.payload()),
            Op::ConstObject => write!(referent!(std::sync::atomic::AtomicU64).load(Relaxed)),

            Op::IAdd => binary!(i32, |b, c| b.wrapping_add(c)),
            Op::ISub => binary!(i32, |b, c| b.wrapping_sub(c)),
            Op::IMul => binary!(i32, |b, c| b.wrapping_mul(c)),
            Op::IDiv => divide!(i32, wrapping_div),
            Op::IRem => divide!(i32, wrapping_rem),
            Op::IAnd | Op::LAnd => binary!(u64, |b, c| b & c),
            Op::IOr | Op::LOr => binary!(u64, |b, c| b | c),
            Op::IXor | Op::LXor => binary!(u64, |b, c| b ^ c),
            Op::IShl => binary!(i32, |b, c| b.wrapping_shl(c as u32)),
            Op::IShr => binary!(i32, |b, c| b.wrapping_shr(c as u32)),
            Op::IUshr => binary!(i32, |b, c| (b as u32).wrapping_shr(c as u32) as i32),
            Op::INeg => unary!(i32, |b| b.wrapping_neg()),
            Op::IAddImm => unary!(i32, |b| b.wrapping_add(inst.payload() as i32)),
            Op::IMulImm => unary!(i32, |b| b.wrapping_mul(inst.payload() as i32)),
            Op::IAndImm => unary!(i32, |b| b & inst.payload() as i32),
            Op::IShlImm => unary!(i32, |b| b.wrapping_shl(inst.payload() as u32)),
            Op::IShrImm => unary!(i32, |b| b.wrapping_shr(inst.payload() as u32)),
            Op::IUshrImm => unary!(i32, |b| (b as u32).wrapping_shr(inst.payload() as u32) as i32),

            Op::LAdd => binary!(i64, |b, c| b.wrapping_add(c)),
            Op::LSub => binary!(i64, |b, c| b.wrapping_sub(c)),
            Op::LMul => binary!(i64, |b, c| b.wrapping_mul(c)),
            Op::LDiv => divide!(i64, wrapping_div),
            Op::LRem => divide!(i64, wrapping_rem),
            Op::LShl => binary!(i64, |b, c| b.wrapping_shl(c as u32)),
            Op::LShr => binary!(i64, |b, c| b.wrapping_shr(c as u32)),
            Op::LUshr => binary!(u64, |b, c| b.wrapping_shr(c as u32)),
            Op::LNeg => unary!(i64, |b| b.wrapping_neg()),
            Op::LCmp => binary!(i64, |b, c| b.cmp(&c) as i32),

            Op::FAdd => binary!(f32, |b, c| b + c),
            Op::FSub => binary!(f32, |b, c| b - c),
            Op::FMul => binary!(f32, |b, c| b * c),
            Op::FDiv => binary!(f32, |b, c| b / c),
            Op::FRem => binary!(f32, |b, c| b % c),
            Op::FNeg => unary!(f32, |b| -b),
            Op::FCmpL => binary!(f32, |b, c| compare(b, c, -1)),
            Op::FCmpG => binary!(f32, |b, c| compare(b, c, 1)),
            Op::DAdd => binary!(f64, |b, c| b + c),
            Op::DSub => binary!(f64, |b, c| b - c),
            Op::DMul => binary!(f64, |b, c| b * c),
            Op::DDiv => binary!(f64, |b, c| b / c),
            Op::DRem => binary!(f64, |b, c| remainder(b, c)),
            Op::Function => {
                // SAFETY: that is what the payload is.
                let function = unsafe { std::mem::transmute::<usize, Function>(inst.payload() as usize) };
                binary!(f64, |b, c| function(b, c))
            }
            Op::DNeg => unary!(f64, |b| -b),
            Op::DCmpL => binary!(f64, |b, c| compare(b, c, -1)),
            Op::DCmpG => binary!(f64, |b, c| compare(b, c, 1)),

            Op::I2L => unary!(i32, |b| i64::from(b)),
            Op::I2F => unary!(i32, |b| b as f32),
            Op::I2D => unary!(i32, |b| f64::from(b)),
            Op::I2B => unary!(i32, |b| i32::from(b as i8)),
            Op::I2C => unary!(i32, |b| i32::from(b as u16)),
            Op::I2S => unary!(i32, |b| i32::from(b as i16)),
            Op::L2I => unary!(i64, |b| b as i32),
            Op::L2F => unary!(i64, |b| b as f32),
            Op::L2D => unary!(i64, |b| b as f64),
            Op::F2I => unary!(f32, |b| b as i32),
            Op::F2L => unary!(f32, |b| b as i64),
            Op::F2D => unary!(f32, |b| f64::from(b)),
            Op::D2I => unary!(f64, |b| b as i32),
            Op::D2L => unary!(f64, |b| b as i64),
            Op::D2F => unary!(f64, |b| b as f32),

            Op::IfEq => compare!(==, frame.get(inst.c) as i32),
            Op::IfNe => compare!(!=, frame.get(inst.c) as i32),
            Op::IfLt => compare!(<, frame.get(inst.c) as i32),
            Op::IfGe => compare!(>=, frame.get(inst.c) as i32),
            Op::IfGt => compare!(>, frame.get(inst.c) as i32),
            Op::IfLe => compare!(<=, frame.get(inst.c) as i32),
            Op::IfEqImm => compare!(==, inst.comparand()),
            Op::IfNeImm => compare!(!=, inst.comparand()),
            Op::IfLtImm => compare!(<, inst.comparand()),
            Op::IfGeImm => compare!(>=, inst.comparand()),
            Op::IfGtImm => compare!(>, inst.comparand()),
            Op::IfLeImm => compare!(<=, inst.comparand()),
            Op::IfSame => branch!(frame.get(inst.b) == frame.get(inst.c)),
            Op::IfNotSame => branch!(frame.get(inst.b) != frame.get(inst.c)),
            Op::IfNull => branch!(frame.get(inst.b) == 0),
            Op::IfNonNull => branch!(frame.get(inst.b) != 0),
            Op::Goto => {
                pc = pc.wrapping_byte_offset(inst.displacement());
                continue;
            }
            Op::Switch => {
                let case = referent!(Switch).select(read!(b));
                case.count.store(case.count.load(Relaxed).saturating_add(1), Relaxed);
                pc = frame.running().insts.as_ptr().wrapping_add(case.target as usize);
                continue;
            }
            Op::Loop => {
                let iterations = inst.iterations().load(Relaxed).wrapping_add(1);
                inst.iterations().store(iterations, Relaxed);
                let is_period_over = iterations.is_multiple_of(LOOP_PERIOD);
                if (is_period_over || thread.mutator.is_polled())
                    && let Some(request) = attempt!(pass_loop(thread, frame, is_period_over))
                {
                    return request;
                }
            }
            Op::Return => {
                let result = frame.get(inst.b);
                frame = frame.caller();
                pc = frame.pc();
                frame.set(frame.inst().a, result);
            }
            Op::ReturnVoid => {
                frame = frame.caller();
                pc = frame.pc();
            }
            Op::Exit => return Request::leave(thread, frame, Request::RETURN),
            Op::Abstract => refuse!(),
            Op::Trace => {
                frame.set_pc(pc);
                super::trace::trace(thread, frame);
            }
            Op::Throw => {
                let exception = non_null!(inst.b);
                thread.exception.set(Some(exception.raw()));
                attempt!(Err::<(), ()>(()));
            }

            Op::GetByte => get!(i8),
            Op::GetChar => get!(u16),
            Op::GetShort => get!(i16),
            Op::GetInt => get!(u32),
            Op::GetLong => get!(u64),
            Op::GetRef => {
                let holder = non_null!(inst.b);
                // SAFETY: see the module.
                write!(word(unsafe { thread.mutator.load(holder, inst.payload() as usize) }));
            }
            Op::GetReferent => {
                let holder = non_null!(inst.b);
                // SAFETY: see the module.
                write!(word(unsafe { thread.mutator.load_referent(holder, inst.payload() as usize) }));
            }
            Op::GetVolatile => {
                let holder = non_null!(inst.b);
                write!(load_field(thread, holder, inst.payload() as usize, inst.kind));
            }
            Op::PutBoolean => put!(frame.get(inst.a) as u8 & 1),
            Op::PutByte => put!(frame.get(inst.a) as u8),
            Op::PutShort => put!(frame.get(inst.a) as u16),
            Op::PutInt => put!(frame.get(inst.a) as u32),
            Op::PutLong => put!(frame.get(inst.a)),
            Op::PutRef => {
                let holder = non_null!(inst.b);
                // SAFETY: see the module.
                unsafe { thread.mutator.store(holder, inst.payload() as usize, object(frame.get(inst.a))) };
            }
            Op::PutVolatile => {
                let holder = non_null!(inst.b);
                store_field(thread, holder, inst.payload() as usize, inst.kind, frame.get(inst.a), true);
            }
            Op::GetStatic => {
                let field = referent!(Field);
                initialize!(field.class());
                write!(load_field(thread, mirror(field.class()), field.offset as usize, inst.kind));
            }
            Op::PutStatic => {
                let field = referent!(Field);
                initialize!(field.class());
                let (holder, is_volatile) = (mirror(field.class()), field.access.is_volatile());
                store_field(thread, holder, field.offset as usize, inst.kind, frame.get(inst.a), is_volatile);
            }

            Op::ArrayLength => write!(u64::from(non_null!(inst.b).array_length())),
            Op::LoadByte => load!(i8),
            Op::LoadChar => load!(u16),
            Op::LoadShort => load!(i16),
            Op::LoadInt => load!(u32),
            Op::LoadLong => load!(u64),
            Op::LoadRef => {
                let (array, offset) = element!(REFERENCE_BYTES);
                // SAFETY: see the module.
                write!(word(unsafe { thread.mutator.load(array, offset) }));
            }
            Op::StoreByte => {
                let ((array, offset), value) = (element!(1), frame.get(inst.a) as u8);
                let is_truncated = value > 1 && array.shape() == known().array_of(Kind::Boolean).id;
                // SAFETY: see the module.
                unsafe { array.write(offset, if is_truncated { value & 1 } else { value }) }
            }
            Op::StoreShort => store!(u16),
            Op::StoreInt => store!(u32),
            Op::StoreLong => store!(u64),
            Op::StoreRef => {
                let ((array, offset), value) = (element!(REFERENCE_BYTES), object(frame.get(inst.a)));
                if value.is_some_and(|value| !can_store(inst, array, value)) {
                    refuse!()
                }
                // SAFETY: see the module.
                unsafe { thread.mutator.store(array, offset, value) };
            }

            Op::New => {
                let class = referent!(Class);
                initialize!(class);
                write!(ObjRef::to_word(Some(attempt!(thread.alloc_instance(class)))) as u64);
            }
            Op::NewArray => {
                write!(ObjRef::to_word(Some(attempt!(thread.alloc_array(referent!(Class), read!(b))))) as u64)
            }
            Op::NewMultiArray => write!(attempt!(slow::new_multi_array(thread, frame))),
            Op::CheckCast => {
                if object(frame.get(inst.b)).is_some_and(|found| !is_instance(inst, found)) {
                    refuse!()
                }
            }
            Op::InstanceOf => {
                write!(u64::from(object(frame.get(inst.b)).is_some_and(|found| is_instance(inst, found))))
            }
            Op::MonitorEnter => attempt!(slow::with_handle(thread, frame.get(inst.b), Thread::lock_or_unmount)),
            Op::MonitorExit => attempt!(slow::with_handle(thread, frame.get(inst.b), Thread::unlock)),
            Op::RegisterFinalizer => {
                if rows::class(non_null!(inst.b).shape()).has_finalizer {
                    attempt!(slow::with_handle(thread, frame.get(inst.b), Thread::register_finalizer));
                }
            }

            Op::CallStatic => {
                let site = referent!(CallSite);
                initialize!(linked_method!(site).class());
                call!(site, linked_method!(site))
            }
            Op::CallDirect => {
                let site = referent!(CallSite);
                receiver!(site);
                call!(site, linked_method!(site))
            }
            Op::CallObjectInit => {
                let site = referent!(CallSite);
                if rows::class(receiver!(site).shape()).has_finalizer {
                    cold_path();
                    call!(site, linked_method!(site))
                }
            }
            Op::CallVirtual => {
                let site = referent!(CallSite);
                let class = receiver!(site).shape();
                site.receivers.record(class.get());
                // SAFETY: the receiver's class has the slot of the method that the site resolved to.
                let method = unsafe { rows::row(class).vtable.add(site.slot.load(Relaxed) as usize).read() };
                call!(
                    site,
                    if method.access.is_abstract() { attempt!(calls::target(thread, frame, site)) } else { method }
                )
            }
            Op::CallInterface => {
                let site = referent!(CallSite);
                let class = receiver!(site).shape();
                site.receivers.record(class.get());
                let is_allowed = site
                    .call()
                    .and_then(|call| call.receiver_check)
                    .is_none_or(|it| rows::class(class).is_subtype_of(it));
                match rows::class(class)
                    .try_select(linked_method!(site))
                    .filter(|it| is_allowed && !it.access.is_abstract())
                {
                    Some(method) => call!(site, method),
                    None => call!(site, attempt!(calls::target(thread, frame, site))),
                }
            }
            Op::CallUnusual => {
                let site = referent!(CallSite);
                call!(site, attempt!(calls::target(thread, frame, site)), calls::appendix(thread, site))
            }
            Op::CallNative => write!(attempt!(slow::call_native(thread, frame))),

            // JVMS 6.5: null passes a cast, and fails a type test, without the class being resolved.
            Op::LinkCheckCast if frame.get(inst.b) == 0 => {}
            Op::LinkInstanceOf if frame.get(inst.b) == 0 => write!(0),
            Op::LinkConst
            | Op::LinkGetStatic
            | Op::LinkPutStatic
            | Op::LinkGetField
            | Op::LinkPutField
            | Op::LinkNew
            | Op::LinkNewArray
            | Op::LinkCheckCast
            | Op::LinkInstanceOf
            | Op::LinkCall => {
                attempt!(link::link(thread, frame));
                continue;
            }
        }
        pc = pc.wrapping_add(1);
    }
}
