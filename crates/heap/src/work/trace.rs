//! The loop that evacuation and marking share: a stack of tasks, a ring of prefetched ones, and stealing.
//!
//! A task whose object lies beside the last one visited is done at once, so that a structure laid out depth first is
//! read in order, and keeps its order when copied. Any other waits in the ring while its object is fetched.

use super::gang::Gang;
use super::stealing::Shelves;
use crate::address::Slot;
use crate::cpu::{self, CACHE_LINE, prefetch};
use crate::header::REFERENCE_BYTES;
use crate::tables::Tables;
use crate::tables::layouts::{self, Offsets};
use crate::{Address, Encoding, ObjRef, Span};

/// The tasks between a prefetch and its use. Enough to cover a trip to memory.
const RING: usize = 32;
/// How far ahead memory is fetched while objects come one after another.
const STREAM_AHEAD: usize = 8 * CACHE_LINE;
/// The tasks between two looks at the other workers.
const BATCH: isize = 1024;
/// A stack this short is a list or two, which cannot be shared to any gain.
const WORTH_SHARING: usize = 6;
/// The most elements of an array that one task scans.
const SLICE: usize = 512;
/// Elements of at most so many bytes are scanned at once, without a task.
pub const SHORT_ARRAY: usize = 64 * REFERENCE_BYTES;

/// One word of work: an address in the low 40 bits, and in the rest a count of array elements or the tag of a job.
#[derive(Clone, Copy, Default)]
pub struct Task(usize);

/// A task that is not a single address.
pub enum Bulk {
    /// At most [`SLICE`] elements.
    Elements(Span),
    /// One of the jobs that the trace started from.
    Job(usize),
}

impl Task {
    const COUNT_SHIFT: u32 = 40;
    const JOB: usize = (1 << 24) - 1;

    /// A slot to the evacuator, an object to the marker.
    #[inline(always)]
    pub fn at(address: Address) -> Self {
        Self(address.0)
    }

    pub fn job(job: usize) -> Self {
        Self(Self::JOB << Self::COUNT_SHIFT | job)
    }

    fn low(self) -> usize {
        self.0 & ((1 << Self::COUNT_SHIFT) - 1)
    }

    #[inline(always)]
    fn count(self) -> usize {
        self.0 >> Self::COUNT_SHIFT
    }
}

#[derive(Default)]
pub struct Stack {
    tasks: Vec<Task>,
    /// The tasks that the worker may still take in its present batch.
    budget: isize,
}

/// The top of a stack, kept in registers. [`Stack`]'s methods push no more through one than they have made room for.
struct Batch<'a> {
    tasks: &'a mut Vec<Task>,
    base: *mut Task,
    length: usize,
}

impl Batch<'_> {
    #[inline(always)]
    fn push(&mut self, task: Option<Task>) {
        if let Some(task) = task {
            // SAFETY: there is room.
            unsafe { self.base.add(self.length).write(task) };
            self.length += 1;
        }
    }
}

impl Drop for Batch<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: each task was written before it was counted.
        unsafe { self.tasks.set_len(self.length) }
    }
}

impl Stack {
    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    #[inline(always)]
    pub fn push(&mut self, task: Task) {
        self.tasks.push(task);
    }

    /// Makes room for `most` tasks, so that pushing them needs no test.
    #[inline(always)]
    fn batch(&mut self, most: usize) -> Batch<'_> {
        self.tasks.reserve(most);
        Batch { base: self.tasks.as_mut_ptr(), length: self.tasks.len(), tasks: &mut self.tasks }
    }

    /// Pushes any task that each of an object's fields needs, so that the first comes off the stack first.
    #[inline(always)]
    pub fn push_fields(&mut self, fields: Offsets, task: impl FnMut(usize) -> Option<Task>) {
        let mut batch = self.batch(Offsets::MOST);
        fields.map(task).for_each(|task| batch.push(task));
    }

    /// Does the same for a span of slots, of which only those that hold `least` or more can need one.
    #[inline(always)]
    pub fn push_slots(&mut self, slots: Span, least: u32, mut task: impl FnMut(Slot) -> Option<Task>) {
        let mut batch = self.batch(slots.bytes() / REFERENCE_BYTES);
        layouts::slots_downward(
            slots,
            least,
            #[inline(always)]
            |slot| batch.push(task(slot)),
        );
    }

    /// Counts the copying of so many bytes against the batch, so that a few large objects are shared too.
    pub fn spend(&mut self, bytes: usize) {
        self.budget -= (bytes / CACHE_LINE) as isize;
    }

    pub fn push_elements(&mut self, elements: Span) {
        for piece in elements.pieces(REFERENCE_BYTES << 23) {
            self.push(Task((piece.bytes() / REFERENCE_BYTES) << Task::COUNT_SHIFT | piece.start.0));
        }
    }

    pub fn append(&mut self, other: &mut Stack) {
        if self.is_empty() {
            std::mem::swap(self, other);
        }
        self.tasks.append(&mut other.tasks);
    }

    /// Decodes a task. A long array is halved until a slice is left, so that thieves get large pieces.
    fn open(&mut self, task: Task) -> Bulk {
        let low = task.low();
        if task.count() == Task::JOB {
            return Bulk::Job(low);
        }
        let mut elements = Span::at(Address(low), task.count() * REFERENCE_BYTES);
        while elements.bytes() > SLICE * REFERENCE_BYTES {
            let middle = elements.start + (elements.bytes() / 2).next_multiple_of(REFERENCE_BYTES);
            self.push_elements(Span { start: middle, end: elements.end });
            elements.end = middle;
        }
        // Slices come in order, but each is read backward, which hides that from the processor.
        if self.tasks.last().is_some_and(|next| next.low() == elements.end.0) {
            (0..elements.bytes()).step_by(CACHE_LINE).for_each(|offset| prefetch(elements.end + offset));
        }
        Bulk::Elements(elements)
    }

    /// Every other task. The oldest tasks lead to the most work, so both halves get their share of those.
    fn split(&mut self) -> Stack {
        let taken = self.tasks.iter().copied().step_by(2).collect();
        let mut keep = true;
        self.tasks.retain(|_| {
            keep = !keep;
            keep
        });
        Stack { tasks: taken, budget: 0 }
    }
}

