//! Events in the format of JDK 8: `PrintGC`, `PrintGCDetails` and their kin.

use std::time::Duration;

use tenure_heap::event::{Collection, Kind, Layout, Pause, Phase, Snapshot, Times};
use tenure_heap::{Cause, Collectors, Config, Event, KB, MB, Usage};
use tenure_options::{Flags, Options};

use super::clock::Clock;
use super::heap;
use super::sink::{self, Rotation, Sink};

/// The smallest file that HotSpot rotates.
const LEAST_FILE_SIZE: u64 = 8192;

/// Appends to the text of the event in hand.
macro_rules! put {
    ($this:ident, $($message:tt)+) => {{
        let text = format!($($message)+);
        $this.text.push_str(&text);
    }};
}

pub struct Legacy {
    sink: Sink,
    /// Whether it is being kept off standard output.
    pub is_silenced: bool,
    text: String,
    flags: Flags,
    collectors: Collectors,
    clock: Clock,
    /// The collections so far, and of those the full ones.
    invocations: (u64, u64),
}

fn secs(time: Duration) -> String {
    format!("{:.7} secs", time.as_secs_f64())
}

/// `671K->272K(48128K)`.
fn change(of: fn(&Snapshot) -> Usage, before: &Snapshot, after: &Snapshot) -> String {
    format!("{}K->{}", of(before).used / KB, heap::occupancy(of(after)))
}

/// G1's way with sizes: the largest unit that leaves three figures.
fn scaled(bytes: usize, decimals: usize) -> String {
    let units = [("G", 1024 * MB), ("M", MB), ("K", KB)];
    let (unit, size) = units.into_iter().find(|&(_, size)| bytes >= 100 * size).unwrap_or(("B", 1));
    format!("{:.decimals$}{unit}", bytes as f64 / size as f64)
}

impl Legacy {
    pub fn open(options: &Options, config: &Config, clock: Clock) -> Result<Option<Self>, String> {
        let flags = &options.flags;
        if !(flags.print_gc
            || flags.print_heap_at_gc
            || flags.print_tenuring_distribution
            || flags.print_gc_application_stopped_time)
        {
            return Ok(None);
        }
        let (count, size) = (flags.number_of_gc_log_files as u32, flags.gc_log_file_size.max(LEAST_FILE_SIZE));
        let rotation =
            if flags.use_gc_log_file_rotation && count > 0 { Rotation::Legacy { count, size } } else { Rotation::None };
        let sink = match &options.logs.legacy_file {
            Some(pattern) => {
                Sink::open(sink::expand(pattern, &format!("pid{}", std::process::id()), &clock.file_stamp()), rotation)?
            }
            None => Sink::Stdout,
        };
        let (flags, collectors) = (flags.clone(), config.collectors);
        Ok(Some(Self { sink, is_silenced: false, text: String::new(), flags, collectors, clock, invocations: (0, 0) }))
    }

    pub fn event(&mut self, event: &Event<'_>) {
        match *event {
            Event::Pause(pause) => self.pause(pause),
            Event::PhaseStart { phase, at, .. } => self.phase(phase, at, None),
            Event::PhaseEnd { phase, at, took, aborted, .. } => self.phase(phase, at, Some((took, aborted))),
            Event::Cycle(_) => {}
        }
        self.flush();
    }

    pub fn exiting(&mut self, snapshot: &Snapshot) {
        if self.flags.print_gc_details {
            self.layout("Heap", snapshot);
            self.flush();
        }
    }

    fn flush(&mut self) {
        let text = std::mem::take(&mut self.text);
        if !(self.is_silenced && matches!(self.sink, Sink::Stdout)) {
            self.sink.write(&text);
        }
    }

    fn stamp(&self, at: Duration) -> String {
        let date = self.flags.print_gc_date_stamps.then(|| format!("{}: ", self.clock.stamp(at, false)));
        let uptime = self.flags.print_gc_time_stamps.then(|| format!("{:.3}: ", at.as_secs_f64()));
        date.into_iter().chain(uptime).collect()
    }

    /// Ends an entry, with its CPU times if details are wanted.
    fn times(&mut self, took: Times) {
        if self.flags.print_gc_details {
            let [user, system, real] = [took.user, took.system, took.real].map(|time| time.as_secs_f64());
            put!(self, " [Times: user={user:.2} sys={system:.2}, real={real:.2} secs] ");
        }
        put!(self, "\n");
    }

    fn layout(&mut self, title: &str, snapshot: &Snapshot) {
        put!(self, "{title}\n{}\n", heap::describe(snapshot, self.collectors).join("\n"));
    }

    fn layout_at_collection(&mut self, title: &str, snapshot: &Snapshot) {
        let (all, full) = self.invocations;
        self.layout(&format!("{title} GC invocations={all} (full {full}):"), snapshot);
    }

