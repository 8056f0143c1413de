//! Checks the invariants of the form, for `-XX:+VerifyGraphEdges`.

use tenure_classfile::descriptor::Kind;

use super::{BlockId, Condition, Graph, Op, Order, Value, span};

impl Graph {
    /// Names the first broken invariant.
    pub fn check(&self, order: &Order) -> Result<(), String> {
        // The place of each value in its block; phis come first.
        let mut places = vec![None; self.nodes.len()];
        for &block in &order.blocks {
            for (place, &value) in self[block].phis.iter().chain(&self[block].nodes).enumerate() {
                if self[value].block != block || places[value.index()].replace(place).is_some() {
                    return Err(format!("{value} is misplaced in {block}"));
                }
            }
        }
        let is_available = |value: Value, block: BlockId, place: usize| match places[value.index()] {
            None => self[value].op.is_floating(),
            Some(defined) if self[value].block == block => defined < place,
            Some(_) => order.dominates(self[value].block, block),
        };
        for &block in &order.blocks {
            self.check_edges(block, order).map_err(|fault| format!("{block} {fault}"))?;
            for &phi in &self[block].phis {
                let (inputs, sources) = (&self[phi].inputs, &self[block].predecessors);
                let fits = |(&input, &from): (&Value, &BlockId)| {
                    is_available(input, from, usize::MAX)
                        && self[input].kind == self[phi].kind
                        && self[input].op != Op::Virtual
                };
                if inputs.len() != sources.len() || !inputs.iter().zip(sources).all(fits) {
                    return Err(format!("{phi} does not match its predecessors"));
                }
            }
            for &value in &self[block].nodes {
                let frames = self[value].state.into_iter().flat_map(|state| self.frames(state));
                let mut uses = self[value].inputs.iter().copied().chain(frames.flat_map(|frame| self.values_in(frame)));
                if let Some(input) = uses.find(|&input| !is_available(input, block, places[value.index()].unwrap_or(0)))
                {
                    return Err(format!("{input} does not dominate its use in {value}"));
                }
                self.check_node(value).map_err(|fault| format!("{value} {fault}"))?;
            }
        }
        Ok(())
    }

    fn check_edges(&self, block: BlockId, order: &Order) -> Result<(), &'static str> {
        let (nodes, successors) = (&self[block].nodes, &self[block].successors);
        if nodes.iter().position(|&node| self[node].op.is_terminator()) != Some(nodes.len().wrapping_sub(1)) {
            return Err("does not have one terminator, at its end");
        }
        if !successors.iter().all(|&next| self[next].predecessors.contains(&block)) {
            return Err("is unknown to a successor");
        }
        if successors.len() > 1 && successors.iter().any(|&next| self[next].predecessors.len() > 1) {
            return Err("has a critical edge");
        }
        let is_latch = |(index, &from): (usize, &BlockId)| (index > 0) == order.dominates(block, from);
        if order.loop_headed_by(block).is_some() && !self[block].predecessors.iter().enumerate().all(is_latch) {
            return Err("heads a loop that has more than one entry");
        }
        Ok(())
    }

    fn check_node(&self, value: Value) -> Result<(), &'static str> {
        let node = &self[value];
        let kind = |index: usize| self[node.inputs[index]].kind;
        let is_well_typed = match (node.op, node.op.condition()) {
            (_, Some(Condition::Compare(_))) => kind(0) == kind(1),
            (Op::ClassId | Op::ArrayLength | Op::MonitorEnter | Op::MonitorExit, _) | (_, Some(Condition::Type(_))) => {
                kind(0) == Kind::Reference
            }
            (Op::Binary(_), _) => kind(0) == node.kind,
            (Op::Store(access), _) => kind(2) == access.kind.widened(),
            _ => true,
        };
        if !is_well_typed {
            return Err("has an input of the wrong kind");
        }
        if node.inputs.iter().any(|&input| self[input].op == Op::Virtual) {
            return Err("uses an object that is never allocated");
        }
        let Some(state) = node.state else { return Ok(()) };
        let is_described = |object| self.snapshots[span(&self[state].objects)].iter().any(|it| it.object == object);
        let mut values = self.frames(state).flat_map(|frame| self.values_in(frame));
        if values.any(|it| self[it].op == Op::Virtual && !is_described(it)) {
            return Err("does not describe a virtual object in its state");
        }
        Ok(())
    }
}
