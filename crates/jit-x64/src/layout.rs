//! The order of the blocks in memory: likely paths fall through, and rare ones go to the end.

use tenure_jit::ir::{BlockId, Graph, Op, Order};

/// A block is rare below this share of the runs of its loop, or of the method.
const RARE: f32 = 0.01;

pub fn is_rare(graph: &Graph, order: &Order, block: BlockId) -> bool {
    let around = order.loops_around(block);
    let entries = around.last().map_or(1.0, |outermost| graph[graph[outermost.header].predecessors[0]].frequency);
    let runs = order.loop_around(block).map_or(1.0, |cycle| graph[cycle.header].frequency);
    graph[block].frequency < runs * RARE || entries < RARE
}

pub struct Placement {
    /// For each block, its place.
    pub ranks: Vec<u32>,
    /// The blocks that busy loops jump back to.
    pub aligned: Vec<BlockId>,
}

pub fn place(graph: &Graph, order: &Order) -> Placement {
    let mut is_placed = vec![false; graph.blocks.len()];
    let mut placed: Vec<BlockId> = Vec::with_capacity(order.blocks.len());
    let (rare, common): (Vec<BlockId>, Vec<BlockId>) =
        order.blocks.iter().partition(|&&block| is_rare(graph, order, block));
    for seed in common.into_iter().chain(rare) {
        let mut next = Some(seed).filter(|seed| !is_placed[seed.index()]);
        while let Some(block) = next {
            is_placed[block.index()] = true;
            placed.push(block);
            let open = graph[block]
                .successors
                .iter()
                .copied()
                .filter(|&it| !is_placed[it.index()] && may_follow(graph, order, block, it));
            next = open.rev().max_by(|&one, &other| graph[one].frequency.total_cmp(&graph[other].frequency));
        }
    }
    let busy = order.loops.iter().filter(|it| it.is_innermost && graph[it.header].frequency > 4.0);
    let aligned = busy.filter_map(|cycle| rotate(graph, order, cycle, &mut placed)).collect();
    let mut ranks = vec![0; graph.blocks.len()];
    (0..).zip(placed).for_each(|(rank, block)| ranks[block.index()] = rank);
    Placement { ranks, aligned }
}

/// A merge follows only the path that mostly reaches it, and the exit of a loop waits for the rest of the loop.
fn may_follow(graph: &Graph, order: &Order, block: BlockId, next: BlockId) -> bool {
    let stays = order.loop_around(block).is_none_or(|cycle| order.is_within(next, cycle));
    let is_merge = graph[next].predecessors.len() > 1 && order.loop_headed_by(next).is_none();
    stays && (!is_merge || graph[block].frequency > graph[next].frequency * 0.7)
}

/// Moves a header that tests for the loop's end to after the latch, which then needs no jump. Returns the loop's top.
fn rotate(graph: &Graph, order: &Order, cycle: &tenure_jit::ir::Loop, placed: &mut [BlockId]) -> Option<BlockId> {
    let header = &graph[cycle.header];
    let top = placed.iter().position(|&block| block == cycle.header)?;
    let latch = header.predecessors[1..]
        .iter()
        .max_by(|&&one, &&other| graph[one].frequency.total_cmp(&graph[other].frequency))?;
    let bottom =
        placed[top..].iter().take_while(|&&block| order.is_within(block, cycle)).position(|block| block == latch);
    let exits = matches!(graph[graph.terminator(cycle.header)].op, Op::Branch(_))
        && header.successors.iter().any(|&next| !order.is_within(next, cycle));
    if let Some(bottom) = bottom.filter(|_| exits) {
        placed[top..=top + bottom].rotate_left(1);
    }
    Some(placed[top])
}
