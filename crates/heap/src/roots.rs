//! Root slots: words outside the heap, at fixed addresses, that hold full references.
//!
//! Slots lie in aligned blocks, so a slot finds its block by masking. A block is dirty if any of its slots may refer
//! to an object that a young collection moves or frees; young collections visit no others.

use std::collections::HashMap;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use parking_lot::{Mutex, MutexGuard};

use crate::{Heap, Mutator, Obj, ObjRef, ShapeId};

/// How a root slot holds its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    /// It keeps the object alive.
    Strong,
    /// It becomes null when the object dies, after any finalization.
    Weak,
    /// It keeps the object alive while the shape lives, and is freed with the shape.
    Owned(ShapeId),
}

const FREE: u32 = 0;
const STRONG: u32 = u32::MAX;
const WEAK: u32 = u32::MAX - 1;
const BLOCK_BYTES: usize = 4096;
const SLOTS: usize = 254;
/// The owners' lists are spread over so many locks, since every marker reads them.
const SHARDS: usize = 64;

#[repr(C, align(4096))]
pub(crate) struct Block {
    values: [AtomicUsize; SLOTS],
    /// `FREE`, `STRONG`, `WEAK` or the owner's id.
    strengths: [AtomicU32; SLOTS],
    /// Where each owned slot stands in its owner's list.
    positions: [AtomicU32; SLOTS],
    table: Arc<Ledger>,
    dirty: AtomicBool,
}

const _: () = assert!(size_of::<Block>() == BLOCK_BYTES);

impl Block {
    /// The slots in use that hold an object.
    pub fn occupied(&self) -> impl Iterator<Item = (RootSlot, Strength, ObjRef)> {
        self.values.iter().zip(&self.strengths).filter_map(|(value, strength)| {
            let object = ObjRef::from_word(value.load(Relaxed))?;
            Some((RootSlot(NonNull::from(value)), decode(strength.load(Relaxed))?, object))
        })
    }

    pub fn is_dirty(&self) -> bool {
        self.dirty.load(Relaxed)
    }

    pub fn set_dirty(&self, dirty: bool) {
        self.dirty.store(dirty, Relaxed);
    }
}

fn decode(strength: u32) -> Option<Strength> {
    match strength {
        STRONG => Some(Strength::Strong),
        WEAK => Some(Strength::Weak),
        owner => ShapeId::new(owner).map(Strength::Owned),
    }
}

/// A root slot. It must not be used after it is freed, or after its heap is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct RootSlot(NonNull<AtomicUsize>);

// SAFETY: a slot is an atomic word in a block that its heap keeps in place.
unsafe impl Send for RootSlot {}
// SAFETY: as above.
unsafe impl Sync for RootSlot {}

impl RootSlot {
    /// The address of the word. Running code may read it directly, unless the slot is weak.
    #[inline]
    pub fn address(self) -> usize {
        self.0.as_ptr().expose_provenance()
    }

    /// The slot at an address.
    ///
    /// # Safety
    /// `address` came from [`RootSlot::address`].
    #[inline]
    pub unsafe fn from_address(address: usize) -> Self {
        // SAFETY: no slot is at address zero.
        Self(unsafe { NonNull::new_unchecked(std::ptr::with_exposed_provenance_mut(address)) })
    }

    #[inline]
    fn block<'a>(self) -> &'a Block {
        // SAFETY: blocks are aligned to their size, exposed when made, and live as long as the heap.
        unsafe { &*std::ptr::with_exposed_provenance(self.address() & !(BLOCK_BYTES - 1)) }
    }

    #[inline]
    fn index(self) -> usize {
        self.address() % BLOCK_BYTES / size_of::<usize>()
    }

    #[inline]
    fn value<'a>(self) -> &'a AtomicUsize {
        // SAFETY: as for `block`.
        unsafe { self.0.as_ref() }
    }

    /// How it holds its object.
    pub fn strength(self) -> Strength {
        decode(self.block().strengths[self.index()].load(Relaxed)).expect("the root slot has been freed")
    }

