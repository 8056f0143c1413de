//! Where objects are born, when they are promoted, and which collection runs.

use std::sync::atomic::Ordering::Relaxed;

use tenure_heap::event::{Kind, Snapshot};
use tenure_heap::safe::Heap;
use tenure_heap::{Collectors, Config, HeapError, KB, MB, OutOfMemory, Root};

use crate::toy::{REGISTERS, Thread, Vm, config, element, with_every_collector};

fn with_young(collectors: Collectors, heap_megabytes: usize, young_megabytes: usize) -> Config {
    let young = Some(young_megabytes * MB);
    let mut config =
        Config { initial_young: young, max_young: young, survivor_ratio: 8, ..config(collectors, heap_megabytes) };
    config.parallel.adaptive = false;
    config
}

#[test]
fn the_collection_after_the_threshold_promotes() {
    for collectors in Collectors::ALL {
        let mut thread = Vm::new(Config { max_tenuring_threshold: 3, ..with_young(collectors, 40, 20) }).attach();
        thread.ballast(0, 512 * KB).unwrap();
        let is_old = [(); 4].map(|()| {
            thread.young_collection();
            thread.vm.used(Snapshot::OLD) >= 512 * KB
        });
        assert_eq!(is_old, [false, false, false, true], "{collectors:?}");
    }
}

#[test]
fn only_what_overflows_the_survivor_space_is_promoted() {
    let mut thread = Vm::new(with_young(Collectors::Serial, 40, 20)).attach();
    thread.ballast(0, 5 * MB).unwrap();
    thread.young_collection();
    assert_eq!([Snapshot::SURVIVOR, Snapshot::OLD].map(|pool| (thread.vm.used(pool) + MB / 8) / MB), [2, 3]);
}

#[test]
fn a_failed_promotion_ends_in_a_full_collection() {
    let mut thread = Vm::new(with_young(Collectors::Serial, 18, 10)).attach();
    thread.ballast(0, 6 * MB).unwrap();
    thread.collect();
    thread.ballast(0, 5 * MB).unwrap();
    thread.young_collection();
    assert_eq!(thread.vm.kinds(), [Kind::Full, Kind::Young, Kind::Full]);
    assert_eq!(thread.vm.used(Snapshot::OLD) / MB, 5);
}

#[test]
fn a_young_collection_frees_a_dead_humongous_array() {
    let mut thread = Vm::new(config(Collectors::G1, 16)).attach();
    thread.new_instance(1, thread.vm.node);
    thread.collect();
    thread.new_array(0, thread.vm.bytes, MB).unwrap();
    let weak = Root::weak(&thread.mutator, thread.get(0));
    thread.store(1, 8, 0);
    thread.registers[0] = None;
    (0..2).for_each(|_| thread.young_collection());
    assert!(thread.vm.used(Snapshot::OLD) > MB && weak.peek().is_some());
    thread.store(1, 8, 0);
    thread.young_collection();
    assert!(thread.vm.used(Snapshot::OLD) < MB && weak.peek().is_none());
}

#[test]
fn the_heap_fills_to_the_brim_and_recovers() {
    with_every_collector(|thread| {
        assert_eq!(thread.ballast(0, 17 * MB), Err(OutOfMemory::HeapSpace));
        assert!(thread.vm.heap.snapshot().used() > 13 * MB);
        thread.registers = Default::default();
        assert_eq!(thread.ballast(0, 8 * MB), Ok(()));
    });
}

#[test]
fn memory_is_given_back() {
    for collectors in Collectors::ALL {
        let mut thread = Vm::new(Config { initial_heap: 4 * MB, ..config(collectors, 128) }).attach();
        thread.ballast(0, 60 * MB).unwrap();
        thread.registers[0] = None;
        thread.collect();
        assert!(thread.vm.heap.snapshot().pools[Snapshot::OLD].committed < 8 * MB, "{collectors:?}");
    }
}

#[test]
fn contradictory_settings_are_refused() {
    let outcome = Heap::new(Config::new(Collectors::Serial, 64 * MB, 32 * MB));
    assert!(matches!(outcome, Err(HeapError::Settings(why)) if why.contains("initial heap size")));
}

#[test]
fn young_collections_pass_over_a_waiting_thread_until_it_runs_again() {
    for collectors in Collectors::ALL {
        let mut config = Config { max_tenuring_threshold: 1, ..config(collectors, 16) };
        config.stress.verify_before = false;
        config.stress.verify_after = false;
        let vm = Vm::new(config);
        let (mut collector, mut sleeper) = (vm.attach(), vm.attach());
        for register in 0..2 {
            sleeper.new_array(register, vm.bytes, 100 + register).unwrap();
            sleeper.mutator.enter_native();
            let visits = [(); 4].map(|()| {
                collector.young_collection();
                vm.toy.visits.swap(0, Relaxed)
            });
            assert_eq!(visits, [2, 2, 1, 1], "{collectors:?}");
            sleeper.mutator.leave_native();
            assert!(!vm.heap.is_young(sleeper.registers[register].unwrap()));
            assert_eq!(sleeper.get(register).unwrap().array_length(), 100 + register as u32);
        }
    }
}

#[test]
fn a_young_generation_that_starts_small_grows_when_collection_is_costly() {
    for collectors in Collectors::ALL {
        let mut thread =
            Vm::new(Config { first_young: Some(2 * MB), ..Config::new(collectors, 96 * MB, 96 * MB) }).attach();
        let eden = |thread: &Thread| thread.vm.heap.snapshot().pools[Snapshot::EDEN].committed;
        assert!(eden(&thread) <= 2 * MB, "{collectors:?}");
        (0..40).for_each(|round| thread.ballast(round % 4, 4 * MB).unwrap());
        assert!(eden(&thread) > 2 * MB, "{collectors:?}");
    }
}

