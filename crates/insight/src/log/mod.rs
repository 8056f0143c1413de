//! The GC logs, in the two formats that existing tools parse: JDK 8's, and the unified one of `-Xlog`.
//!
//! Both are written from the heap's one stream of events. An event arrives when its pause is over, so its lines are
//! never mixed with others and carry the times at which things happened. A log that cannot be written loses lines;
//! it never stops the program.

mod clock;
mod heap;
mod legacy;
mod outputs;
mod sink;
mod unified;

use std::time::Duration;

use parking_lot::Mutex;
use tenure_heap::event::Snapshot;
use tenure_heap::{Config, Event};
use tenure_options::Options;
use tenure_options::log::Level;

use self::clock::Clock;
use self::legacy::Legacy;
use self::outputs::Outputs;
use self::unified::Unified;

/// Every log that the options ask for. Times count from the heap's creation.
pub struct Logs(Mutex<Formats>);

struct Formats {
    unified: Unified,
    legacy: Option<Legacy>,
}

impl Logs {
    /// Opens the logs, if any are wanted. The error names the file that cannot be written.
    pub fn open(options: &Options, config: &Config) -> Result<Option<Self>, String> {
        let clock = Clock::start();
        let legacy = Legacy::open(options, config, clock)?;
        if legacy.is_none() && options.logs.outputs.is_empty() {
            return Ok(None);
        }
        let unified = Unified::start(Outputs::open(&options.logs.outputs, clock)?, config, &options.flags);
        Ok(Some(Self(Mutex::new(Formats { unified, legacy }))))
    }

    /// Keeps the lines about collections, and those about classes, off standard output, or lets them through again.
    pub fn silence(&self, collections: bool, classes: bool) {
        let Formats { unified, legacy } = &mut *self.0.lock();
        unified.outputs.silenced = [(collections, "gc"), (classes, "class")].map(|(is_off, tag)| is_off.then_some(tag));
        legacy.iter_mut().for_each(|legacy| legacy.is_silenced = collections);
    }

    pub fn event(&self, event: &Event<'_>) {
        let Formats { unified, legacy } = &mut *self.0.lock();
        unified.event(event);
        legacy.iter_mut().for_each(|legacy| legacy.event(event));
    }

    pub fn class_loaded(&self, now: Duration, name: impl std::fmt::Display, source: &str) {
        self.class_line("load", now, format_args!("{name} source: {source}"));
    }

    pub fn class_unloaded(&self, now: Duration, name: impl std::fmt::Display) {
        self.class_line("unload", now, format_args!("unloading class {name}"));
    }

    fn class_line(&self, tag: &str, now: Duration, message: std::fmt::Arguments<'_>) {
        let outputs = &mut self.0.lock().unified.outputs;
        outputs.line(&["class", tag], Level::Info, now, message);
        outputs.flush();
    }

    /// Describes the heap as the program leaves it.
    pub fn exiting(&self, now: Duration, heap: &Snapshot) {
        let Formats { unified, legacy } = &mut *self.0.lock();
        unified.exiting(now, heap);
        legacy.iter_mut().for_each(|legacy| legacy.exiting(heap));
    }
}
