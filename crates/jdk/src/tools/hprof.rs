//! Heap dumps in the HPROF format, version 1.0.2. An object's id is its address, and a class's that of its mirror.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Instant, SystemTime};

use rustc_hash::FxHashMap;
use tenure_classfile::descriptor::Kind;
use tenure_heap::header::ARRAY_DATA_OFFSET;
use tenure_heap::{Cause, Obj};
use tenure_runtime::class::rows;
use tenure_runtime::thread::{Census, Holder};
use tenure_runtime::{Class, Field, Thread, known, vm};

mod record {
    pub const STRING: u8 = 0x01;
    pub const LOAD_CLASS: u8 = 0x02;
    pub const FRAME: u8 = 0x04;
    pub const TRACE: u8 = 0x05;
    pub const SEGMENT: u8 = 0x1c;
    pub const END: u8 = 0x2c;
}

/// The parts of a segment.
mod part {
    pub const JNI_GLOBAL: u8 = 0x01;
    pub const JNI_LOCAL: u8 = 0x02;
    pub const JAVA_FRAME: u8 = 0x03;
    pub const STICKY_CLASS: u8 = 0x05;
    pub const MONITOR: u8 = 0x07;
    pub const THREAD: u8 = 0x08;
    pub const CLASS: u8 = 0x20;
    pub const INSTANCE: u8 = 0x21;
    pub const OBJECT_ARRAY: u8 = 0x22;
    pub const PRIMITIVE_ARRAY: u8 = 0x23;
}

/// The serial number of the empty stack trace that every object and class has. Those of threads follow it.
const NO_TRACE: u32 = 1;
const NO_FRAME: u32 = u32::MAX;
const SEGMENT_BYTES: usize = 1 << 20;
/// A record's length has 32 bits, so a longer array is cut short.
const MOST_ARRAY_BYTES: usize = u32::MAX as usize - 64;

/// Appends numbers to a `Vec<u8>`, big-endian.
macro_rules! put {
    ($bytes:expr $(, $value:expr)*) => {{ $($bytes.extend_from_slice(&$value.to_be_bytes());)* }};
}

fn type_code(kind: Kind) -> u8 {
    match kind {
        Kind::Reference | Kind::Void => 2,
        Kind::Boolean => 4,
        Kind::Char => 5,
        Kind::Float => 6,
        Kind::Double => 7,
        Kind::Byte => 8,
        Kind::Short => 9,
        Kind::Int => 10,
        Kind::Long => 11,
    }
}

fn width(kind: Kind) -> usize {
    if kind == Kind::Reference { size_of::<u64>() } else { kind.size() }
}

fn id(object: Option<Obj<'_>>) -> u64 {
    object.map_or(0, |object| object.address().0 as u64)
}

fn class_id(class: Option<&Class>) -> u64 {
    class.and_then(|class| class.mirror_slot().peek()).map_or(0, |mirror| mirror.address().0 as u64)
}

