//! Concurrent cycles, which CMS and G1 share: marking from a snapshot while the program runs.
//!
//! 1. In a pause, a plan calls [`Cycle::start`]: the roots are queued, and the mutators' barriers start remembering
//!    each reference that they overwrite. Whatever is allocated or promoted from now on counts as live.
//! 2. The background thread scans the young objects as roots. They must not move meanwhile, so a young collection
//!    that comes first finishes this step itself.
//! 3. It marks the old generation, and then what the mutators have remembered.
//! 4. The remark pause marks the last of that, settles references and unloads shapes.
//! 5. The plan reclaims, a step at a time: CMS sweeps, and G1 builds remembered sets.
//! 6. The bitmap is cleared.
//!
//! The background thread takes part in safepoints like a mutator, so a pause always finds it between two steps. A
//! full collection abandons the cycle at any of them.

use std::io;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::event::{Kind, Phase};
use crate::heap::Core;
use crate::mark::{self, Backlog, Marker};
use crate::pause::{Participant, Record, Stopwatch};
use crate::plan::Concurrent;
use crate::references::SoftPolicy;
use crate::work::gang::Gang;
use crate::work::safepoint::STOP;
use crate::work::trace::Crew;
use crate::work::without_unwinding;
use crate::{Cause, Config, Event, KB, MB, Span, World, os};

/// The young bytes that one step scans, and the heap bytes whose marks one step clears.
const SCAN_STEP: usize = 32 * KB;
const RESET_STEP: usize = 16 * MB;

#[derive(Default)]
struct Status {
    /// The id of the cycle in progress.
    current: Option<u64>,
    has_marked: bool,
    is_closed: bool,
}

struct Marking {
    backlog: Backlog,
    young: Vec<Span>,
    soft: SoftPolicy,
}

