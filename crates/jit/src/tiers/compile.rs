//! One compilation, from the request to the installed code, and what is said about it.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use tenure_engine::compiled::cache::{self, Refusal};
use tenure_engine::compiled::{Code, Layout, Position, links};
use tenure_engine::form::Body;
use tenure_options::say;
use tenure_runtime::containment::contain;
use tenure_runtime::history::History;
use tenure_runtime::{Thread, vm};

use super::{HOT_CALLS, Record, Request, Tier, Tiers};
use crate::ir::{Graph, Order};
use crate::saved::{self, Journal};
use crate::world::World;
use crate::{Job, build, passes};

/// Stale code is freed when it is this part of what is in use, and worth a pause.
const STALE_PART: usize = 3;
const LEAST_STALE_BYTES: usize = 4 << 20;

/// Why a compilation has left no code.
pub(super) enum Failure {
    /// A class that was loaded meanwhile has broken an assumption.
    Outdated,
    CacheFull,
    /// The method is to stay in a lower tier.
    Hopeless(String),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        match refusal {
            Refusal::Full => Failure::CacheFull,
            Refusal::Crowded => Failure::Hopeless("two calls are too close to be patched".into()),
        }
    }
}

/// Runs a step that gives `None` for a method that is too large. A fault in the compiler costs only this compilation,
/// unless faults are being looked for.
fn attempt<T>(step: impl FnOnce() -> Option<T>) -> Result<T, Failure> {
    let outcome = if vm().options.flags.verify_graph_edges { Ok(step()) } else { contain(step) };
    outcome.and_then(|made| made.ok_or_else(|| "the method is too large".into())).map_err(Failure::Hopeless)
}

fn inspect(job: &Job, is_traced: bool, step: &str, graph: &Graph, order: &Order) {
    let method = job.body.method;
    if is_traced {
        say!("{method:?} after {step}:\n{}", graph.listing(order));
    }
    if let Some(Err(fault)) = vm().options.flags.verify_graph_edges.then(|| graph.check(order)) {
        panic!("{}\n{method:?} after {step}: {fault}", graph.listing(order));
    }
}

fn is_traced(job: &Job) -> bool {
    let wanted = &vm().options.flags.print_graph_of;
    !wanted.is_empty() && format!("{:?}", job.body.method).contains(wanted.as_str())
}

impl Tiers {
    pub(super) fn compile(&self, thread: &mut Thread, request: Request) {
        let (started, job, record) = (Instant::now(), self.job(request), Record::of(request.body));
        let number = self.compilations.fetch_add(1, Relaxed) + 1;
        thread.scope(|thread| {
            let mut world = World::new(thread, &self.shared);
            world.keep(job.body.method.class());
            let is_known = job.body.method.class().identity.is_some_and(|it| it.is_public || job.optimizes);
            if self.saves && is_known && vm().history.as_ref().is_some_and(History::has_room) {
                world.journal = Journal::open();
            }
            match self
                .translate(number, &job, &mut world)
                .and_then(|made| self.install(request, job.profiles, made, world))
            {
                Ok(code) => self.announce(Some(number), &job, code, started),
                Err(Failure::Outdated) => job.body.countdown.store(0, Relaxed),
                Err(Failure::CacheFull) => self.sweep(thread, true),
                Err(Failure::Hopeless(reason)) => {
                    record.progress.lock().refused = Some(request.tier);
                    self.report(job.body, format_args!("#{number} COMPILE SKIPPED: {reason}"));
                }
            }
            record.progress.lock().is_requested[usize::from(request.entry.is_some())] = false;
        });
        self.nanoseconds.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        if self.registry.lock().stale_bytes > LEAST_STALE_BYTES.max(cache::usage().0 / STALE_PART) {
            self.sweep(thread, false);
        }
    }

