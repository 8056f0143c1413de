//! Events as the lines of `-Xlog`, in the words of HotSpot 17. CMS and ParNew use those of HotSpot 11.

use std::time::Duration;

use tenure_heap::event::{Collection, Kind, Layout, Pause, Phase, Snapshot, Times};
use tenure_heap::{Collectors, Config, Event, MB, Usage};
use tenure_options::Flags;
use tenure_options::log::Level::{Debug, Info, Trace};

use super::heap;
use super::outputs::Outputs;

/// `log!(self, gc + heap, Info, at, "text {}", value)`.
macro_rules! log {
    ($this:ident, $first:ident $(+ $tag:ident)*, $level:expr, $at:expr, $($message:tt)+) => {{
        let tags = &[stringify!($first) $(, stringify!($tag))*];
        if $this.outputs.wants(tags, $level) {
            $this.outputs.line(tags, $level, $at, format_args!($($message)+));
        }
    }};
}

pub struct Unified {
    pub outputs: Outputs,
    config: Config,
    last_pause: Duration,
    cycle_start: Duration,
}

fn millis(time: Duration) -> String {
    format!("{:.3}ms", time.as_secs_f64() * 1e3)
}

impl Unified {
    /// Writes the lines that open a log.
    pub fn start(outputs: Outputs, config: &Config, flags: &Flags) -> Self {
        let at = Duration::ZERO;
        let mut this = Self { outputs, config: config.clone(), last_pause: at, cycle_start: at };
        let name = match config.collectors {
            Collectors::Serial => "Serial",
            Collectors::ParNew => "ParNew",
            Collectors::Parallel | Collectors::ParallelSerialOld => "Parallel",
            Collectors::Cms | Collectors::SerialCms => "Concurrent Mark Sweep",
            Collectors::G1 => "G1",
        };
        log!(this, gc, Info, at, "Using {name}");
        log!(this, gc + init, Info, at, "Version: Tenure {}", env!("CARGO_PKG_VERSION"));
        log!(this, gc + init, Info, at, "CPUs: {0} total, {0} available", flags.active_processor_count);
        log!(this, gc + init, Info, at, "Memory: {}M", flags.max_ram as usize / MB);
        log!(this, gc + init, Info, at, "Compressed Oops: Enabled (Zero based)");
        if config.collectors == Collectors::G1 {
            log!(this, gc + init, Info, at, "Heap Region Size: {}M", flags.g1_heap_region_size as usize / MB);
        }
        for (which, bytes) in [("Min", config.initial_heap), ("Initial", config.initial_heap), ("Max", config.max_heap)]
        {
            log!(this, gc + init, Info, at, "Heap {which} Capacity: {}M", bytes / MB);
        }
        log!(this, gc + init, Info, at, "Pre-touch: {}", if config.pretouch { "Enabled" } else { "Disabled" });
        if config.collectors != Collectors::Serial {
            log!(this, gc + init, Info, at, "Parallel Workers: {}", config.parallel_threads);
        }
        if config.collectors.is_concurrent() {
            log!(this, gc + init, Info, at, "Concurrent Workers: {}", config.concurrent_threads);
        }
        this.outputs.flush();
        this
    }

    pub fn event(&mut self, event: &Event<'_>) {
        match *event {
            Event::Pause(pause) => {
                pause.collections.iter().for_each(|collection| self.collection(collection));
                self.safepoint(pause);
            }
            Event::PhaseStart { id, phase, at } => self.phase(id, phase, at, None),
            Event::PhaseEnd { id, phase, at, took, aborted } => self.phase(id, phase, at, Some((took, aborted))),
            Event::Cycle(cycle) => {
                let (end, [before, after]) =
                    (cycle.start + cycle.took.real, [&cycle.before, &cycle.after].map(heap::old));
                log!(
                    self,
                    gc + heap,
                    Info,
                    end,
                    "GC({}) Old: {}K->{}",
                    cycle.id,
                    before.used / 1024,
                    heap::occupancy(after)
                );
                self.reasons(cycle, end);
            }
        }
        self.outputs.flush();
    }

    pub fn exiting(&mut self, now: Duration, snapshot: &Snapshot) {
        log!(self, gc + heap + exit, Info, now, "Heap");
        for line in heap::describe(snapshot, self.config.collectors) {
            log!(self, gc + heap + exit, Info, now, "{line}");
        }
        self.outputs.flush();
    }