    /// Its object, which a weak slot thereby keeps alive through any marking in progress.
    #[inline]
    pub fn get<'m>(self, mutator: &'m Mutator) -> Option<Obj<'m>> {
        let object = self.peek()?;
        if mutator.is_marking() && self.strength() == Strength::Weak {
            mutator.remember(mutator.encoding().encode(Some(object)));
        }
        // SAFETY: collections keep root slots up to date.
        Some(unsafe { mutator.bind(object) })
    }

    /// Its object, with no barrier. From a weak slot, the result may be compared and read but not stored.
    #[inline]
    pub fn peek(self) -> Option<ObjRef> {
        ObjRef::from_word(self.value().load(Acquire))
    }

    /// Replaces its object.
    #[inline]
    pub fn set(self, mutator: &Mutator, object: Option<Obj<'_>>) {
        self.before_write(mutator);
        self.value().store(ObjRef::to_word(object.map(Obj::raw)), Release);
    }

    /// Replaces its object if that is `old`, and otherwise returns what it holds.
    pub fn compare_exchange<'m>(
        self,
        mutator: &'m Mutator,
        old: Option<Obj<'_>>,
        new: Option<Obj<'_>>,
    ) -> Result<(), Option<Obj<'m>>> {
        self.before_write(mutator);
        let [old, new] = [old.map(Obj::raw), new.map(Obj::raw)].map(ObjRef::to_word);
        let Err(found) = self.value().compare_exchange(old, new, SeqCst, SeqCst) else { return Ok(()) };
        let found = ObjRef::from_word(found);
        mutator.keep_alive(mutator.encoding().encode(found));
        // SAFETY: collections keep root slots up to date.
        Err(found.map(|object| unsafe { mutator.bind(object) }))
    }

    #[inline]
    fn before_write(self, mutator: &Mutator) {
        // Strong slots were all read when marking began, but owned ones are read as their shapes are found.
        if mutator.is_marking() && matches!(self.strength(), Strength::Owned(_)) {
            mutator.keep_alive(mutator.encoding().encode(self.peek()));
        }
        if !self.block().is_dirty() {
            self.block().set_dirty(true);
        }
    }

    /// For a pause: replaces the object with no barrier.
    pub(crate) fn update(self, object: Option<ObjRef>) {
        self.value().store(ObjRef::to_word(object), Relaxed);
    }

    pub(crate) fn dirty(self) {
        self.block().set_dirty(true);
    }

    /// Gives the slot back. Any thread may do so, attached or not.
    ///
    /// # Safety
    /// No copy of the slot is used afterwards.
    pub unsafe fn free(self) {
        let ledger = &self.block().table;
        let mut lists = ledger.lists.lock();
        if let Strength::Owned(owner) = self.strength() {
            let position = self.block().positions[self.index()].load(Relaxed);
            let mut shard = ledger.shard(owner);
            let siblings = shard.get_mut(&owner).expect("an owned slot is in its owner's list");
            siblings.swap_remove(position as usize);
            if let Some(moved) = siblings.get(position as usize) {
                moved.block().positions[moved.index()].store(position, Relaxed);
            }
            if let Some(orphans) = &mut lists.orphans {
                orphans.extend(self.peek());
            }
        }
        lists.release(self);
    }
}

/// A root slot that is freed when dropped.
pub struct Root {
    slot: RootSlot,
    _heap: Arc<Heap>,
}

impl Root {
    /// A strong root.
    pub fn new(mutator: &Mutator, object: Option<Obj<'_>>) -> Self {
        Self::with(mutator, Strength::Strong, object)
    }

    /// A weak root.
    pub fn weak(mutator: &Mutator, object: Option<Obj<'_>>) -> Self {
        Self::with(mutator, Strength::Weak, object)
    }

    fn with(mutator: &Mutator, strength: Strength, object: Option<Obj<'_>>) -> Self {
        let slot = mutator.heap().new_root(strength);
        slot.set(mutator, object);
        Self { slot, _heap: Arc::clone(mutator.heap()) }
    }
}

impl Deref for Root {
    type Target = RootSlot;
    fn deref(&self) -> &RootSlot {
        &self.slot
    }
}

