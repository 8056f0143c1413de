//! What the frames that are about to be frozen keep alive, stretch by stretch.

use std::ops::Range;

use smallvec::SmallVec;
use tenure_heap::{ObjRef, RootVisitor, ShapeId};
use tenure_runtime::Class;
use tenure_runtime::class::rows;

use crate::stack::{Physical, Stretch};

#[derive(Default)]
pub(super) struct Roots {
    /// The words that hold an object.
    slots: SmallVec<[*mut u64; 32]>,
    /// Those that can be unloaded.
    classes: SmallVec<[&'static Class; 4]>,
    /// Where the classes of the present stretch begin.
    first_class: usize,
}

/// The roots of one stretch.
pub(super) struct Portion {
    slots: Range<usize>,
    classes: Range<usize>,
}

impl Portion {
    pub fn absorb(&mut self, next: Portion) {
        (self.slots.end, self.classes.end) = (next.slots.end, next.classes.end);
    }
}

impl Roots {
    /// Has `stretch` take in its frames, and notes their roots.
    pub fn gather(&mut self, stretch: &mut Stretch, least_bytes: usize) -> Portion {
        let first_slot = self.slots.len();
        self.first_class = self.classes.len();
        stretch.gather(
            least_bytes,
            #[inline(always)]
            |physical| {
                if let Physical::Compiled(frame) = physical {
                    frame.code.note_frozen();
                }
                physical.visit_roots(self);
            },
        );
        Portion { slots: first_slot..self.slots.len(), classes: self.first_class..self.classes.len() }
    }

    pub fn of(&self, portion: &Portion) -> (&[*mut u64], &[&'static Class]) {
        (&self.slots[portion.slots.clone()], &self.classes[portion.classes.clone()])
    }
}

impl RootVisitor for Roots {
    #[inline]
    fn root(&mut self, slot: &mut Option<ObjRef>) {
        if slot.is_some() {
            self.slots.push(std::ptr::from_mut(slot).cast());
        }
    }

    fn shape(&mut self, shape: ShapeId) {
        let class = rows::class(shape);
        if !class.is_permanent && !self.classes[self.first_class..].contains(&class) {
            self.classes.push(class);
        }
    }
}