    fn pause(&mut self, pause: &Pause) {
        // Over Serial Old and CMS, a failed young collection and the full one that follows are one entry.
        let nests =
            !self.collectors.is_parallel_scavenge() && self.collectors != Collectors::G1 && self.flags.print_gc_details;
        for entry in pause.collections.chunk_by(|first, next| nests && first.promotion_failed && next.kind.is_full()) {
            self.entry(&entry[0], &entry[entry.len() - 1]);
        }
        if self.flags.print_gc_application_stopped_time {
            let [stopped, stopping] = [pause.ended, pause.reached].map(|at| (at - pause.requested).as_secs_f64());
            put!(
                self,
                "{}Total time for which application threads were stopped: {stopped:.7} seconds",
                self.stamp(pause.ended)
            );
            put!(self, ", Stopping threads took: {stopping:.7} seconds\n");
        }
    }

    fn entry(&mut self, first: &Collection, last: &Collection) {
        let shows_heap = self.flags.print_heap_at_gc && (first.kind.is_young() || first.kind.is_full());
        if shows_heap {
            self.layout_at_collection("{Heap before", &first.before);
        }
        if !self.flags.print_gc {
            self.tenuring(first);
        } else if self.collectors == Collectors::G1 {
            self.regional(first);
        } else {
            self.generational(first, last);
        }
        if shows_heap {
            self.invocations = (self.invocations.0 + 1, self.invocations.1 + u64::from(last.kind.is_full()));
            self.layout_at_collection("Heap after", &last.after);
            put!(self, "}}\n");
        }
    }

    fn tenuring(&mut self, collection: &Collection) {
        if let Some(tenuring) = collection.tenuring.as_ref().filter(|_| self.flags.print_tenuring_distribution) {
            let (desired, threshold, max) =
                (tenuring.desired_bytes, tenuring.threshold, self.flags.max_tenuring_threshold);
            put!(self, "\nDesired survivor size {desired} bytes, new threshold {threshold} (max {max})\n");
            if !self.collectors.is_parallel_scavenge() {
                heap::ages(tenuring).for_each(|line| put!(self, "{line}\n"));
            }
        }
    }

    fn generational(&mut self, first: &Collection, last: &Collection) {
        let (before, after, is_detailed) = (&first.before, &last.after, self.flags.print_gc_details);
        let title = if first.kind.is_full() { "Full GC" } else { "GC" };
        let failed =
            if first.promotion_failed && (self.collectors.is_parallel_scavenge() || !is_detailed) { "--" } else { "" };
        put!(self, "{}[{title} ({}) {failed}", self.stamp(first.start), first.cause);
        if matches!(first.kind, Kind::InitialMark | Kind::Remark) {
            if is_detailed {
                self.cms_pause(first);
            }
            put!(self, " {}", heap::occupancy(heap::whole(after)));
        } else {
            if !is_detailed || self.collectors.is_parallel_scavenge() {
                self.tenuring(first);
            }
            if is_detailed {
                self.generations(first, last);
            }
            put!(self, " {}", change(heap::whole, before, after));
            if is_detailed && last.kind.is_full() {
                put!(self, ", [Metaspace: {}]", change(heap::metaspace, before, after));
            }
        }
        let real = last.start + last.took.real - first.start;
        let earlier = if std::ptr::eq(first, last) { Times::default() } else { first.took };
        put!(self, ", {}]", secs(real));
        self.times(Times { real, user: earlier.user + last.took.user, system: earlier.system + last.took.system });
    }

    fn generations(&mut self, first: &Collection, last: &Collection) {
        let [young, old] = heap::generation_names(self.collectors);
        let (of_young, of_old) =
            (change(heap::young, &first.before, &first.after), change(heap::old, &last.before, &last.after));
        if self.collectors.is_parallel_scavenge() {
            put!(self, "[{young}: {of_young}]");
            if last.kind.is_full() {
                put!(self, " [{old}: {of_old}]");
            }
            return;
        }
        if first.kind.is_young() {
            put!(
                self,
                "{}[{young}{}",
                self.stamp(first.start),
                if first.promotion_failed { " (promotion failed)" } else { "" }
            );
            self.tenuring(first);
            put!(self, ": {of_young}, {}]", secs(first.took.real));
        }
        if last.kind.is_full() {
            let remark = match (last.interrupted_cycle, last.cause) {
                (false, _) => "",
                (true, Cause::Explicit | Cause::Diagnostic) => " (concurrent mode interrupted)",
                (true, _) => " (concurrent mode failure)",
            };
            put!(self, "{}[{old}{remark}: {of_old}, {}]", self.stamp(last.start), secs(last.took.real));
        }
    }

    fn cms_pause(&mut self, pause: &Collection) {
        let (young, old) = (heap::young(&pause.before), heap::occupancy(heap::old(&pause.before)));
        if pause.kind == Kind::InitialMark {
            return put!(self, "[1 CMS-initial-mark: {old}]");
        }
        put!(self, "[YG occupancy: {} K ({} K)]", young.used / KB, young.committed / KB);
        self.steps(pause, ["Rescan (parallel) ", "weak refs processing", "scrub string table", "class unloading"], "");
        put!(self, "[1 CMS-remark: {old}]");
    }