fn own_fields(class: &'static Class, is_static: bool) -> impl Iterator<Item = &'static Field> + Clone {
    class.fields.all().iter().filter(move |field| field.is_static() == is_static && !field.is_injected())
}

struct Dumper<'a, 'w> {
    census: &'a Census<'w>,
    out: BufWriter<File>,
    strings: FxHashMap<Vec<u8>, u64>,
    segment: Vec<u8>,
}

impl<'w> Dumper<'_, 'w> {
    fn header(&mut self, tag: u8, length: usize) -> io::Result<()> {
        self.out.write_all(&[[tag].as_slice(), &[0; 4], &(length as u32).to_be_bytes()].concat())
    }

    fn record(&mut self, tag: u8, body: &[u8]) -> io::Result<()> {
        self.header(tag, body.len()).and_then(|()| self.out.write_all(body))
    }

    /// Readers want every string before the first segment.
    fn string(&mut self, text: &[u8]) -> io::Result<u64> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        let id = self.strings.len() as u64 + 1;
        self.strings.insert(text.to_vec(), id);
        self.record(record::STRING, &[&id.to_be_bytes(), text].concat()).map(|()| id)
    }

    fn flush_segment(&mut self, if_longer_than: usize) -> io::Result<()> {
        if self.segment.len() > if_longer_than {
            self.header(record::SEGMENT, self.segment.len())?;
            self.out.write_all(&self.segment)?;
            self.segment.clear();
        }
        Ok(())
    }

    fn dump(&mut self) -> io::Result<()> {
        let mut header = b"JAVA PROFILE 1.0.2\0".to_vec();
        put!(header, size_of::<u64>() as u32, SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64);
        self.out.write_all(&header)?;
        let mut classes = vm().classes.all();
        classes.retain(|class| !class.is_primitive());
        self.names(&classes)?;
        self.traces()?;
        let mut constants = self.roots();
        for class in classes {
            self.class(class, &constants.remove(&class.id.get()).unwrap_or_default());
            self.flush_segment(SEGMENT_BYTES)?;
        }
        let mut outcome = Ok(());
        self.census.for_each_object(|object| {
            if outcome.is_ok() {
                outcome = self.object(object).and_then(|()| self.flush_segment(SEGMENT_BYTES));
            }
        });
        outcome?;
        self.flush_segment(0)?;
        self.record(record::END, &[]).and_then(|()| self.out.flush())
    }

    fn names(&mut self, classes: &[&'static Class]) -> io::Result<()> {
        self.string(b"<constant>")?;
        for &class in classes {
            class.fields.iter().try_for_each(|field| self.string(field.name.0).map(drop))?;
            let mut body = Vec::new();
            put!(body, class.id.get(), class_id(Some(class)), NO_TRACE, self.string(class.name.0)?);
            self.record(record::LOAD_CLASS, &body)?;
        }
        Ok(())
    }

    fn traces(&mut self) -> io::Result<()> {
        self.record(record::TRACE, [NO_TRACE, 0, 0].map(u32::to_be_bytes).as_flattened())?;
        let mut frame_ids = 1u64..;
        for (thread, serial) in self.census.threads.iter().zip(1u32..) {
            let (frames, mut trace) = (thread.frames(), Vec::new());
            put!(trace, NO_TRACE + serial, serial, frames.len() as u32);
            for (frame, frame_id) in frames.into_iter().zip(&mut frame_ids) {
                let (method, class, mut body) = (frame.method, frame.method.class(), Vec::new());
                let source = class.file().and_then(|file| file.attributes.source_file(file.pool));
                let line = if method.access.is_native() { -3 } else { method.line_at(frame.bci).map_or(-1, i32::from) };
                put!(body, frame_id, self.string(method.name.0)?, self.string(method.descriptor.0)?);
                put!(body, self.string(source.map_or(b"Unknown Source", |name| name.0))?, class.id.get(), line);
                self.record(record::FRAME, &body)?;
                put!(trace, frame_id);
            }
            self.record(record::TRACE, &trace)?;
        }
        Ok(())
    }

    /// Returns the roots that classes own, by class id.
    fn roots(&mut self) -> FxHashMap<u32, Vec<u64>> {
        let (out, mut constants) = (&mut self.segment, FxHashMap::<_, Vec<_>>::default());
        let (census, has_object) = (self.census, |index: usize| self.census.threads[index].object.get().is_some());
        // Readers want a thread's own root before those in its frames.
        census.for_each_root(|holder, object| {
            if let Holder::Thread(index) = holder {
                put!(out, part::THREAD, id(Some(object)), index as u32 + 1, NO_TRACE + index as u32 + 1);
            }
        });
        census.for_each_root(|holder, object| {
            let (is_class, object) = (census.class_in(object).is_some_and(|it| !it.is_primitive()), id(Some(object)));
            match holder {
                Holder::Thread(_) => {}
                Holder::Frame(index) if has_object(index) => {
                    put!(out, part::JAVA_FRAME, object, index as u32 + 1, NO_FRAME)
                }
                Holder::Local(index) if has_object(index) => {
                    put!(out, part::JNI_LOCAL, object, index as u32 + 1, NO_FRAME)
                }
                Holder::Monitor(_) => put!(out, part::MONITOR, object),
                Holder::Class(class) => constants.entry(class.id.get()).or_default().push(object),
                Holder::Global(_) if is_class => put!(out, part::STICKY_CLASS, object),
                _ => put!(out, part::JNI_GLOBAL, object, 0u64),
            }
        });
        constants
    }

    /// Appends the value at `offset`, where `object` has one of this kind.
    fn value(&mut self, object: Obj<'w>, offset: usize, kind: Kind) {
        // SAFETY: the callers take the offset and the kind from the object's class. A reference is not followed.
        unsafe {
            match (kind, kind.size()) {
                (Kind::Reference, _) => put!(self.segment, id(self.census.thread.mutator.load(object, offset))),
                (_, 1) => put!(self.segment, object.read::<u8>(offset)),
                (_, 2) => put!(self.segment, object.read::<u16>(offset)),
                (_, 4) => put!(self.segment, object.read::<u32>(offset)),
                _ => put!(self.segment, object.read::<u64>(offset)),
            }
        }
    }

    fn class(&mut self, class: &'static Class, constants: &[u64]) {
        let (mirror, fields) = (self.census.thread.get(class.mirror()), known::mirror());
        put!(self.segment, part::CLASS, id(Some(mirror)), NO_TRACE, class_id(class.super_class));
        for field in [fields.loader, fields.signers, fields.protection_domain] {
            self.value(mirror, field.bytes(), Kind::Reference);
        }
        let (statics, instance_fields) = (own_fields(class, true), own_fields(class, false));
        let constants = &constants[..constants.len().min(usize::from(u16::MAX) - statics.clone().count())];
        put!(self.segment, 0u128, if class.is_array() { 0 } else { class.instance_size() }, 0u16);
        put!(self.segment, (statics.clone().count() + constants.len()) as u16);
        for field in statics {
            put!(self.segment, self.strings[field.name.0], type_code(field.kind));
            self.value(mirror, field.offset as usize, field.kind);
        }
        for constant in constants {
            put!(self.segment, self.strings[&b"<constant>"[..]], type_code(Kind::Reference), constant);
        }
        put!(self.segment, instance_fields.clone().count() as u16);
        instance_fields.for_each(|field| put!(self.segment, self.strings[field.name.0], type_code(field.kind)));
    }

    fn object(&mut self, object: Obj<'w>) -> io::Result<()> {
        let class = rows::class(object.shape());
        if let Some(component) = class.component() {
            return self.array(object, class, component.kind());
        }
        // The other mirrors have been written as classes.
        if class != known::mirror().class || self.census.class_in(object).is_some_and(Class::is_primitive) {
            let fields = || class.ancestry().flat_map(|class| own_fields(class, false));
            let bytes: usize = fields().map(|field| width(field.kind)).sum();
            put!(self.segment, part::INSTANCE, id(Some(object)), NO_TRACE, class_id(Some(class)), bytes as u32);
            fields().for_each(|field| self.value(object, field.offset as usize, field.kind));
        }
        Ok(())
    }

    /// A large array is a segment of its own, which is written a piece at a time.
    fn array(&mut self, array: Obj<'w>, class: &Class, kind: Kind) -> io::Result<()> {
        let length = (array.array_length() as usize).min(MOST_ARRAY_BYTES / width(kind));
        let is_large = length * width(kind) > SEGMENT_BYTES;
        if is_large {
            self.flush_segment(0)?;
        }
        match kind {
            Kind::Reference => {
                put!(self.segment, part::OBJECT_ARRAY, id(Some(array)), NO_TRACE, length as u32, class_id(Some(class)))
            }
            _ => put!(self.segment, part::PRIMITIVE_ARRAY, id(Some(array)), NO_TRACE, length as u32, type_code(kind)),
        }
        if is_large {
            self.header(record::SEGMENT, self.segment.len() + length * width(kind))?;
        }
        for index in 0..length {
            self.value(array, ARRAY_DATA_OFFSET + index * kind.size(), kind);
            if is_large && (self.segment.len() > SEGMENT_BYTES || index + 1 == length) {
                self.out.write_all(&self.segment)?;
                self.segment.clear();
            }
        }
        Ok(())
    }
}

/// Writes a new file that only this user can read, and returns its length.
pub(crate) fn dump(thread: &mut Thread, path: &Path, live_only: bool) -> io::Result<u64> {
    let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    if live_only {
        thread.mutator.collect(Cause::Diagnostic);
    }
    thread.inspect_heap("HeapDumper", |census| {
        let mut dumper =
            Dumper { census, out: BufWriter::new(file), strings: FxHashMap::default(), segment: Vec::new() };
        dumper.dump().and_then(|()| Ok(dumper.out.get_ref().metadata()?.len()))
    })
}

/// As [`dump`], with the outcome in words.
pub(crate) fn dump_and_report(thread: &mut Thread, path: &Path, live_only: bool, overwrites: bool) -> String {
    if overwrites {
        let _may_be_absent = std::fs::remove_file(path);
    }
    let start = Instant::now();
    let outcome = match dump(thread, path, live_only) {
        Ok(bytes) => format!("Heap dump file created [{bytes} bytes in {:.3} secs]", start.elapsed().as_secs_f64()),
        Err(error) => format!("Unable to create {}: {error}", path.display()),
    };
    format!("Dumping heap to {} ...\n{outcome}\n", path.display())
}
