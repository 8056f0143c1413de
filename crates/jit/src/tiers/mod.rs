//! Decides what to compile, and when.
//!
//! A method is interpreted, then compiled quickly with its profile still kept, then optimised. A guard that fails costs
//! one deoptimisation and leaves the code in use; only when the failures have cost about as much as compiling would is
//! the method compiled again. Its allowance doubles each time, so it settles down.

mod compile;
mod queue;
mod recall;
mod registry;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use parking_lot::Mutex;
use tenure_engine::Compiler;
use tenure_engine::compiled::{Code, Position, cache};
use tenure_engine::continuation::switches_stacks;
use tenure_engine::form::Body;
use tenure_engine::interpreter::LOOP_PERIOD;
use tenure_options::{Mode, Options};
use tenure_runtime::{Class, Method, Thread, vm};

use self::queue::Queue;
use self::recall::Recall;
use self::registry::Registry;
use crate::build::plan::{self, Plan};
use crate::world::Shared;
use crate::{Backend, Job};

/// Calls before the quick tier, and then before the optimising one.
const WARM_CALLS: f64 = 150.0;
const HOT_CALLS: f64 = 4000.0;

/// How many trips round a loop count as one call.
const TRIPS_PER_CALL: u32 = 12;

/// How many trips one call makes before its loop is compiled to be entered.
const HOT_TRIPS: f64 = 12_000.0;

/// A method whose loops have been entered so often is optimised whole. Quick code asks twice for each entry.
const LOOP_ENTRIES: u32 = 5;

/// How many deoptimisations cost about as much as one compilation, quick or optimising.
const QUICK_TRAPS: f64 = 12.0;
const OPTIMIZED_TRAPS: f64 = 60.0;

/// Deep inlining recurses, so a thread with less stack than this leaves compiling to the background.
const COMPILING_STACK_BYTES: usize = 256 << 10;

const RECALLING_STACK_BYTES: usize = 32 << 10;

/// After so many recompilations a method's code makes no more guesses.
const MOST_GUESSES: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Quick,
    Optimized,
}

/// What the compiler keeps about a method.
#[derive(Default)]
pub struct Record {
    plan: OnceLock<Plan>,
    optimized_size: AtomicUsize,
    is_profile_restored: AtomicBool,
    is_profile_saved: AtomicBool,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// What calls go to.
    code: Option<&'static Code>,
    /// The code that takes over at each loop.
    loops: Vec<(u32, &'static Code)>,
    /// The highest tier that it has had.
    tier: Option<Tier>,
    /// Whether a request is waiting or being compiled, for calls and for a loop.
    is_requested: [bool; 2],
    /// The lowest tier at which it could not be compiled.
    refused: Option<Tier>,
    recompilations: u32,
    /// How often a frame has been told of code for its loop.
    loop_entries: u32,
    /// Trips round its loops since the countdown last showed a call, and the countdown then.
    streak: (u32, i32),
    recall: Recall,
}

impl Record {
    pub fn of(body: &'static Body) -> &'static Record {
        let attachment = body.attachment.get_or_init(|| Box::new(Record::default()));
        attachment.downcast_ref().expect("only the compiler attaches anything")
    }

    pub fn plan(&self, body: &Body) -> &Plan {
        self.plan.get_or_init(|| Plan::new(body))
    }

    /// Only the first call does anything.
    pub fn restore_profile(&self, body: &Body) {
        if !self.is_profile_restored.swap(true, Relaxed) {
            crate::saved::restore_profile(body);
        }
    }

    /// True only at the first call.
    pub fn profile_is_unsaved(&self) -> bool {
        !self.is_profile_saved.swap(true, Relaxed)
    }

    /// The bytes of its latest optimised code, or zero.
    pub fn optimized_size(&self) -> usize {
        self.optimized_size.load(Relaxed)
    }
}

#[derive(Clone, Copy)]
struct Request {
    body: &'static Body,
    entry: Option<u32>,
    tier: Tier,
}

pub struct Tiers {
    backend: Box<dyn Backend>,
    lowest: Tier,
    highest: Tier,
    /// Multiplies each threshold.
    scale: f64,
    /// Whether a thread compiles what it asks for itself.
    is_synchronous: bool,
    /// Whether code is saved and recalled, given a history.
    saves: bool,
    shared: Shared,
    queue: Queue,
    registry: Mutex<Registry>,
    compilations: AtomicU64,
    nanoseconds: AtomicU64,
}

impl Tiers {
    /// `None` if nothing is to be compiled.
    pub fn new(options: &Options, backend: Box<dyn Backend>) -> Option<Tiers> {
        let flags = &options.flags;
        let is_wanted = options.mode != Mode::Interpreted;
        let highest = if flags.tiered_stop_at_level < 4 { Tier::Quick } else { Tier::Optimized };
        (is_wanted && cache::reserve(flags.reserved_code_cache_size as usize)).then(|| Tiers {
            backend,
            lowest: if flags.tiered_compilation { Tier::Quick } else { highest },
            highest,
            scale: flags.compile_threshold_scaling,
            is_synchronous: !flags.background_compilation,
            saves: recall::is_wanted(options),
            shared: Shared::default(),
            queue: Queue::default(),
            registry: Mutex::default(),
            compilations: AtomicU64::new(0),
            nanoseconds: AtomicU64::new(0),
        })
    }