impl Marking {
    /// Lends the backlog to a team of markers.
    fn with_team<R>(
        &mut self,
        core: &Core,
        size: usize,
        body: impl FnOnce(&mut [Marker<'_>], &mut Vec<Span>) -> R,
    ) -> R {
        let mut markers = Marker::team(core, size, self.soft);
        std::mem::swap(&mut markers[0].backlog, &mut self.backlog);
        let result = body(&mut markers, &mut self.young);
        std::mem::swap(&mut markers[0].backlog, &mut self.backlog);
        markers.iter_mut().for_each(|marker| self.backlog.append(&mut marker.backlog));
        result
    }
}

pub struct Cycle {
    status: Mutex<Status>,
    changed: Condvar,
    /// Present until the remark pause. Held by the background thread during a step, or by a pause.
    marking: Mutex<Option<Marking>>,
    /// The two ends of the queue of what mutators have remembered. Adding to it takes no lock.
    inbox: Sender<Vec<u32>>,
    handed: Mutex<Receiver<Vec<u32>>>,
    gang: Gang,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Cycle {
    pub fn new(config: &Config) -> Self {
        let gang = Gang::new("GC Marker", config.concurrent_threads, true);
        let (inbox, handed) = mpsc::channel();
        Self {
            status: Mutex::default(),
            changed: Condvar::new(),
            marking: Mutex::new(None),
            inbox,
            handed: Mutex::new(handed),
            thread: Mutex::default(),
            gang,
        }
    }

    pub fn current(&self) -> Option<u64> {
        self.status.lock().current
    }

    /// Whether the mutators' barriers are on.
    pub fn is_marking(&self) -> bool {
        let status = self.status.lock();
        status.current.is_some() && !status.has_marked
    }

    /// Whether a cycle is past its remark pause, so that the markable objects that are unmarked are dead.
    pub fn has_marked(&self) -> bool {
        self.status.lock().has_marked
    }

    pub fn hand_over(&self, remembered: &mut Vec<u32>) {
        if !remembered.is_empty() {
            let batch = std::mem::replace(remembered, Vec::with_capacity(remembered.capacity()));
            self.inbox.send(batch).expect("the cycle holds both ends");
        }
    }

    pub fn await_end(&self, id: Option<u64>) {
        self.changed.wait_while(&mut self.status.lock(), |status| id.is_some() && status.current == id);
    }

    pub fn shut_down(&self) {
        self.update(|status| status.is_closed = true);
        // The background thread itself may let go of the heap's last handle, from a hook of the runtime.
        let other = self.thread.lock().take().filter(|it| it.thread().id() != std::thread::current().id());
        drop(other.map(JoinHandle::join));
    }

    pub fn start_thread(core: &Arc<Core>) -> io::Result<()> {
        let (builder, shared) = (std::thread::Builder::new().name("GC Main Marker".into()), Arc::clone(core));
        *core.cycle.thread.lock() = Some(builder.spawn(move || without_unwinding(|| run_in_background(&shared)))?);
        Ok(())
    }

    /// Called as a pause ends, by the thread that ran it, which goes back to the program.
    pub fn make_way(&self) {
        if self.current().is_some() {
            self.thread
                .lock()
                .iter()
                .filter(|it| it.thread().id() != std::thread::current().id())
                .for_each(os::steer_away);
        }
    }

    fn update(&self, change: impl FnOnce(&mut Status)) {
        change(&mut self.status.lock());
        self.changed.notify_all();
    }

    fn end(&self) {
        self.update(|status| (status.current, status.has_marked) = (None, false));
    }

    /// Starts cycle `id`, which marks in `old` and takes all of `young` as roots.
    pub fn start(&self, world: &World<'_>, id: u64, old: &[Span], young: Vec<Span>) {
        let core = world.core;
        let mut marking = Marking { backlog: Backlog::default(), young, soft: core.soft_clock.lock().policy() };
        marking.with_team(core, core.gang.size(), |markers, _| mark::start(world, old, markers));
        core.roots.watch_orphans(true);
        world.for_each_mutator(|mutator| mutator.marking.set(true));
        *self.marking.lock() = Some(marking);
        self.update(|status| status.current = Some(id));
    }

    /// Scans the young objects that the background thread has not come to, before they are moved.
    pub fn finish_scanning_young(&self, core: &Core) {
        if let Some(marking) = self.marking.lock().as_mut().filter(|marking| !marking.young.is_empty()) {
            marking.with_team(core, core.gang.size(), |markers, young| {
                let young = std::mem::take(young);
                core.gang.for_each(markers, young.len(), |marker, index| _ = marker.scan_as_roots(young[index]));
            });
        }
    }

    /// Turns the barriers off, and returns the marking with all that they have remembered.
    fn stop_marking(&self, world: &World<'_>) -> Option<Marking> {
        world.for_each_mutator(|mutator| {
            mutator.marking.set(false);
            mutator.flush_remembered();
        });
        let mut marking = self.marking.lock().take()?;
        marking.with_team(world.core, 1, |markers, _| {
            self.queue_handed(&mut markers[0], usize::MAX);
            world.core.roots.watch_orphans(false).into_iter().for_each(|object| markers[0].push_object(object));
        });
        Some(marking)
    }

    /// Queues up to so many batches of what mutators have handed over, and says whether there were any.
    fn queue_handed(&self, marker: &mut Marker<'_>, most: usize) -> bool {
        let batches: Vec<_> = self.handed.lock().try_iter().take(most).collect();
        batches.iter().flatten().for_each(|&narrow| marker.push(narrow));
        !batches.is_empty()
    }

    /// Gives up any cycle in progress, and says whether there was one.
    pub fn abandon(&self, world: &World<'_>) -> bool {
        let Some(plan) = world.core.plan.concurrent().filter(|_| self.current().is_some()) else { return false };
        self.handed.lock().try_iter().for_each(drop);
        self.stop_marking(world);
        world.core.tables.bitmap.clear(plan.marked_extent());
        self.end();
        true
    }
}

/// The background thread.
struct Driver<'a> {
    core: &'a Core,
    plan: &'a dyn Concurrent,
    word: &'a AtomicU32,
}

fn run_in_background(core: &Core) {
    let Some(plan) = core.plan.concurrent() else { return };
    let word = AtomicU32::new(0);
    core.safepoint.join(Participant::Background(NonNull::from(&word)));
    let driver = Driver { core, plan, word: &word };
    let timeout = if core.config.collectors.is_cms() {
        core.config.cms.wait.max(Duration::from_millis(1))
    } else {
        Duration::MAX
    };
    while driver.sleep(timeout, |status| status.current.is_none()) {
        if let Some(id) = core.cycle.current() {
            driver.run(id);
            os::roam();
        } else if plan.is_cycle_due(core) {
            let mut world = core.stop(&word, plan.cycle_operation(Kind::InitialMark));
            if core.cycle.current().is_none() && plan.is_cycle_due(core) {
                plan.start_cycle(&mut world, Cause::InitialMark);
            }
        }
    }
    core.safepoint.leave(&word);
}

impl<'a> Driver<'a> {
    /// Sleeps while `condition` holds, for `timeout` at most. Says whether the heap is still open.
    fn sleep(&self, timeout: Duration, condition: impl Fn(&Status) -> bool) -> bool {
        let cycle = &self.core.cycle;
        self.core.safepoint.enter_native(self.word);
        let mut status = cycle.status.lock();
        cycle.changed.wait_while_for(&mut status, |status| !status.is_closed && condition(status), timeout);
        let is_open = !status.is_closed;
        drop(status);
        self.core.safepoint.leave_native(self.word);
        is_open
    }

    fn is_running(&self, id: u64) -> bool {
        let status = self.core.cycle.status.lock();
        status.current == Some(id) && !status.is_closed
    }

    /// Runs cycle `id` to its end, unless it is abandoned.
    fn run(&self, id: u64) -> Option<()> {
        let (core, is_cms) = (self.core, self.core.config.collectors.is_cms());
        let whole = Record::begin(core, id, Kind::Cycle, Cause::Concurrent, None);
        self.phase(id, Phase::ScanRoots, || self.scan_young_step())?;
        self.phase(id, Phase::Mark, || !self.mark_step())?;
        let deadline = core.now().saturating_add(core.config.cms.max_preclean);
        self.phase(id, Phase::Preclean, || self.preclean_step() && core.now() < deadline)?;
        self.remark(id)?;
        self.phase(id, if is_cms { Phase::Sweep } else { Phase::Rebuild }, || self.plan.reclaim_step(core))?;
        if !is_cms {
            let mut world = self.stop(id, Kind::Cleanup)?;
            let mut record = world.begin(Kind::Cleanup, Cause::Concurrent, None);
            self.plan.end_cycle(core, &mut record);
            world.end(record);
        }
        mark::reset(core, &[]);
        let mut pieces = self.plan.marked_extent().pieces(RESET_STEP);
        self.phase(id, Phase::Reset, || pieces.next().map(|piece| core.tables.bitmap.clear(piece)).is_some())?;
        if is_cms {
            let mut record = whole;
            self.plan.end_cycle(core, &mut record);
            core.report(&Event::Cycle(&record.end(core)));
        }
        core.cycle.end();
        Some(())
    }

    /// Calls `step` until it says that nothing is left, letting pauses in between.
    fn phase(&self, id: u64, phase: Phase, mut step: impl FnMut() -> bool) -> Option<()> {
        let core = self.core;
        let watch = Stopwatch::start(core);
        core.report(&Event::PhaseStart { id, phase, at: watch.start });
        loop {
            core.safepoint.poll(self.word);
            if !self.is_running(id) || !step() {
                break;
            }
        }
        let aborted = !self.is_running(id);
        core.report(&Event::PhaseEnd { id, phase, at: core.now(), took: watch.read(core), aborted });
        (!aborted).then_some(())
    }

    fn with_team<R>(&self, body: impl FnOnce(&mut [Marker<'_>], &mut Vec<Span>) -> R) -> R {
        let cycle = &self.core.cycle;
        cycle.marking.lock().as_mut().expect("the cycle is marking").with_team(self.core, cycle.gang.size(), body)
    }

    fn scan_young_step(&self) -> bool {
        self.with_team(|markers, young| {
            let Some(span) = young.pop() else { return false };
            let start = markers[0].scan_as_roots(Span { start: span.start, end: span.end.min(span.start + SCAN_STEP) });
            young.extend(Some(Span { start, end: span.end }).filter(|rest| !rest.is_empty()));
            true
        })
    }

    /// Marks until a pause is wanted, and says whether all that was queued is done.
    fn mark_step(&self) -> bool {
        let word = self.word;
        let crew = Crew { gang: &self.core.cycle.gang, interrupted: &|| word.load(Relaxed) & STOP != 0 };
        self.with_team(|markers, _| crew.trace(markers))
    }

    fn preclean_step(&self) -> bool {
        !self.mark_step() || self.with_team(|markers, _| self.core.cycle.queue_handed(&mut markers[0], 64))
    }

    /// Stops the world for a pause of cycle `id`, once the plan allows it.
    fn stop(&self, id: u64, kind: Kind) -> Option<World<'a>> {
        let delay = self.plan.delay_before_pause(self.core);
        if !delay.is_zero() {
            self.sleep(delay, |status| status.current == Some(id));
        }
        let world = self.is_running(id).then(|| self.core.stop(self.word, self.plan.cycle_operation(kind)))?;
        self.is_running(id).then_some(world)
    }

    fn remark(&self, id: u64) -> Option<()> {
        let core = self.core;
        let mut world = self.stop(id, Kind::Remark)?;
        let is_cms = core.config.collectors.is_cms();
        if is_cms && core.config.cms.scavenge_before_remark {
            core.plan.collect(&mut world, Cause::FinalRemark);
            self.is_running(id).then_some(())?;
        }
        let mut record = world.begin(Kind::Remark, if is_cms { Cause::FinalRemark } else { Cause::Concurrent }, None);
        let mut marking = core.cycle.stop_marking(&world)?;
        marking.with_team(core, core.gang.size(), |markers, _| {
            self.plan.mark_newborn(core);
            mark::finish(&world, markers, &mut record);
        });
        core.cycle.update(|status| status.has_marked = true);
        self.plan.start_reclaiming(core, &mut record);
        world.end(record);
        Some(())
    }
}
