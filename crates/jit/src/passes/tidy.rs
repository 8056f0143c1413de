//! Removes what has no effect.

use crate::ir::{Graph, Node, Op, Order, Value};

/// A phi that merges one value with itself is that value.
pub fn remove_redundant_phis(graph: &mut Graph, order: &Order) {
    let mut rounds = 0;
    while order.blocks.iter().fold(false, |found, &block| {
        let mut phis = std::mem::take(&mut graph[block].phis);
        let count = phis.len();
        phis.retain(|&phi| only_input(graph, phi).map(|only| graph.replace(phi, only)).is_none());
        graph[block].phis = phis;
        found || graph[block].phis.len() < count
    }) {
        rounds += 1;
    }
    if rounds > 0 {
        graph.apply_replacements();
    }
}

fn only_input(graph: &Graph, phi: Value) -> Option<Value> {
    let mut others = graph[phi].inputs.iter().map(|&input| graph.resolve(input)).filter(|&input| input != phi);
    others.next().filter(|&first| others.all(|input| input == first))
}

fn is_removable(node: &Node) -> bool {
    node.op.is_pure()
        || matches!(
            node.op,
            Op::Load(_)
                | Op::CurrentThread
                | Op::CarrierThread
                | Op::ScopedValueCache
                | Op::Parameter(_)
                | Op::New(_)
                | Op::Box(_)
                | Op::Checkpoint
        )
}

/// Checkpoints go too, and with them whatever only their states needed.
pub fn remove_dead_nodes(graph: &mut Graph, order: &Order) {
    let (mut is_live, mut is_seen) = (vec![false; graph.nodes.len()], vec![false; graph.states.len()]);
    let nodes = order.blocks.iter().flat_map(|&block| &graph[block].nodes);
    let mut work: Vec<Value> = nodes.copied().filter(|&value| !is_removable(&graph[value])).collect();
    while let Some(value) = work.pop() {
        if std::mem::replace(&mut is_live[value.index()], true) {
            continue;
        }
        work.extend(graph[value].inputs.iter().filter(|input| !is_live[input.index()]));
        let frames = graph[value].state.into_iter().flat_map(|state| graph.frames(state));
        for frame in frames.take_while(|frame| !std::mem::replace(&mut is_seen[frame.index()], true)) {
            work.extend(graph.values_in(frame).filter(|it| !is_live[it.index()]));
        }
    }
    for &block in &order.blocks {
        graph[block].phis.retain(|phi| is_live[phi.index()]);
        graph[block].nodes.retain(|node| is_live[node.index()]);
    }
}
