//! The object graphs, written once for any heap.

pub const REGISTERS: usize = 64;
/// A register that always holds null.
const NULL: usize = REGISTERS - 1;

/// A heap with registers as its roots. A node has two references and a word, and takes 24 bytes.
pub trait Machine {
    fn new_node(&mut self, to: usize, children: [usize; 2], word: u64);
    fn new_array(&mut self, to: usize, length: usize);
    fn copy(&mut self, to: usize, from: usize);
    fn load(&mut self, to: usize, holder: usize, index: usize);
    fn store(&mut self, holder: usize, index: usize, value: usize);
    /// The word of the node in a register, unless that holds null.
    fn word(&self, node: usize) -> Option<u64>;
}

pub const NAMES: [&str; 5] = ["garbage", "trees", "queue", "table", "rewire"];

/// Builds and changes a graph, and returns a checksum of what it read.
pub fn run(name: &str, machine: &mut impl Machine) -> u64 {
    match name {
        "garbage" => garbage(machine),
        "trees" => trees(machine),
        "queue" => queue(machine),
        "table" => table(machine),
        "rewire" => rewire(machine),
        _ => panic!("no graph is named {name}"),
    }
}

fn word(machine: &impl Machine, node: usize) -> u64 {
    machine.word(node).unwrap_or(0)
}

/// Nothing survives.
fn garbage(machine: &mut impl Machine) -> u64 {
    let pair = |number| {
        machine.new_node(0, [NULL; 2], number);
        machine.new_node(1, [0, NULL], word(machine, 0) + 1);
        word(machine, 1)
    };
    (0..50_000_000).map(pair).sum()
}

/// Leaves a full tree in `to`, using the registers above it.
fn grow(machine: &mut impl Machine, to: usize, depth: u64) {
    if depth == 0 {
        return machine.new_node(to, [NULL; 2], 1);
    }
    grow(machine, to, depth - 1);
    grow(machine, to + 1, depth - 1);
    machine.new_node(to, [to, to + 1], depth);
}

fn weigh(machine: &mut impl Machine, tree: usize) -> u64 {
    let Some(own) = machine.word(tree) else { return 0 };
    let child = |index| {
        machine.load(tree + 1, tree, index);
        weigh(machine, tree + 1)
    };
    own + (0..2).map(child).sum::<u64>()
}

/// A tree of 48 MB stays, while trees of up to 12 MB come and go.
fn trees(machine: &mut impl Machine) -> u64 {
    grow(machine, 0, 20);
    let passing = [6, 10, 14, 18].into_iter().flat_map(|depth| std::iter::repeat_n(depth, 1 << (23 - depth)));
    let weigh_new = |depth| {
        grow(machine, 1, depth);
        weigh(machine, 1)
    };
    passing.map(weigh_new).sum::<u64>() + weigh(machine, 0)
}

/// A linked queue of 24 MB, in which every node lives equally long.
fn queue(machine: &mut impl Machine) -> u64 {
    let (head, tail, fresh) = (0, 1, 2);
    machine.new_node(tail, [NULL; 2], 0);
    machine.new_node(head, [tail, NULL], 0);
    let step = |number| {
        machine.new_node(fresh, [NULL; 2], number);
        machine.store(tail, 0, fresh);
        machine.copy(tail, fresh);
        if number >= 1_000_000 {
            // A dead node that still pointed on would keep all that follow it alive in a young collection.
            machine.load(fresh, head, 0);
            machine.store(head, 0, NULL);
            machine.copy(head, fresh);
        }
        word(machine, head)
    };
    (0..20_000_000).map(step).sum()
}

/// An array of a million entries of two nodes each, which are replaced at random.
fn table(machine: &mut impl Machine) -> u64 {
    let (table, entry, length) = (0, 1, 1 << 20);
    let mut random = fastrand::Rng::with_seed(1);
    machine.new_array(table, length);
    let replace = |number| {
        let index = random.usize(..length);
        machine.load(entry, table, index);
        let old = word(machine, entry);
        machine.new_node(entry, [NULL; 2], number);
        machine.new_node(entry, [entry, NULL], number);
        machine.store(table, index, entry);
        old
    };
    (0..10_000_000).map(replace).sum()
}

/// Two million old nodes are linked to each other and to young ones at random, amid garbage.
fn rewire(machine: &mut impl Machine) -> u64 {
    let (all, node, other, length) = (0, 1, 2, 1 << 21);
    let mut random = fastrand::Rng::with_seed(2);
    machine.new_array(all, length);
    for index in 0..length {
        machine.new_node(node, [NULL; 2], index as u64);
        machine.store(all, index, node);
    }
    let link = |number| {
        machine.load(node, all, random.usize(..length));
        machine.load(other, node, 1);
        let old = word(machine, other);
        machine.load(other, all, random.usize(..length));
        machine.store(node, 0, other);
        (0..10).for_each(|_| machine.new_node(other, [node, NULL], number));
        machine.store(node, 1, other);
        old
    };
    (0..4_000_000).map(link).sum()
}
