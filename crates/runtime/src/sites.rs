//! The places in a program that allocate, or that ask for a collection.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::{Class, Frame, Thread};

/// How far down a stack the program's own frame is looked for.
const DEEPEST: usize = 128;
/// A program that generates code without end has its later sites counted as the first.
const MOST_SITES: usize = 1 << 16;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Site {
    /// `Class.method:line`.
    pub frame: String,
    /// What it allocates, as source code names it.
    pub class: String,
    pub is_finalizable: bool,
}

/// Numbers the sites from zero, in the order in which they are met.
#[derive(Default)]
pub struct Sites(Mutex<Table>);

#[derive(Default)]
struct Table {
    all: Vec<Site>,
    by_name: FxHashMap<Site, u32>,
    /// By the addresses of the method and the class, and the bytecode index. Forgotten when classes unload.
    by_address: FxHashMap<(usize, usize, u16), u32>,
}

impl Frame {
    pub fn is_of_a_loader(&self) -> bool {
        !self.method.is_static() && self.method.class().is_subtype_of(crate::known().loader.class)
    }

    /// `Class.method:line`, or without the line if the class file has none.
    pub fn place(&self) -> String {
        let line = self.method.line_at(self.bci).map(|line| format!(":{line}")).unwrap_or_default();
        format!("{}.{}{line}", self.method.class(), self.method.name)
    }
}

impl Thread {
    /// The innermost frame that is the program's and not the JDK's, and that `is_wanted`; failing that, the innermost.
    pub fn own_frame(&self, is_wanted: impl Fn(&Frame) -> bool) -> Option<Frame> {
        let (mut innermost, mut depths) = (None, 0..DEEPEST);
        let own = self.find_frame(|frame| {
            let class = frame.method.class();
            if frame.is_hidden() || class.is_reflection_accessor || frame.method.access.is_native() {
                return None;
            }
            innermost.get_or_insert(frame);
            let is_own = !class.loader.is_privileged && is_wanted(&frame);
            (is_own || depths.next().is_none()).then_some(is_own.then_some(frame))
        });
        own.flatten().or(innermost)
    }
}

impl Sites {
    pub(crate) fn number(&self, frame: Option<Frame>, class: &'static Class) -> u32 {
        let method = frame.map_or(0, |frame| std::ptr::from_ref(frame.method).addr());
        let key = (method, std::ptr::from_ref(class).addr(), frame.map_or(0, |frame| frame.bci));
        let Table { all, by_name, by_address } = &mut *self.0.lock();
        *by_address.entry(key).or_insert_with(|| {
            let site = Site {
                frame: frame.map_or_else(|| "the VM".to_owned(), |frame| frame.place()),
                class: class.source_name(),
                is_finalizable: class.has_finalizer,
            };
            if all.len() == MOST_SITES {
                return by_name.get(&site).copied().unwrap_or(0);
            }
            *by_name.entry(site).or_insert_with_key(|site| {
                all.push(site.clone());
                all.len() as u32 - 1
            })
        })
    }

    /// The sites from number `first` on.
    pub fn since(&self, first: usize) -> Vec<Site> {
        self.0.lock().all.get(first..).unwrap_or_default().to_vec()
    }

    pub(crate) fn forget_addresses(&self) {
        self.0.lock().by_address.clear();
    }
}
