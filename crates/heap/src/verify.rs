//! The heap verifier.

pub fn heap(world: &crate::World<'_>, when: &str, _marked: bool) {
    world.for_each_object(|object| assert!(object.address().0.is_multiple_of(8), "a misaligned object {when}"));
}
