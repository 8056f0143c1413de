//! The machine on MMTk, with what a tuned binding has: 32-bit references, and allocation and barriers inline.
//!
//! An object is a header, its references and perhaps a word. The header holds the number of references in its upper
//! half, and `HAS_WORD`. There is one mutator, so the world is stopped as soon as that waits for a collection.

use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, OnceLock};
use std::time::Instant;

use mmtk::util::alloc::{AllocatorInfo, BumpPointer};
use mmtk::util::copy::{CopySemantics, GCWorkerCopyContext};
use mmtk::util::heap::vm_layout::VMLayout;
use mmtk::util::{Address, ObjectReference, OpaquePointer, VMMutatorThread, VMThread, VMWorkerThread};
use mmtk::vm::slot::{Slot, UnimplementedMemorySlice};
use mmtk::vm::*;
use mmtk::{AllocationSemantics, MMTK, MMTKBuilder, Mutator, MutatorContext, memory_manager};

use crate::graphs::{Machine, REGISTERS};
use crate::{HEAP_BYTES, PAUSED_MICROS};

const HEADER: usize = 8;
const FORWARDING_BITS: usize = 0b11;
const HAS_WORD: usize = 1 << 8;
const WORD: usize = 16;
const NODE_BYTES: usize = 24;
const SHIFT: u32 = 3;

static INSTANCE: OnceLock<Box<MMTK<Binding>>> = OnceLock::new();
static MUTATOR: AtomicPtr<Mutator<Binding>> = AtomicPtr::new(std::ptr::null_mut());
static ROOTS: [AtomicU32; REGISTERS] = [const { AtomicU32::new(0) }; REGISTERS];
static IS_STOPPED: Mutex<bool> = Mutex::new(false);
static CHANGED: Condvar = Condvar::new();

/// MMTk only hands the identities of threads back, and asks that they are not null.
fn any_thread() -> VMThread {
    VMThread(OpaquePointer::from_address(Address::from_ref(&IS_STOPPED)))
}

fn set_stopped(is_stopped: bool) {
    *IS_STOPPED.lock().unwrap() = is_stopped;
    CHANGED.notify_all();
}

fn await_stopped(wanted: bool) {
    drop(CHANGED.wait_while(IS_STOPPED.lock().unwrap(), |is_stopped| *is_stopped != wanted));
}

#[inline(always)]
fn mutator() -> &'static mut Mutator<Binding> {
    // SAFETY: it is leaked, and workers use it only while its thread waits.
    unsafe { &mut *MUTATOR.load(Relaxed) }
}

#[inline(always)]
fn decode(narrow: u32) -> Option<ObjectReference> {
    // SAFETY: every field holds null or an object.
    ObjectReference::from_raw_address(unsafe { Address::from_usize((narrow as usize) << SHIFT) })
}

#[inline(always)]
fn encode(object: Address) -> u32 {
    (object.as_usize() >> SHIFT) as u32
}

#[inline(always)]
fn header(object: ObjectReference) -> usize {
    // SAFETY: an object starts with its header.
    unsafe { object.to_raw_address().load() }
}

#[inline(always)]
fn size(header: usize) -> usize {
    (HEADER + (header >> 32) * 4).next_multiple_of(8) + if header & HAS_WORD == 0 { 0 } else { 8 }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field(Address);

impl Field {
    #[inline(always)]
    fn of(object: ObjectReference, index: usize) -> Self {
        Self(object.to_raw_address() + HEADER + index * 4)
    }

    #[inline(always)]
    fn narrow(self) -> &'static AtomicU32 {
        // SAFETY: a field is an aligned `u32` in an object or a register.
        unsafe { self.0.as_ref() }
    }
}

impl Slot for Field {
    #[inline(always)]
    fn load(&self) -> Option<ObjectReference> {
        decode(self.narrow().load(Relaxed))
    }

    #[inline(always)]
    fn store(&self, object: ObjectReference) {
        self.narrow().store(encode(object.to_raw_address()), Relaxed);
    }
}

#[derive(Default)]
pub struct Binding;

impl VMBinding for Binding {
    type VMObjectModel = Self;
    type VMScanning = Self;
    type VMCollection = Self;
    type VMActivePlan = Self;
    type VMReferenceGlue = Self;
    type VMSlot = Field;
    type VMMemorySlice = UnimplementedMemorySlice<Field>;
    const MIN_ALIGNMENT: usize = 8;
    const MAX_ALIGNMENT: usize = 8;
    const USE_ALLOCATION_OFFSET: bool = false;
    const ALLOC_END_ALIGNMENT: usize = 8;
}

