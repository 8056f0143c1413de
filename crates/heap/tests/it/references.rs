//! Soft, weak, final and phantom references.

use tenure_heap::{MB, Obj, ReferenceFields, ReferenceKind, Root, Shape};

use crate::toy::{Thread, with_every_collector};

const FIELDS: ReferenceFields = ReferenceFields { referent: 8, discovered: 12, next: 16, timestamp: 24 };
const REFERENT: usize = FIELDS.referent as usize;

/// Puts a reference to the object of register 0 in another register.
fn refer(thread: &mut Thread, register: usize, kind: ReferenceKind) {
    let shape = Shape::Reference { size: 32, references: &[], kind, fields: FIELDS };
    thread.new_instance(register, thread.vm.heap.define_shape(shape, true).unwrap());
    thread.store(register, REFERENT, 0);
}

fn is_cleared(thread: &Thread, register: usize) -> bool {
    thread.field(register, REFERENT).is_none()
}

/// The registers whose references have become pending.
fn take_pending(thread: &Thread) -> Vec<usize> {
    // SAFETY: all on the list are reference objects.
    let unlink = |it: &Obj<'_>| unsafe { thread.mutator.swap(*it, FIELDS.discovered.into(), None) };
    let pending: Vec<_> = std::iter::successors(thread.mutator.take_pending_references(), unlink).collect();
    (0..thread.registers.len())
        .filter(|&register| thread.get(register).is_some_and(|it| pending.contains(&it)))
        .collect()
}

/// Makes all that is live old.
fn tenure(thread: &mut Thread) {
    (0..2).for_each(|_| thread.young_collection());
}

#[test]
fn a_weak_reference_is_cleared_by_the_first_collection_that_covers_its_referent() {
    with_every_collector(|thread| {
        thread.new_instance(0, thread.vm.node);
        refer(thread, 1, ReferenceKind::Weak);
        tenure(thread);
        thread.new_instance(0, thread.vm.node);
        refer(thread, 2, ReferenceKind::Weak);
        thread.new_instance(0, thread.vm.node);
        refer(thread, 3, ReferenceKind::Weak);
        thread.young_collection();
        assert_eq!([1, 2, 3].map(|register| is_cleared(thread, register)), [false, true, false]);
        assert_eq!(take_pending(thread), [2]);
        thread.collect();
        assert_eq!(take_pending(thread), [1]);
        assert_eq!(thread.field(3, REFERENT), thread.get(0));
    });
}

#[test]
fn weak_references_go_before_finalization_and_phantom_ones_after() {
    with_every_collector(|thread| {
        thread.new_instance(0, thread.vm.node);
        refer(thread, 1, ReferenceKind::Weak);
        refer(thread, 2, ReferenceKind::Final);
        refer(thread, 3, ReferenceKind::Phantom);
        let weak_root = Root::weak(&thread.mutator, thread.get(0));
        tenure(thread);
        thread.registers[0] = None;
        for expected in [&[1, 2][..], &[]] {
            thread.collect();
            assert_eq!(take_pending(thread), expected);
            assert_eq!(thread.field(2, REFERENT).map(Obj::shape), Some(thread.vm.node));
            assert_eq!(weak_root.get(&thread.mutator), thread.field(2, REFERENT));
        }
        thread.store(2, REFERENT, 0);
        thread.collect();
        assert_eq!(take_pending(thread), [3]);
        assert!(weak_root.peek().is_none());
    });
}

#[test]
fn a_soft_reference_lasts_until_memory_runs_out() {
    with_every_collector(|thread| {
        thread.ballast(0, 4 * MB).unwrap();
        refer(thread, 1, ReferenceKind::Soft);
        thread.registers[0] = None;
        thread.collect();
        assert!(!is_cleared(thread, 1));
        assert!(thread.ballast(2, 20 * MB).is_err());
        assert!(is_cleared(thread, 1));
    });
}
