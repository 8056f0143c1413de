//! Which values are live in each block, and where each is used.
//!
//! Nodes are numbered in block order, by twos. A node reads its inputs at its position, and its frame state one later.

use std::ops::Range;

use tenure_jit::ir::{BlockId, Graph, Order, Value};

use crate::layout::is_rare;

const LOCAL: u32 = u32::MAX;

/// Of all the blocks' sets together.
const MOST_WORDS: usize = 2 << 20;

pub struct Liveness {
    /// The values that live beyond their own block. Sets are over their places here.
    shared: Vec<Value>,
    numbers: Vec<u32>,
    words: usize,
    live_in: Vec<u64>,
    /// The positions of each block. The first is for its phis.
    pub spans: Vec<Range<u32>>,
    /// For each value, from its definition to the last position where it is live.
    pub lifetimes: Vec<Range<u32>>,
    /// Where each value is an input, outside rare blocks: a range of `uses`.
    use_starts: Vec<u32>,
    uses: Vec<u32>,
}

/// The values that flow along the block's one edge into phis.
pub fn phi_inputs(graph: &Graph, block: BlockId) -> impl Iterator<Item = Value> {
    let merge = graph[block].successors.first().filter(|&&next| !graph[next].phis.is_empty());
    merge.into_iter().flat_map(move |&next| {
        let place = graph.predecessor_index(block, next);
        graph[next].phis.iter().map(move |&phi| graph[phi].inputs[place])
    })
}

/// Shows each value that a block reads, with the position, and whether it is an input rather than part of a state.
/// The last use of each value is among those shown. `seen` has a mark for each state, which `mark` must differ from.
pub fn for_each_use(
    graph: &Graph,
    block: BlockId,
    end: u32,
    (seen, mark): (&mut [u32], u32),
    mut visit: impl FnMut(Value, u32, bool),
) {
    let mut show = |value: Value, position: u32, is_input: bool| {
        if !graph[value].op.is_floating() {
            visit(value, position, is_input);
        }
    };
    phi_inputs(graph, block).for_each(|value| show(value, end - 1, true));
    for (node, position) in graph[block].nodes.iter().rev().map(|&node| &graph[node]).zip((0..end - 1).rev().step_by(2))
    {
        let frames = node.state.into_iter().flat_map(|state| graph.frames(state));
        for frame in frames.take_while(|frame| std::mem::replace(&mut seen[frame.index()], mark) != mark) {
            graph.values_in(frame).for_each(|value| show(value, position + 1, false));
        }
        node.inputs.iter().for_each(|&input| show(input, position, true));
    }
}

fn members(set: &[u64]) -> impl Iterator<Item = usize> {
    set.iter().enumerate().flat_map(|(index, &word)| {
        let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(move |rest| index * 64 + rest.trailing_zeros() as usize)
    })
}

impl Liveness {
    /// `None` if the sets would be too large.
    pub fn new(graph: &Graph, order: &Order) -> Option<Liveness> {
        let count = graph.nodes.len();
        let (mut spans, mut lifetimes) = (vec![0..0; graph.blocks.len()], vec![0..0; count]);
        let (mut shared, mut numbers) = (Vec::new(), vec![LOCAL; count]);
        let (mut exposed, mut inputs) = (Vec::new(), Vec::new());
        let (mut seen, mut next) = (vec![u32::MAX; graph.states.len()], 0);
        for &block in &order.blocks {
            let start = next;
            graph[block].phis.iter().for_each(|phi| lifetimes[phi.index()] = start..start);
            for node in &graph[block].nodes {
                next += 2;
                lifetimes[node.index()] = next..next + 1;
            }
            next += 2;
            spans[block.index()] = start..next;
            let (is_rare, first_input) = (is_rare(graph, order, block), inputs.len());
            for_each_use(graph, block, next, (&mut seen, block.0), |value, position, is_input| {
                lifetimes[value.index()].end = lifetimes[value.index()].end.max(position);
                if is_input && !is_rare {
                    inputs.push((value, position));
                }
                if graph[value].block != block {
                    if numbers[value.index()] == LOCAL {
                        numbers[value.index()] = shared.len() as u32;
                        shared.push(value);
                    }
                    exposed.push((block, numbers[value.index()] as usize));
                }
            });
            inputs[first_input..].reverse();
        }
        let words = shared.len().div_ceil(64);
        let mut live_in = vec![0; Some(words * graph.blocks.len()).filter(|&all| all <= MOST_WORDS)?];
        exposed
            .into_iter()
            .for_each(|(block, number)| live_in[block.index() * words + number / 64] |= 1 << (number % 64));
        let (use_starts, uses) = group(&inputs, count);
        let mut liveness = Liveness { shared, numbers, words, live_in, spans, lifetimes, use_starts, uses };
        liveness.propagate(graph, order);
        Some(liveness)
    }

