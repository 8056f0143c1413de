//! Getting the heap its pages: of the size that is cheaper at present, and on a thread of their own ahead of a pause.
//!
//! Faulting memory in costs from a half to twenty times as much as copying objects into it, the most under a
//! hypervisor that has to supply the pages first.

use std::sync::mpsc::{self, Sender, TryRecvError};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::os::{self, HUGE_PAGE, PAGE};
use crate::policy::paging::{FaultCosts, Pages};
use crate::space::Block;
use crate::{Address, MB, Span};

/// The small pages whose faults are timed together.
const PROBE_PAGES: usize = 16;
/// The most probes in one block. The rest of a huge array may never be touched.
const MOST_PROBES: usize = 8;
/// A heap that has taken no new pages for this long asks for huge ones, so that the kernel merges those it has.
const SETTLED: Duration = Duration::from_secs(5);

/// Times a few faults, and advises the kernel accordingly.
struct Adviser {
    heap: Span,
    state: Mutex<Advice>,
}

struct Advice {
    costs: FaultCosts,
    given: Pages,
    last_demand: Instant,
}

impl Adviser {
    fn advise(&self, state: &mut Advice, pages: Pages) {
        if std::mem::replace(&mut state.given, pages) != pages {
            os::prefer_huge_pages(self.heap, pages == Pages::Huge);
        }
    }

    /// `fresh` is about to be touched. Times a fault at the start of each of its first megabytes, so that a huge page
    /// is seldom taken without being timed.
    fn probe(&self, fresh: Span) {
        let starts = (fresh.start.align_up(MB).0..fresh.end.0).step_by(MB).map(Address);
        for start in starts.take(MOST_PROBES) {
            // If another thread is at it, its measurement will do.
            let Some(state) = &mut self.state.try_lock() else { return };
            state.last_demand = Instant::now();
            state.costs.add_demand(MB);
            let choice = state.costs.choice();
            self.advise(state, choice);
            let (faults, before) = (os::thread_faults(), os::thread_time());
            os::populate(Span::at(start, PROBE_PAGES * PAGE));
            let took = os::thread_time() - before;
            match (os::thread_faults() - faults, choice) {
                (1, Pages::Huge) => state.costs.add_faults(Pages::Huge, HUGE_PAGE, took),
                (PROBE_PAGES, Pages::Small) => state.costs.add_faults(Pages::Small, PROBE_PAGES * PAGE, took),
                _ => {}
            }
            let cheaper = state.costs.cheaper();
            self.advise(state, cheaper);
        }
    }
}

pub struct Pager {
    /// Present if the heap may have huge pages.
    adviser: Option<Arc<Adviser>>,
    /// It starts with the first request. If the system refuses it, pauses take their own faults.
    thread: OnceLock<Option<(Sender<Span>, JoinHandle<()>)>>,
}

impl Pager {
    /// A heap that `is_pretouched` takes all its pages at once, so there is nothing to choose.
    pub fn new(heap: Span, may_be_huge: bool, is_pretouched: bool) -> Self {
        if may_be_huge {
            os::prefer_huge_pages(heap, is_pretouched);
        }
        let state = Advice { costs: FaultCosts::default(), given: Pages::Small, last_demand: Instant::now() };
        let adviser = (may_be_huge && !is_pretouched).then(|| Arc::new(Adviser { heap, state: Mutex::new(state) }));
        Self { adviser, thread: OnceLock::new() }
    }

    /// Called by a thread that has been handed `block`, before it writes to it.
    pub fn expect(&self, block: &Block) {
        self.adviser.iter().filter(|_| block.zeroed).for_each(|adviser| adviser.probe(block.span));
    }

    /// The same in a pause, for memory that has no pages yet and is about to be filled.
    pub fn expect_copies(&self, fresh: Span) {
        self.adviser.iter().for_each(|adviser| adviser.probe(fresh));
        os::populate_at_once(fresh);
    }

    /// Called now and then, for the sake of a program that runs long.
    pub fn review(&self) {
        if let Some(adviser) = &self.adviser
            && let Some(state) = &mut adviser.state.try_lock().filter(|state| state.last_demand.elapsed() > SETTLED)
        {
            adviser.advise(state, Pages::Huge);
        }
    }

    /// Has the pages of `span` faulted in soon.
    pub fn request(&self, span: Span) {
        if let Some((requests, thread)) = self.thread.get_or_init(|| start(self.adviser.clone())) {
            os::steer_away(thread);
            _ = requests.send(span);
        }
    }
}

fn start(adviser: Option<Arc<Adviser>>) -> Option<(Sender<Span>, JoinHandle<()>)> {
    let (sender, requests) = mpsc::channel::<Span>();
    let populate = move |piece: Span| {
        adviser.iter().for_each(|adviser| adviser.probe(piece));
        os::populate(piece);
    };
    let serve = move || {
        let mut pieces = Vec::new();
        loop {
            let request =
                if pieces.is_empty() { requests.recv().map_err(TryRecvError::from) } else { requests.try_recv() };
            match request {
                Ok(span) => pieces.extend(span.pieces(HUGE_PAGE)),
                // The latest first: if a pause catches up, the two work toward each other and not on the same page.
                Err(TryRecvError::Empty) => pieces.pop().into_iter().for_each(&populate),
                Err(TryRecvError::Disconnected) => return,
            }
        }
    };
    Some((sender, std::thread::Builder::new().name("GC Pager".into()).spawn(serve).ok()?))
}

impl Drop for Pager {
    fn drop(&mut self) {
        if let Some((requests, thread)) = self.thread.take().flatten() {
            drop(requests);
            drop(thread.join());
        }
    }
}
