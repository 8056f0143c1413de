//! What a port to another processor must supply, as `x86_64.rs` describes it. The VM refuses to start without a port.

#![allow(clippy::missing_safety_doc, reason = "nothing here runs")]

use super::{Callback, Place};

/// Defines functions that a port has yet to supply.
#[macro_export]
macro_rules! unported {
    ($($visibility:vis $($word:ident)+ ($($parameter:tt)*) $(-> $result:ty)?;)*) => {$(
        #[allow(unused_variables)]
        $visibility $($word)+ ($($parameter)*) $(-> $result)? {
            unreachable!("there is no port to this processor")
        }
    )*};
}

pub struct Returned;

impl Returned {
    pub const INTEGER: Place = Place::Integer(0);
    pub const FLOAT: Place = Place::Vector(0);

    unported! {
        pub fn get(&self, place: Place) -> u64;
        pub fn set(&mut self, place: Place, word: u64);
    }
}

pub struct Incoming;

impl Incoming {
    unported! { pub unsafe fn get(&self, place: Place) -> u64; }
}

pub fn callback_thunk<T>(_: Callback<T>, _: &T) -> Vec<u8> {
    unreachable!("there is no port to this processor")
}

#[derive(Default)]
pub struct CCall {}

impl CCall {
    unported! {
        pub fn integer(&mut self, value: u64);
        pub fn float(&mut self, bits: u64);
        pub fn set(&mut self, place: Place, word: u64);
        pub unsafe fn invoke(&self, function: usize) -> Returned;
    }
}

#[derive(Clone, Copy, Default)]
pub struct RegisterCall {}

impl RegisterCall {
    unported! {
        pub fn set(&mut self, place: Place, index: u8) -> Option<()>;
        pub unsafe fn invoke(&self, function: usize, words: *const u64) -> (u64, u64);
    }
}
