//! The side tables. Each is indexed from address zero, so that null needs no test and no look-up needs a base;
//! only the pages that describe used memory are ever written.

pub mod bitmap;
pub mod cards;
pub mod layouts;
pub mod remsets;
pub mod starts;
pub mod zones;

use std::io;
use std::marker::PhantomData;
use std::sync::atomic::AtomicU32;

use crate::os::{self, HUGE_PAGE, Mapping};
use crate::{Address, Encoding, ObjRef, ShapeId, Span, header};
use bitmap::Bitmap;
use cards::Cards;
use layouts::{Form, Layout, Layouts};
use starts::Starts;
use zones::Zones;

/// A view of a zero-filled array of atomics, small enough for a tracing loop to keep in registers.
pub struct Table<T>(Address, PhantomData<fn() -> T>);

impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Table<T> {}

impl<T> Table<T> {
    fn new(length: usize, owner: &mut Vec<Mapping>) -> io::Result<Self> {
        // The slack lets a scan read past the end.
        let mapping = Mapping::anywhere((length * size_of::<T>() + os::PAGE).next_multiple_of(HUGE_PAGE))?;
        let table = Self(mapping.span().start, PhantomData);
        owner.push(mapping);
        Ok(table)
    }

    #[inline(always)]
    pub fn address(self, index: usize) -> Address {
        self.0 + index * size_of::<T>()
    }

    #[inline(always)]
    pub fn at<'a>(self, index: usize) -> &'a T {
        // SAFETY: indices come from addresses in the heap or from shape ids, all of which the table covers; zero
        // bytes are a valid `T`; and the heap, which outlives every view, owns the mapping.
        unsafe { &*self.address(index).as_ptr() }
    }

    /// Sets every byte of the entries in `range`, which no other thread may be using.
    fn set_bytes(self, range: std::ops::Range<usize>, byte: u8) {
        // SAFETY: as for `at`.
        unsafe { self.address(range.start).as_ptr::<T>().write_bytes(byte, range.len()) }
    }

    fn span(self, range: std::ops::Range<usize>) -> Span {
        Span { start: self.address(range.start), end: self.address(range.end) }
    }
}

/// All the tables of one heap.
#[derive(Clone, Copy)]
pub struct Tables {
    pub encoding: Encoding,
    pub layouts: Layouts,
    pub zones: Zones,
    pub cards: Cards,
    pub starts: Starts,
    pub bitmap: Bitmap,
    /// During compaction, for each word of the bitmap: where its first live granule goes.
    pub destinations: Table<AtomicU32>,
}

impl Tables {
    /// Tables for a heap at `heap`, whose mappings are added to `owner`.
    pub fn new(heap: Span, encoding: Encoding, zone: usize, owner: &mut Vec<Mapping>) -> io::Result<Self> {
        let (cards, words) = (heap.end.0 / cards::BYTES + 1, encoding.granule(heap.end) / bitmap::WORD + 1);
        let zones = heap.end.0 / zone + 1;
        Ok(Self {
            encoding,
            layouts: Layouts(Table::new(ShapeId::LIMIT, owner)?),
            zones: Zones::new(Table::new(zones, owner)?, Table::new(zones, owner)?, zone, encoding),
            cards: Cards(Table::new(cards, owner)?),
            starts: Starts::new(Table::new(cards, owner)?, encoding),
            bitmap: Bitmap::new(Table::new(words, owner)?, encoding),
            destinations: Table::new(words, owner)?,
        })
    }

    /// The parts of the tables that only marking and compaction use, for the part of the heap at `span`.
    fn marking_tables(self, span: Span) -> [Span; 2] {
        let words = self.encoding.granule(span.start) / bitmap::WORD..self.encoding.granule(span.end) / bitmap::WORD;
        [self.bitmap.table.span(words.clone()), self.destinations.span(words)]
    }

    /// Asks for huge pages for the tables that marking and compaction use.
    pub fn prefer_huge_marks(self, heap: Span) {
        self.marking_tables(heap).into_iter().for_each(|table| os::prefer_huge_pages(table, true));
    }

    /// Does the same for the cards and the starts.
    pub fn prefer_huge_cards(self, heap: Span) {
        let cards = cards::index(heap.start)..cards::index(heap.end);
        os::prefer_huge_pages(self.cards.0.span(cards.clone()), true);
        os::prefer_huge_pages(self.starts.table.span(cards), true);
    }

    /// Gives the kernel the pages that marking and compaction have used for `span`. Neither is in progress.
    pub fn release_marks(self, span: Span) {
        // SAFETY: between collections the bitmap is all zero, and the destinations mean nothing.
        self.marking_tables(span).into_iter().for_each(|table| unsafe { os::release(table) });
    }

    /// The same tables, for a loop in which their encoding is a constant.
    #[inline(always)]
    pub fn with_encoding(mut self, encoding: Encoding) -> Self {
        debug_assert_eq!(encoding, self.encoding);
        (self.encoding, self.starts.encoding, self.bitmap.encoding) = (encoding, encoding, encoding);
        self
    }

    /// An object's layout and size.
    #[inline(always)]
    pub fn measure<'a>(self, object: ObjRef) -> (&'a Layout, usize) {
        let header = object.header();
        let layout = self.layouts.of(header);
        (layout, layout.size_of(object, header, self.encoding))
    }

    /// Whether marking covers this reference and has not reached it.
    #[inline(always)]
    pub fn is_unmarked(self, narrow: u32) -> bool {
        narrow != 0 && self.zones.is_markable(narrow) && !self.bitmap.is_marked(narrow as usize)
    }

    /// Calls `visit` for each object and filler that starts in `span`, which begins at one. Returns the end of the last.
    #[inline(always)]
    pub fn walk(self, span: Span, mut visit: impl FnMut(ObjRef, &Layout, usize)) -> Address {
        let (mut next, mut like, mut layout, mut size) = (span.start, u32::MAX, self.layouts.of(0), 0);
        while next < span.end {
            let object = ObjRef::at(next);
            // In a row of like objects, the next address does not wait for this one's header and layout.
            let shape = header::shape(object.header());
            if shape != like {
                (layout, size) = self.measure(object);
                like = if layout.form == Form::Plain { shape } else { u32::MAX };
            }
            visit(object, layout, size);
            next += size;
        }
        next
    }

    /// Makes `gap` one filler, so that walks step over it.
    #[inline]
    pub fn fill(self, gap: Span) {
        if !gap.is_empty() {
            ObjRef::at(gap.start).set_header(header::filler((gap.bytes() >> self.encoding.shift) as u32));
        }
    }

    /// Makes `gap` one filler in a space whose cards are scanned.
    #[inline]
    pub fn fill_old(self, gap: Span) {
        if !gap.is_empty() {
            self.fill(gap);
            self.starts.record(gap);
        }
    }
}
