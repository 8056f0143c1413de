//! Turns a branch that is hard to predict, and that only chooses between values, into selections.

use tenure_classfile::descriptor::Kind;

use crate::ir::{Binary, BlockId, Condition, Graph, Node, Op, Order};

/// A branch that goes one way more often than this is predicted well enough.
const MOST_BIAS: f32 = 0.8;

/// How many operations and selections are cheaper than a wrong prediction now and then.
const MOST_WORK: usize = 4;

/// Returns whether any edge has gone.
pub fn run(graph: &mut Graph, order: &Order) -> bool {
    let converted = order.blocks.iter().rev().filter(|&&block| convert(graph, block).is_some()).count();
    if converted > 0 {
        graph.apply_replacements();
    }
    converted > 0
}

fn is_general(kind: Kind) -> bool {
    !kind.is_float_or_double()
}

fn convert(graph: &mut Graph, block: BlockId) -> Option<()> {
    let branch = graph.terminator(block);
    let (Op::Branch(Condition::Compare(relation)), &[yes, no]) = (graph[branch].op, &graph[block].successors[..])
    else {
        return None;
    };
    let (&[merge], &[other]) = (&graph[yes].successors[..], &graph[no].successors[..]) else { return None };
    let work = || {
        [yes, no]
            .into_iter()
            .flat_map(|side| &graph[side].nodes)
            .map(|&node| &graph[node])
            .filter(|node| node.op != Op::Jump)
    };
    let is_cheap = |node: &Node| {
        is_general(node.kind)
            && matches!(node.op, Op::Binary(op) if !matches!(op, Binary::Div | Binary::Rem | Binary::MulHigh))
    };
    let places = (merge == other).then(|| [yes, no].map(|side| graph.predecessor_index(side, merge)))?;
    let differing: Vec<_> = graph[merge]
        .phis
        .iter()
        .copied()
        .filter(|&it| graph[it].inputs[places[0]] != graph[it].inputs[places[1]])
        .collect();
    let is_worthwhile = graph[yes].chance.max(graph[no].chance) <= MOST_BIAS
        && is_general(graph[graph[branch].inputs[0]].kind)
        && work().all(is_cheap)
        && work().count() + differing.len() <= MOST_WORK
        && differing.iter().all(|&phi| is_general(graph[phi].kind));
    if !is_worthwhile {
        return None;
    }
    for side in [yes, no] {
        let last = graph[side].nodes.len() - 1;
        for node in graph[side].nodes.drain(..last).collect::<Vec<_>>() {
            graph[node].block = block;
            let nodes = &mut graph[block].nodes;
            nodes.insert(nodes.len() - 1, node);
        }
    }
    for phi in differing {
        let inputs = [
            graph[branch].inputs[0],
            graph[branch].inputs[1],
            graph[phi].inputs[places[0]],
            graph[phi].inputs[places[1]],
        ];
        graph[phi].inputs[places[0]] =
            graph.insert_at_end(block, Node::new(Op::Select(relation), graph[phi].kind, &inputs));
    }
    graph[branch] = Node { block, ..Node::new(Op::Jump, Kind::Void, &[]) };
    graph[block].successors.pop();
    graph[no].predecessors.clear();
    graph[yes].chance = 1.0;
    Some(())
}
