//! A gang of worker threads, which a job calls on only once it has work to share.
//!
//! The thread that runs a job is its first worker. Helpers that have not turned up by the time it finishes are not
//! waited for, so a busy machine does not lengthen a pause.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::os;

/// How long a job runs alone before it is worth waking helpers.
const PATIENCE: Duration = Duration::from_micros(150);

#[derive(Default)]
struct Board {
    job: Option<&'static (dyn Fn(usize) + Sync)>,
    /// The worker numbers that helpers have yet to take.
    vacancies: std::ops::Range<usize>,
    working: usize,
    closed: bool,
}

#[derive(Default)]
struct Shared {
    board: Mutex<Board>,
    posted: Condvar,
    finished: Condvar,
}

pub struct Gang {
    shared: Arc<Shared>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    name: &'static str,
    size: usize,
    patience: Duration,
}

/// A job's means of calling for help.
pub struct Call<'a> {
    gang: &'a Gang,
    workers: usize,
    start: Instant,
    made: AtomicBool,
}

impl Call<'_> {
    /// Wakes the helpers if the job has run long enough, and says whether they have been woken.
    pub fn for_help(&self) -> bool {
        if !self.made.load(Relaxed) && self.workers > 1 && self.start.elapsed() >= self.gang.patience {
            self.made.store(true, Relaxed);
            self.gang.hire(self.workers - 1);
            self.gang.shared.board.lock().vacancies = 1..self.workers;
            self.gang.shared.posted.notify_all();
        }
        self.made.load(Relaxed)
    }
}

impl Gang {
    /// A gang of `size` workers, the caller included. Unless `patient`, a job shares its work from the start.
    pub fn new(name: &'static str, size: usize, patient: bool) -> Self {
        let patience = if patient { PATIENCE } else { Duration::ZERO };
        Self { shared: Arc::default(), threads: Mutex::default(), name, size: size.max(1), patience }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    fn hire(&self, helpers: usize) {
        let mut threads = self.threads.lock();
        while threads.len() < helpers {
            let shared = Arc::clone(&self.shared);
            let builder = std::thread::Builder::new().name(format!("{}#{}", self.name, threads.len()));
            // If the system refuses a thread, the others do its share.
            let Ok(thread) = builder.spawn(move || shared.help()) else { return };
            threads.push(thread);
        }
        threads.iter().for_each(os::steer_away);
    }

    /// Runs `job` with the first of `states`, and on a helper with each of the others once it calls for help.
    /// One thread at a time may run jobs.
    pub fn run<S: Send>(&self, states: &mut [S], job: impl Fn(usize, &mut S, &Call<'_>) + Sync) {
        let call = Call { gang: self, workers: states.len(), start: Instant::now(), made: AtomicBool::new(false) };
        if let [only] = states {
            return job(0, only, &call);
        }
        let states: Vec<_> = states.iter_mut().map(Mutex::new).collect();
        let work = |worker: usize| {
            // The others would wait for a failed worker for ever, and with the heap half collected.
            if catch_unwind(AssertUnwindSafe(|| job(worker, &mut states[worker].lock(), &call))).is_err() {
                std::process::abort();
            }
        };
        // SAFETY: only the lifetime changes. Helpers use `work` only while they count as working, `work` does not
        // unwind, and this function withdraws it and waits for them before it returns.
        let posted = unsafe { std::mem::transmute::<&(dyn Fn(usize) + Sync), &'static (dyn Fn(usize) + Sync)>(&work) };
        self.shared.board.lock().job = Some(posted);
        work(0);
        let mut board = self.shared.board.lock();
        (board.job, board.vacancies) = (None, 0..0);
        self.shared.finished.wait_while(&mut board, |board| board.working > 0);
    }

    /// Calls `each` for every number below `count`. They are claimed in order.
    pub fn for_each<S: Send>(&self, states: &mut [S], count: usize, each: impl Fn(&mut S, usize) + Sync) {
        let next = AtomicUsize::new(0);
        self.run(states, |worker, state, call| {
            for index in std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&index| index < count) {
                if worker == 0 && index + 1 < count {
                    call.for_help();
                }
                each(state, index);
            }
        });
    }
}

impl Shared {
    fn help(&self) {
        let mut board = self.board.lock();
        while !board.closed {
            if let (Some(job), Some(worker)) = (board.job, board.vacancies.next()) {
                board.working += 1;
                parking_lot::MutexGuard::unlocked(&mut board, || {
                    os::roam();
                    job(worker);
                });
                board.working -= 1;
                self.finished.notify_one();
            } else {
                self.posted.wait(&mut board);
            }
        }
    }
}

impl Drop for Gang {
    fn drop(&mut self) {
        self.shared.board.lock().closed = true;
        self.shared.posted.notify_all();
        self.threads.get_mut().drain(..).for_each(|thread| drop(thread.join()));
    }
}
