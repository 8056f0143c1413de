//! The table that a header's shape id indexes: all that a collector reads to size and scan an object.
//!
//! An entry is written before its id is handed out and stays valid until no object, live or dead, can have that id:
//! card scans walk dead objects, so an unloaded shape waits until they have been swept or compacted away.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Table;
use crate::address::Slot;
use crate::header::{self, ARRAY_DATA_OFFSET, REFERENCE_BYTES};
use crate::{DescriptorFields, Encoding, ObjRef, ReferenceFields, ReferenceKind, Shape, ShapeId, Span, cpu};

/// The greatest size of a plain instance, before alignment.
pub const SMALL: usize = 256;
/// The bytes of the slots that are tested at once.
const GROUP: usize = 16 * REFERENCE_BYTES;

/// The offsets of up to eight references, a byte each in units of references, to be read highest first.
#[derive(Clone, Copy, Default)]
pub struct Offsets(u64);

impl Offsets {
    pub const MOST: usize = 8;
    /// The offsets below this can be packed.
    const REACH: usize = 256 * REFERENCE_BYTES;

    fn pack(ascending: &[u32]) -> Self {
        Self(ascending.iter().fold(0, |packed, &offset| packed << 8 | (offset as usize / REFERENCE_BYTES) as u64))
    }
}

impl Iterator for Offsets {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let packed = self.0;
        self.0 >>= 8;
        (packed != 0).then_some(packed as u8 as usize * REFERENCE_BYTES)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Form {
    /// Shape zero, and any id that is not in use.
    Filler = 0,
    /// An instance of at most [`SMALL`] bytes whose references are all near.
    Plain,
    PrimitiveArray,
    ReferenceArray,
    /// Any other instance.
    Wide,
    Reference,
    Descriptor,
}

#[repr(C, align(32))]
pub struct Layout {
    /// The first strong references.
    pub near: Offsets,
    /// An instance's aligned size, or the size of a descriptor's fixed part.
    pub size: u32,
    pub form: Form,
    pub element_shift: u8,
    /// False only during marking, for a shape that can die and has not been found live.
    pub live: AtomicBool,
    pub kind: ReferenceKind,
    /// A reference object's or a descriptor's special offsets.
    special: [u16; 4],
    /// The other strong references. Boxed twice to take one word.
    far: Option<Box<Box<[u32]>>>,
}

impl Layout {
    fn new(shape: Shape<'_>, encoding: Encoding) -> Self {
        let mut layout = Self::unused();
        let (size, mut offsets) = match shape {
            Shape::Instance { size, references } => {
                layout.form = Form::Plain;
                (size, references.to_vec())
            }
            Shape::PrimitiveArray { element_shift } => {
                (layout.form, layout.element_shift) = (Form::PrimitiveArray, element_shift);
                (0, Vec::new())
            }
            Shape::ReferenceArray => {
                (layout.form, layout.element_shift) = (Form::ReferenceArray, REFERENCE_BYTES.ilog2() as u8);
                (0, Vec::new())
            }
            Shape::Reference { size, references, kind, fields } => {
                (layout.form, layout.kind) = (Form::Reference, kind);
                layout.special = [fields.referent, fields.discovered, fields.next, fields.timestamp];
                let all = references.iter().copied().chain([fields.discovered.into(), fields.next.into()]);
                (size, all.filter(|&offset| offset != fields.referent.into()).collect())
            }
            Shape::Descriptor { size, references, fields } => {
                layout.form = Form::Descriptor;
                layout.special = [fields.size, fields.reference_count, fields.described, 0];
                (size, references.to_vec())
            }
        };
        offsets.sort_unstable();
        offsets.dedup();
        for &offset in &offsets {
            let inside = offset as usize >= header::BYTES && offset as usize + REFERENCE_BYTES <= size as usize;
            assert!(inside && offset.is_multiple_of(4), "no reference can lie at offset {offset} of {size} bytes");
        }
        let packed = offsets.partition_point(|&offset| (offset as usize) < Offsets::REACH).min(Offsets::MOST);
        let (near, far) = offsets.split_at(packed);
        layout.near = Offsets::pack(near);
        layout.far = (!far.is_empty()).then(|| Box::new(far.into()));
        if layout.form == Form::Plain && (layout.far.is_some() || size as usize > SMALL) {
            layout.form = Form::Wide;
        }
        let aligned = encoding.align(header::BYTES.max(size as usize)) as u32;
        layout.size = if layout.form == Form::Descriptor { size } else { aligned };
        *layout.live.get_mut() = true;
        layout
    }

