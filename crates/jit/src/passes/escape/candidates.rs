//! Chooses the allocations that are worth taking apart: those that mostly do not escape.

use rustc_hash::FxHashMap;
use tenure_classfile::descriptor::Kind;
use tenure_heap::header::ARRAY_DATA_OFFSET;
use tenure_runtime::Class;

use crate::ir::{Access, Alias, Condition, FieldRef, Graph, Op, Order, Value};

const LONGEST_ARRAY: i64 = 16;
const MOST_CANDIDATES: usize = 128;

/// An object that escapes on a larger share of its paths is allocated where the program says.
const LARGEST_SHARE: f32 = 0.7;

#[derive(Clone, Copy)]
pub struct Candidate {
    pub value: Value,
    pub class: &'static Class,
    pub length: Option<u32>,
    /// The field of a box, and the last two inputs of its node. A small box has an identity that others share.
    pub boxing: Option<(FieldRef, [Value; 2])>,
}

impl Candidate {
    fn of(graph: &Graph, value: Value) -> Option<Candidate> {
        match graph[value].op {
            Op::New(class) if class.reference_kind.is_none() && !class.has_finalizer => {
                Some(Candidate { value, class, length: None, boxing: None })
            }
            Op::NewArray(class) => {
                let length =
                    graph.bits(graph[value].inputs[0]).filter(|length| (0..=LONGEST_ARRAY).contains(length))?;
                Some(Candidate { value, class, length: Some(length as u32), boxing: None })
            }
            Op::Box(field) => {
                let boxing = Some((field, [graph[value].inputs[1], graph[value].inputs[2]]));
                Some(Candidate { value, class: field.0.class(), length: None, boxing })
            }
            _ => None,
        }
    }

    /// Whether the access is to one whole field or element of this object.
    pub fn has(&self, graph: &Graph, access: Access, index: Value) -> bool {
        let is_element = |(length, component): (u32, &Class)| {
            let (kind, start) = (component.kind(), access.offset - ARRAY_DATA_OFFSET as i32);
            let is_alike = access.alias == Alias::elements(kind) && access.kind.size() == kind.size();
            is_alike && (0..length as i32 * kind.size() as i32).contains(&start)
        };
        graph.bits(index) == Some(0)
            && match access.field {
                Some(field) => !field.0.is_static() && self.class.is_subtype_of(field.0.class()),
                None => self.length.zip(self.class.component()).is_some_and(is_element),
            }
    }
}

/// Whether the operation can tell one object from an equal one.
pub fn needs_identity(graph: &Graph, op: Op, inputs: &[Value]) -> bool {
    match op.condition() {
        Some(Condition::Compare(_)) => inputs[..2].iter().all(|&input| graph.bits(input).is_none()),
        _ => matches!(op, Op::MonitorEnter | Op::MonitorExit),
    }
}

pub fn find(graph: &Graph, order: &Order) -> Vec<Candidate> {
    let nodes = || order.blocks.iter().flat_map(|&block| graph[block].phis.iter().chain(&graph[block].nodes)).copied();
    let mut all: Vec<(Candidate, f32)> =
        nodes().filter_map(|node| Candidate::of(graph, node)).map(|it| (it, 0.0)).collect();
    let numbers: FxHashMap<Value, usize> = all.iter().enumerate().map(|(number, it)| (it.0.value, number)).collect();
    // An object, another that it is stored in, and how often.
    let mut holders = Vec::new();
    for node in nodes().take_while(|_| !numbers.is_empty()).map(|node| &graph[node]) {
        for (place, input) in node.inputs.iter().enumerate().filter(|(_, input)| graph[**input].kind == Kind::Reference)
        {
            let Some(&number) = numbers.get(input) else { continue };
            let frequency = graph[node.block].frequency;
            let escapes = match (node.op, place) {
                (Op::Load(access) | Op::Store(access), 0) if all[number].0.has(graph, access, node.inputs[1]) => 0.0,
                (Op::Store(_), 2) if let Some(&holder) = numbers.get(&node.inputs[0]) => {
                    (holders.push((number, holder, frequency)), 0.0).1
                }
                (op, _) if all[number].0.boxing.is_some() && needs_identity(graph, op, &node.inputs) => frequency,
                (Op::MonitorEnter | Op::MonitorExit, _) => 0.0,
                (op, 0 | 1) if op.condition().is_some() => 0.0,
                (Op::Phi, _) => graph[graph[node.block].predecessors[place]].frequency,
                (Op::Reachable, _) => f32::INFINITY,
                _ => frequency,
            };
            all[number].1 = all[number].1.max(escapes);
        }
    }
    for _ in 0..4 {
        for &(number, holder, frequency) in holders.iter().rev() {
            all[number].1 = all[number].1.max(all[holder].1.min(frequency));
        }
    }
    let stays = |&(it, escapes): &(Candidate, f32)| escapes <= graph[graph[it.value].block].frequency * LARGEST_SHARE;
    all.into_iter().filter(stays).map(|(candidate, _)| candidate).take(MOST_CANDIDATES).collect()
}
