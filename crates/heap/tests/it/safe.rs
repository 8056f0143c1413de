//! The safe interface, used rightly and wrongly.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use tenure_heap::safe::{Heap, Layout, Local, Object, Root, Shape, Thread, Weak};
use tenure_heap::{Collectors, Config, Event, HeapError, KB, MB, OutOfMemory};

use crate::toy::config;

const LINK: Layout = Layout::Record { references: 1, words: 1 };

fn heap(collectors: Collectors) -> Heap {
    Heap::new(config(collectors, 8)).unwrap()
}

/// Adds these numbers to the front of a list.
fn extend(thread: &mut Thread, link: Shape, list: Local, numbers: std::ops::Range<u64>) -> Result<(), OutOfMemory> {
    for number in numbers {
        let head = thread.alloc(link, &[list])?;
        head.set_word(0, number);
        head.keep_in(list);
    }
    Ok(())
}

fn sum(list: Option<Object<'_>>) -> u64 {
    std::iter::successors(list, |link| link.get(0)).map(|link| link.word(0)).sum()
}

#[track_caller]
fn assert_refused<R>(complaint: &str, mistake: impl FnOnce() -> R) {
    let panic = catch_unwind(AssertUnwindSafe(mistake)).err().expect("the mistake is refused");
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    assert!(message.is_some_and(|message| message.contains(complaint)), "{message:?}");
}

#[test]
fn every_field_of_every_layout_survives_collections() {
    for (collectors, object_alignment) in Collectors::ALL.into_iter().zip([8, 64].into_iter().cycle()) {
        let heap = Heap::new(Config { object_alignment, ..config(collectors, 8) }).unwrap();
        let mut thread = heap.attach();
        let text = thread.alloc_bytes(heap.define(Layout::Bytes), b"text").unwrap().keep();
        let hash = thread.get(text).unwrap().identity_hash();
        let mut holders = vec![(thread.alloc_array(heap.define(Layout::Array), 1000).unwrap().keep(), 1000, 0)];
        for (references, words) in [(0, 0), (1, 0), (0, 1), (3, 2), (9, 40), (u16::MAX, u16::MAX)] {
            let record = thread.alloc(heap.define(Layout::Record { references, words }), &[]).unwrap();
            holders.push((record.keep(), references.into(), words.into()));
        }
        for &(holder, references, words) in &holders {
            let holder = thread.get(holder).unwrap();
            (0..references).for_each(|index| holder.set(index, thread.get(text)));
            (0..words).for_each(|index| holder.set_word(index, !index as u64));
        }
        thread.collect_young();
        thread.collect();
        for (number, &(holder, references, words)) in holders.iter().enumerate() {
            let holder = thread.get(holder).unwrap();
            assert_eq!((holder.reference_count(), holder.words().len()), (references, words));
            assert_eq!(holder.shape().index(), number + 1);
            assert!((0..references).all(|index| holder.get(index) == thread.get(text)));
            assert!((0..words).all(|index| holder.word(index) == !index as u64));
        }
        let text = thread.get(text).unwrap();
        assert_eq!((text.to_vec(), text.identity_hash()), (b"text".to_vec(), hash));
    }
}

#[test]
fn a_wrong_index_shape_or_local_is_refused_and_harms_nothing() {
    let heap = heap(Collectors::G1);
    let [link, array, bytes, weak] = [LINK, Layout::Array, Layout::Bytes, Layout::Weak].map(|it| heap.define(it));
    let mut thread = heap.attach();
    let list = thread.local(None);
    extend(&mut thread, link, list, 0..10).unwrap();
    let others = [
        thread.alloc_array(array, 0).unwrap().keep(),
        thread.alloc_bytes(bytes, &[7; 64]).unwrap().keep(),
        thread.alloc_weak(weak, list).unwrap().keep(),
    ];
    let head = thread.get(list).unwrap();
    for (object, least) in others.map(|it| (thread.get(it).unwrap(), 0)).into_iter().chain([(head, 1)]) {
        for index in [least, usize::MAX / 4 + 1, usize::MAX] {
            assert_refused("has no reference", || object.get(index));
            assert_refused("has no reference", || object.set(index, Some(head)));
            assert_refused("has no reference", || object.compare_exchange(index, None, Some(head)));
            assert_refused("has no word", || object.word(index));
            assert_refused("has no word", || object.set_word(index, 1));
        }
    }
    assert_refused("has no target", || head.target());
    assert!(head.bytes().is_empty());
    assert_refused("layout is Array", || thread.alloc(array, &[]).is_ok());
    assert_refused("not a record of 2", || thread.alloc(link, &[list, list]).is_ok());
    assert_refused("not Array", || thread.alloc_array(bytes, 1).is_ok());
    assert_refused("not Bytes", || thread.alloc_bytes(array, b"bytes").is_ok());
    assert_refused("not Weak", || thread.alloc_weak(link, list).is_ok());
    let ended = thread.scope(|thread| thread.local(None));
    assert_refused("scope has ended", || thread.get(ended));
    thread.local(None);
    assert_refused("scope has ended", || thread.set(ended, None));
    assert_refused("scope has ended", || thread.alloc(link, &[ended]).is_ok());
    assert_refused("already attached", || heap.attach());
    assert_refused("while away", || thread.blocking(|| panic!("while away")));
    let mut escaped = None;
    assert_refused("outlives it", || thread.blocking(|| escaped = Some(heap.attach())));
    drop(escaped);
    thread.blocking(|| heap.attach().collect());
    thread.collect();
    assert_eq!(sum(thread.get(list)), 45);
}

