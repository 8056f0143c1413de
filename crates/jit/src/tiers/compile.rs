//! One compilation, from the request to the installed code, and what is said about it.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use tenure_engine::compiled::cache::{self, Refusal};
use tenure_engine::compiled::{Code, Layout, Position, links};
use tenure_runtime::{Thread, vm};

use super::{HOT_CALLS, Record, Request, Tier, Tiers};
use crate::ir::{Graph, Order};
use crate::world::World;
use crate::{Job, build, passes};

/// Stale code is freed when it is this part of what is in use, and worth a pause.
const STALE_PART: usize = 3;
const LEAST_STALE_BYTES: usize = 4 << 20;

fn print(line: fmt::Arguments<'_>) {
    // A closed pipe must not stop the compiler.
    let _ = std::io::stdout().write_all(format!("{line}\n").as_bytes());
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
            let is_allowed = number <= vm().options.flags.ci_stop;
            match is_allowed
                .then(|| self.translate(&job, &mut world))
                .flatten()
                .map(|made| self.install(request, job.profiles, made, world))
            {
                Some(Ok(Some(code))) => self.announce(number, &job, code, started),
                Some(Ok(None)) => {}
                Some(Err(Refusal::Full)) => self.sweep(thread, true),
                None | Some(Err(Refusal::Crowded)) => record.progress.lock().refused = Some(request.tier),
            }
            record.progress.lock().is_requested[usize::from(request.entry.is_some())] = false;
        });
        self.nanoseconds.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        if self.registry.lock().stale_bytes > LEAST_STALE_BYTES.max(cache::usage().0 / STALE_PART) {
            self.sweep(thread, false);
        }
    }

    fn translate(&self, job: &Job, world: &mut World<'_>) -> Option<(Vec<u8>, Layout)> {
        let (method, is_traced) = (job.body.method, is_traced(job));
        let mut graph = build::build(job, &*self.backend, world)?;
        let order = passes::run(&mut graph, job, &*self.backend, world, |step: &str, graph: &Graph, order: &Order| {
            if is_traced {
                print(format_args!("{method:?} after {step}:\n{}", graph.listing(order)));
            }
            if let Some(Err(fault)) = vm().options.flags.verify_graph_edges.then(|| graph.check(order)) {
                panic!("{}\n{method:?} after {step}: {fault}", graph.listing(order));
            }
        });
        let (bytes, mut layout) = world.thread.blocking(|| self.backend.emit(&mut graph, &order, job))?;
        if is_traced {
            print(format_args!("code: {}", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()));
        }
        layout.classes = world.classes.iter().map(|class| class.id.get().into()).collect();
        Some((bytes, layout))
    }

    /// `None` if a class that was loaded meanwhile has broken an assumption.
    fn install(
        &self,
        request: Request,
        profiles: bool,
        (bytes, layout): (Vec<u8>, Layout),
        world: World<'_>,
    ) -> Result<Option<&'static Code>, Refusal> {
        let Request { body, entry, tier } = request;
        // A class joins the hierarchy before it asks the registry, so one of the two sees the other.
        let mut registry = self.registry.lock();
        if !world.assumptions.iter().all(|assumption| assumption.holds()) {
            body.countdown.store(0, Relaxed);
            return Ok(None);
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
        Ok(Some(code))
    }

    fn announce(&self, number: u64, job: &Job, code: &Code, started: Instant) {
        // HotSpot's numbers: 1 is quick, 3 is quick and profiling, and 4 is optimised.
        let level = if job.optimizes { 4 } else { 1 + 2 * u8::from(job.profiles) };
        let entry = job.entry.map(|index| format!(" @ {}", job.body.origins[index as usize].bci)).unwrap_or_default();
        let micros = started.elapsed().as_micros();
        self.report(code, format_args!("#{number} tier {level}{entry}, {} bytes of code in {micros} us", code.size));
        if vm().options.flags.dump_perf_map_at_exit {
            static MAP: OnceLock<Option<File>> = OnceLock::new();
            let line = format!("{:x} {:x} {:?} [tier {level}{entry}]\n", code.start, code.size, job.body.method);
            let map = MAP.get_or_init(|| File::create(format!("/tmp/perf-{}.map", std::process::id())).ok());
            map.as_ref().map(|mut file| file.write_all(line.as_bytes()));
        }
    }

    pub(super) fn report(&self, code: &Code, event: fmt::Arguments<'_>) {
        if vm().options.flags.print_compilation {
            let (method, millis) = (code.body.method, vm().heap.uptime().as_millis());
            let size = method.code.map_or(0, |it| it.bytes.len());
            print(format_args!("{millis:8} {}::{} ({size} bytes) {event}", method.class(), method.name));
        }
    }

    pub(super) fn report_traps(&self, code: &Code, Position { body, index, .. }: Position) {
        let (bci, op) = (body.origins[index as usize].bci, body.insts[index as usize].op());
        self.report(code, format_args!("keeps deoptimising, last at {op:?} @ {bci} of {:?}", body.method));
    }
}
