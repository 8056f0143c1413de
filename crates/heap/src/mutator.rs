//! A thread's handle on the heap: allocation and safepoints.
//!
//! A buffer is zeroed a step at a time as `limit` advances toward its end, so that new objects land in lines that
//! are already in the cache.

use std::cell::{Cell, RefCell};
use std::marker::PhantomPinned;
use std::mem::offset_of;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use crate::heap::Core;
use crate::pause::{Participant, World};
use crate::plan::Plan;
use crate::sampling::Countdown;
use crate::space::Block;
use crate::tables::Tables;
use crate::tables::layouts::Form;
use crate::work::safepoint::NATIVE;
use crate::{Address, Cause, Encoding, Heap, KB, Obj, ObjRef, OutOfMemory, ShapeId, Span, header};

const ZEROING_STEP: usize = 16 * KB;
const SMALLEST_BUFFER: usize = 4 * KB;
const LARGEST_BUFFER: usize = 256 * KB;

/// Proof that [`Mutator::allow_quick_exits`] has succeeded. It holds for every mutator of that heap.
#[derive(Clone, Copy)]
pub struct QuickExits(());

/// One thread's state. Between [`Mutator::attach`] and [`Mutator::detach`] it must stay at one address.
#[repr(C)]
pub struct Mutator {
    top: Cell<Address>,
    /// The end of the zeroed part of the buffer, or the next byte to sample if that comes first.
    limit: Cell<Address>,
    poll: AtomicU32,
    pub(crate) marking: Cell<bool>,
    /// Not zero after [`Mutator::enter_native_quickly`].
    pub(crate) out: AtomicU32,
    /// It has not run since a young collection found none of its roots at risk, so the next need not visit them.
    is_settled: AtomicBool,
    pub(crate) tables: Tables,
    pub(crate) buffer: Cell<Span>,
    zeroed: Cell<Address>,
    pub(crate) countdown: Cell<Countdown>,
    next_buffer_bytes: Cell<usize>,
    /// The bytes allocated outside the present buffer.
    allocated: AtomicU64,
    /// References that were overwritten or weakly read during marking, not yet handed to the marker.
    pub(crate) remembered: RefCell<Vec<u32>>,
    heap: Arc<Heap>,
    attached: bool,
    /// A pause reaches these fields while the owner, stopped, holds `&mut self`.
    _aliased: PhantomPinned,
}

impl Mutator {
    /// The offset of the word that holds the address of the next object.
    pub const TOP_OFFSET: usize = offset_of!(Self, top);
    /// The offset of the word that the top may not pass.
    pub const LIMIT_OFFSET: usize = offset_of!(Self, limit);
    /// The offset of the `u32` that is not zero when the thread should call [`Mutator::poll`].
    pub const POLL_OFFSET: usize = offset_of!(Self, poll);
    /// The offset of the byte that is not zero during concurrent marking.
    pub const MARKING_OFFSET: usize = offset_of!(Self, marking);
    /// The bits of the poll word that the heap leaves to the runtime.
    pub const POLL_RUNTIME_BITS: u32 = !0xff;

    /// A mutator that is not yet attached.
    pub fn new(heap: Arc<Heap>) -> Self {
        Self {
            top: Cell::default(),
            limit: Cell::default(),
            poll: AtomicU32::new(NATIVE),
            marking: Cell::new(false),
            out: AtomicU32::new(0),
            is_settled: AtomicBool::new(false),
            tables: heap.core().tables,
            buffer: Cell::default(),
            zeroed: Cell::default(),
            countdown: Cell::new(Countdown::new(heap.core(), 0)),
            next_buffer_bytes: Cell::new(heap.config().tlab_size.unwrap_or(SMALLEST_BUFFER)),
            allocated: AtomicU64::new(0),
            remembered: RefCell::default(),
            heap,
            attached: false,
            _aliased: PhantomPinned,
        }
    }

    /// Joins the heap's threads, waiting out any pause. From now on its roots are visited.
    ///
    /// # Safety
    /// It stays at this address until it is detached or dropped.
    pub unsafe fn attach(&mut self) {
        assert!(!self.attached, "the mutator is already attached");
        self.attached = true;
        let this = NonNull::from(&mut *self);
        self.core().safepoint.join(Participant::Mutator(this));
        self.marking.set(self.core().cycle.is_marking());
    }

