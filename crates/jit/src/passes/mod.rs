//! What is done to a whole graph between building it and emitting it.

mod escape;
pub mod loops;
mod select;
mod tidy;
mod unroll;
mod vectorize;

use crate::ir::{Graph, Order};
use crate::world::World;
use crate::{Backend, Job, simplify};

/// `inspect` is shown the graph after each step, with the step's name.
pub fn run(
    graph: &mut Graph,
    job: &Job,
    backend: &dyn Backend,
    world: &mut World<'_>,
    inspect: impl Fn(&str, &Graph, &Order),
) -> Order {
    let mut settle = |step: &str, graph: &mut Graph, simplifies: Option<&Order>| {
        world.poll();
        if let Some(order) = simplifies {
            simplify::run(graph, order, world);
        }
        let order = Order::of(graph);
        tidy::remove_redundant_phis(graph, &order);
        inspect(step, graph, &order);
        order
    };
    let mut order = settle("building", graph, None);
    if job.optimizes {
        let has_changed = job.removes_allocations && escape::run(graph, &order);
        if has_changed {
            tidy::remove_redundant_phis(graph, &order);
            inspect("escape analysis", graph, &order);
        }
        if has_changed || !order.loops.is_empty() {
            order = settle("simplifying", graph, Some(&order));
        }
        if loops::run(graph, &order, job.speculates) {
            order = settle("hoisting", graph, Some(&order));
        }
    }
    tidy::remove_dead_nodes(graph, &order);
    if job.optimizes {
        if select::run(graph, &order) {
            order = settle("selecting", graph, None);
        }
        let vectorized = vectorize::run(graph, &order, backend);
        if unroll::run(graph, &order, &vectorized) || !vectorized.is_empty() {
            order = settle("unrolling", graph, None);
            order = settle("simplifying again", graph, Some(&order));
            tidy::remove_dead_nodes(graph, &order);
        }
    }
    inspect("tidying", graph, &order);
    order
}