#[test]
fn nothing_of_one_heap_is_accepted_by_another() {
    let heaps = [Collectors::Serial, Collectors::Cms].map(heap);
    let links = heaps.each_ref().map(|heap| heap.define(LINK));
    let [mut here, mut there] = heaps.each_ref().map(Heap::attach);
    let (own, foreign) = (here.alloc(links[0], &[]).unwrap().keep(), there.alloc(links[1], &[]).unwrap().keep());
    let (object, stranger) = (here.get(own).unwrap(), there.get(foreign).unwrap());
    assert_ne!(object.shape(), stranger.shape());
    assert_refused("another heap", || object.set(0, Some(stranger)));
    assert_refused("another heap", || object.compare_exchange(0, None, Some(stranger)));
    assert_refused("another heap", || here.local(Some(stranger)));
    assert_refused("another heap", || here.set(own, Some(stranger)));
    assert_refused("another heap", || Root::new(stranger).get(&here));
    assert_refused("another heap", || Weak::new(stranger).get(&here));
    assert_refused("another thread's", || here.get(foreign));
    assert_refused("another heap", || here.alloc(links[1], &[]).is_ok());
    here.collect();
    there.collect();
    assert_eq!(here.get(own).unwrap().get(0), None);
}

#[test]
fn seven_heaps_with_two_threads_each_work_at_once() {
    let all_ready = &Barrier::new(2 * Collectors::ALL.len());
    let heaps = Collectors::ALL.map(heap);
    std::thread::scope(|scope| {
        for heap in heaps.iter().chain(&heaps) {
            scope.spawn(move || {
                let (link, mut thread) = (heap.define(LINK), heap.attach());
                thread.blocking(|| all_ready.wait());
                let list = thread.local(None);
                for _ in 0..8 {
                    thread.set(list, None);
                    extend(&mut thread, link, list, 0..30_000).unwrap();
                    assert_eq!(sum(thread.get(list)), 449_985_000);
                }
            });
        }
    });
    assert!(heaps.iter().all(|heap| heap.collectors()[0].count > 0));
}

#[test]
fn a_pause_of_one_heap_does_not_wait_for_the_threads_of_another() {
    let [idle, busy] = [Collectors::G1; 2].map(heap);
    let _never_polls = idle.attach();
    std::thread::scope(|scope| drop(scope.spawn(|| busy.attach().collect())));
    assert_eq!([&idle, &busy].map(|heap| heap.collectors()[1].count), [0, 1]);
}

#[test]
fn a_heap_is_released_with_its_last_root() {
    for collectors in Collectors::ALL {
        let pauses = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&pauses);
        let count = move |event: &Event<'_>| _ = counter.fetch_add(matches!(event, Event::Pause(_)).into(), Relaxed);
        let heap = Heap::with_listener(config(collectors, 8), count).unwrap();
        let mut thread = heap.attach();
        let root = Root::new(thread.alloc(heap.define(LINK), &[]).unwrap());
        thread.collect();
        drop((thread, heap));
        assert_eq!((pauses.load(Relaxed), Arc::strong_count(&pauses)), (1, 2));
        drop(root);
        assert_eq!(Arc::strong_count(&pauses), 1);
    }
}

