//! Feeds the recorder with the heap's events, and adds what only the VM knows: sites, callers, loaders and root paths.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use parking_lot::Mutex;
use tenure_heap::Event;
use tenure_insight::Recorder;
use tenure_insight::record::{self, Census, Entry, Hold, Lifetime, Path, RecordFile, Settings, Spaces, Trigger};
use tenure_jdk::{Retention, root_paths};
use tenure_runtime::{Diagnostician, Observer, Occasion, Thread, Vm, vm};

struct State {
    recorder: Recorder,
    /// The frame of each site that the recorder has been told of.
    frames: Vec<String>,
}

#[derive(Clone)]
struct Explainer(Arc<Mutex<State>>);

/// The error is a message for the user.
pub fn start(vm: &Vm) -> Result<(), String> {
    let flags = &vm.options.flags;
    let settings = Settings {
        max_metaspace: vm.metaspace.limit.unwrap_or(0) as u64,
        max_direct_memory: if flags.is_given("MaxDirectMemorySize") {
            flags.max_direct_memory_size
        } else {
            flags.max_heap_size
        },
        ..vm.heap.config().into()
    };
    let name = tenure_options::with_process_id(&flags.gc_record);
    let file = (!name.is_empty())
        .then(|| RecordFile::create(name.clone().into(), flags.gc_record_size, settings.clone()))
        .transpose();
    let file = file
        .map_err(|error| format!("Cannot write the GC record '{name}': {error}. Name another, or make its folder"))?;
    let explainer =
        Explainer(Arc::new(Mutex::new(State { recorder: Recorder::new(settings, file), frames: Vec::new() })));
    vm.observe(Box::new(explainer.clone()));
    vm.diagnostician.get_or_init(|| Box::new(explainer));
    Ok(())
}

impl State {
    fn add(&mut self, entries: Vec<Entry>) {
        let sites = vm().sites.since(self.frames.len()).into_iter().map(|site| {
            self.frames.push(site.frame.clone());
            let id = self.frames.len() as u32 - 1;
            Entry::Site(record::Site { id, frame: site.frame, class: site.class, is_finalizable: site.is_finalizable })
        });
        let entries = sites.chain(entries).collect();
        self.recorder.add(entries);
    }
}

impl Observer for Explainer {
    fn heap_event(&self, event: &Event<'_>) {
        let mut entries = record::entries_of(event);
        for entry in &mut entries {
            let Entry::Collection(collection) = entry else { continue };
            collection.loaders = vm().unloadable_loader_count() as u64;
            // SAFETY: a pause is reported by the thread that asked for it, whose frames are suspended in that call.
            let thread = unsafe { Thread::current().as_ref() };
            if let Some(thread) =
                thread.filter(|_| matches!(collection.trigger, Trigger::Explicit | Trigger::Metaspace))
            {
                let mut near_the_top = 0..4;
                let is_reserving = thread.find_frame(|frame| {
                    near_the_top
                        .next()
                        .map_or(Some(false), |_| (frame.method.class().name == "java/nio/Bits").then_some(true))
                });
                if collection.trigger == Trigger::Explicit && is_reserving == Some(true) {
                    collection.trigger = Trigger::DirectMemory;
                }
                let is_explicit = collection.trigger != Trigger::Metaspace;
                collection.caller =
                    thread.own_frame(|frame| is_explicit || !frame.is_of_a_loader()).map(|frame| frame.place());
            }
        }
        self.0.lock().add(entries);
    }
}

impl Explainer {
    /// Looks at what is alive, and records that.
    fn take_census(&self, thread: &mut Thread, out_of_memory: Option<&str>) {
        let heap = &vm().heap;
        let mut census = Census {
            at: heap.uptime().as_secs_f64(),
            out_of_memory: out_of_memory.map(str::to_owned),
            ..Census::default()
        };
        census.caller = out_of_memory.and_then(|_| thread.own_frame(|_| true)).map(|frame| frame.place());
        census.alive = Lifetime::tally(heap.samples().into_iter().map(|(sample, _)| (sample, None)));
        let (suspects, is_leaking_loaders, frames) = {
            let state = &mut *self.0.lock();
            state.add(Vec::new());
            let history = &mut state.recorder.history;
            history.foresee(&census);
            (history.suspects(heap.snapshot().used() as u64), history.is_leaking_loaders(), state.frames.clone())
        };
        if !suspects.is_empty() || is_leaking_loaders {
            // The samples are listed inside the pause, where their roots cannot be freed.
            let paths = root_paths(thread, || {
                let mut groups: HashMap<(bool, String), Vec<_>> = HashMap::new();
                for (sample, root) in heap.samples() {
                    if let Some(frame) = frames.get(sample.site as usize).filter(|frame| suspects.contains(frame)) {
                        groups
                            .entry((false, frame.clone()))
                            .or_default()
                            .extend(root.peek().map(|object| (object, sample.weight)));
                    }
                }
                for (frame, loader) in vm().loader_origins().into_iter().filter(|_| is_leaking_loaders) {
                    groups.entry((true, frame)).or_default().push((loader, 1));
                }
                let commonest =
                    groups.iter().filter(|((is_loader, _), _)| *is_loader).map(|(_, group)| group.len()).max();
                groups
                    .into_iter()
                    .filter(|((is_loader, _), group)| !is_loader || Some(group.len()) == commonest)
                    .collect()
            });
            for ((is_loader, frame), steps, retention) in paths {
                let hold = match retention {
                    Retention::Soft => Hold::Soft,
                    Retention::Finalizable => Hold::Finalizer,
                    _ => Hold::Strong,
                };
                let path = Path { frame, steps, hold };
                if is_loader { census.loaders = Some(path) } else { census.paths.push(path) }
            }
        }
        self.0.lock().add(vec![Entry::Census(census)]);
    }

    fn diagnosis(&self) -> String {
        self.0.lock().recorder.history.diagnose().to_string()
    }
}

impl Diagnostician for Explainer {
    fn look(&self, thread: &mut Thread, occasion: Occasion<'_>) {
        let flags = &vm().options.flags;
        if flags.explain_gc || !flags.gc_record.is_empty() {
            self.take_census(thread, if let Occasion::OutOfMemory(message) = occasion { Some(message) } else { None });
        }
        if flags.explain_gc {
            // Whoever closed the stream no longer wants to hear.
            let _ = std::io::stderr().write_all(self.diagnosis().as_bytes());
        }
    }

    fn explain(&self, thread: &mut Thread) -> String {
        self.take_census(thread, None);
        self.diagnosis()
    }

    fn status(&self) -> String {
        let (now, recorder) = (vm().heap.snapshot(), &self.0.lock().recorder);
        recorder.status(
            vm().heap.uptime().as_secs_f64(),
            Spaces::of(&now, |pool| pool.used),
            Spaces::of(&now, |pool| pool.committed),
        )
    }
}
