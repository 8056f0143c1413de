//! Turns frame states into the tables that the engine reads, once a backend has said where each value is.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenure_engine::compiled::{FrameState, Layout, Location, Position, Resume, Site, Unwind, VirtualObject};
use tenure_engine::form::Register;

use super::{Graph, Op, Snapshot, StateId, Value, span};

const UNWRITTEN: u32 = u32::MAX;

pub struct SiteWriter<'a> {
    graph: &'a Graph,
    layout: Layout,
    /// Each state's latest entry in the layout. Sites in one inlined call mostly share their callers' frames.
    frames: Vec<u32>,
    positions: Vec<u32>,
    constants: FxHashMap<u64, u32>,
}

impl<'a> SiteWriter<'a> {
    pub fn new(graph: &'a Graph) -> SiteWriter<'a> {
        let (frames, positions) = (vec![UNWRITTEN; graph.states.len()], vec![UNWRITTEN; graph.positions.len()]);
        SiteWriter { graph, layout: Layout::default(), frames, positions, constants: FxHashMap::default() }
    }

    /// Returns the site's number. `locate` is asked only about values that are in a block.
    pub fn add(
        &mut self,
        state: StateId,
        resume: Resume,
        roots: impl Iterator<Item = Location>,
        locate: &impl Fn(Value) -> Location,
    ) -> usize {
        let (first_root, first_object) = (self.layout.roots.len() as u32, self.layout.objects.len() as u32);
        self.layout.roots.extend(roots);
        let objects = &self.graph.snapshots[span(&self.graph[state].objects)];
        for Snapshot { class, length, fields, locks, cache, .. } in objects {
            let field = |&(access, value): &(super::Access, _)| {
                (access.offset as u32, access.kind, self.place(value, objects, locate))
            };
            let fields = fields.iter().map(field).collect();
            self.layout.objects.push(VirtualObject { class, length: *length, fields, locks: *locks, cache: *cache });
        }
        let site = Site {
            offset: 0,
            frame: self.frame(state, objects, locate),
            roots: first_root..self.layout.roots.len() as u32,
            objects: first_object..self.layout.objects.len() as u32,
            resume,
            unwind: if self.graph[state].has_handlers { Unwind::Deoptimize } else { Unwind::Through },
        };
        self.layout.sites.push(site);
        self.layout.sites.len() - 1
    }

    /// For the backend to fill in the offsets.
    pub fn site(&mut self, number: usize) -> &mut Site {
        &mut self.layout.sites[number]
    }

    pub fn finish(mut self) -> Layout {
        self.layout.sites.sort_unstable_by_key(|site| site.offset);
        self.layout.shrink_to_fit();
        self.layout
    }

    fn frame(&mut self, state: StateId, objects: &[Snapshot], locate: &impl Fn(Value) -> Location) -> u32 {
        let graph = self.graph;
        let caller = graph[state].caller.map(|caller| self.frame(caller, objects, locate));
        let values = graph.registers[span(&graph[state].registers)].iter();
        let registers: SmallVec<[(Register, Location); 16]> =
            values.map(|&(register, value)| (register, self.place(value, objects, locate))).collect();
        let latest = self.frames[state.index()];
        let is_same = |it: &FrameState| it.caller == caller && self.layout.registers[span(&it.registers)] == *registers;
        if self.layout.frames.get(latest as usize).is_some_and(is_same) {
            return latest;
        }
        let (position, first) = (self.position(graph[state].position), self.layout.registers.len() as u32);
        self.layout.registers.extend_from_slice(&registers);
        self.frames[state.index()] = self.layout.frames.len() as u32;
        self.layout.frames.push(FrameState { position, registers: first..self.layout.registers.len() as u32, caller });
        self.frames[state.index()]
    }

    fn position(&mut self, index: u32) -> u32 {
        if self.positions[index as usize] == UNWRITTEN {
            let position = self.graph.positions[index as usize];
            let caller = position.caller.map(|caller| self.position(caller));
            self.positions[index as usize] = self.layout.positions.len() as u32;
            self.layout.positions.push(Position { caller, ..position });
        }
        self.positions[index as usize]
    }

    #[inline]
    fn place(&mut self, value: Value, objects: &[Snapshot], locate: &impl Fn(Value) -> Location) -> Location {
        match self.graph[value].op {
            Op::Const(bits) => {
                i32::try_from(bits).map_or_else(|_| Location::Constant(self.constant(bits as u64)), Location::Int)
            }
            Op::Object(slot) => Location::Root(self.constant(slot.address() as u64)),
            Op::Virtual => Location::Virtual(
                objects.iter().position(|it| it.object == value).expect("the state describes it") as u32,
            ),
            _ => locate(value),
        }
    }

    fn constant(&mut self, bits: u64) -> u32 {
        *self.constants.entry(bits).or_insert_with(|| {
            self.layout.constants.push(bits);
            self.layout.constants.len() as u32 - 1
        })
    }
}
