//! Lets an access fault in place of the guard that its object is not null. The access takes over the guard's state, and
//! the engine's signal handler deoptimises from there.

use tenure_classfile::descriptor::Kind;
use tenure_engine::compiled::NULL_PAGE_BYTES;
use tenure_jit::ir::{Condition, Graph, Node, Null, Op, Order, Relation, Value};

pub fn fuse(graph: &mut Graph, order: &Order, has_snapshot_barrier: bool) {
    for &block in &order.blocks {
        let mut nodes = std::mem::take(&mut graph[block].nodes);
        let mut kept = 0;
        for place in 0..nodes.len() {
            let value = nodes[place];
            let user = tested_for_null(graph, &graph[value]).and_then(|object| {
                // Nothing before the access may have an effect, or need the object.
                let is_aside =
                    |node: &Node| node.op.is_pure() && !node.inputs.contains(&object) && is_harmless(node.op);
                let next = nodes[place + 1..].iter().take(4).find(|&&next| !is_aside(&graph[next]))?;
                Some(*next)
                    .filter(|&next| can_fault_for(graph, &graph[next], object, has_snapshot_barrier, &graph[value]))
            });
            match user {
                Some(user) => {
                    graph[user].state = graph[value].state;
                    if let Op::Guard(Condition::Type(test), _) = &mut graph[user].op {
                        test.null = Null::Faults;
                    }
                }
                None => (nodes[kept], kept) = (value, kept + 1),
            }
        }
        nodes.truncate(kept);
        graph[block].nodes = nodes;
    }
}

/// Whether it touches no memory, and cannot fault.
fn is_harmless(op: Op) -> bool {
    use tenure_jit::ir::Binary::{Div, Rem};
    matches!(op, Op::Binary(_) | Op::Unary(_)) && !matches!(op, Op::Binary(Div | Rem))
}

fn tested_for_null(graph: &Graph, node: &Node) -> Option<Value> {
    let Op::Guard(Condition::Compare(relation), None) = node.op else { return None };
    let is_null_test = graph[node.inputs[0]].kind == Kind::Reference && graph.bits(node.inputs[1]).is_some();
    (is_null_test && relation.and(Relation::ORDERED) == Relation::NOT_EQUAL).then(|| node.inputs[0])
}

fn can_fault_for(graph: &Graph, node: &Node, object: Value, has_snapshot_barrier: bool, guard: &Node) -> bool {
    node.inputs.first() == Some(&object)
        && match node.op {
            Op::Store(access) if access.kind == Kind::Reference && has_snapshot_barrier => false,
            Op::Load(access) | Op::Store(access) => {
                graph.bits(node.inputs[1]) == Some(0) && (0..NULL_PAGE_BYTES as i32 - 8).contains(&access.offset)
            }
            Op::ClassId | Op::ArrayLength => true,
            Op::Guard(Condition::Type(test), None) => test.null == Null::Impossible && node.state == guard.state,
            _ => false,
        }
}