    /// Leaves the heap's threads. Its roots may be visited until this returns.
    pub fn detach(&mut self) {
        if std::mem::take(&mut self.attached) {
            if self.is_native() {
                self.leave_native();
            }
            self.retire_buffer();
            self.flush_remembered();
            self.core().safepoint.leave(self.word_to_stop());
        }
    }

    /// Its heap.
    #[inline]
    pub fn heap(&self) -> &Arc<Heap> {
        &self.heap
    }

    #[inline]
    pub(crate) fn core(&self) -> &Core {
        self.heap.core()
    }

    fn plan(&self) -> &dyn Plan {
        &*self.core().plan
    }

    /// How its heap's fields hold references.
    #[inline(always)]
    pub fn encoding(&self) -> Encoding {
        self.tables.encoding
    }

    /// Vouches for a raw reference, for as long as this mutator is borrowed.
    ///
    /// # Safety
    /// `object` is the current address of an object in this heap.
    #[inline(always)]
    pub unsafe fn bind(&self, object: ObjRef) -> Obj<'_> {
        // SAFETY: the caller's promise, and a safepoint needs `&mut self`.
        unsafe { Obj::new(object) }
    }

    /// The bytes that this thread has allocated.
    pub fn allocated_bytes(&self) -> u64 {
        self.allocated.load(Relaxed) + self.top.get().0.saturating_sub(self.buffer.get().start.0) as u64
    }

    /// The poll word, in which any thread may set and clear [`Mutator::POLL_RUNTIME_BITS`].
    #[inline(always)]
    pub fn poll_word(&self) -> &AtomicU32 {
        &self.poll
    }

    /// The poll word, for a running thread that may be about to stop.
    #[inline(always)]
    fn word_to_stop(&self) -> &AtomicU32 {
        self.set_settled(false);
        &self.poll
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.is_settled.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn set_settled(&self, is_settled: bool) {
        self.is_settled.store(is_settled, Relaxed);
    }

    /// Whether any bit of the poll word is set.
    #[inline(always)]
    pub fn is_polled(&self) -> bool {
        self.poll.load(Relaxed) != 0
    }

    /// A safepoint: waits out a pause, if one is wanted.
    #[inline]
    pub fn poll(&mut self) {
        self.core().safepoint.poll(self.word_to_stop());
    }

    /// Stops touching the heap, so that pauses need not wait for this thread.
    #[inline]
    pub fn enter_native(&mut self) {
        debug_assert!(!self.is_native());
        self.core().safepoint.enter_native(self.word_to_stop());
    }

    /// Makes [`Mutator::enter_native_quickly`] possible, if the system allows. From then on, a pause that has threads to
    /// stop costs a system call more.
    pub fn allow_quick_exits(&mut self) -> Option<QuickExits> {
        self.blocking(crate::os::prepare_heavy_fence).then(|| {
            self.core().safepoint.allow_stepping_out();
            QuickExits(())
        })
    }

    /// As [`Mutator::enter_native`], but neither this nor the return takes an atomic operation.
    #[inline]
    pub fn enter_native_quickly(&mut self, _: QuickExits) {
        debug_assert!(!self.is_native());
        self.core().safepoint.step_out(self.word_to_stop(), &self.out);
    }

    /// Returns to the heap, waiting out any pause.
    #[inline]
    pub fn leave_native(&mut self) {
        match self.out.load(Relaxed) {
            0 => self.core().safepoint.leave_native(&self.poll),
            _ => self.core().safepoint.step_in(&self.poll, &self.out),
        }
    }

    /// Whether it is between [`Mutator::enter_native`] and [`Mutator::leave_native`], or stopped.
    #[inline]
    pub fn is_native(&self) -> bool {
        self.poll.load(Relaxed) & NATIVE != 0 || self.out.load(Relaxed) != 0
    }

    /// Runs something that may block, and does not touch the heap.
    #[inline]
    pub fn blocking<R>(&mut self, body: impl FnOnce() -> R) -> R {
        self.enter_native();
        let result = body();
        self.leave_native();
        result
    }

    /// Runs `body` while every other attached thread is stopped. `operation` names the pause in logs.
    pub fn stop_the_world<R>(&mut self, operation: &'static str, body: impl FnOnce(&World<'_>) -> R) -> R {
        let world = self.core().stop(self.word_to_stop(), operation);
        // `body` may give any thread new roots.
        world.for_each_mutator(|mutator| mutator.set_settled(false));
        body(&world)
    }

    /// Runs the collection that suits `cause`. If an explicit request starts a concurrent cycle, waits for its end.
    pub fn collect(&mut self, cause: Cause) {
        let heap = Arc::clone(&self.heap);
        let core = heap.core();
        let wants_cycle =
            cause == Cause::MetadataThreshold || cause == Cause::Explicit && core.config.explicit_concurrent;
        let Some(plan) = core.plan.concurrent().filter(|_| wants_cycle) else {
            return core.plan.collect(&mut core.stop(self.word_to_stop(), core.plan.operation(cause)), cause);
        };
        loop {
            let mut world = core.stop(self.word_to_stop(), core.plan.operation(cause));
            let was_idle = core.cycle.current().is_none();
            if was_idle {
                plan.start_cycle(&mut world, cause);
            }
            let cycle = core.cycle.current();
            drop(world);
            if cause != Cause::Explicit {
                return;
            }
            // A cycle that was already under way began too early to find what the caller has dropped since.
            self.blocking(|| core.cycle.await_end(cycle));
            if was_idle {
                return;
            }
        }
    }

    /// A new instance or reference object, zeroed.
    #[inline]
    pub fn alloc_instance(&mut self, shape: ShapeId) -> Result<ObjRef, OutOfMemory> {
        let layout = self.tables.layouts.get(shape);
        debug_assert!(matches!(layout.form, Form::Plain | Form::Wide | Form::Reference));
        self.allocate(shape, layout.size as usize, |_| ())
    }

    /// A new array, zeroed.
    #[inline]
    pub fn alloc_array(&mut self, shape: ShapeId, length: u32) -> Result<ObjRef, OutOfMemory> {
        let layout = self.tables.layouts.get(shape);
        debug_assert!(matches!(layout.form, Form::PrimitiveArray | Form::ReferenceArray));
        let set_length = move |array: ObjRef| array.u32_at(header::ARRAY_LENGTH_OFFSET).store(length, Relaxed);
        self.allocate(shape, layout.array_size(length, self.encoding()), set_length)
    }

    /// A new descriptor of `size` bytes in all, whose tail starts with `tail_references` references.
    pub fn alloc_descriptor(
        &mut self,
        shape: ShapeId,
        size: usize,
        tail_references: u32,
        described: Option<ShapeId>,
    ) -> Result<ObjRef, OutOfMemory> {
        let layout = self.tables.layouts.get(shape);
        assert_eq!(layout.form, Form::Descriptor);
        let least = layout.size as usize + tail_references as usize * header::REFERENCE_BYTES;
        let size = u32::try_from(self.encoding().align(size.max(least))).map_err(|_| OutOfMemory::HeapSpace)?;
        described.inspect(|&described| self.heap.pin_shape(described));
        let fields = layout.descriptor_fields();
        let object = self.allocate(shape, size as usize, |object| {
            object.u32_at(fields.size.into()).store(size, Relaxed);
            object.u32_at(fields.reference_count.into()).store(tail_references, Relaxed);
            object.u32_at(fields.described.into()).store(described.map_or(0, ShapeId::get), Relaxed);
        });
        described.inspect(|&described| self.heap.unpin_shape(described));
        object
    }

    /// `complete` writes what the object's size depends on.
    #[inline(always)]
    fn allocate(&mut self, shape: ShapeId, bytes: usize, complete: impl FnOnce(ObjRef)) -> Result<ObjRef, OutOfMemory> {
        let start = self.top.get();
        if start + bytes > self.limit.get() {
            return self.allocate_slowly(shape, bytes, complete);
        }
        self.top.set(start + bytes);
        let object = ObjRef::at(start);
        object.set_header(header::new(shape));
        complete(object);
        Ok(object)
    }

    #[inline(never)]
    fn allocate_slowly(
        &mut self,
        shape: ShapeId,
        bytes: usize,
        complete: impl FnOnce(ObjRef),
    ) -> Result<ObjRef, OutOfMemory> {
        let object = ObjRef::at(self.find_room(shape, bytes)?);
        object.set_header(header::new(shape));
        complete(object);
        if self.allocated_bytes() > self.countdown.get().due {
            self.sample(object, bytes);
        }
        let mut until_sample = self.countdown.get().due.saturating_sub(self.allocated_bytes());
        if self.core().config.reports_allocations {
            self.core().runtime.allocated(self, object, self.buffer.get().contains(object.address()));
            until_sample = 0;
        }
        self.limit.set(self.top.get() + (self.zeroed.get() - self.top.get()).min(until_sample as usize));
        Ok(object)
    }

    fn find_room(&mut self, shape: ShapeId, bytes: usize) -> Result<Address, OutOfMemory> {
        if self.top.get() + bytes <= self.buffer.get().end || self.refill(bytes) {
            let (start, limit) = (self.top.get(), self.zeroed.get());
            if start + bytes > limit {
                self.zeroed.set((start + bytes + ZEROING_STEP).align_down(4 * KB).min(self.buffer.get().end));
                zero(Span { start: limit, end: self.zeroed.get() });
            }
            self.top.set(start + bytes);
            return Ok(start);
        }
        debug_assert!(self.attached && !self.is_native());
        let unhindered =
            if self.core().is_stress_due() { None } else { Some(self.plan().allocate(self.core(), bytes)) };
        let block = match unhindered {
            Some(Some(block)) => block,
            _ => {
                // The caller may know the shape only by its id.
                self.heap.pin_shape(shape);
                let block = self.collect_and_allocate(bytes, unhindered.is_none());
                self.heap.unpin_shape(shape);
                block?
            }
        };
        self.core().pager.expect(&block);
        if !block.zeroed {
            zero(block.span);
        }
        if !matches!(self.tables.layouts.get(shape).form, Form::PrimitiveArray | Form::ReferenceArray) {
            // It may have been born old, and its first stores may come without a barrier.
            self.tables.cards.dirty_span(block.span);
        }
        self.allocated.fetch_add(bytes as u64, Relaxed);
        Ok(block.span.start)
    }

    fn collect_and_allocate(&mut self, bytes: usize, stress: bool) -> Result<Block, OutOfMemory> {
        if stress {
            self.collect(if self.core().config.stress.collect_fully { Cause::Diagnostic } else { Cause::Scavenge });
        }
        let core = self.core();
        loop {
            if let Some(block) = core.plan.allocate(core, bytes) {
                return Ok(block);
            }
            if let Some(mut world) = core.try_stop(self.word_to_stop(), core.plan.operation(Cause::Allocation)) {
                return core.plan.collect_and_allocate(&mut world, bytes);
            }
        }
    }

    /// Takes a new buffer with room for `bytes`, unless that would waste too much or eden is full.
    fn refill(&self, bytes: usize) -> bool {
        let config = &self.core().config;
        let wanted = self.encoding().align(self.next_buffer_bytes.get());
        let left = self.buffer.get().end - self.top.get();
        let buffered = config.use_tlab && config.stress.collect_every == 0;
        let pretenured = config.pretenure_threshold().is_some_and(|threshold| bytes >= threshold);
        if !buffered || pretenured || bytes > wanted / 2 || left > wanted / 32 {
            return false;
        }
        let Some(block @ Block { span, zeroed }) = self.plan().buffer(self.core(), bytes, wanted) else { return false };
        self.core().pager.expect(&block);
        self.retire_buffer();
        self.buffer.set(span);
        self.top.set(span.start);
        self.zeroed.set(if zeroed { span.end } else { span.start });
        if config.resize_tlab {
            let largest = (self.plan().eden_capacity() / 64).clamp(SMALLEST_BUFFER, LARGEST_BUFFER);
            self.next_buffer_bytes.set((2 * wanted).min(largest));
        }
        true
    }

    /// Gives up the buffer, leaving eden walkable.
    pub(crate) fn retire_buffer(&self) {
        let (buffer, top) = (self.buffer.take(), self.top.take());
        self.limit.take();
        self.zeroed.take();
        self.tables.fill(Span { start: top, end: buffer.end });
        self.allocated.fetch_add((top - buffer.start) as u64, Relaxed);
        // A thread that leaves most of a buffer unused does not need so large a one.
        if self.core().config.resize_tlab && buffer.end - top > buffer.bytes() / 2 {
            self.next_buffer_bytes.set((buffer.bytes() / 2).max(SMALLEST_BUFFER));
        }
    }
}

impl Drop for Mutator {
    fn drop(&mut self) {
        self.detach();
    }
}

fn zero(span: Span) {
    // SAFETY: the span has just been allocated to this thread.
    unsafe { span.start.as_ptr::<u8>().write_bytes(0, span.bytes()) }
}