#[test]
fn weak_holders_are_cleared_and_then_die_themselves() {
    for collectors in Collectors::ALL {
        let heap = heap(collectors);
        let (link, weak, mut thread) = (heap.define(LINK), heap.define(Layout::Weak), heap.attach());
        let target = thread.alloc(link, &[]).unwrap().keep();
        let inside = thread.alloc_weak(weak, target).unwrap().keep();
        let [outside, of_inside] = [target, inside].map(|local| Weak::new(thread.get(local).unwrap()));
        for is_held in [true, false] {
            thread.collect();
            assert_eq!(thread.get(inside).unwrap().target(), thread.get(target));
            assert_eq!(outside.get(&thread).is_some(), is_held);
            thread.set(target, None);
        }
        thread.set(inside, None);
        thread.collect();
        assert_eq!(of_inside.get(&thread), None);
    }
}

#[test]
fn a_full_heap_is_an_error_that_can_be_recovered_from() {
    for collectors in Collectors::ALL {
        let heap = Heap::new(Config::new(collectors, 4 * MB, 4 * MB)).unwrap();
        let (link, array, mut thread) = (heap.define(LINK), heap.define(Layout::Array), heap.attach());
        for length in [MB, u32::MAX as usize, usize::MAX] {
            assert_eq!(thread.alloc_array(array, length), Err(OutOfMemory::HeapSpace));
        }
        let list = thread.local(None);
        assert!(extend(&mut thread, link, list, 0..u64::MAX).is_err());
        thread.set(list, None);
        extend(&mut thread, link, list, 0..1000).unwrap();
    }
}

#[test]
fn extreme_settings_are_refused_or_work() {
    fn time(value: usize) -> Duration {
        if value == usize::MAX { Duration::MAX } else { Duration::from_millis(value as u64) }
    }
    let setters: [fn(&mut Config, usize); 28] = [
        |config, value| config.initial_heap = value,
        |config, value| (config.initial_heap, config.max_heap) = (0, value),
        |config, value| config.initial_young = Some(value),
        |config, value| config.first_young = Some(value),
        |config, value| config.max_young = Some(value),
        |config, value| config.new_ratio = value,
        |config, value| config.survivor_ratio = value,
        |config, value| config.object_alignment = value,
        |config, value| config.tlab_size = Some(value),
        |config, value| config.pretenure_threshold = Some(value),
        |config, value| config.max_tenuring_threshold = value as u8,
        |config, value| config.parallel.initial_tenuring_threshold = value as u8,
        |config, value| config.target_survivor_percent = value,
        |config, value| config.dead_percent = value,
        |config, value| (config.min_free_percent, config.max_free_percent) = (value, value),
        |config, value| config.parallel_threads = value,
        |config, value| config.concurrent_threads = value,
        |config, value| config.time_ratio = value as u32,
        |config, value| (config.samples_per_second, config.greatest_sample_gap) = (1000, value),
        |config, value| config.pause_goal = Some(time(value)),
        |config, value| config.g1.pause_interval = Some(time(value)),
        |config, value| config.cms.wait = time(value),
        |config, value| config.cms.max_preclean = time(value),
        |config, value| config.soft_millis_per_mb = value as u64,
        |config, value| config.promoted_padding = value as u32,
        |config, value| config.g1.region_size = Some(value),
        |config, value| (config.g1.min_young_percent, config.g1.reserve_percent) = (value, value),
        |config, value| (config.g1.max_young_percent, config.g1.mixed_count_target) = (value, value),
    ];
    for collectors in [Collectors::ParNew, Collectors::Parallel, Collectors::Cms, Collectors::G1] {
        for (number, set) in setters.into_iter().enumerate() {
            for value in [0, 1, 100, 64 * KB + 1, usize::MAX - 1, usize::MAX] {
                let mut config = Config { explicit_concurrent: true, ..config(collectors, 4) };
                set(&mut config, value);
                eprintln!("{collectors:?}, with setter {number} given {value}");
                let heap = match Heap::new(config) {
                    Err(HeapError::Settings(_)) => continue,
                    outcome => outcome.unwrap(),
                };
                let (link, mut thread) = (heap.define(LINK), heap.attach());
                let list = thread.local(None);
                for collect in [Thread::collect_young, Thread::collect] {
                    extend(&mut thread, link, list, 0..1000).unwrap();
                    collect(&mut thread);
                }
                assert_eq!(sum(thread.get(list)), 999_000);
            }
        }
    }
}
