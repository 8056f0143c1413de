//! The graph as text, for `-XX:PrintGraphOf` and for the checker's reports.

use std::fmt::{self, Write};

use tenure_classfile::descriptor::Kind;

use super::{BlockId, Graph, Op, Order, Value};

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl fmt::Display for BlockId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "b{}", self.0)
    }
}

fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(" ")
}

impl Graph {
    pub fn listing(&self, order: &Order) -> String {
        let mut text = String::new();
        let operand = |value: Value| match self[value].op {
            Op::Const(bits) => format!("#{bits}"),
            _ => value.to_string(),
        };
        for &id in &order.blocks {
            let block = &self[id];
            let (from, to) = (list(&block.predecessors), list(&block.successors));
            let _ = writeln!(text, "{id}: from [{from}] to [{to}] x{:.3}", block.frequency);
            for &value in block.phis.iter().chain(&block.nodes) {
                let node = &self[value];
                let kind = if node.kind == Kind::Void { "" } else { node.kind.name() };
                let _ =
                    write!(text, "  {value} {kind} {:?} {}", node.op, list(node.inputs.iter().copied().map(operand)));
                for frame in node.state.into_iter().flat_map(|state| self.frames(state)) {
                    let (at, values) = (self.position(frame), list(self.values_in(frame).map(operand)));
                    let _ =
                        write!(text, " | {}@{} {values}", at.body.method.name, at.body.origins[at.index as usize].bci);
                }
                text.push('\n');
            }
        }
        text
    }
}
