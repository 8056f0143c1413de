//! Every loaded class.

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::Class;
use crate::vm;

/// How many classes and interfaces have come and gone; arrays do not count.
#[derive(Clone, Copy, Default)]
pub struct ClassCounts {
    pub loaded: u64,
    pub unloaded: u64,
}

#[derive(Default)]
pub struct Classes(Mutex<(FxHashSet<&'static Class>, ClassCounts)>);

impl Classes {
    pub(super) fn add(&self, class: &'static Class) {
        vm().history.as_ref().inspect(|history| history.published(class));
        let (all, counts) = &mut *self.0.lock();
        all.insert(class);
        counts.loaded += u64::from(class.file().is_some());
    }

    pub(super) fn remove(&self, classes: &[&'static Class]) {
        let (all, counts) = &mut *self.0.lock();
        counts.unloaded += classes.iter().filter(|&class| all.remove(class) && class.file().is_some()).count() as u64;
    }

    /// The classes may be unloaded at the caller's next safepoint.
    pub fn all(&self) -> Vec<&'static Class> {
        self.0.lock().0.iter().copied().collect()
    }

    pub fn counts(&self) -> ClassCounts {
        self.0.lock().1
    }
}
