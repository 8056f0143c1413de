//! Virtual objects where paths meet.

use std::rc::Rc;

use super::{Contents, Point, Status, Walk};
use crate::ir::{Access, BlockId, Op, Value};

/// What the walk has assumed of a loop.
pub(super) struct LoopEntry {
    objects: Vec<Status>,
    /// The header's own phis, and then one for each field that the loop may write.
    own_phis: Vec<Value>,
    field_phis: Vec<(usize, Access, Value)>,
}

fn contents(point: &Point, number: usize) -> Option<&Rc<Contents>> {
    if let Status::Virtual(contents) = &point.objects[number] { Some(contents) } else { None }
}

impl Walk<'_> {
    pub(super) fn enter(&mut self, block: BlockId) -> Point {
        let is_header = self.order.loop_headed_by(block).is_some();
        let sources = &self.graph[block].predecessors;
        match sources[..] {
            [] => return Point { objects: vec![Status::Absent; self.candidates.len()], ..Point::default() },
            [only] => return self.ends[only.index()].clone(),
            _ => {}
        }
        let forward = &sources[..if is_header { 1 } else { sources.len() }];
        let mut points: Vec<Point> = forward.iter().map(|from| std::mem::take(&mut self.ends[from.index()])).collect();
        for phi in self.graph[block].phis.clone() {
            for (place, point) in points.iter_mut().enumerate() {
                self.graph[phi].inputs[place] = self.realize(point, self.graph[phi].inputs[place]);
            }
        }
        let live = self.live_objects(block, &points);
        let objects = if is_header {
            self.open_loop(block, &mut points[0], &live)
        } else {
            self.merge(block, &mut points, &live)
        };
        Point { objects, ..Point::default() }
    }

    /// The objects that exist on every path, and that may still be needed.
    fn live_objects(&self, block: BlockId, points: &[Point]) -> Vec<usize> {
        let exists = |&number: &usize| points.iter().all(|point| !matches!(point.objects[number], Status::Absent));
        let is_used =
            |&number: &usize| self.last_uses[self.candidates[number].value.index()] as usize >= self.order.place(block);
        let mut live: Vec<usize> = (0..self.candidates.len()).filter(exists).filter(is_used).collect();
        let mut next = 0;
        while let Some(&holder) = live.get(next) {
            for &(_, value) in points.iter().filter_map(|point| contents(point, holder)).flat_map(|it| &it.fields) {
                live.extend(self.number(value).filter(exists).filter(|part| !live.contains(part)));
            }
            next += 1;
        }
        live
    }

    /// Each field that any path has written, with its value on each. `None` unless the object is virtual alike on all.
    fn fields_on_each(&mut self, points: &[Point], number: usize) -> Option<Vec<(Access, Vec<Value>)>> {
        let all: Vec<&Rc<Contents>> = points.iter().map(|point| contents(point, number)).collect::<Option<_>>()?;
        let mut fields: Vec<(Access, Vec<Value>)> = Vec::new();
        for &(access, _) in all.iter().flat_map(|it| &it.fields) {
            if fields.iter().all(|field| field.0.offset != access.offset) {
                let zero = self.graph.constant(access.kind, 0);
                let values =
                    all.iter().zip(points).map(|(it, point)| self.actual(point, it.get(access).unwrap_or(zero)));
                fields.push((access, values.collect()));
            }
        }
        all.iter().all(|it| it.locks == all[0].locks).then_some(fields)
    }

    fn merge(&mut self, block: BlockId, points: &mut [Point], live: &[usize]) -> Vec<Status> {
        // Allocating one object may allocate others that were settled already.
        let mut size = 0;
        while std::mem::replace(&mut size, self.graph.nodes.len()) != size {
            for &number in live {
                let differing = match self.fields_on_each(points, number) {
                    Some(fields) => {
                        fields.into_iter().map(|it| it.1).filter(|it| it.iter().any(|&value| value != it[0])).collect()
                    }
                    None => vec![vec![self.candidates[number].value; points.len()]],
                };
                for values in differing {
                    points.iter_mut().zip(values).for_each(|(point, value)| _ = self.realize(point, value));
                }
            }
        }
        let mut objects = vec![Status::Absent; self.candidates.len()];
        for &number in live {
            objects[number] = match self.fields_on_each(points, number) {
                Some(fields) => {
                    let fields =
                        fields.into_iter().map(|(access, values)| (access, self.join(block, &values))).collect();
                    Status::Virtual(Rc::new(Contents {
                        fields,
                        locks: contents(&points[0], number).map_or(0, |it| it.locks),
                    }))
                }
                None => {
                    let values: Vec<Value> =
                        points.iter().map(|it| self.actual(it, self.candidates[number].value)).collect();
                    Status::Real(self.join(block, &values))
                }
            };
        }
        objects
    }

    fn join(&mut self, block: BlockId, values: &[Value]) -> Value {
        if values.iter().all(|&value| value == values[0]) {
            return values[0];
        }
        let phi = self.graph.add_phi(block, self.graph[values[0]].kind, values);
        self.graph[phi].declared =
            self.graph[values[0]].declared.filter(|&it| values.iter().all(|&v| self.graph[v].declared == Some(it)));
        phi
    }

    fn open_loop(&mut self, header: BlockId, point: &mut Point, live: &[usize]) -> Vec<Status> {
        let blocks = self.order.loop_headed_by(header).map_or(&[][..], |cycle| self.order.blocks_of(cycle));
        let mut written: Vec<(usize, Access)> = Vec::new();
        for node in blocks.iter().flat_map(|&block| &self.graph[block].nodes).map(|&node| &self.graph[node]) {
            let Op::Store(access) = node.op else { continue };
            // Only a load can give an object another name.
            let base = self.graph.resolve(node.inputs[0]);
            let may_be = |it: &super::Candidate| base == it.value || matches!(self.graph[base].op, Op::Load(_));
            for &number in live {
                let is_new = !written.iter().any(|it| it.0 == number && it.1.offset == access.offset);
                if is_new
                    && may_be(&self.candidates[number])
                    && self.candidates[number].has(&self.graph, access, node.inputs[1])
                {
                    written.push((number, access));
                }
            }
        }
        for value in live.iter().map(|&number| self.candidates[number].value) {
            if self.lessons.early.contains(&(value, header)) {
                self.realize(point, value);
            }
        }
        for &(number, access) in &written {
            if let Some(value) = contents(point, number).and_then(|it| it.get(access)) {
                self.realize(point, value);
            }
        }
        let mut entry = LoopEntry {
            objects: vec![Status::Absent; self.candidates.len()],
            own_phis: self.graph[header].phis.clone(),
            field_phis: Vec::new(),
        };
        live.iter().for_each(|&number| entry.objects[number] = point.objects[number].clone());
        for (number, access) in written {
            let Status::Virtual(contents) = &mut entry.objects[number] else { continue };
            let initial = contents
                .get(access)
                .map(|it| self.actual(point, it))
                .unwrap_or_else(|| self.graph.constant(access.kind, 0));
            let phi = self.graph.add_phi(
                header,
                access.kind.widened(),
                &vec![initial; self.graph[header].predecessors.len()],
            );
            Rc::make_mut(contents).set(access, phi);
            entry.field_phis.push((number, access, phi));
        }
        let objects = entry.objects.clone();
        self.loops.insert(header, entry);
        objects
    }

    pub(super) fn close_loop(&mut self, point: &mut Point, header: BlockId) {
        let (Some(latch), Some(entry)) = (point.block, self.loops.remove(&header)) else { return };
        let place = self.graph.predecessor_index(latch, header);
        for &phi in &entry.own_phis {
            self.graph[phi].inputs[place] = self.realize(point, self.graph[phi].inputs[place]);
        }
        for &(number, access, phi) in &entry.field_phis {
            if let Some(value) = contents(point, number).and_then(|it| it.get(access)) {
                self.graph[phi].inputs[place] = self.realize(point, value);
            }
        }
        for (number, (before, after)) in entry.objects.iter().zip(&point.objects).enumerate() {
            match (before, after) {
                (Status::Virtual(before), Status::Virtual(after)) if before.locks == after.locks => {}
                (Status::Virtual(_), _) => self.lessons.early.push((self.candidates[number].value, header)),
                _ => {}
            }
        }
        self.loops.insert(header, entry);
    }
}
