//! A class's fields or methods, in declaration order and found by name in constant time.

use std::hash::BuildHasher;
use std::ops::Deref;

use rustc_hash::FxBuildHasher;
use tenure_classfile::Name;

use crate::loader::Arena;

/// What tells one member of a class from another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key<'a> {
    hash: u32,
    pub name: Name<'a>,
    pub descriptor: Name<'a>,
}

impl<'a> Key<'a> {
    pub fn new(name: Name<'a>, descriptor: Name<'a>) -> Key<'a> {
        Key { hash: FxBuildHasher.hash_one((name.0, descriptor.0)) as u32, name, descriptor }
    }

    pub(super) fn with_hash(hash: u32, name: Name<'a>, descriptor: Name<'a>) -> Key<'a> {
        Key { hash, name, descriptor }
    }

    pub(super) fn hash(&self) -> u32 {
        self.hash
    }
}

pub trait Member: 'static {
    fn key(&self) -> Key<'static>;
}

/// Dereferences to the slice of members.
pub struct Members<T: 'static> {
    all: &'static [T],
    /// Open addressing, at most half full. An entry is a position in `all` plus one, or zero.
    index: &'static [u32],
}

impl<T: Member> Members<T> {
    pub(super) const NONE: Members<T> = Members { all: &[], index: &[0] };

    pub(super) fn new(arena: &'static Arena, all: &'static [T]) -> Members<T> {
        let index = arena.slice((all.len() * 2).next_power_of_two(), |_| 0);
        let mask = index.len() - 1;
        for (member, number) in all.iter().zip(1..) {
            let mut place = member.key().hash as usize & mask;
            while index[place] != 0 {
                place = (place + 1) & mask;
            }
            index[place] = number;
        }
        Members { all, index }
    }

    pub fn all(&self) -> &'static [T] {
        self.all
    }

    pub fn find(&self, key: Key<'_>) -> Option<&'static T> {
        let mask = self.index.len() - 1;
        let mut place = key.hash as usize & mask;
        loop {
            let member = &self.all[(self.index[place] as usize).checked_sub(1)?];
            if member.key() == key {
                return Some(member);
            }
            place = (place + 1) & mask;
        }
    }

    pub(super) fn index_of(&self, member: &T) -> usize {
        (std::ptr::from_ref(member).addr() - self.all.as_ptr().addr()) / size_of::<T>()
    }

    pub fn named(&self, name: &str, descriptor: &str) -> Option<&'static T> {
        self.find(Key::new(Name::new(name), Name::new(descriptor)))
    }
}

impl<T> Deref for Members<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.all
    }
}