    fn unused() -> Self {
        let (form, kind, live) = (Form::Filler, ReferenceKind::Soft, AtomicBool::new(false));
        Self { near: Offsets::default(), size: 0, form, element_shift: 0, live, kind, special: [0; 4], far: None }
    }

    #[inline(always)]
    pub fn reference_fields(&self) -> ReferenceFields {
        let [referent, discovered, next, timestamp] = self.special;
        ReferenceFields { referent, discovered, next, timestamp }
    }

    pub fn descriptor_fields(&self) -> DescriptorFields {
        let [size, reference_count, described, _] = self.special;
        DescriptorFields { size, reference_count, described }
    }

    #[inline(always)]
    pub fn array_size(&self, length: u32, encoding: Encoding) -> usize {
        encoding.align(ARRAY_DATA_OFFSET + ((length as usize) << self.element_shift))
    }

    #[inline(always)]
    pub fn size_of(&self, object: ObjRef, header: u64, encoding: Encoding) -> usize {
        if self.form == Form::Plain {
            self.size as usize
        } else if matches!(self.form, Form::PrimitiveArray | Form::ReferenceArray) {
            self.array_size(object.length(), encoding)
        } else if self.form == Form::Filler {
            (header::payload(header) as usize) << encoding.shift
        } else if self.form == Form::Descriptor {
            object.u32_at(self.descriptor_fields().size.into()).load(Relaxed) as usize
        } else {
            self.size as usize
        }
    }

    /// The shape that a descriptor keeps alive.
    pub fn described(&self, object: ObjRef) -> Option<ShapeId> {
        let field = (self.form == Form::Descriptor).then(|| self.descriptor_fields().described)?;
        ShapeId::new(object.u32_at(field.into()).load(Relaxed))
    }

    /// Calls `visit` with each strong field: every slot but a referent and an array's elements.
    #[inline(always)]
    pub fn fields(&self, object: ObjRef, mut visit: impl FnMut(Slot)) {
        self.near.for_each(|offset| visit(object.slot(offset)));
        if let Some(far) = &self.far {
            far.iter().for_each(|&offset| visit(object.slot(offset as usize)));
        }
        if self.form == Form::Descriptor {
            let count = object.u32_at(self.descriptor_fields().reference_count.into()).load(Relaxed) as usize;
            slots(Span::at(object.address() + self.size as usize, count * REFERENCE_BYTES)).for_each(visit);
        }
    }

    #[inline(always)]
    pub fn referent(&self, object: ObjRef) -> Slot {
        object.slot(self.reference_fields().referent.into())
    }

    /// Calls `visit` with every slot, weak or strong, except perhaps those that hold null.
    #[inline(always)]
    pub fn slots(&self, object: ObjRef, mut visit: impl FnMut(Slot)) {
        if self.form == Form::Plain {
            self.near.for_each(|offset| visit(object.slot(offset)));
        } else if self.form == Form::ReferenceArray {
            slots_upward(elements(object), 1, visit);
        } else if self.form != Form::PrimitiveArray {
            if self.form == Form::Reference {
                visit(self.referent(object));
            }
            self.fields(object, visit);
        }
    }
}

/// The elements of an array of references.
#[inline(always)]
pub fn elements(array: ObjRef) -> Span {
    Span::at(array.address() + ARRAY_DATA_OFFSET, array.length() as usize * REFERENCE_BYTES)
}

/// The slots of a span that holds nothing else.
#[inline(always)]
pub fn slots(span: Span) -> impl DoubleEndedIterator<Item = Slot> {
    (0..span.bytes() / REFERENCE_BYTES).map(move |index| Slot(span.start + index * REFERENCE_BYTES))
}

/// A bit for each of the first sixteen slots of such a span that holds `least` or more.
#[inline(always)]
fn group_at_least(span: Span, least: u32) -> u32 {
    // SAFETY: slots are aligned, and the heap's mapping has slack beyond its last object.
    let found = unsafe { cpu::sixteen_at_least(span.start, least) };
    found & ((1 << (span.bytes().min(GROUP) / REFERENCE_BYTES)) - 1)
}

/// Calls `visit`, lowest first, with those slots of such a span that hold `least` or more.
#[inline(always)]
pub fn slots_upward(mut span: Span, least: u32, mut visit: impl FnMut(Slot)) {
    while !span.is_empty() {
        cpu::prefetch(span.start + 16 * GROUP);
        let mut wanted = group_at_least(span, least);
        while wanted != 0 {
            visit(Slot(span.start + wanted.trailing_zeros() as usize * REFERENCE_BYTES));
            wanted &= wanted - 1;
        }
        span.start += GROUP;
    }
}

/// The same, highest first.
#[inline(always)]
pub fn slots_downward(span: Span, least: u32, mut visit: impl FnMut(Slot)) {
    let mut start = span.start + span.bytes().next_multiple_of(GROUP);
    while start > span.start {
        start = start - GROUP;
        let mut wanted = group_at_least(Span { start, ..span }, least);
        while let Some(index) = wanted.checked_ilog2() {
            wanted ^= 1 << index;
            visit(Slot(start + index as usize * REFERENCE_BYTES));
        }
    }
}

#[derive(Clone, Copy)]
pub struct Layouts(pub(super) Table<Layout>);

impl Layouts {
    #[inline(always)]
    pub fn of<'a>(self, header: u64) -> &'a Layout {
        self.0.at(header::shape(header) as usize)
    }

