//! The shape of the control flow: an order for the blocks, dominators, loops and frequencies.

use std::ops::Range;

use super::{BlockId, Effects, Graph, Value};

const UNREACHED: u32 = u32::MAX;

/// No loop is taken to go round more often for each entry.
const MOST_TRIPS: f32 = 1000.0;

pub struct Loop {
    pub header: BlockId,
    /// Its blocks, as a range of [`Order::blocks`].
    pub range: Range<usize>,
    pub parent: Option<usize>,
    pub is_innermost: bool,
}

/// Stays true for as long as no edge is added.
pub struct Order {
    /// The reachable blocks. Each follows its forward predecessors, and each loop's blocks are together.
    pub blocks: Vec<BlockId>,
    /// Outer ones first.
    pub loops: Vec<Loop>,
    places: Vec<u32>,
    dominators: Vec<BlockId>,
    innermost: Vec<Option<usize>>,
}

impl Order {
    /// Also drops the edges from unreachable blocks, and sets each block's frequency.
    pub fn of(graph: &mut Graph) -> Order {
        let count = graph.blocks.len();
        let mut order = Order {
            blocks: reverse_postorder(graph),
            loops: Vec::new(),
            places: vec![UNREACHED; count],
            dominators: vec![BlockId::ENTRY; count],
            innermost: vec![None; count],
        };
        order.number();
        for &block in &order.blocks {
            while let Some(&dead) = graph[block].predecessors.iter().find(|it| order.places[it.index()] == UNREACHED) {
                graph.forget_predecessor(dead, block);
            }
        }
        order.find_loops(graph);
        order.find_dominators(graph);
        order.estimate_frequencies(graph);
        order
    }

    fn number(&mut self) {
        (0..).zip(&self.blocks).for_each(|(place, block)| self.places[block.index()] = place);
    }

    #[inline]
    pub fn place(&self, block: BlockId) -> usize {
        self.places[block.index()] as usize
    }

    pub fn dominator(&self, block: BlockId) -> BlockId {
        self.dominators[block.index()]
    }

    pub fn dominates(&self, upper: BlockId, mut lower: BlockId) -> bool {
        while self.place(lower) > self.place(upper) {
            lower = self.dominator(lower);
        }
        lower == upper
    }

    /// The innermost loop that a block is in.
    pub fn loop_around(&self, block: BlockId) -> Option<&Loop> {
        self.innermost[block.index()].map(|index| &self.loops[index])
    }

    /// Innermost first.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = &Loop> {
        std::iter::successors(self.loop_around(block), |inner| inner.parent.map(|outer| &self.loops[outer]))
    }

    pub fn loop_headed_by(&self, block: BlockId) -> Option<&Loop> {
        self.loop_around(block).filter(|it| it.header == block)
    }

    pub fn blocks_of(&self, cycle: &Loop) -> &[BlockId] {
        &self.blocks[cycle.range.clone()]
    }

    pub fn is_within(&self, block: BlockId, cycle: &Loop) -> bool {
        cycle.range.contains(&self.place(block))
    }

    pub fn is_invariant(&self, graph: &Graph, value: Value, cycle: &Loop) -> bool {
        graph[value].op.is_floating() || !self.is_within(graph[value].block, cycle)
    }

    pub fn effects_of(&self, graph: &Graph, cycle: &Loop) -> Effects {
        let nodes = self.blocks_of(cycle).iter().flat_map(|&block| &graph[block].nodes);
        nodes.fold(Effects::NONE, |all, &node| all.or(graph[node].op.effects()))
    }

    /// Moves the blocks that merely leave each loop out from among its own, outer loops first.
    fn find_loops(&mut self, graph: &Graph) {
        for start in 0..self.blocks.len() {
            let header = self.blocks[start];
            let mut work: Vec<_> =
                graph[header].predecessors.iter().copied().filter(|&it| self.place(it) >= start).collect();
            let Some(last) = work.iter().map(|&latch| self.place(latch)).max() else { continue };
            let (own, mut size, mut end) = (Some(self.loops.len()), 1, last);
            let parent = std::mem::replace(&mut self.innermost[header.index()], own);
            while let Some(block) = work.pop() {
                if std::mem::replace(&mut self.innermost[block.index()], own) != own {
                    (size, end) = (size + 1, end.max(self.place(block)));
                    work.extend(&graph[block].predecessors);
                }
            }
            self.blocks[start..=end].sort_by_key(|block| self.innermost[block.index()] != own);
            (start..=end).for_each(|place| self.places[self.blocks[place].index()] = place as u32);
            parent.inspect(|&parent| self.loops[parent].is_innermost = false);
            self.loops.push(Loop { header, range: start..start + size, parent, is_innermost: true });
        }
    }

    fn find_dominators(&mut self, graph: &Graph) {
        for &block in &self.blocks[1..] {
            let forward = graph[block].predecessors.iter().copied().filter(|&it| self.place(it) < self.place(block));
            let common = forward.reduce(|mut one, mut other| {
                while one != other {
                    let later = if self.place(one) > self.place(other) { &mut one } else { &mut other };
                    *later = self.dominator(*later);
                }
                one
            });
            self.dominators[block.index()] = common.expect("a reachable block has a forward predecessor");
        }
    }

    /// Works out each loop's number of trips with its header taken to run once, inner loops first, and then the whole.
    fn estimate_frequencies(&self, graph: &mut Graph) {
        let mut trips = vec![1.0f32; graph.blocks.len()];
        let regions = self.loops.iter().rev().map(|it| it.range.clone()).chain(std::iter::once(0..self.blocks.len()));
        for region in regions {
            let first = self.blocks[region.start];
            graph[first].frequency = 1.0;
            for &block in &self.blocks[region.start + 1..region.end] {
                let forward = graph[block].predecessors.iter().filter(|&&it| self.place(it) < self.place(block));
                let inflow: f32 = forward.map(|&it| graph[it].frequency).sum();
                graph[block].frequency = inflow * graph[block].chance * trips[block.index()];
            }
            let repeats: f32 = graph[first].predecessors.iter().skip(1).map(|&latch| graph[latch].frequency).sum();
            trips[first.index()] = 1.0 / (1.0 - repeats).max(1.0 / MOST_TRIPS);
        }
    }
}

/// Likelier successors come first.
fn reverse_postorder(graph: &Graph) -> Vec<BlockId> {
    let mut is_seen = vec![false; graph.blocks.len()];
    let mut finished = Vec::with_capacity(graph.blocks.len());
    let mut stack = vec![(BlockId::ENTRY, false)];
    while let Some((block, is_expanded)) = stack.pop() {
        if is_expanded {
            finished.push(block);
        } else if !std::mem::replace(&mut is_seen[block.index()], true) {
            stack.push((block, true));
            let first = stack.len();
            stack.extend(graph[block].successors.iter().map(|&next| (next, false)));
            stack[first..].sort_by(|one, other| graph[other.0].chance.total_cmp(&graph[one.0].chance));
        }
    }
    finished.reverse();
    finished
}