    fn scaled(&self, threshold: f64) -> i32 {
        (threshold * self.scale) as i32
    }

    fn job(&self, Request { body, entry, tier }: Request) -> Job {
        let (flags, optimizes) = (&vm().options.flags, tier == Tier::Optimized);
        let progress = Record::of(body).progress.lock();
        Job {
            body,
            entry,
            profiles: tier < self.highest && progress.refused.is_none(),
            optimizes,
            speculates: optimizes && progress.recompilations < MOST_GUESSES,
            inlines: flags.inline,
            removes_allocations: optimizes && flags.do_escape_analysis && flags.eliminate_allocations,
        }
    }

    /// Notes that a compilation is wanted, unless it is under way or hopeless.
    fn claim(&self, progress: &mut Progress, request: Request) -> Option<Request> {
        let tier = [request.tier, Tier::Quick]
            .into_iter()
            .find(|&tier| progress.refused.is_none_or(|refused| tier < refused))?;
        let is_requested = std::mem::replace(&mut progress.is_requested[usize::from(request.entry.is_some())], true);
        (!is_requested).then_some(Request { tier, ..request })
    }

    /// It may reach a safepoint.
    fn submit(&'static self, thread: &mut Thread, request: Option<Request>) {
        match request {
            Some(request) if self.is_synchronous && has_room(thread, COMPILING_STACK_BYTES) => {
                self.compile(thread, request)
            }
            Some(request) => self.enqueue(request, false),
            None => {}
        }
    }
}

fn has_room(thread: &Thread, bytes: usize) -> bool {
    std::ptr::from_ref(&bytes).addr() > thread.stack_limit + bytes
}

impl Compiler for Tiers {
    fn first_countdown(&self, method: &Method) -> i32 {
        match self.lowest {
            _ if vm().options.mode == Mode::Compiled || self.has_saved_code(method) => 0,
            Tier::Quick => self.scaled(WARM_CALLS),
            Tier::Optimized => self.scaled(HOT_CALLS),
        }
    }

    fn method_is_hot(&'static self, thread: &mut Thread, body: &'static Body) {
        // Whatever is installed next sets it again.
        body.countdown.store(self.scaled(HOT_CALLS).max(100), Relaxed);
        if has_room(thread, RECALLING_STACK_BYTES) && self.recall_method(thread, body) {
            return;
        }
        let mut progress = Record::of(body).progress.lock();
        let tier = match (progress.code, progress.tier) {
            _ if switches_stacks(body.method) => return body.countdown.store(i32::MAX, Relaxed),
            (Some(_), Some(tier)) if tier == self.highest => return body.countdown.store(i32::MAX, Relaxed),
            (Some(_), _) => self.highest,
            (None, _) if plan::is_trivial(body) => self.highest,
            (None, tier) => tier.unwrap_or(self.lowest),
        };
        let request = self.claim(&mut progress, Request { body, entry: None, tier });
        drop(progress);
        if request.is_none() {
            self.queue.promote(body);
        }
        self.submit(thread, request);
    }