    #[inline(always)]
    pub fn get<'a>(self, shape: ShapeId) -> &'a Layout {
        self.0.at(shape.index())
    }

    fn replace(self, shape: ShapeId, layout: Layout) {
        // SAFETY: no object has this shape, so nothing else reads the entry; the registry's lock orders writers.
        drop(unsafe { self.0.address(shape.index()).as_ptr::<Layout>().replace(layout) });
    }
}

/// Which shape ids are in use, and which of them can die.
pub struct Registry {
    layouts: Layouts,
    highest: u32,
    free: Vec<ShapeId>,
    /// Given only to who asks for them.
    reserved: BTreeSet<ShapeId>,
    mortal: BTreeSet<ShapeId>,
    /// Unloaded, but perhaps still in the headers of dead objects.
    unloaded: Vec<ShapeId>,
    pins: HashMap<ShapeId, usize>,
}

impl Registry {
    pub fn new(layouts: Layouts) -> Self {
        Self {
            layouts,
            highest: 0,
            free: Vec::new(),
            reserved: BTreeSet::new(),
            mortal: BTreeSet::new(),
            unloaded: Vec::new(),
            pins: HashMap::new(),
        }
    }

    pub fn reserve(&mut self, ids: impl Iterator<Item = ShapeId>) {
        assert_eq!(self.highest, 0, "ids are reserved before any is used");
        self.reserved = ids.collect();
        self.highest = self.reserved.last().map_or(0, |id| id.get());
        self.free = (1..self.highest).rev().filter_map(ShapeId::new).filter(|id| !self.reserved.contains(id)).collect();
    }

    pub fn define(
        &mut self,
        wanted: Option<ShapeId>,
        shape: Shape<'_>,
        permanent: bool,
        encoding: Encoding,
    ) -> Option<ShapeId> {
        let layout = Layout::new(shape, encoding);
        let id = wanted
            .filter(|id| self.reserved.remove(id))
            .or_else(|| self.free.pop())
            .or_else(|| ShapeId::new(self.highest + 1))?;
        self.highest = self.highest.max(id.get());
        self.layouts.replace(id, layout);
        if !permanent {
            self.mortal.insert(id);
        }
        Some(id)
    }

    pub fn pin(&mut self, shape: ShapeId) {
        *self.pins.entry(shape).or_default() += 1;
    }

    pub fn unpin(&mut self, shape: ShapeId) {
        match self.pins.get_mut(&shape) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.pins.remove(&shape)),
        }
    }

    /// Takes every mortal shape to be dead until it is marked.
    pub fn start_marking(&mut self) {
        self.mortal.iter().for_each(|&shape| self.layouts.get(shape).live.store(false, Relaxed));
    }

    pub fn pinned(&self) -> Vec<ShapeId> {
        self.pins.keys().copied().collect()
    }

    /// The shapes that marking did not reach.
    pub fn take_dead(&mut self) -> Vec<ShapeId> {
        let dead: Vec<_> = self.mortal.extract_if(.., |shape| !self.layouts.get(*shape).live.load(Relaxed)).collect();
        self.unloaded.extend(&dead);
        dead
    }

    pub fn is_mortal(&self, shape: ShapeId) -> bool {
        self.mortal.contains(&shape)
    }

    pub fn unloaded(&self) -> HashSet<ShapeId> {
        self.unloaded.iter().copied().collect()
    }

    /// No header holds an unloaded shape any more, so their ids may be used again.
    pub fn recycle(&mut self) {
        self.unloaded.iter().for_each(|&shape| self.layouts.replace(shape, Layout::unused()));
        self.free.append(&mut self.unloaded);
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        (1..=self.highest).filter_map(ShapeId::new).for_each(|shape| self.layouts.replace(shape, Layout::unused()));
    }
}