    fn title(&self, collection: &Collection) -> String {
        let cause = collection.cause;
        match collection.kind {
            Kind::Young if self.config.collectors == Collectors::G1 => format!("Pause Young (Normal) ({cause})"),
            Kind::Young => format!("Pause Young ({cause})"),
            Kind::ConcurrentStart => format!("Pause Young (Concurrent Start) ({cause})"),
            Kind::Mixed => format!("Pause Young (Mixed) ({cause})"),
            Kind::Full | Kind::FullSweep => format!("Pause Full ({cause})"),
            Kind::InitialMark => "Pause Initial Mark".into(),
            Kind::Remark => "Pause Remark".into(),
            Kind::Cleanup | Kind::Cycle => "Pause Cleanup".into(),
        }
    }

    fn collection(&mut self, collection: &Collection) {
        let &Collection { id, kind, start, took, workers, ref before, ref after, .. } = collection;
        let (title, end, is_g1) = (self.title(collection), start + took.real, self.config.collectors == Collectors::G1);
        self.layout(id, "before", before, start);
        log!(self, gc + start, Info, start, "GC({id}) {title}");
        if (is_g1 || workers > 1) && (kind.is_young() || kind.is_full()) {
            let task = if kind.is_young() { "evacuation" } else { "full compaction" };
            log!(
                self,
                gc + task,
                Info,
                start,
                "GC({id}) Using {workers} workers of {} for {task}",
                self.config.parallel_threads
            );
        }
        if collection.interrupted_cycle && !is_g1 {
            log!(self, gc, Debug, start, "GC({id}) Concurrent mode failure");
        }
        for &(step, time) in &collection.steps {
            log!(
                self,
                gc + phases,
                if is_g1 || kind.is_full() { Info } else { Debug },
                end,
                "GC({id})   {step}: {}",
                millis(time)
            );
        }
        let [soft, weak, last, phantom] = collection.references;
        log!(self, gc + ref, Debug, end, "GC({id}) Ref Counts: Soft: {soft} Weak: {weak} Final: {last} Phantom: {phantom}");
        match (collection.promotion_failed, is_g1) {
            (true, true) => log!(self, gc, Info, end, "GC({id}) To-space exhausted"),
            (true, false) => log!(self, gc + promotion, Info, end, "GC({id}) Promotion failed"),
            (false, _) => {}
        }
        self.ages(collection, end);
        if kind.is_young() || kind.is_full() {
            self.generations(id, before, after, end);
        }
        self.reasons(collection, end);
        self.layout(id, "after", after, end);
        let [from, to, capacity] = [before.used(), after.used(), after.committed()].map(|bytes| bytes / MB);
        log!(self, gc, Info, end, "GC({id}) {title} {from}M->{to}M({capacity}M) {}", millis(took.real));
        self.cpu(id, took, end);
    }

    fn cpu(&mut self, id: u64, took: Times, at: Duration) {
        let [user, system, real] = [took.user, took.system, took.real].map(|time| time.as_secs_f64());
        log!(self, gc + cpu, Info, at, "GC({id}) User={user:.2}s Sys={system:.2}s Real={real:.2}s");
    }

    fn reasons(&mut self, collection: &Collection, at: Duration) {
        let id = collection.id;
        if let Some(reason) = collection.reason {
            log!(self, gc + why, Info, at, "GC({id}) {}: {reason}", collection.kind.name());
        }
        for decision in &collection.decisions {
            log!(self, gc + ergo, Debug, at, "GC({id}) {decision}");
        }
    }

    fn ages(&mut self, collection: &Collection, at: Duration) {
        let Some(tenuring) = &collection.tenuring else { return };
        let (id, desired, threshold) = (collection.id, tenuring.desired_bytes, tenuring.threshold);
        let thresholds = format_args!("threshold {threshold} (max threshold {})", self.config.max_tenuring_threshold);
        log!(self, gc + age, Debug, at, "GC({id}) Desired survivor size {desired} bytes, new {thresholds}");
        log!(self, gc + age, Trace, at, "GC({id}) Age table with {thresholds}");
        heap::ages(tenuring).for_each(|line| log!(self, gc + age, Trace, at, "GC({id}) {line}"));
    }

