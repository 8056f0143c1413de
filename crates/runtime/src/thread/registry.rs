//! Attaching native threads, and the list of Java threads that are alive.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use tenure_heap::Mutator;

use super::lock_stack::LockStack;
use super::{CURRENT, Gate, Global, Handle, Peer, Thread, stack};
use crate::vm;

#[derive(Clone, Copy, Default)]
pub struct ThreadCounts {
    pub started: u64,
    pub live: usize,
    pub daemons: usize,
    pub peak: usize,
}

/// The threads that have started and not yet ended. Each has a number, which is never zero and never reused.
#[derive(Default)]
pub struct Threads {
    live: RwLock<Live>,
    ended: Gate,
    allocated_by_ended: AtomicU64,
}

#[derive(Default)]
struct Live {
    threads: FxHashMap<u64, (Arc<Peer>, Global)>,
    counts: ThreadCounts,
}

impl Threads {
    /// Returns the thread's number.
    pub fn add(&self, peer: Arc<Peer>, java_thread: Global) -> u64 {
        let Live { threads, counts } = &mut *self.live.write();
        counts.started += 1;
        counts.live += 1;
        counts.daemons += usize::from(peer.is_daemon);
        counts.peak = counts.peak.max(counts.live);
        threads.insert(counts.started, (peer, java_thread));
        counts.started
    }

    pub fn remove(&self, number: u64) {
        let mut live = self.live.write();
        if let Some((peer, _)) = live.threads.remove(&number) {
            live.counts.live -= 1;
            live.counts.daemons -= usize::from(peer.is_daemon);
        }
        drop(live);
        self.ended.notify();
    }

    pub fn peer(&self, number: u64) -> Option<Arc<Peer>> {
        self.live.read().threads.get(&number).map(|(peer, _)| Arc::clone(peer))
    }

    /// Local handles for the `java.lang.Thread`s, oldest first.
    pub fn all(&self, thread: &Thread) -> Vec<Handle> {
        let live = self.live.read();
        let mut all: Vec<_> = live.threads.iter().collect();
        all.sort_unstable_by_key(|&(number, _)| number);
        all.into_iter().map(|(_, (_, object))| thread.handle(thread.get(object.handle()))).collect()
    }

    pub fn counts(&self) -> ThreadCounts {
        self.live.read().counts
    }

    /// The bytes that the threads which have detached allocated in the heap.
    pub fn allocated_by_ended(&self) -> u64 {
        self.allocated_by_ended.load(Ordering::Relaxed)
    }

    pub fn reset_peak(&self) {
        let counts = &mut self.live.write().counts;
        counts.peak = counts.live;
    }

    /// Blocks until no thread is left that is not a daemon, but for the caller.
    pub fn await_others(&self, thread: &mut Thread) {
        let own = usize::from(!thread.peer.is_daemon);
        self.ended.wait(thread, || {
            let counts = self.counts();
            counts.live - counts.daemons <= own
        });
    }
}

impl Thread {
    /// Makes the calling thread one that can run Java, in the VM. `None` if memory ran out.
    pub fn attach(peer: Arc<Peer>, stack_size: usize) -> Option<&'static mut Thread> {
        let thread = Box::leak(Box::new(Thread {
            mutator: Mutator::new(Arc::clone(&vm().heap)),
            stack_limit: stack::limit(stack_size),
            exception: Cell::new(None),
            object: Cell::new(None),
            carrier: Cell::new(None),
            scoped_value_cache: Cell::new(None),
            boundary: None,
            ticket: None,
            native_argument_count: 0,
            jni_frames: Vec::new(),
            lock_stack: LockStack::new(),
            engine: [0; _],
            jni_functions: vm().library.jni_functions(),
            quick_exits: None,
            locals: Default::default(),
            blocker: Cell::new(None),
            deriving: Vec::new(),
            hash_seed: Cell::new(0),
            peer,
        }));
        if !vm().engine.attach(thread, stack_size) {
            // SAFETY: the box was leaked above, and nothing else has seen it.
            drop(unsafe { Box::from_raw(thread) });
            return None;
        }
        thread.peer.bind_to_current_thread();
        // SAFETY: `detach` takes the word back before the thread is freed.
        let poll = unsafe { &*std::ptr::from_ref(thread.mutator.poll_word()) };
        *thread.peer.poll.lock() = Some(poll);
        // SAFETY: the thread stays in its box until `detach`.
        unsafe { thread.mutator.attach() };
        thread.quick_exits = thread.mutator.allow_quick_exits();
        CURRENT.set(thread);
        Some(thread)
    }

    /// Undoes [`Thread::attach`] for the calling thread, which is in the VM and has no Java frames.
    pub fn detach(&'static mut self) {
        self.scope(|thread| {
            // JNI lets a thread leave without exiting the monitors that it entered.
            for object in thread.lock_stack.objects().rev().collect::<Vec<_>>() {
                let object = thread.handle(thread.borrow(object));
                let _always_held = thread.unlock(object);
            }
        });
        self.peer.poll.lock().take();
        vm().threads.allocated_by_ended.fetch_add(self.mutator.allocated_bytes(), Ordering::Relaxed);
        self.mutator.detach();
        vm().engine.detach(self);
        CURRENT.set(std::ptr::null_mut());
        // SAFETY: `attach` leaked the box, and this was the only reference.
        drop(unsafe { Box::from_raw(self) });
    }

    /// Starts a native thread with room for `stack_size` bytes of Java frames. `body` is to attach it.
    pub fn spawn(
        name: &str,
        stack_size: usize,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<std::thread::JoinHandle<()>> {
        let builder = std::thread::Builder::new().name(name.replace('\0', " "));
        builder.stack_size(stack_size.saturating_add(stack::RESERVE + stack::SLACK)).spawn(body)
    }
}
