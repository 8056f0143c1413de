//! Shapes that can die, and what keeps them alive.

use tenure_heap::{DescriptorFields, Shape, ShapeId, Strength};

use crate::toy::{Thread, with_every_collector};

fn mortal(thread: &Thread) -> ShapeId {
    thread.vm.heap.define_shape(Shape::Instance { size: 16, references: &[8] }, false).unwrap()
}

fn is_unloaded(thread: &mut Thread, shape: ShapeId) -> bool {
    // A cycle takes young objects to be live, so they must first be gone.
    (0..2).for_each(|_| thread.collect());
    std::mem::take(&mut *thread.vm.toy.unloaded.lock()).contains(&shape)
}

#[test]
fn an_instance_a_descriptor_or_a_pin_keeps_a_shape() {
    with_every_collector(|thread| {
        let fields = DescriptorFields { size: 8, reference_count: 12, described: 16 };
        let descriptor =
            thread.vm.heap.define_shape(Shape::Descriptor { size: 20, references: &[], fields }, true).unwrap();
        let shape = mortal(thread);
        thread.new_instance(0, shape);
        assert!(!is_unloaded(thread, shape));
        thread.registers[0] = Some(thread.mutator.alloc_descriptor(descriptor, 64, 2, Some(shape)).unwrap());
        assert!(!is_unloaded(thread, shape));
        thread.vm.heap.pin_shape(shape);
        thread.registers[0] = None;
        assert!(!is_unloaded(thread, shape));
        thread.vm.heap.unpin_shape(shape);
        assert!(is_unloaded(thread, shape));
        thread.collect();
        assert_eq!(mortal(thread), shape, "the id is used again");
    });
}

#[test]
fn an_owned_root_lives_as_long_as_its_shape() {
    with_every_collector(|thread| {
        let (owner, owned) = (mortal(thread), mortal(thread));
        thread.new_instance(0, owner);
        thread.new_instance(1, owned);
        let slot = thread.vm.heap.new_root(Strength::Owned(owner));
        slot.set(&thread.mutator, thread.get(1));
        thread.registers[1] = None;
        assert!(!is_unloaded(thread, owned));
        assert_eq!(slot.get(&thread.mutator).map(|object| object.shape()), Some(owned));
        thread.registers[0] = None;
        assert!(is_unloaded(thread, owned));
    });
}
