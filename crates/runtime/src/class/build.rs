//! The metadata of a class, from its parsed file and its loaded supertypes.

use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU8, Ordering};

use rustc_hash::FxHashSet;
use tenure_classfile::descriptor::Kind;
use tenure_classfile::{Access, Attributes, ClassFile, ConstantPool, FieldInfo, Name, bytecode};
use tenure_heap::{DescriptorFields, ReferenceFields, ReferenceKind, Shape, header};

use super::array::define_shape;
use super::layout::Layout;
use super::{Class, Field, File, Form, Members, Method, State, Traits, vtable};
use crate::history::Likeness;
use crate::loader::{Arena, Loader, Package};
use crate::native::Binding;
use crate::{known, resolve, vm};

const CACHE_LINE: u32 = 64;

pub(super) struct Plan<'a> {
    pub file: &'a ClassFile<'static>,
    pub name: Name<'static>,
    pub loader: &'static Loader,
    pub arena: &'static Arena,
    pub super_class: Option<&'static Class>,
    pub interfaces: &'a [&'static Class],
    pub is_hidden: bool,
    pub is_permanent: bool,
    pub is_privileged: bool,
    pub likeness: Option<Likeness>,
}

impl Plan<'_> {
    /// `None` if every id is taken. Nothing keeps the new shape alive yet, unless it is permanent.
    pub fn build(&self) -> Option<&'static Class> {
        let (file, arena, parent) = (self.file, self.arena, self.super_class);
        let place = NonNull::from(arena.alloc(MaybeUninit::<Class>::uninit())).cast::<Class>();
        let pool = ConstantPool::new(file.bytes, arena.copy(&file.pool_offsets));

        let fields = self.fields(place, pool);
        let layout = self.lay_out_instance(fields, pool);
        let statics = self.lay_out_statics(fields, &layout);
        let own_references = fields.iter().filter(|field| !field.is_static() && field.kind == Kind::Reference);
        let mut references = parent.map_or(Vec::new(), |parent| parent.reference_offsets.to_vec());
        references.extend(own_references.map(|field| field.offset));
        let reference_kind = self.reference_kind();
        let shape = self.shape(fields, &layout, &references, reference_kind);
        let id = define_shape(shape, self.is_permanent, self.likeness)?;

        let methods = self.methods(place, pool);
        let package = self.package();
        let resolved = resolve::Table::new(arena, pool.len());
        // A hidden class could not find itself by name.
        resolved.offer(arena, file.this_class, place.as_ptr().expose_provenance());
        let bootstrap_offsets = arena.copy(&file.bootstrap_offsets);
        let ClassFile { bytes, major, minor, attributes, .. } = *file;
        let form = Form::File(arena.alloc(File { bytes, major, minor, pool, attributes, bootstrap_offsets, resolved }));
        let finals = methods.all().iter().filter(|method| method.is_virtual() && method.access.is_final());
        let is_interface = file.access.is_interface();
        let class = Class {
            name: self.name,
            access: file.access,
            super_class: parent,
            interfaces: arena.copy(self.interfaces),
            all_interfaces: self.all_interfaces(),
            fields: Members::new(arena, fields),
            vtable: match parent {
                Some(object) if is_interface => object.vtable,
                _ => vtable::build(arena, parent, &methods, file.access, (self.loader, package), major),
            },
            table_length: if is_interface { number_interface_methods(&methods) } else { 0 },
            instance_end: layout.end,
            is_hidden: self.is_hidden,
            has_finalizer: vm().options.finalizes && self.has_finalizer(&methods),
            is_reflection_accessor: self.is_boot("jdk/internal/reflect/MagicAccessorImpl")
                || ((self.loader.is_boot() || self.loader.is_for_reflection)
                    && parent.is_some_and(|it| it.is_reflection_accessor)),
            state: AtomicU8::new(State::Loaded as u8),
            reference_kind,
            final_methods: arena.copy(&finals.collect::<Vec<_>>()),
            methods,
            statics,
            depth: parent.map_or(0, |parent| parent.depth + 1),
            reference_offsets: arena.copy(&references),
            gaps: arena.copy(&layout.gaps),
            package,
            ..Class::bare(id, form, self.loader, arena, self.is_permanent)
        };
        // SAFETY: the place is in the arena, and is written before any member's `class` is followed.
        Some(unsafe { arena.own_at(place, class) })
    }

    fn is_boot(&self, name: &str) -> bool {
        self.name == name && self.loader.is_boot()
    }

    fn traits(&self, attributes: Attributes<'_>, pool: ConstantPool<'_>) -> Traits {
        if self.is_privileged { Traits::read(attributes, pool) } else { Traits::default() }
    }

    fn fields(&self, class: NonNull<Class>, pool: ConstantPool<'_>) -> &'static mut [Field] {
        let declared = &self.file.fields;
        let injected = if self.loader.is_boot() { known::injected_fields(self.name) } else { &[] };
        self.arena.slice(declared.len() + injected.len(), |index| {
            let info = declared.get(index).copied().unwrap_or_else(|| {
                let (name, descriptor) = injected[index - declared.len()];
                let (access, attributes) = (Access(Access::PRIVATE), Attributes::default());
                FieldInfo {
                    access,
                    name: Name::new(name),
                    descriptor: Name::new(descriptor),
                    constant_value: None,
                    attributes,
                }
            });
            Field::new(class, &info, self.traits(info.attributes, pool))
        })
    }

    fn methods(&self, class: NonNull<Class>, pool: ConstantPool<'_>) -> Members<Method> {
        let of_class = if self.is_hidden { Traits::HIDDEN } else { Traits::default() };
        let natives = self.file.methods.iter().filter(|info| info.access.is_native()).count();
        let mut bindings = self.arena.slice(natives, |_| Binding::default()).iter();
        let methods = self.arena.slice(self.file.methods.len(), |index| {
            let info = &self.file.methods[index];
            let binding = if info.access.is_native() { bindings.next() } else { None };
            // These only switch stacks, and HotSpot has no frames for them.
            let is_switch = binding.is_some() && self.is_privileged && self.name == "jdk/internal/vm/Continuation";
            Method::new(
                class,
                (info, self.file.bytes),
                binding,
                self.traits(info.attributes, pool).with(if is_switch { Traits::HIDDEN } else { of_class }),
                None,
            )
        });
        Members::new(self.arena, methods)
    }

    fn lay_out_instance(&self, fields: &mut [Field], pool: ConstantPool<'_>) -> Layout {
        let mut layout = match self.super_class {
            Some(parent) => Layout { end: parent.instance_end, gaps: parent.gaps.to_vec() },
            None => Layout { end: header::BYTES as u32, gaps: Vec::new() },
        };
        layout.place_all(
            fields.iter_mut().filter(|field| !field.is_static()).map(|field| (field.kind, &mut field.offset)),
        );
        if self.traits(*self.file.attributes, pool).has(Traits::CONTENDED) {
            layout.end += CACHE_LINE;
        }
        layout
    }

    /// Static fields follow the mirror's own: references first, as the heap's descriptors require.
    fn lay_out_statics(&self, fields: &mut [Field], instance: &Layout) -> (u32, u32) {
        // Of the classes that are loaded before the mirror's size is known, only `Class` has static fields.
        let start = known::try_mirror().map_or(instance.end.next_multiple_of(8), |mirror| mirror.class.instance_size());
        let mut layout = Layout { end: start, gaps: Vec::new() };
        let (references, primitives): (Vec<_>, Vec<_>) =
            fields.iter_mut().filter(|field| field.is_static()).partition(|field| field.kind == Kind::Reference);
        let reference_count = references.len() as u32;
        for group in [references, primitives] {
            layout.place_all(group.into_iter().map(|field| (field.kind, &mut field.offset)));
        }
        (layout.end.next_multiple_of(8), reference_count)
    }

    fn reference_kind(&self) -> Option<ReferenceKind> {
        match self.name.strip_prefix(b"java/lang/ref/") {
            Some(b"SoftReference") => Some(ReferenceKind::Soft),
            Some(b"WeakReference") => Some(ReferenceKind::Weak),
            Some(b"FinalReference") => Some(ReferenceKind::Final),
            Some(b"PhantomReference") => Some(ReferenceKind::Phantom),
            _ => self.super_class?.reference_kind,
        }
    }

    fn shape<'a>(
        &self,
        own: &[Field],
        layout: &Layout,
        references: &'a [u32],
        kind: Option<ReferenceKind>,
    ) -> Shape<'a> {
        let size = layout.end.next_multiple_of(8);
        // The most distant field of each name is the library's own, whatever a subclass declares.
        let offset = |name: &str| {
            let inherited = self.super_class.into_iter().flat_map(Class::ancestry).flat_map(|class| class.fields.all());
            own.iter().chain(inherited).filter(|field| field.name == name).last().map_or(0, |field| field.offset as u16)
        };
        if self.is_boot("java/lang/Class") {
            let fields = DescriptorFields {
                size: offset(";size"),
                reference_count: offset(";references"),
                described: offset(";described"),
            };
            return Shape::Descriptor { size, references, fields };
        }
        let Some(kind) = kind else { return Shape::Instance { size, references } };
        let [referent, discovered, next, timestamp] = ["referent", "discovered", "next", "timestamp"].map(offset);
        Shape::Reference { size, references, kind, fields: ReferenceFields { referent, discovered, next, timestamp } }
    }

    fn package(&self) -> Option<&'static Package> {
        let name = Some(self.name.package()).filter(|name| !name.is_empty())?;
        let is_early = self.loader.is_boot() && !vm().is_java_base_defined();
        Some(self.loader.define_package(name, if is_early { vm().java_base } else { self.loader.unnamed_module() }))
    }

    /// The superclass's first; then each other interface after its own superinterfaces.
    fn all_interfaces(&self) -> &'static [&'static Class] {
        let inherited = self.super_class.map_or(&[][..], |parent| parent.all_interfaces);
        if self.interfaces.is_empty() {
            return inherited;
        }
        let added = self.interfaces.iter().flat_map(|interface| interface.all_interfaces.iter().chain([interface]));
        let mut seen = FxHashSet::default();
        self.arena
            .copy(&inherited.iter().chain(added).copied().filter(|class| seen.insert(class.id)).collect::<Vec<_>>())
    }

    /// A `finalize` that only returns is as good as none.
    fn has_finalizer(&self, methods: &Members<Method>) -> bool {
        match methods.named("finalize", "()V").filter(|method| method.is_virtual()) {
            Some(method) => {
                self.file.methods[methods.index_of(method)].code.is_none_or(|code| code.bytes != [bytecode::op::RETURN])
            }
            None => self.super_class.is_some_and(|parent| parent.has_finalizer),
        }
    }
}

fn number_interface_methods(methods: &[Method]) -> u32 {
    let numbered = methods.iter().filter(|method| method.is_virtual()).zip(0..);
    numbered.map(|(method, index)| method.table_index.store(index, Ordering::Relaxed)).count() as u32
}
