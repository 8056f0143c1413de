//! The private buffers that workers copy into.

use crate::{KB, Span};

/// An object this large does not justify giving up a buffer that it does not fit in.
const LARGE_OBJECT: usize = KB;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Generation {
    Young,
    Old,
}

/// Where a plan has room for the copies of one worker.
pub trait Destinations: Send {
    /// From `least` to `wanted` bytes.
    fn take(&mut self, generation: Generation, least: usize, wanted: usize) -> Option<Span>;
    /// Takes back the end of what [`Destinations::take`] gave, leaving the space walkable.
    fn give_back(&mut self, generation: Generation, unused: Span);
    /// The size of a worker's buffer.
    fn buffer_bytes(&self, generation: Generation) -> usize;
}

pub struct Buffer {
    /// What is left.
    pub room: Span,
    generation: Generation,
    /// The bytes taken and not given back, which spares the copy loop from counting.
    taken: usize,
    /// The destinations have no room for an object this large.
    refused: usize,
}

impl Buffer {
    pub fn new(generation: Generation) -> Self {
        Self { room: Span::default(), generation, taken: 0, refused: usize::MAX }
    }

    /// Room for an object: from this buffer, a new one, or the destinations themselves if `alone` or it is large.
    pub fn allocate(&mut self, destinations: &mut dyn Destinations, bytes: usize, alone: bool) -> Option<Span> {
        if bytes > self.room.bytes() {
            if alone || bytes >= LARGE_OBJECT {
                return self.take(destinations, bytes, bytes);
            }
            self.retire(destinations);
            let wanted = destinations.buffer_bytes(self.generation);
            self.room = self.take(destinations, bytes, wanted)?;
        }
        self.room.start += bytes;
        Some(Span::at(self.room.start - bytes, bytes))
    }

    /// Undoes the latest allocation.
    pub fn undo(&mut self, destinations: &mut dyn Destinations, span: Span) {
        if span.end == self.room.start {
            self.room.start = span.start;
        } else {
            self.give_back(destinations, span);
        }
    }

    /// Whether not even small objects will find room any more.
    pub fn is_exhausted(&self) -> bool {
        self.refused < LARGE_OBJECT
    }

    /// Gives back what is left, and returns the bytes that were used in all.
    pub fn retire(&mut self, destinations: &mut dyn Destinations) -> usize {
        let unused = std::mem::take(&mut self.room);
        if !unused.is_empty() {
            self.give_back(destinations, unused);
        }
        self.taken
    }

    fn take(&mut self, destinations: &mut dyn Destinations, least: usize, wanted: usize) -> Option<Span> {
        let span = (least < self.refused).then(|| destinations.take(self.generation, least, wanted)).flatten();
        match span {
            Some(span) => self.taken += span.bytes(),
            None => self.refused = self.refused.min(least),
        }
        span
    }

    fn give_back(&mut self, destinations: &mut dyn Destinations, unused: Span) {
        self.taken -= unused.bytes();
        destinations.give_back(self.generation, unused);
    }
}
