//! How registers hold values, and the operations on them that Rust does not have.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::fence;

use tenure_classfile::descriptor::Kind;
use tenure_heap::{Obj, ObjRef};
use tenure_runtime::Thread;

/// A value that fits a register.
pub trait Word: Copy {
    fn from_word(word: u64) -> Self;
    fn into_word(self) -> u64;
}

macro_rules! words {
    ($($type:ty: |$word:ident| $from:expr, |$value:ident| $into:expr;)*) => {$(
        impl Word for $type {
            #[inline(always)]
            fn from_word($word: u64) -> Self { $from }

            #[inline(always)]
            fn into_word(self) -> u64 { let $value = self; $into }
        }
    )*};
}

words! {
    i32: |word| word as i32, |value| u64::from(value as u32);
    i64: |word| word as i64, |value| value as u64;
    u64: |word| word, |value| value;
    f32: |word| f32::from_bits(word as u32), |value| value.to_bits().into();
    f64: |word| f64::from_bits(word), |value| value.to_bits();
}

/// The object in a register that holds a reference. It must not be kept across a safepoint.
#[inline(always)]
pub fn object<'a>(word: u64) -> Option<Obj<'a>> {
    // SAFETY: registers that hold references are roots.
    ObjRef::from_word(word as usize).map(|object| unsafe { Obj::new(object) })
}

#[inline(always)]
pub(crate) fn word(object: Option<Obj<'_>>) -> u64 {
    ObjRef::to_word(object.map(Obj::raw)) as u64
}

/// `lcmp`, `fcmpl` and their kin.
#[inline(always)]
pub fn compare<T: PartialOrd>(left: T, right: T, unordered: i32) -> i32 {
    left.partial_cmp(&right).map_or(unordered, |order| order as i32)
}

/// `drem`. Languages whose only numbers are doubles mostly ask it of integers, for which `%` is very slow.
pub fn remainder(dividend: f64, divisor: f64) -> f64 {
    let whole = |number: f64| Some(number as i64).filter(|&it| it as f64 == number && it.unsigned_abs() < 1 << 62);
    let exact = whole(dividend).zip(whole(divisor)).and_then(|(dividend, divisor)| dividend.checked_rem(divisor));
    exact.map_or_else(|| dividend % divisor, |rest| (rest as f64).copysign(dividend))
}

/// Reads a field of any kind. No later access moves ahead of it.
#[inline(always)]
pub fn load_field(thread: &Thread, holder: Obj<'_>, offset: usize, kind: Kind) -> u64 {
    // SAFETY: verified code, and the compilers, name only fields that the holder has.
    let value = unsafe {
        match kind {
            Kind::Reference | Kind::Void => word(thread.mutator.load(holder, offset)),
            Kind::Int | Kind::Float => holder.read::<u32>(offset).into(),
            Kind::Long | Kind::Double => holder.read(offset),
            Kind::Boolean | Kind::Byte => holder.read::<i8>(offset) as u64,
            Kind::Char => holder.read::<u16>(offset).into(),
            Kind::Short => holder.read::<i16>(offset) as u64,
        }
    };
    fence(Acquire);
    value
}

#[inline(never)]
pub(crate) fn store_field(thread: &Thread, holder: Obj<'_>, offset: usize, kind: Kind, value: u64, is_volatile: bool) {
    fence(Release);
    // SAFETY: verified code, and the compilers, name only fields that the holder has.
    unsafe {
        match kind {
            Kind::Reference | Kind::Void => thread.mutator.store(holder, offset, object(value)),
            Kind::Int | Kind::Float => holder.write(offset, value as u32),
            Kind::Long | Kind::Double => holder.write(offset, value),
            Kind::Boolean => holder.write(offset, value as u8 & 1),
            Kind::Byte => holder.write(offset, value as u8),
            Kind::Char | Kind::Short => holder.write(offset, value as u16),
        }
    }
    if is_volatile {
        fence(SeqCst);
    }
}