impl ObjectModel<Self> for Binding {
    const GLOBAL_LOG_BIT_SPEC: VMGlobalLogBitSpec = VMGlobalLogBitSpec::side_first();
    const LOCAL_FORWARDING_POINTER_SPEC: VMLocalForwardingPointerSpec = VMLocalForwardingPointerSpec::in_header(0);
    const LOCAL_FORWARDING_BITS_SPEC: VMLocalForwardingBitsSpec = VMLocalForwardingBitsSpec::in_header(0);
    const LOCAL_MARK_BIT_SPEC: VMLocalMarkBitSpec = VMLocalMarkBitSpec::side_first();
    const LOCAL_LOS_MARK_NURSERY_SPEC: VMLocalLOSMarkNurserySpec =
        VMLocalLOSMarkNurserySpec::side_after(Self::LOCAL_MARK_BIT_SPEC.as_spec());
    const UNIFIED_OBJECT_REFERENCE_ADDRESS: bool = true;
    const OBJECT_REF_OFFSET_LOWER_BOUND: isize = 0;

    #[inline(always)]
    fn copy(from: ObjectReference, how: CopySemantics, context: &mut GCWorkerCopyContext<Self>) -> ObjectReference {
        let header = header(from) & !FORWARDING_BITS;
        let bytes = size(header);
        let start = context.alloc_copy(from, bytes, 8, 0, how);
        // SAFETY: there is room for it at `start`.
        let copy = unsafe {
            match bytes {
                NODE_BYTES => start.store(from.to_raw_address().load::<[u64; NODE_BYTES / 8]>()),
                _ => start.to_mut_ptr::<u8>().copy_from_nonoverlapping(from.to_raw_address().to_ptr(), bytes),
            }
            start.store(header);
            ObjectReference::from_raw_address_unchecked(start)
        };
        context.post_copy(copy, bytes, how);
        copy
    }

    fn copy_to(_: ObjectReference, _: ObjectReference, _: Address) -> Address {
        unreachable!("no generational plan compacts")
    }

    fn get_reference_when_copied_to(_: ObjectReference, _: Address) -> ObjectReference {
        unreachable!("no generational plan compacts")
    }

    #[inline(always)]
    fn get_current_size(object: ObjectReference) -> usize {
        size(header(object))
    }

    fn get_size_when_copied(object: ObjectReference) -> usize {
        Self::get_current_size(object)
    }

    fn get_align_when_copied(_: ObjectReference) -> usize {
        8
    }

    fn get_align_offset_when_copied(_: ObjectReference) -> usize {
        0
    }

    fn get_type_descriptor(_: ObjectReference) -> &'static [i8] {
        &[]
    }

    #[inline(always)]
    fn ref_to_object_start(object: ObjectReference) -> Address {
        object.to_raw_address()
    }

    #[inline(always)]
    fn ref_to_header(object: ObjectReference) -> Address {
        object.to_raw_address()
    }

    fn dump_object(object: ObjectReference) {
        eprintln!("{object}: {:#x}", header(object));
    }
}

impl Scanning<Self> for Binding {
    #[inline(always)]
    fn scan_object<V: SlotVisitor<Field>>(_: VMWorkerThread, object: ObjectReference, visitor: &mut V) {
        (0..header(object) >> 32).for_each(|index| visitor.visit_slot(Field::of(object, index)));
    }

    fn scan_vm_specific_roots(_: VMWorkerThread, mut factory: impl RootsWorkFactory<Field>) {
        factory.create_process_roots_work(ROOTS.iter().map(|root| Field(Address::from_ref(root))).collect());
    }

    fn scan_roots_in_mutator_thread(_: VMWorkerThread, _: &'static mut Mutator<Self>, _: impl RootsWorkFactory<Field>) {
    }

    fn notify_initial_thread_scan_complete(_: bool, _: VMWorkerThread) {}

    fn supports_return_barrier() -> bool {
        false
    }

    fn prepare_for_roots_re_scanning() {}
}

impl Collection<Self> for Binding {
    fn stop_all_mutators<F: FnMut(&'static mut Mutator<Self>)>(_: VMWorkerThread, mut visit: F) {
        await_stopped(true);
        visit(mutator());
    }

    fn resume_mutators(_: VMWorkerThread) {
        set_stopped(false);
    }

    fn block_for_gc(_: VMMutatorThread) {
        let start = Instant::now();
        set_stopped(true);
        await_stopped(false);
        PAUSED_MICROS.fetch_add(start.elapsed().as_micros() as u64, Relaxed);
    }

    fn spawn_gc_thread(_: VMThread, GCThreadContext::Worker(worker): GCThreadContext<Self>) {
        std::thread::spawn(|| memory_manager::start_worker(INSTANCE.wait(), VMWorkerThread(any_thread()), worker));
    }
}

impl ActivePlan<Self> for Binding {
    fn is_mutator(_: VMThread) -> bool {
        !*IS_STOPPED.lock().unwrap()
    }

    fn mutator(_: VMMutatorThread) -> &'static mut Mutator<Self> {
        mutator()
    }

    fn mutators<'a>() -> Box<dyn Iterator<Item = &'a mut Mutator<Self>> + 'a> {
        Box::new(std::iter::once(mutator()))
    }

    fn number_of_mutators() -> usize {
        1
    }
}

