//! The heap behind an interface that needs no `unsafe`.
//!
//! A [`Heap`] is shared by threads, each of which works through its own [`Thread`]. A collection moves objects, so
//! there are three ways to hold one:
//!
//! | Holder | Lasts | Costs |
//! |---|---|---|
//! | [`Object`] | Until the thread next allocates or polls, which the compiler checks | Nothing |
//! | [`Local`] | Until its [`Thread::scope`] ends | A push on a vector |
//! | [`Root`], [`Weak`] | Until dropped; any thread may use it | A lock |
//!
//! A wrong index or shape, a local that has ended, or anything from another heap causes a panic that names the
//! mistake, and leaves the heap as it was.
//!
//! ```
//! use tenure_heap::safe::{Heap, Layout};
//! use tenure_heap::{Collectors, Config, MB};
//!
//! let heap = Heap::new(Config::new(Collectors::G1, 8 * MB, 64 * MB))?;
//! let link = heap.define(Layout::Record { references: 1, words: 1 });
//! let mut thread = heap.attach();
//!
//! let list = thread.local(None);
//! for number in 0..100_000 {
//!     let head = thread.alloc(link, &[list])?;
//!     head.set_word(0, number);
//!     head.keep_in(list);
//! }
//! thread.collect();
//! let links = std::iter::successors(thread.get(list), |link| link.get(0));
//! assert_eq!(links.map(|link| link.word(0)).sum::<u64>(), 4_999_950_000);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! This module keeps the rules of [`crate::Heap::new`] by handing out nothing of the raw interface. An `Object` is of
//! the heap of the `Thread` that it borrows, and each `Shape` and `Root` names its heap, which is compared before use.

mod layout;
mod object;
mod root;
mod thread;

use std::collections::HashSet;
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::ThreadId;

use parking_lot::Mutex;

use crate::event::Snapshot;
use crate::work::without_unwinding;
use crate::{CollectorStats, Config, Event, HeapError, Mutator, RootVisitor, Runtime};
use layout::Layouts;
pub use layout::{Layout, Shape};
pub use object::Object;
pub use root::{Root, Weak};
pub use thread::{Local, Thread};

/// A garbage-collected heap. Clones share it, and its memory is released with the last clone, thread and root.
///
/// A process may have several, each with its own collectors and pauses.
#[derive(Clone)]
pub struct Heap(Arc<Shared>);

struct Shared {
    raw: Arc<crate::Heap>,
    id: HeapId,
    layouts: Layouts,
    /// The system's threads that are attached and not blocking.
    running: Mutex<HashSet<ThreadId>>,
}

/// Never used again, unlike a heap's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct HeapId(u64);

impl HeapId {
    fn next() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self(MADE.fetch_add(1, Relaxed))
    }
}

impl Heap {
    /// Reserves a heap.
    ///
    /// # Errors
    /// If a setting is out of range, or the system refuses the memory.
    pub fn new(config: Config) -> Result<Self, HeapError> {
        Self::with_listener(config, |_| ())
    }

    /// Reserves a heap that tells `listener` of each pause and concurrent phase.
    ///
    /// The listener may run on any thread, while the others are stopped. So it must not use this heap, or take a lock
    /// that an attached thread can hold at a safepoint. If it panics, the process ends.
    ///
    /// # Errors
    /// As for [`Heap::new`].
    pub fn with_listener(
        config: Config,
        listener: impl Fn(&Event<'_>) + Send + Sync + 'static,
    ) -> Result<Self, HeapError> {
        // SAFETY: only this module sees the raw heap, and each of its uses says how it keeps the rules.
        let raw = unsafe { crate::Heap::new(config, Arc::new(Embedder(listener))) }?;
        Ok(Self(Arc::new(Shared { raw, id: HeapId::next(), layouts: Layouts::new(), running: Mutex::default() })))
    }

    /// Adds a kind of object. Each call gives a new shape, so shapes can serve as a language's types.
    ///
    /// # Panics
    /// If the heap has four million shapes already. They are never unloaded.
    pub fn define(&self, layout: Layout) -> Shape {
        Shape { id: self.0.layouts.define(&self.0.raw, layout), heap: self.0.id }
    }

    /// Lets this thread use the heap, until the result is dropped.
    ///
    /// # Panics
    /// If this thread is attached already, and not within [`Thread::blocking`]: a pause would wait for it for ever.
    pub fn attach(&self) -> Thread {
        assert!(self.start_running(), "this thread is already attached to the heap");
        Thread::attach(self.clone())
    }

    /// False if this thread was running already.
    fn start_running(&self) -> bool {
        self.0.running.lock().insert(std::thread::current().id())
    }

    fn stop_running(&self) {
        self.0.running.lock().remove(&std::thread::current().id());
    }

    /// The present sizes of eden, the survivor space and the old generation.
    pub fn snapshot(&self) -> Snapshot {
        self.0.raw.snapshot()
    }

    /// The counts and times of the young and the old collector.
    pub fn collectors(&self) -> [CollectorStats; 2] {
        self.0.raw.collectors()
    }
}

impl fmt::Debug for Heap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Heap").field(&self.0.id.0).field(&self.0.raw.config().collectors).finish()
    }
}

struct Embedder<L>(L);

impl<L: Fn(&Event<'_>) + Send + Sync> Runtime for Embedder<L> {
    fn visit_mutator_roots(&self, mutator: NonNull<Mutator>, visitor: &mut dyn RootVisitor) {
        // SAFETY: only `Thread::attach` makes this heap's mutators, and the heap calls this in a pause.
        unsafe { thread::visit_locals(mutator, visitor) }
    }

    fn event(&self, event: &Event<'_>) {
        without_unwinding(|| self.0(event));
    }
}
