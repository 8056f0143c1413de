//! The compiler's threads, and what waits for them.

use std::collections::VecDeque;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use tenure_engine::form::Body;
use tenure_heap::ShapeId;
use tenure_runtime::{Gate, Peer, Thread, vm};

use super::{Request, Tier, Tiers};

const STACK_BYTES: usize = 2 << 20;

/// Another thread is started for each so many requests that wait.
const BACKLOG_PER_THREAD: usize = 16;

#[derive(Default)]
pub(super) struct Queue {
    waiting: Mutex<Waiting>,
    filled: Gate,
}

#[derive(Default)]
struct Waiting {
    /// Loops, repairs and quick compilations, which gain the most for their cost; and then the rest.
    requests: [VecDeque<Request>; 2],
    threads: usize,
}

impl Waiting {
    fn len(&self) -> usize {
        self.requests.iter().map(VecDeque::len).sum()
    }
}

impl Queue {
    /// The method has become hot once more while it waits to be optimised, so it goes ahead of those that have not.
    pub fn promote(&self, body: &Body) {
        let patient = &mut self.waiting.lock().requests[1];
        let place = patient.iter().position(|request| std::ptr::eq(request.body, body));
        if let Some(request) = place.and_then(|place| patient.remove(place)) {
            patient.push_front(request);
        }
    }

    pub fn forget(&self, dead: &FxHashSet<ShapeId>) {
        for requests in &mut self.waiting.lock().requests {
            requests.retain(|request| !dead.contains(&request.body.method.class().id));
        }
    }
}

fn most_threads() -> usize {
    let flags = &vm().options.flags;
    match flags.ci_compiler_count {
        0 => (flags.active_processor_count / 2).clamp(1, 4) as usize,
        count => count as usize,
    }
}

impl Tiers {
    /// A request `is_repair` if the code that it replaces keeps deoptimising.
    pub(super) fn enqueue(&'static self, request: Request, is_repair: bool) {
        let mut waiting = self.queue.waiting.lock();
        let can_wait = request.tier == Tier::Optimized && request.entry.is_none() && !is_repair;
        waiting.requests[usize::from(can_wait)].push_back(request);
        let is_behind = waiting.len() > waiting.threads * BACKLOG_PER_THREAD;
        // If no thread can be started, the program goes on in the code that it has.
        if is_behind && waiting.threads < most_threads() {
            waiting.threads += usize::from(Thread::spawn("Compiler", STACK_BYTES, || self.serve()).is_ok());
        }
        drop(waiting);
        self.queue.filled.notify();
    }

    fn serve(&'static self) {
        let Some(thread) = Thread::attach(Peer::new(true), STACK_BYTES) else { return };
        loop {
            // The request's class is pinned before the next safepoint.
            let next = self.queue.waiting.lock().requests.iter_mut().find_map(VecDeque::pop_front);
            match next {
                Some(request) => self.compile(thread, request),
                None => self.queue.filled.wait(thread, || self.queue.waiting.lock().len() > 0),
            }
        }
    }
}