#[test]
fn every_element_of_an_array_is_traced_whatever_its_length() {
    with_every_collector(|thread| {
        for length in (0..70).chain([511, 512, 513, 1030]) {
            thread.new_array(0, thread.vm.array, length).unwrap();
            let filled = || (0..length).filter(|index| index % 3 != 1);
            for index in filled() {
                thread.new_array(1, thread.vm.bytes, index).unwrap();
                thread.store(0, element(index), 1);
            }
            thread.young_collection();
            thread.collect();
            filled()
                .for_each(|index| assert_eq!(thread.field(0, element(index)).unwrap().array_length(), index as u32));
        }
    });
}

#[test]
fn room_that_compaction_cannot_use_is_filled_without_a_collection_for_each_object() {
    for collectors in Collectors::ALL.into_iter().filter(|&it| it != Collectors::G1) {
        let mut thread = Vm::new(with_young(collectors, 8, 4)).attach();
        thread.ballast(0, 3 * MB).unwrap();
        thread.collect();
        // It cannot move to the old generation, and so neither can what follows it in eden.
        thread.new_array(1, thread.vm.bytes, 2 * MB).unwrap();
        while thread.new_array(3, thread.vm.array, 250).is_ok() {
            thread.store(3, element(0), 2);
            thread.registers[2] = thread.registers[3];
            assert!(thread.vm.count(|it| it.kind.is_full()) < 20, "{collectors:?}");
        }
    }
}

#[test]
fn a_map_marks_the_regions_that_g1_evacuates() {
    let mut thread = Vm::new(Config { mapped_collections: 2, ..config(Collectors::G1, 64) }).attach();
    thread.ballast(0, 512 * KB).unwrap();
    thread.collect();
    thread.ballast(1, 512 * KB).unwrap();
    thread.young_collection();
    let collections = thread.vm.toy.collections.lock();
    let areas = &collections[1].maps[0].areas;
    assert!(["eden", "old"].iter().all(|&name| areas.iter().any(|area| area.name == name)));
    assert!(areas.iter().all(|area| area.is_chosen == (area.name == "eden")));
}

#[test]
fn g1_moves_humongous_objects_rather_than_run_out_of_memory() {
    let mut thread = Vm::new(config(Collectors::G1, 32)).attach();
    let (array, length) = (thread.vm.array, 400 * KB);
    for register in 1..=14 {
        thread.new_array(register, array, length).unwrap();
        thread.new_instance(0, thread.vm.node);
        thread.store(0, 8, register);
        thread.store(register, element(length - 1), 0);
    }
    (1..=14).step_by(2).for_each(|register| thread.registers[register] = None);
    thread.new_array(0, thread.vm.bytes, 12 * MB).unwrap();
    thread.young_collection();
    for register in (2..=14).step_by(2) {
        thread.registers[1] = thread.field(register, element(length - 1)).map(|node| node.raw());
        assert_eq!(thread.field(1, 8).map(|object| object.raw()), thread.registers[register]);
    }
}

#[test]
fn cms_workers_that_promote_object_by_object_waste_no_room() {
    for object_alignment in [8, 256] {
        let young = with_young(Collectors::Cms, 40, 10);
        let mut config = Config { object_alignment, parallel_threads: 2, max_tenuring_threshold: 0, ..young };
        config.stress.fail_promotion_every = usize::MAX;
        let mut thread = Vm::new(config).attach();
        (0..REGISTERS).for_each(|register| thread.new_instance(register, thread.vm.node));
        thread.young_collection();
        assert_eq!(thread.vm.kinds(), [Kind::Young]);
        assert!(thread.vm.used(Snapshot::OLD) < 64 * KB);
    }
}

fn cms_that_only_sweeps() -> Box<Thread> {
    let mut config = Config { pretenure_threshold: Some(6 * MB), ..with_young(Collectors::Cms, 18, 10) };
    (config.cms.compact_at_full, config.cms.occupancy_only, config.cms.initiating_percent) = (false, true, 100);
    Vm::new(config).attach()
}

#[test]
fn cms_compacts_when_a_sweep_has_left_no_survivor_space_empty() {
    let mut thread = cms_that_only_sweeps();
    thread.new_array(3, thread.vm.bytes, 6 * MB).unwrap();
    thread.ballast(0, 512 * KB).unwrap();
    thread.new_array(2, thread.vm.bytes, 4 * MB).unwrap();
    thread.young_collection();
    thread.registers[2] = None;
    (0..2).for_each(|_| thread.young_collection());
    assert_eq!(thread.vm.kinds(), [Kind::Young, Kind::FullSweep, Kind::Full, Kind::Young]);
}

#[test]
fn sweeps_let_the_guarantee_forget_a_large_promotion() {
    let mut thread = cms_that_only_sweeps();
    thread.new_array(0, thread.vm.bytes, 5 * MB).unwrap();
    thread.young_collection();
    thread.new_array(1, thread.vm.bytes, 5 * MB).unwrap();
    thread.registers[1] = None;
    (0..20).for_each(|_| thread.young_collection());
    let kinds = thread.vm.kinds();
    assert_eq!([kinds[1], kinds[kinds.len() - 1]], [Kind::FullSweep, Kind::Young]);
}
