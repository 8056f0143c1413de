//! `-XX:TraceObjects`, which tells the lives of a few objects, and the complaint when a trace has matched nothing.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tenure_classfile::descriptor::source_form;
use tenure_heap::event::{Collection, Kind};
use tenure_heap::sampling::Route;
use tenure_heap::{Collectors, Event, Obj, ObjRef, Root, ShapeId, header};
use tenure_options::warn;
use tenure_runtime::class::rows;
use tenure_runtime::{Class, Frame, Observer, Thread, Vm, known, vm};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Finalization {
    NotYet,
    Queued,
    Done,
    Resurrected,
}

struct Life {
    /// `Node#1`.
    label: String,
    root: Root,
    /// Where it was last seen, whether that was in the young generation, and its age then.
    last: (ObjRef, bool, u8),
    finalization: Finalization,
}

#[derive(Default)]
struct State {
    /// Whether the pattern names each class that has had an instance.
    is_named: HashMap<ShapeId, bool>,
    lives: Vec<Life>,
    born: u64,
    /// The threshold that the next young collection promotes at.
    threshold: Option<u8>,
    has_class: bool,
    /// Whether a method that the pattern names has bytecode, if one has been loaded.
    has_bytecode: Option<bool>,
    /// What the patterns might have been meant to name.
    names: BTreeSet<String>,
}

struct Tracer(Mutex<State>);

pub fn start(vm: &Vm) {
    if !vm.options.flags.trace_objects.is_empty() || !vm.options.flags.trace_method.is_empty() {
        vm.observe(Box::new(Tracer(Mutex::default())));
    }
}

fn say(label: &str, news: impl std::fmt::Display) {
    vm().trace.line(|| format!("[{label}] {news}"));
}

impl Observer for Tracer {
    fn class_loaded(&self, class: &'static Class, _: &str) {
        let (state, flags, name) = (&mut *self.0.lock(), &vm().options.flags, class.to_string());
        state.has_class |= class.answers_to(&flags.trace_objects);
        let traced = class.methods.iter().filter(|method| method.is_traced());
        state.has_bytecode = state.has_bytecode.max(traced.map(|method| method.code().is_some()).max());
        let separators = if class.loader.is_privileged { &['.'][..] } else { &['.', '$'] };
        let short = name.rsplit(separators).next().unwrap_or(&name);
        let methods =
            class.methods.iter().filter(|_| !class.loader.is_boot()).map(|method| format!("{short}.{}", method.name));
        state.names.extend(methods.chain([name.clone(), short.to_owned()]));
    }

    fn class_unloaded(&self, class: &'static Class) {
        self.0.lock().is_named.remove(&class.id);
    }

    fn allocated(&self, thread: &Thread, object: Obj<'_>, is_in_buffer: bool) {
        let (state, flags, class) = (&mut *self.0.lock(), &vm().options.flags, rows::class(object.shape()));
        let is_named = *state.is_named.entry(class.id).or_insert_with(|| class.answers_to(&flags.trace_objects));
        state.has_class |= is_named;
        if is_named
            && state.born < flags.trace_object_count
            && (!class.loader.is_privileged || works_for_the_program(thread))
        {
            state.born += 1;
            let (label, is_young) =
                (format!("{}#{}", flags.trace_objects, state.born), vm().heap.is_young(object.raw()));
            say(&label, birth(thread, object, is_in_buffer, is_young, state.born == 1));
            let root = Root::weak(&thread.mutator, Some(object));
            state.lives.push(Life {
                label,
                root,
                last: (object.raw(), is_young, 0),
                finalization: Finalization::NotYet,
            });
        }
    }

    fn heap_event(&self, event: &Event<'_>) {
        let Event::Pause(pause) = event else { return };
        let (Some(collection), state) = (pause.collections.last(), &mut *self.0.lock()) else { return };
        let threshold = state.threshold.unwrap_or(vm().heap.config().max_tenuring_threshold);
        state.lives.retain_mut(|life| life.follow(collection, threshold));
        state.threshold = collection.tenuring.map(|tenuring| tenuring.threshold).or(state.threshold);
    }