    fn translate(&self, number: u64, job: &Job, world: &mut World<'_>) -> Result<(Vec<u8>, Layout), Failure> {
        let (flags, is_traced) = (&vm().options.flags, is_traced(job));
        if number > flags.ci_stop {
            return Err(Failure::Hopeless("CIStop has been reached".into()));
        }
        let (mut graph, order) = attempt(|| {
            let mut graph = build::build(job, &*self.backend, world)?;
            assert!(number != flags.ci_crash_at, "CICrashAt has been reached");
            let order = passes::run(&mut graph, job, &*self.backend, world, |step, graph, order| {
                inspect(job, is_traced, step, graph, order);
            });
            Some((graph, order))
        })?;
        let (bytes, mut layout) = world.thread.blocking(|| attempt(|| self.backend.emit(&mut graph, &order, job)))?;
        if is_traced {
            say!("code: {}", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
        }
        if let Ok(secret) = attempt(|| saved::write(job, &*self.backend, world, &graph, (&bytes, &layout))) {
            self.report(job.body, format_args!("#{number} is not saved: it has {secret}"));
        }
        layout.addresses = Vec::new();
        Ok((bytes, layout))
    }

    pub(super) fn install(
        &self,
        request: Request,
        profiles: bool,
        (bytes, mut layout): (Vec<u8>, Layout),
        world: World<'_>,
    ) -> Result<&'static Code, Failure> {
        let Request { body, entry, tier } = request;
        layout.classes = world.classes.iter().map(|class| class.id.get().into()).collect();
        // A class joins the hierarchy before it asks the registry, so one of the two sees the other.
        let mut registry = self.registry.lock();
        if !world.assumptions.iter().all(|assumption| assumption.holds()) {
            return Err(Failure::Outdated);
        }
        let (code, record) = (cache::install(body, &bytes, layout)?, Record::of(body));
        registry.add(code, world.assumptions.clone());
        let mut progress = record.progress.lock();
        let replaced = match entry {
            Some(index) => {
                let earlier =
                    progress.loops.iter().position(|it| it.0 == index).map(|place| progress.loops.swap_remove(place).1);
                progress.loops.push((index, code));
                earlier
            }
            None => {
                let countdown = if profiles { self.scaled(HOT_CALLS).max(1) } else { i32::MAX };
                if progress.tier.replace(tier).is_none() || !profiles {
                    body.countdown.store(countdown, Relaxed);
                }
                record.optimized_size.store(if tier == Tier::Optimized { code.size } else { 0 }, Relaxed);
                links::set_entry(body.method, code.start);
                progress.code.replace(code)
            }
        };
        registry.stale_bytes += replaced.map_or(0, |old| old.size);
        Ok(code)
    }

    /// Code from an earlier run has no number.
    pub(super) fn announce(&self, number: Option<u64>, job: &Job, code: &Code, started: Instant) {
        let flags = &vm().options.flags;
        if !flags.print_compilation && !flags.dump_perf_map_at_exit {
            return;
        }
        let origin = number.map_or_else(|| "saved".into(), |number| format!("#{number}"));
        // HotSpot's numbers: 1 is quick, 3 is quick and profiling, and 4 is optimised.
        let level = if job.optimizes { 4 } else { 1 + 2 * u8::from(job.profiles) };
        let entry = job.entry.map(|index| format!(" @ {}", job.body.origins[index as usize].bci)).unwrap_or_default();
        let micros = started.elapsed().as_micros();
        self.report(
            code.body,
            format_args!("{origin} tier {level}{entry}, {} bytes of code in {micros} us", code.size),
        );
        if flags.dump_perf_map_at_exit {
            static MAP: OnceLock<Option<File>> = OnceLock::new();
            let line = format!("{:x} {:x} {:?} [tier {level}{entry}]\n", code.start, code.size, job.body.method);
            let map = MAP.get_or_init(|| File::create(format!("/tmp/perf-{}.map", std::process::id())).ok());
            map.as_ref().map(|mut file| file.write_all(line.as_bytes()));
        }
    }

    pub(super) fn report(&self, body: &Body, event: fmt::Arguments<'_>) {
        if vm().options.flags.print_compilation {
            let (method, millis) = (body.method, vm().heap.uptime().as_millis());
            let size = method.code().map_or(0, |it| it.bytes.len());
            say!("{millis:8} {}::{} ({size} bytes) {event}", method.class(), method.name);
        }
    }

    pub(super) fn report_traps(&self, code: &Code, Position { body, index, .. }: Position) {
        let (bci, op) = (body.origins[index as usize].bci, body.insts[index as usize].op());
        self.report(code.body, format_args!("keeps deoptimising, last at {op:?} @ {bci} of {:?}", body.method));
    }
}
