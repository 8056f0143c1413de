//! Embeds the heap in the least of runtimes, and times its pauses on graphs of several shapes.
//!
//! Usage: `cargo run --release -p tenure-heap --example pauses [WORKERS [GRAPH]]`

use std::ptr::NonNull;
use std::sync::Arc;

use tenure_heap::{Cause, Collectors, Config, Heap, MB, Mutator, Obj, Root, RootVisitor, Runtime, Shape, ShapeId};

const NODES: usize = 1 << 21;
const ROUNDS: usize = 9;
const LEFT: usize = 8;
const RIGHT: usize = 12;

/// All its roots are root slots, so its threads have none to report.
struct Bare;

impl Runtime for Bare {
    fn visit_mutator_roots(&self, _: NonNull<Mutator>, _: &mut dyn RootVisitor) {}
}

/// Given a node's number and a random order of all, the numbers of the nodes that it refers to.
type Graph = fn(usize, &[usize]) -> [Option<usize>; 2];

const GRAPHS: [(&str, Graph); 5] = [
    ("list", |node, _| [Some(node + 1), None]),
    ("levels", |node, _| [Some(2 * node + 1), Some(2 * node + 2)]),
    ("top-down", |node, _| children(node)),
    // Children come before their parent, and the first node leads to the last.
    ("bottom-up", |node, _| match node {
        0 => [Some(NODES - 1), None],
        _ => {
            let [left, right] = children(NODES - 1 - node).map(|child| Some(NODES - 1 - child?));
            [right, left]
        }
    }),
    ("shuffled", |node, order| [Some(order[node]), Some(order[(node * 7 + 1) % NODES])]),
];

fn children(node: usize) -> [Option<usize>; 2] {
    let height = depth_first_height(node);
    [1, 1 << height].map(|distance| (height > 0).then_some(node + distance))
}

/// The height of a node in a full tree that is numbered depth first.
fn depth_first_height(mut node: usize) -> u32 {
    let mut height = NODES.ilog2() - 1;
    while node > 0 && height > 0 {
        node = if node >= 1 << height { node - (1 << height) } else { node - 1 };
        height -= 1;
    }
    height
}

/// Builds a graph in an empty eden, which is large enough that nothing moves meanwhile.
fn build(mutator: &mut Mutator, shape: ShapeId, graph: Graph, order: &[usize]) -> Root {
    let nodes: Vec<_> = (0..NODES).map(|_| mutator.alloc_instance(shape).expect("eden has room")).collect();
    // SAFETY: no collection has run since the nodes were allocated, and both offsets are references of theirs.
    unsafe {
        let node = |number: usize| nodes.get(number).map(|&node| Obj::new(node));
        for (number, &holder) in nodes.iter().enumerate() {
            for (offset, target) in [LEFT, RIGHT].into_iter().zip(graph(number, order)) {
                mutator.store(Obj::new(holder), offset, target.and_then(node));
            }
        }
        Root::new(mutator, node(0))
    }
}

fn main() {
    let mut arguments = std::env::args().skip(1);
    let workers = arguments.next().map_or(1, |workers| workers.parse().expect("the number of workers"));
    let only = arguments.next();
    let mut config = Config::new(Collectors::Parallel, 384 * MB, 384 * MB);
    (config.parallel_threads, config.pretouch) = (workers, true);
    (config.parallel.adaptive, config.parallel.scavenge_before_full) = (false, false);
    // SAFETY: there is one heap, one shape and one attached thread, whose only root is a root slot.
    let heap = unsafe { Heap::new(config, Arc::new(Bare)) }.expect("the heap can be reserved");
    let shape = Shape::Instance { size: 24, references: &[LEFT as u32, RIGHT as u32] };
    let shape = heap.define_shape(shape, true).expect("a shape id is free");
    let mut mutator = Mutator::new(Arc::clone(&heap));
    // SAFETY: it stays in this frame.
    unsafe { mutator.attach() };

    let mut order: Vec<_> = (0..NODES).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    println!("Nanoseconds for each of {NODES} nodes, best of {ROUNDS}");
    for (name, graph) in GRAPHS.into_iter().filter(|(name, _)| only.as_ref().is_none_or(|only| only == name)) {
        let mut best = [("Evacuate", f64::MAX), ("Mark", f64::MAX), ("Compact", f64::MAX)];
        for _ in 0..ROUNDS {
            mutator.collect(Cause::Explicit);
            let _root = build(&mut mutator, shape, graph, &order);
            [Cause::Scavenge, Cause::Explicit].into_iter().for_each(|cause| mutator.collect(cause));
            for (step, took) in heap.collectors().into_iter().flat_map(|it| it.last).flat_map(|it| it.steps.clone()) {
                for (_, least) in best.iter_mut().filter(|(name, _)| *name == step) {
                    *least = least.min(took.as_nanos() as f64 / NODES as f64);
                }
            }
        }
        println!("{name:10}{}", best.map(|(step, nanos)| format!("{step} {nanos:5.1}")).join("   "));
    }
}