    fn exiting(&self) {
        let (state, flags) = (&*self.0.lock(), &vm().options.flags);
        state.lives.iter().for_each(|life| say(&life.label, "has not been collected when the program ends"));
        let (method, class) = (&flags.trace_method, &flags.trace_objects);
        if !method.is_empty() && vm().trace.lacks_frames() {
            let complaint = match state.has_bytecode {
                Some(true) => "names a method that never ran.".into(),
                Some(false) => "names a native or abstract method, which has no bytecode. Trace its caller.".into(),
                None if method.contains('.') => state.no_match(method),
                None => {
                    let owner = state.names.iter().find(|name| name.ends_with(&format!(".{method}")));
                    format!("{} The form is Class.method.", state.no_match(owner.unwrap_or(method)))
                }
            };
            warn!("Tenure warning: -XX:TraceMethod={method} {complaint}");
        }
        if !class.is_empty() && state.born == 0 {
            let complaint = if state.has_class {
                "matched no object: the program made no instance of exactly that class.".into()
            } else {
                state.no_match(class)
            };
            warn!("Tenure warning: -XX:TraceObjects={class} {complaint}");
        }
    }
}

impl State {
    fn no_match(&self, pattern: &str) -> String {
        let near = tenure_options::nearest(pattern, self.names.iter().map(String::as_str));
        format!("matched nothing.{}", near.map(|near| format!(" Did you mean {near}?")).unwrap_or_default())
    }
}

/// Whether the program's own code is running, or has called the JDK for something other than loading and linking.
/// Without this, the first instances of the JDK's classes would all be those of start-up.
fn works_for_the_program(thread: &Thread) -> bool {
    let is_housekeeping = |frame: Frame| {
        let class = frame.method.class().name;
        frame.method.name == "<clinit>"
            || class == "java/lang/ClassLoader"
            || class == "java/lang/invoke/MethodHandleNatives"
    };
    let verdict = thread.find_frame(|frame| match frame.method.class().loader.is_privileged {
        true => is_housekeeping(frame).then_some(false),
        false => Some(true),
    });
    verdict.unwrap_or(false)
}

fn birth(thread: &Thread, object: Obj<'_>, is_in_buffer: bool, is_young: bool, shows_layout: bool) -> String {
    let place = match vm().heap.config().collectors {
        _ if is_in_buffer => "in eden, in its thread's TLAB",
        _ if is_young => "in eden, outside any TLAB: TLABs are off, or it does not fit in one",
        Collectors::G1 => "in regions of its own: it is humongous",
        _ => "in the old generation: it is too large for eden, or for PretenureSizeThreshold",
    };
    let (class, size) = (rows::class(object.shape()), vm().heap.size_of(object));
    let site = thread.own_frame(|_| true).map_or("the VM".into(), |frame| frame.place());
    let mut text = format!("is born {place}; {size} bytes at {:?}, made by {site}", object.address());
    if shows_layout {
        let _ = write!(text, "\n     0  header: {}", describe_header(object));
        let mut fields: Vec<_> = class.ancestry().flat_map(|it| it.fields.all()).filter(|it| !it.is_static()).collect();
        fields.sort_by_key(|field| field.offset);
        for field in fields {
            let _ = write!(text, "\n  {:>4}  {} {}", field.offset, source_form(field.descriptor), field.name);
        }
        if let Some(element) = class.component() {
            let (length, element) = (object.array_length(), element.source_name());
            let _ = write!(text, "\n  {:>4}  int length", header::ARRAY_LENGTH_OFFSET);
            let _ = write!(text, "\n  {:>4}  {length} elements of {element}", header::ARRAY_DATA_OFFSET);
        }
    }
    text
}