impl Drop for Root {
    fn drop(&mut self) {
        // SAFETY: the slot is this value's own.
        unsafe { self.slot.free() }
    }
}

impl std::fmt::Debug for Root {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Root").field(&self.slot.peek()).finish()
    }
}

#[derive(Default)]
struct Lists {
    free: Vec<RootSlot>,
    /// During concurrent marking, what freed owned slots held: it belongs to the snapshot.
    orphans: Option<Vec<ObjRef>>,
}

impl Lists {
    fn release(&mut self, slot: RootSlot) {
        slot.block().strengths[slot.index()].store(FREE, Relaxed);
        slot.update(None);
        self.free.push(slot);
    }
}

/// The slots of each owner.
type Shard = HashMap<ShapeId, Vec<RootSlot>>;

/// Which slots are free, and which are owned. `lists` is locked before a shard, if both are.
struct Ledger {
    lists: Mutex<Lists>,
    shards: [Mutex<Shard>; SHARDS],
}

impl Default for Ledger {
    fn default() -> Self {
        Self { lists: Mutex::default(), shards: std::array::from_fn(|_| Mutex::default()) }
    }
}

impl Ledger {
    fn shard(&self, owner: ShapeId) -> MutexGuard<'_, Shard> {
        self.shards[owner.index() % SHARDS].lock()
    }
}

#[derive(Default)]
pub(crate) struct RootTable {
    blocks: Mutex<Vec<Box<Block>>>,
    ledger: Arc<Ledger>,
}

impl RootTable {
    pub fn allocate(&self, strength: Strength) -> RootSlot {
        let mut lists = self.ledger.lists.lock();
        let slot = loop {
            match lists.free.pop() {
                Some(slot) => break slot,
                None => self.grow(&mut lists),
            }
        };
        // A pause may have written the slot back while a thread in native code was freeing it.
        slot.update(None);
        let code = match strength {
            Strength::Strong => STRONG,
            Strength::Weak => WEAK,
            Strength::Owned(owner) => {
                let mut shard = self.ledger.shard(owner);
                let siblings = shard.entry(owner).or_default();
                slot.block().positions[slot.index()].store(siblings.len() as u32, Relaxed);
                siblings.push(slot);
                owner.get()
            }
        };
        slot.block().strengths[slot.index()].store(code, Relaxed);
        slot
    }

    fn grow(&self, lists: &mut Lists) {
        let block = Box::new(Block {
            values: [const { AtomicUsize::new(0) }; SLOTS],
            strengths: [const { AtomicU32::new(FREE) }; SLOTS],
            positions: [const { AtomicU32::new(0) }; SLOTS],
            table: Arc::clone(&self.ledger),
            dirty: AtomicBool::new(false),
        });
        std::ptr::from_ref(&*block).expose_provenance();
        lists.free.extend(block.values.iter().rev().map(|value| RootSlot(NonNull::from(value))));
        self.blocks.lock().push(block);
    }

    pub fn blocks(&self) -> Vec<&Block> {
        // SAFETY: a block is boxed, and stays until the table is dropped.
        self.blocks.lock().iter().map(|block| unsafe { &*std::ptr::from_ref(&**block) }).collect()
    }

    pub fn for_each_owned(&self, owner: ShapeId, visit: impl FnMut(ObjRef)) {
        self.ledger.shard(owner).get(&owner).into_iter().flatten().filter_map(|slot| slot.peek()).for_each(visit);
    }

    pub fn free_owned(&self, owners: &[ShapeId]) {
        let mut lists = self.ledger.lists.lock();
        for &owner in owners {
            self.ledger.shard(owner).remove(&owner).into_iter().flatten().for_each(|slot| lists.release(slot));
        }
    }

    /// Starts or stops collecting orphans, and returns those collected so far.
    pub fn watch_orphans(&self, watch: bool) -> Vec<ObjRef> {
        std::mem::replace(&mut self.ledger.lists.lock().orphans, watch.then(Vec::new)).unwrap_or_default()
    }
}
