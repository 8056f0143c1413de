//! Whatever the collectors do, the heap stays equal to its shadow.

use std::sync::atomic::Ordering::SeqCst;

use tenure_heap::event::Kind;
use tenure_heap::{Collectors, Config, MB};

use crate::shadow::Shadow;
use crate::toy::{Vm, config, element};

/// Runs random mutators under each pairing, with cycles starting early, and passes the outcome to `then`.
fn torture(threads: u64, steps: usize, adjust: impl Fn(&mut Config), then: impl Fn(Collectors, &Vm)) {
    for collectors in Collectors::ALL {
        let mut config = config(collectors, 10 * threads as usize);
        (config.initial_young, config.max_young) = (Some(MB), Some(MB));
        (config.cms.initiating_percent, config.g1.initiating_percent, config.g1.adaptive_initiation) = (50, 30, false);
        adjust(&mut config);
        let vm = Vm::new(config);
        println!("{collectors:?}");
        std::thread::scope(|scope| {
            for seed in 0..threads {
                let vm = &vm;
                scope.spawn(move || {
                    let mut shadow = Shadow::new(vm, seed);
                    shadow.mutate(steps);
                    shadow.thread.collect();
                    shadow.mutate(steps / 4);
                });
            }
        });
        then(collectors, &vm);
    }
}

fn has_used_every_mechanism(collectors: Collectors, vm: &Vm) {
    let expected = match collectors {
        Collectors::G1 => {
            &[Kind::Young, Kind::ConcurrentStart, Kind::Remark, Kind::Cleanup, Kind::Mixed, Kind::Full][..]
        }
        _ if collectors.is_cms() => &[Kind::Young, Kind::InitialMark, Kind::Remark, Kind::Full],
        _ => &[Kind::Young, Kind::Full],
    };
    expected.iter().for_each(|kind| assert!(vm.kinds().contains(kind), "no {kind:?} under {collectors:?}"));
}

fn has_collected(_: Collectors, vm: &Vm) {
    assert!(vm.count(|_| true) > 5);
}

#[test]
fn one_worker() {
    torture(1, 1_000_000, |_| {}, has_used_every_mechanism);
}

#[test]
fn two_and_sixteen_workers() {
    for workers in [2, 16] {
        let adjust = |config: &mut Config| {
            (config.parallel_threads, config.concurrent_threads, config.dynamic_threads) =
                (workers, workers / 2, false);
        };
        torture(1, 600_000, adjust, has_collected);
    }
}

#[test]
fn several_mutators() {
    torture(3, 300_000, |config| config.parallel_threads = 2, has_collected);
}

#[test]
fn promotion_failure_loses_nothing() {
    let adjust = |config: &mut Config| {
        (config.stress.fail_promotion_every, config.parallel_threads, config.dynamic_threads) = (997, 2, false);
    };
    torture(1, 300_000, adjust, |_, vm| assert!(vm.count(|collection| collection.promotion_failed) > 0));
}

#[test]
fn a_heap_that_grows_and_shrinks() {
    let adjust = |config: &mut Config| {
        (config.initial_heap, config.max_heap, config.initial_young, config.max_young) = (2 * MB, 64 * MB, None, None);
    };
    torture(1, 400_000, adjust, |_, vm| assert!(vm.heap.snapshot().committed() > 2 * MB));
}

#[test]
fn coarse_alignment_and_pretenuring() {
    let adjust = |config: &mut Config| (config.object_alignment, config.pretenure_threshold) = (32, Some(500));
    torture(1, 400_000, adjust, has_collected);
}

#[test]
fn full_collections_that_only_sweep() {
    let adjust = |config: &mut Config| {
        (config.cms.compact_at_full, config.cms.occupancy_only, config.cms.initiating_percent) = (false, true, 100);
    };
    torture(1, 600_000, adjust, |collectors, vm| {
        assert_eq!(vm.kinds().contains(&Kind::FullSweep), collectors.is_cms())
    });
}

#[test]
fn a_collection_at_every_few_allocations() {
    torture(1, 8_000, |config| config.stress.collect_every = 50, |_, vm| assert!(vm.count(|_| true) > 80));
}

/// CMS sweeps on demand when promotion outruns its background thread, and so reuses the space of dead objects that
/// may still refer to young ones.
#[test]
fn promotion_into_space_that_is_still_being_swept() {
    let config = Config { max_tenuring_threshold: 1, pretenure_threshold: Some(200), ..config(Collectors::Cms, 32) };
    let vm = Vm::new(Config { explicit_concurrent: true, ..config });
    let mut thread = vm.attach();
    thread.new_instance(0, vm.node);
    thread.new_array(1, vm.array, 50).unwrap();
    (0..50).for_each(|index| thread.store(1, element(index), 0));
    thread.registers[1] = None;
    vm.toy.delays_sweep.store(true, SeqCst);
    std::thread::scope(|scope| {
        scope.spawn(|| vm.attach().collect());
        while vm.toy.delays_sweep.load(SeqCst) {
            thread.mutator.poll();
        }
        thread.young_collection();
        assert_eq!(thread.get(0).map(|node| node.shape()), Some(vm.node));
        thread.mutator.detach();
    });
}