fn describe_header(object: Obj<'_>) -> String {
    let word = object.header().load(Relaxed);
    let hash =
        Some(header::hash(word)).filter(|&hash| hash != 0).map_or("none yet".into(), |hash| format!("{hash:#x}"));
    let lock = if word & header::LOCK_MASK == 0 { "unlocked" } else { "locked" };
    format!("class id {}, hash {hash}, age {}, {lock}", header::shape(word), header::age(word))
}

impl Life {
    /// Tells what `collection` did to the object, inside its pause. False if it has died.
    fn follow(&mut self, collection: &Collection, threshold: u8) -> bool {
        let sort = if collection.kind.is_full() {
            "full"
        } else if collection.kind.is_young() {
            "minor"
        } else {
            "concurrent"
        };
        let tell = |news: &str| say(&self.label, format_args!("GC({}), {sort}: {news}", collection.id));
        let Some(now) = self.root.peek() else {
            if self.finalization == Finalization::Queued {
                tell("its finalize() has been called");
            }
            tell("is unreachable, and dies");
            return false;
        };
        // SAFETY: the world is stopped, and the collection has updated the root.
        let object = unsafe { Obj::new(now) };
        let ((before, was_young, old_age), is_young) = (self.last, vm().heap.is_young(now));
        let age = header::age(object.header().load(Relaxed));
        self.last = (now, is_young, age);
        if was_young && !is_young {
            let why = match Route::of_promotion(vm().heap.config(), collection.kind, old_age, threshold) {
                Route::Age => format!("its age of {old_age} has reached MaxTenuringThreshold"),
                Route::DynamicAge => {
                    format!("its age of {old_age} has reached the threshold, which crowding has lowered to {threshold}")
                }
                Route::FullCollection => "a full collection empties the young generation".into(),
                _ => "the survivor space is full".into(),
            };
            tell(&format!("is promoted to the old generation: {why}"));
        } else if now != before && is_young && collection.kind.is_young() {
            tell(&format!("is copied to a survivor space; {}", describe_header(object)));
        } else if now != before && collection.kind.is_young() {
            tell(&format!("is evacuated to {:?}: its old region was among the emptiest", now.address()));
        } else if now != before {
            tell(&format!("is moved by compaction to {:?}", now.address()));
        }
        if rows::class(object.shape()).has_finalizer {
            let is_thorough = collection.kind.is_full() || collection.kind == Kind::Remark;
            self.finalization = match (self.finalization, finalizer_state(now)) {
                (Finalization::NotYet, Some(true)) => {
                    tell("is unreachable, but is kept for its finalize() to be called");
                    Finalization::Queued
                }
                (Finalization::Queued | Finalization::Done, None) if is_thorough => {
                    tell("is reachable again after its finalize(): resurrected. That will not be called a second time");
                    Finalization::Resurrected
                }
                (Finalization::Queued, None) => Finalization::Done,
                (unchanged, _) => unchanged,
            };
        }
        true
    }
}

/// Whether the `Finalizer` of `object` has been queued; `None` if it has none any longer. The world is stopped.
fn finalizer_state(object: ObjRef) -> Option<bool> {
    let (finalizer, reference) = (known().finalizer.class, &known().reference);
    let offset =
        |class: &Class, name| class.fields.iter().find(|field| field.name == name).map(|it| it.offset as usize);
    // SAFETY: each offset is that of a reference field of the holder's class, and the holders are live.
    let load = |holder: ObjRef, offset| vm().heap.encoding().decode(unsafe { Obj::new(holder).read(offset) });
    let (first, next) =
        (load(finalizer.mirror_slot().peek()?, offset(finalizer, "unfinalized")?), offset(finalizer, "next")?);
    let own = std::iter::successors(first, |&it| load(it, next))
        .find(|&it| load(it, reference.referent.bytes()) == Some(object))?;
    Some(load(own, offset(reference.class, "next")?).is_some())
}