    fn loop_is_hot(&'static self, thread: &mut Thread, body: &'static Body, index: u32) -> Option<usize> {
        let record = Record::of(body);
        let entry = || record.progress.lock().loops.iter().find(|it| it.0 == index).map(|it| it.1.start);
        if entry().is_none() && vm().options.flags.use_on_stack_replacement && has_room(thread, RECALLING_STACK_BYTES) {
            self.recall_loop(thread, body, index);
        }
        if entry().is_some() {
            // A frame that comes here has paid for the trips before, which the method's own code would spare it.
            let mut progress = record.progress.lock();
            progress.loop_entries = progress.loop_entries.saturating_add(1);
            let is_due = progress.loop_entries == LOOP_ENTRIES && progress.tier != Some(self.highest);
            let request =
                is_due.then(|| self.claim(&mut progress, Request { body, entry: None, tier: self.highest })).flatten();
            progress.loop_entries -= u32::from(is_due && request.is_none());
            drop(progress);
            self.submit(thread, request);
            return entry();
        }
        let before = body.countdown.load(Relaxed);
        body.countdown.store(before.saturating_sub((LOOP_PERIOD / TRIPS_PER_CALL) as i32), Relaxed);
        if body.countdown.load(Relaxed) < 0 {
            self.method_is_hot(thread, body);
        }
        let mut progress = record.progress.lock();
        let trips = if progress.streak.1 == before { progress.streak.0 + LOOP_PERIOD } else { 0 };
        let is_due = trips as i32 >= self.scaled(HOT_TRIPS) && vm().options.flags.use_on_stack_replacement;
        progress.streak = (if is_due { 0 } else { trips }, body.countdown.load(Relaxed));
        let request =
            is_due.then(|| self.claim(&mut progress, Request { body, entry: Some(index), tier: self.highest }))?;
        drop(progress);
        self.submit(thread, request);
        entry()
    }

    fn trapped(&'static self, code: &'static Code, position: Position) {
        let traps = code.traps.fetch_add(1, Relaxed) + 1;
        let mut progress = Record::of(code.body).progress.lock();
        let entry = progress.loops.iter().find(|it| std::ptr::eq(it.1, code)).map(|it| it.0);
        let tier = match progress.tier {
            _ if entry.is_some() => self.highest,
            Some(tier) if progress.code.is_some_and(|current| std::ptr::eq(current, code)) => tier,
            _ => return,
        };
        let allowance = self.scaled(if tier == Tier::Quick { QUICK_TRAPS } else { OPTIMIZED_TRAPS }).max(1);
        if u64::from(traps) < (allowance as u64) << progress.recompilations.saturating_sub(3).min(30) {
            return;
        }
        let Some(request) = self.claim(&mut progress, Request { body: code.body, entry, tier }) else { return };
        progress.recompilations += u32::from(tier == self.highest);
        self.report_traps(code, position);
        if self.is_synchronous {
            // No safepoint is allowed here, so the next call does the compiling.
            progress.is_requested[usize::from(entry.is_some())] = false;
            progress.withdraw(code, 0);
        } else {
            drop(progress);
            self.enqueue(request, true);
        }
    }

    fn class_loaded(&self, thread: &mut Thread, class: &'static Class) {
        self.shared.class_loaded(class);
        self.invalidate_for(thread, class);
    }

    fn classes_unloaded(&self, classes: &[&'static Class]) {
        let dead = classes.iter().map(|class| class.id).collect();
        self.shared.classes_unloaded(&dead);
        self.queue.forget(&dead);
        self.registry.lock().forget(&dead);
    }

    fn redundant_roots(&self, thread: &Thread) -> Vec<tenure_heap::RootSlot> {
        self.shared.redundant_roots(thread)
    }

    fn compilation_millis(&self) -> u64 {
        self.nanoseconds.load(Relaxed) / 1_000_000
    }
}