    /// The steps of a remark pause, under JDK 8's names for them.
    fn steps(&mut self, pause: &Collection, names: [&str; 4], separator: &str) {
        let mut at = pause.start;
        for (name, &(_, time)) in names.iter().zip(&pause.steps) {
            put!(self, "{separator}{}[{name}, {}]", self.stamp(at), secs(time));
            at += time;
        }
    }

    fn regional(&mut self, pause: &Collection) {
        let &Collection { kind, cause, took, ref before, ref after, .. } = pause;
        let is_detailed = self.flags.print_gc_details;
        let sizes =
            format!(" {}->{}({})", scaled(before.used(), 0), scaled(after.used(), 0), scaled(after.committed(), 0));
        put!(self, "{}", self.stamp(pause.start));
        match kind {
            Kind::Full => put!(self, "[Full GC ({cause}) {sizes}"),
            Kind::Cleanup => put!(self, "[GC cleanup{sizes}"),
            Kind::Remark => {
                put!(self, "[GC remark");
                if is_detailed {
                    self.steps(pause, ["Finalize Marking", "GC ref-proc", "Weak Roots", "Unloading"], " ");
                }
            }
            _ => {
                put!(self, "[GC pause ({cause}) ({})", if kind == Kind::Mixed { "mixed" } else { "young" });
                put!(self, "{}", if kind == Kind::ConcurrentStart { " (initial-mark)" } else { "" });
                self.tenuring(pause);
                put!(self, "{}", if pause.promotion_failed { " (to-space exhausted)" } else { "" });
                put!(self, "{}", if is_detailed { "" } else { &sizes });
            }
        }
        put!(self, ", {}]\n", secs(took.real));
        if is_detailed {
            if kind.is_young() || kind.is_full() {
                self.regional_details(pause);
            }
            self.times(took);
        }
    }

    fn regional_details(&mut self, pause: &Collection) {
        let millis = |time: Duration| format!("{:.1} ms", time.as_secs_f64() * 1e3);
        if pause.kind.is_young() {
            let (parallel, other): (Vec<_>, Vec<_>) = pause.steps.iter().partition(|(step, _)| *step == "Evacuate");
            let parallel = parallel.iter().map(|(_, time)| time).sum();
            put!(self, "   [Parallel Time: {}, GC Workers: {}]\n", millis(parallel), pause.workers);
            put!(self, "   [Other: {}]\n", millis(pause.took.real - parallel));
            other.iter().for_each(|&(step, time)| put!(self, "      [{step}: {}]\n", millis(time)));
        }
        let [before, after] = [&pause.before, &pause.after].map(|heap| {
            let Layout::Regions { size, eden, eden_target, survivor, .. } = heap.layout else {
                return Default::default();
            };
            let [eden, target, survivors, used, capacity] =
                [eden * size, eden_target * size, survivor * size, heap.used(), heap.committed()]
                    .map(|it| scaled(it, 1));
            [format!("{eden}({target})"), survivors, format!("{used}({capacity})")]
        });
        let [eden, survivors, whole] = std::array::from_fn(|index| format!("{}->{}", before[index], after[index]));
        put!(self, "   [Eden: {eden} Survivors: {survivors} Heap: {whole}]");
        if pause.kind.is_full() {
            put!(self, ", [Metaspace: {}]", change(heap::metaspace, &pause.before, &pause.after));
        }
        put!(self, "\n");
    }

    /// The start of a phase, or its end with its times and whether it was cut short.
    fn phase(&mut self, phase: Phase, at: Duration, end: Option<(Times, bool)>) {
        let stamp = self.stamp(at);
        if self.collectors.is_cms() && self.flags.print_gc_details {
            let name = match phase {
                Phase::Mark => "mark",
                Phase::Preclean => "preclean",
                Phase::Sweep => "sweep",
                Phase::Reset => "reset",
                Phase::ScanRoots | Phase::Rebuild => return,
            };
            let Some((took, _)) = end else { return put!(self, "{stamp}[CMS-concurrent-{name}-start]\n") };
            put!(self, "{stamp}[CMS-concurrent-{name}: {0:.3}/{0:.3} secs]", took.real.as_secs_f64());
            self.times(took);
        } else if self.collectors == Collectors::G1 && self.flags.print_gc {
            let name = match phase {
                Phase::ScanRoots => Some("root-region-scan"),
                Phase::Mark => Some("mark"),
                Phase::Reset => Some("cleanup"),
                Phase::Preclean | Phase::Sweep | Phase::Rebuild => None,
            };
            match (name, end) {
                (_, Some((_, true))) => put!(self, "{stamp}[GC concurrent-mark-abort]\n"),
                (Some(name), Some((took, _))) => put!(self, "{stamp}[GC concurrent-{name}-end, {}]\n", secs(took.real)),
                (Some(name), None) => put!(self, "{stamp}[GC concurrent-{name}-start]\n"),
                (None, _) => {}
            }
        }
    }
}