/// The graphs have no weak references, and the options turn their processing off.
impl ReferenceGlue<Self> for Binding {
    type FinalizableType = ObjectReference;

    fn clear_referent(_: ObjectReference) {}

    fn get_referent(_: ObjectReference) -> Option<ObjectReference> {
        None
    }

    fn set_referent(_: ObjectReference, _: ObjectReference) {}

    fn enqueue_references(_: &[ObjectReference], _: VMWorkerThread) {}
}

pub struct OnMmtk {
    bump: *mut BumpPointer,
    /// Where the barrier's bit for address zero would be.
    log_bits: Address,
}

impl OnMmtk {
    pub fn new(plan: &str, workers: usize) -> Self {
        let mut builder = MMTKBuilder::new_no_env_vars();
        let options = format!(
            "plan={plan} threads={workers} gc_trigger=FixedHeapSize:{HEAP_BYTES} transparent_hugepages=true \
             no_finalizer=true no_reference_types=true"
        );
        assert!(memory_manager::process_bulk(&mut builder, &options), "MMTk refuses {options}");
        // SAFETY: these only bound the addresses that MMTk will map.
        let [heap_start, heap_end] = [1 << 30, 8 << 30].map(|address| unsafe { Address::from_usize(address) });
        builder.set_vm_layout(VMLayout {
            log_address_space: 32 + SHIFT as usize,
            heap_start,
            heap_end,
            log_space_extent: 31,
            force_use_contiguous_spaces: false,
        });
        let mmtk = INSTANCE.get_or_init(|| memory_manager::mmtk_init(&builder));
        let mutator = Box::into_raw(memory_manager::bind_mutator(mmtk, VMMutatorThread(any_thread())));
        MUTATOR.store(mutator, Relaxed);
        memory_manager::initialize_collection(mmtk, any_thread());
        let selector = memory_manager::get_allocator_mapping(mmtk, AllocationSemantics::Default);
        let AllocatorInfo::BumpPointer { bump_pointer_offset } = AllocatorInfo::new::<Binding>(selector) else {
            panic!("{plan} does not allocate by a bump pointer");
        };
        let log_bits = Binding::GLOBAL_LOG_BIT_SPEC.extract_side_spec().get_starting_address();
        Self { bump: mutator.wrapping_byte_add(bump_pointer_offset).cast(), log_bits }
    }

    #[inline(always)]
    fn get(&self, register: usize) -> Option<ObjectReference> {
        decode(ROOTS[register].load(Relaxed))
    }
}

impl Machine for OnMmtk {
    #[inline(always)]
    fn new_node(&mut self, to: usize, children: [usize; 2], word: u64) {
        // SAFETY: the pointer is this thread's, and the node's memory is new. These plans keep no data on new nodes.
        unsafe {
            let mut node = (*self.bump).cursor;
            if node + NODE_BYTES <= (*self.bump).limit {
                (*self.bump).cursor = node + NODE_BYTES;
            } else {
                node = memory_manager::alloc(mutator(), NODE_BYTES, 8, 0, AllocationSemantics::Default);
            }
            node.store(2 << 32 | HAS_WORD);
            (node + HEADER).store(children.map(|child| ROOTS[child].load(Relaxed)));
            (node + WORD).store(word);
            ROOTS[to].store(encode(node), Relaxed);
        }
    }

    fn new_array(&mut self, to: usize, length: usize) {
        let (header, large) = (length << 32, AllocationSemantics::Los);
        let array = memory_manager::alloc(mutator(), size(header), 8, 0, large);
        // SAFETY: the memory is new.
        unsafe { array.store(header) };
        ROOTS[to].store(encode(array), Relaxed);
        memory_manager::post_alloc(mutator(), self.get(to).expect("it was allocated"), size(header), large);
    }

    #[inline(always)]
    fn copy(&mut self, to: usize, from: usize) {
        ROOTS[to].store(ROOTS[from].load(Relaxed), Relaxed);
    }

    #[inline(always)]
    fn load(&mut self, to: usize, holder: usize, index: usize) {
        ROOTS[to].store(Field::of(self.get(holder).expect("it is not null"), index).narrow().load(Relaxed), Relaxed);
    }

    #[inline(always)]
    fn store(&mut self, holder: usize, index: usize, value: usize) {
        let holder = self.get(holder).expect("it is not null");
        let (field, granule) = (Field::of(holder, index), holder.to_raw_address().as_usize() / 8);
        field.narrow().store(ROOTS[value].load(Relaxed), Relaxed);
        // SAFETY: MMTk maps these bits for all of its heap.
        if unsafe { (self.log_bits + granule / 8).load::<u8>() } >> (granule % 8) & 1 != 0 {
            mutator().barrier().object_reference_write_slow(holder, field, self.get(value));
        }
    }

    #[inline(always)]
    fn word(&self, node: usize) -> Option<u64> {
        // SAFETY: a node has its word there.
        self.get(node).map(|node| unsafe { (node.to_raw_address() + WORD).load() })
    }
}