    fn layout(&mut self, id: u64, when: &str, snapshot: &Snapshot, at: Duration) {
        if self.outputs.wants(&["gc", "heap"], Debug) {
            log!(self, gc + heap, Debug, at, "GC({id}) Heap {when} GC:");
            for line in heap::describe(snapshot, self.config.collectors) {
                log!(self, gc + heap, Debug, at, "GC({id}) {line}");
            }
        }
    }

    fn generations(&mut self, id: u64, before: &Snapshot, after: &Snapshot, at: Duration) {
        let change =
            |of: fn(&Snapshot) -> Usage| format!("{}->{}", heap::occupancy(of(before)), heap::occupancy(of(after)));
        if let (
            Layout::Regions { eden: eden0, survivor: survivor0, old: old0, humongous: humongous0, .. },
            Layout::Regions { eden, eden_target, survivor, survivor_limit, old, humongous, .. },
        ) = (before.layout, after.layout)
        {
            log!(self, gc + heap, Info, at, "GC({id}) Eden regions: {eden0}->{eden}({eden_target})");
            log!(self, gc + heap, Info, at, "GC({id}) Survivor regions: {survivor0}->{survivor}({survivor_limit})");
            log!(self, gc + heap, Info, at, "GC({id}) Old regions: {old0}->{old}");
            log!(self, gc + heap, Info, at, "GC({id}) Humongous regions: {humongous0}->{humongous}");
        } else {
            let [young, old] = heap::generation_names(self.config.collectors);
            let (eden, from) = (change(|it| it.pools[Snapshot::EDEN]), change(|it| it.pools[Snapshot::SURVIVOR]));
            log!(self, gc + heap, Info, at, "GC({id}) {young}: {} Eden: {eden} From: {from}", change(heap::young));
            log!(self, gc + heap, Info, at, "GC({id}) {old}: {}", change(heap::old));
        }
        log!(self, gc + metaspace, Info, at, "GC({id}) Metaspace: {}", change(heap::metaspace));
    }

    /// The start of a phase, or its end with its times and whether it was cut short.
    fn phase(&mut self, id: u64, phase: Phase, at: Duration, end: Option<(Times, bool)>) {
        let is_cms = self.config.collectors.is_cms();
        let name = match phase {
            Phase::ScanRoots => "Scan Root Regions",
            Phase::Mark if is_cms => "Mark",
            Phase::Mark => "Mark From Roots",
            Phase::Preclean => "Preclean",
            Phase::Sweep => "Sweep",
            Phase::Rebuild => "Rebuild Remembered Sets",
            Phase::Reset if is_cms => "Reset",
            Phase::Reset => "Cleanup for Next Mark",
        };
        let time = end.map(|(took, _)| format!(" {}", millis(took.real))).unwrap_or_default();
        if is_cms && phase != Phase::ScanRoots {
            log!(self, gc, Info, at, "GC({id}) Concurrent {name}{time}");
            return end.into_iter().for_each(|(took, _)| self.cpu(id, took, at));
        }
        if !is_cms && phase == Phase::ScanRoots && end.is_none() {
            self.cycle_start = at;
            log!(self, gc, Info, at, "GC({id}) Concurrent Mark Cycle");
        }
        log!(self, gc + marking, Info, at, "GC({id}) Concurrent {name}{time}");
        let is_aborted = end.is_some_and(|(_, aborted)| aborted);
        if is_aborted {
            log!(self, gc + marking, Info, at, "GC({id}) Concurrent Mark Abort");
        }
        if !is_cms && (is_aborted || phase == Phase::Reset && end.is_some()) {
            log!(self, gc, Info, at, "GC({id}) Concurrent Mark Cycle {}", millis(at - self.cycle_start));
        }
    }

    fn safepoint(&mut self, pause: &Pause) {
        let &Pause { operation, requested, reached, ended, .. } = pause;
        let since = requested.saturating_sub(std::mem::replace(&mut self.last_pause, ended));
        let [since, reaching, held, total] =
            [since, reached - requested, ended - reached, ended - requested].map(|it| it.as_nanos());
        let times = format_args!("Reaching safepoint: {reaching} ns, At safepoint: {held} ns, Total: {total} ns");
        log!(self, safepoint, Info, ended, "Safepoint \"{operation}\", Time since last: {since} ns, {times}");
    }
}
