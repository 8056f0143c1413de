//! The tour under every pairing of collectors, with the heap verified around each collection.

use std::sync::mpsc;

use tenure_heap::safe::Heap;
use tenure_heap::{Collectors, Config, KB, MB, Stress};

use crate::{Result, machine};

const TOUR: &str = include_str!("tour.lisp");

fn run(heap: &Heap, source: &str) -> Result<Vec<String>> {
    let (sender, lines) = mpsc::channel();
    machine::run(heap, source, move |line| sender.send(line.to_owned()).unwrap())?;
    Ok(lines.try_iter().collect())
}

/// Takes the tour in seven heaps at once.
fn tour(adjust: fn(&mut Config)) {
    let expected: &Vec<_> = &TOUR.lines().filter_map(|line| line.strip_prefix(";=> ")).collect();
    std::thread::scope(|scope| {
        for collectors in Collectors::ALL {
            let mut config = Config::new(collectors, 4 * MB, 4 * MB);
            config.stress = Stress { verify_before: true, verify_after: true, poison: true, ..Stress::default() };
            (config.parallel_threads, config.dynamic_threads, config.g1.region_size) = (2, false, Some(64 * KB));
            adjust(&mut config);
            scope.spawn(move || {
                let heap = Heap::new(config).unwrap();
                assert_eq!(run(&heap, TOUR).unwrap(), *expected, "{collectors:?}");
                assert!(heap.collectors().iter().map(|it| it.count).sum::<u64>() > 5, "{collectors:?}");
            });
        }
    });
}

#[test]
fn the_tour_runs() {
    tour(|_| ());
}

#[test]
fn the_tour_survives_frequent_collections_and_failed_promotions() {
    tour(|config| {
        (config.stress.collect_every, config.stress.fail_promotion_every) = (4001, 997);
        config.max_tenuring_threshold = 1;
    });
}

#[test]
fn the_tour_survives_frequent_full_collections() {
    tour(|config| (config.stress.collect_every, config.stress.collect_fully) = (10_007, true));
}

#[test]
fn the_tour_survives_constant_marking() {
    tour(|config| {
        (config.cms.initiating_percent, config.cms.occupancy_only) = (0, true);
        (config.g1.initiating_percent, config.g1.adaptive_initiation) = (0, false);
        (config.max_young, config.max_tenuring_threshold, config.explicit_concurrent) = (Some(256 * KB), 0, true);
    });
}

#[test]
fn a_faulty_program_gets_an_error() {
    let heap = Heap::new(Config::new(Collectors::G1, 8 * MB, 8 * MB)).unwrap();
    for (source, complaint) in [
        ("(car", "a `(` is never closed"),
        ("(if 1)", "this `if` is malformed"),
        ("(missing)", "`missing` is not defined"),
        ("(car 1)", "car: 1 is not of type pair"),
        ("((lambda (a b) a))", "a function of 2 arguments is given 0"),
        ("(join (spawn (lambda () (/ 1 0))))", "join: /: the result is not a 64-bit integer"),
        ("(vector-ref (make-vector 1) 1)", "vector-ref: the vector has no element 1"),
        ("(define (down) (+ 1 (down))) (down)", "the recursion is too deep"),
        ("(define (grow all) (grow (cons 1 all))) (grow ())", "the heap is full"),
    ] {
        let error = run(&heap, source).unwrap_err().to_string();
        assert!(error.ends_with(complaint), "{source}: {error}");
    }
}

#[test]
fn every_allocation_may_move_everything() {
    let source = "(define (twice f) (lambda (x) (f (f x))))
                  (let ((kept (list 1 'b)) (wrap (twice (lambda (x) (cons (string x) (list x))))))
                    (print (join (spawn (lambda () (wrap 7)))) (weak-ref (weak kept)) kept))";
    for collectors in Collectors::ALL {
        let stress = Stress { collect_every: 1, verify_after: true, poison: true, ..Stress::default() };
        let heap = Heap::new(Config { stress, ..Config::new(collectors, 8 * MB, 8 * MB) }).unwrap();
        assert_eq!(run(&heap, source).unwrap(), ["((7 7) (7 7)) (1 b) (1 b)"], "{collectors:?}");
    }
}