/// One worker of a trace. `SHARED` is false while no other worker is busy, and atomics can be left out.
pub trait Tracer: Send {
    fn stack(&mut self) -> &mut Stack;
    fn tables(&self) -> Tables;
    /// The object that the task at `address` will read.
    fn target(encoding: Encoding, address: Address) -> Address;
    /// Does a task. It is given the tables so that the loop can keep them in registers.
    fn visit<const SHARED: bool>(&mut self, tables: &Tables, address: Address, target: ObjRef);
    fn visit_bulk(&mut self, bulk: Bulk);
}

/// Whether `object` is likely to be in the cache because `latest` is.
#[inline(always)]
fn is_beside(object: Address, latest: Address) -> bool {
    object.0.wrapping_sub(latest.0).wrapping_add(CACHE_LINE) < 3 * CACHE_LINE
}

#[inline(never)]
fn run_batch<T: Tracer, const SHARED: bool>(tracer: &mut T) {
    let encoding = tracer.tables().encoding;
    cpu::specialised(
        tracer,
        encoding,
        #[inline(always)]
        |it, encoding| run_tasks::<T, SHARED>(it, encoding),
    );
}

#[inline(always)]
fn run_tasks<T: Tracer, const SHARED: bool>(tracer: &mut T, encoding: Encoding) {
    let tables = tracer.tables().with_encoding(encoding);
    let mut ring = [(Address(0), Address(0)); RING];
    let (mut head, mut tail, mut latest, mut stride) = (0, 0, Address(0), 0);
    tracer.stack().budget = BATCH;
    loop {
        let next;
        (next, latest) = if tracer.stack().budget > 0
            && let Some(task) = tracer.stack().tasks.pop()
        {
            if task.count() != 0 {
                let bulk = tracer.stack().open(task);
                tracer.visit_bulk(bulk);
                tracer.stack().budget -= BATCH / 32;
                continue;
            }
            tracer.stack().budget -= 1;
            let (task, target) = (Address(task.0), T::target(encoding, Address(task.0)));
            let guess = Address(latest.0.wrapping_add(stride));
            if cpu::opaque(guess) == target {
                // The processor predicts this branch, and goes on from the guess before the target is known.
                prefetch(guess + STREAM_AHEAD);
                (task, guess)
            } else if is_beside(target, latest) {
                stride = target.0.wrapping_sub(latest.0);
                prefetch(target + STREAM_AHEAD);
                (task, target)
            } else {
                [target, target + CACHE_LINE].into_iter().for_each(prefetch);
                let oldest = std::mem::replace(&mut ring[tail % RING], (task, target));
                tail += 1;
                if tail - head <= RING {
                    continue;
                }
                head += 1;
                oldest
            }
        } else if head != tail {
            head += 1;
            ring[(head - 1) % RING]
        } else {
            return;
        };
        tracer.visit::<SHARED>(&tables, next, ObjRef::at(latest));
    }
}

/// How a trace runs.
pub struct Crew<'a> {
    pub gang: &'a Gang,
    /// Asked between batches. Once it says yes it must go on saying so.
    pub interrupted: &'a (dyn Fn() -> bool + Sync),
}

impl<'a> Crew<'a> {
    pub fn in_pause(gang: &'a Gang) -> Self {
        Self { gang, interrupted: &|| false }
    }

    /// Runs the tasks on the tracers' stacks, and those that they lead to. Says whether none is left.
    pub fn trace<T: Tracer>(&self, tracers: &mut [T]) -> bool {
        let (first, others) = tracers.split_first_mut().expect("a trace has a worker");
        others.iter_mut().for_each(|other| first.stack().append(other.stack()));
        let shelves = Shelves::new(tracers.len());
        self.gang.run(tracers, |worker, tracer, call| {
            let mut busy = worker == 0;
            loop {
                if busy {
                    while !tracer.stack().is_empty() && !(self.interrupted)() {
                        if tracer.stack().tasks.len() >= WORTH_SHARING && shelves.is_anyone_idle() && call.for_help() {
                            shelves.offer(worker, tracer.stack().split());
                        }
                        if shelves.is_alone() { run_batch::<T, false>(tracer) } else { run_batch::<T, true>(tracer) }
                    }
                    shelves.rest();
                }
                let Some(mut packet) = shelves.steal(worker) else { return };
                tracer.stack().append(&mut packet);
                busy = true;
            }
        });
        tracers.iter_mut().all(|tracer| tracer.stack().is_empty())
    }
}