    fn set(&self, block: BlockId) -> &[u64] {
        &self.live_in[block.index() * self.words..][..self.words]
    }

    /// One pass backward, and then what enters a loop is live all through it.
    fn propagate(&mut self, graph: &Graph, order: &Order) {
        let (mut live, mut ended) = (vec![0u64; self.words], vec![0u64; self.words]);
        for &block in order.blocks.iter().rev() {
            live.copy_from_slice(self.set(block));
            graph[block].successors.iter().for_each(|&next| unite(&mut live, self.set(next)));
            let defined = graph[block].phis.iter().chain(&graph[block].nodes).map(|it| self.numbers[it.index()]);
            defined
                .filter(|&number| number != LOCAL)
                .for_each(|number| live[number as usize / 64] &= !(1 << (number % 64)));
            let within =
                order.loop_headed_by(block).map_or(std::slice::from_ref(&block), |cycle| order.blocks_of(cycle));
            within
                .iter()
                .for_each(|member| unite(&mut self.live_in[member.index() * self.words..][..self.words], &live));
        }
        for &block in order.blocks.iter().rev() {
            live.fill(0);
            graph[block].successors.iter().for_each(|&next| unite(&mut live, self.set(next)));
            live.iter_mut()
                .zip(&mut ended)
                .for_each(|(live, ended)| (*live, *ended) = (*live & !*ended, *live | *ended));
            for number in members(&live) {
                let lifetime = &mut self.lifetimes[self.shared[number].index()];
                lifetime.end = lifetime.end.max(self.spans[block.index()].end - 1);
            }
        }
    }

    /// The values from other blocks that are live at its start.
    pub fn live_in(&self, block: BlockId) -> impl Iterator<Item = Value> {
        members(self.set(block)).map(|number| self.shared[number])
    }

    pub fn is_live_in(&self, block: BlockId, value: Value) -> bool {
        let number = self.numbers[value.index()] as usize;
        self.set(block).get(number / 64).is_some_and(|word| word >> (number % 64) & 1 != 0)
    }

    /// The first position from `start` on where the value is an input.
    pub fn next_use(&self, value: Value, start: u32) -> Option<u32> {
        let uses = &self.uses[self.use_starts[value.index()] as usize..self.use_starts[value.index() + 1] as usize];
        uses.get(uses.partition_point(|&position| position < start)).copied()
    }
}

fn unite(set: &mut [u64], other: &[u64]) {
    set.iter_mut().zip(other).for_each(|(ours, theirs)| *ours |= theirs);
}

/// A counting sort by value, which keeps each value's positions in order.
fn group(inputs: &[(Value, u32)], count: usize) -> (Vec<u32>, Vec<u32>) {
    let (mut starts, mut uses) = (vec![0; count + 2], vec![0; inputs.len()]);
    inputs.iter().for_each(|(value, _)| starts[value.index() + 2] += 1);
    (2..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
    for &(value, position) in inputs {
        uses[starts[value.index() + 1] as usize] = position;
        starts[value.index() + 1] += 1;
    }
    (starts, uses)
}
