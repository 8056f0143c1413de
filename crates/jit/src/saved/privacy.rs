//! Which constants may be written to disk: those that follow from the program's code, whatever it is run on.
//!
//! A `static final` field may as well hold a port, a seed or a key. A truth value, or whether something is zero, is no
//! more than a branch's profile tells.

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use tenure_classfile::Constant;
use tenure_classfile::descriptor::Kind;
use tenure_engine::form::{Body, Inst, Op};
use tenure_heap::ShapeId;
use tenure_runtime::resolve::{self, FieldUse};
use tenure_runtime::{Class, Field, Method};

/// How much of a value follows from the code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Openness {
    Private,
    /// Of an array.
    Length,
    /// A number; or a string, a box or a method handle, with all of those sorts that it refers to.
    Whole,
}

/// The numbers in method handles and their kin that describe classes and methods, as against bound arguments.
const STRUCTURAL: [&str; 9] =
    ["fieldOffset", "staticOffset", "abase", "ashift", "flags", "type", "mode", "arity", "result"];

/// A chain of initialisers that read each other's fields is followed this far.
const DEEPEST: usize = 3;

/// For each class that has been asked about, the openness of each of its fields.
#[derive(Default)]
pub struct Statics(Mutex<FxHashMap<ShapeId, Box<[Openness]>>>);

impl Statics {
    pub fn forget(&self, dead: &FxHashSet<ShapeId>) {
        self.0.lock().retain(|id, _| !dead.contains(id));
    }

    pub(super) fn openness(&self, field: &'static Field) -> Openness {
        if field.is_static() { self.of_static(field, 0) } else { of_instance_field(field) }
    }

    fn of_static(&self, field: &'static Field, depth: usize) -> Openness {
        let class = field.class();
        if let Some(known) = self.0.lock().get(&class.id) {
            return known[field.index()];
        }
        if depth > DEEPEST || !class.is_initialized() {
            return Openness::Private;
        }
        let found = self.survey(class, depth);
        self.0.lock().entry(class.id).or_insert(found)[field.index()]
    }

    /// Follows values through the class's initialiser. Past a join, only a variable that is written once is known.
    fn survey(&self, class: &'static Class, depth: usize) -> Box<[Openness]> {
        let mut stored: Vec<_> =
            class.fields.iter().map(|it| it.has_constant_value().then_some(Openness::Whole)).collect();
        if let Some(body) = class.methods.named("<clinit>", "()V").and_then(Body::decode_apart) {
            let indices = || 0..body.insts.len() as u32;
            let handlers = indices().flat_map(|index| body.catches(index)).map(|catch| catch.target);
            let joins: FxHashSet<u32> = indices().flat_map(|index| body.jumps(index)).chain(handlers).collect();
            let (mut registers, mut writes) = (FxHashMap::default(), vec![0u32; body.registers as usize]);
            body.insts.iter().filter_map(Inst::written).for_each(|register| writes[usize::from(register)] += 1);
            for (index, inst) in indices().zip(&body.insts) {
                if joins.contains(&index) {
                    registers.retain(|&register, _| {
                        writes[usize::from(register)] == 1 && register != body.exception_register
                    });
                }
                let mut inputs = Openness::Whole;
                inst.for_each_read(|it, _| inputs = inputs.min(*registers.get(&it).unwrap_or(&Openness::Private)));
                let field = |is_put| resolve::peek_field(body.method, inst.c, FieldUse { is_static: true, is_put });
                let result = match inst.op() {
                    Op::PutStatic | Op::LinkPutStatic => {
                        if let Some(field) = field(true).filter(|field| field.class() == class) {
                            stored[field.index()] = Some(stored[field.index()].map_or(inputs, |it| it.min(inputs)));
                        }
                        continue;
                    }
                    Op::GetStatic | Op::LinkGetStatic => match field(false).filter(|it| it.access.is_final()) {
                        Some(own) if own.class() == class => stored[own.index()].unwrap_or(Openness::Private),
                        Some(other) => self.of_static(other, depth + 1),
                        None => Openness::Private,
                    },
                    _ => of_result(class, inst, inputs),
                };
                registers.extend(inst.written().map(|register| (register, result)));
            }
        }
        let is_settled = |field: &Field| field.access.is_final();
        stored
            .into_iter()
            .zip(class.fields.all())
            .map(|(it, field)| it.filter(|_| is_settled(field)).unwrap_or(Openness::Private))
            .collect()
    }
}

/// `inputs` is the least open of what the instruction reads.
fn of_result(class: &'static Class, inst: &Inst, inputs: Openness) -> Openness {
    let is_computed = || matches!(class.pool().get(inst.c), Some(Constant::Dynamic { .. }));
    match inst.op() {
        Op::Const | Op::ConstObject | Op::LinkConst if !is_computed() => Openness::Whole,
        Op::Move => inputs,
        op if (Op::IAdd..=Op::D2F).contains(&op) || (Op::IDiv..=Op::LRem).contains(&op) => inputs,
        Op::NewArray | Op::LinkNewArray if inputs == Openness::Whole => Openness::Length,
        Op::ArrayLength if inputs >= Openness::Length => Openness::Whole,
        _ => {
            let call = inst.call_site().and_then(|site| resolve::peek_call(class, inst.c, site.invoke?));
            call.map_or(Openness::Private, |call| of_call(call.method, inputs))
        }
    }
}

fn of_call(method: &Method, inputs: Openness) -> Openness {
    let class = method.class();
    match (class.name.0, method.name.0) {
        (_, b"values" | b"$values") if class.access.is_enum() && method.descriptor.starts_with(b"()[") => {
            Openness::Length
        }
        _ if !class.loader.is_boot() => Openness::Private,
        (
            b"jdk/internal/misc/Unsafe" | b"sun/misc/Unsafe",
            b"objectFieldOffset" | b"staticFieldOffset" | b"arrayBaseOffset" | b"arrayIndexScale",
        ) => Openness::Whole,
        (b"java/lang/Integer" | b"java/lang/Long", b"numberOfLeadingZeros" | b"numberOfTrailingZeros") => inputs,
        (b"java/lang/String", b"toCharArray") => inputs.min(Openness::Length),
        _ => Openness::Private,
    }
}

fn of_instance_field(field: &Field) -> Openness {
    let class = field.class();
    let is_structural = match class.name.0 {
        b"java/lang/Enum" => field.name == "ordinal",
        b"java/lang/String" => field.name == "coder",
        // What a handle is bound to is declared as `Object`; the arrays are the library's own tables.
        name if name.starts_with(b"java/lang/invoke/") => {
            field.descriptor.starts_with(b"[L") || STRUCTURAL.iter().any(|&name| field.name == name)
        }
        name => (name.ends_with(b"Updater") || name.ends_with(b"UpdaterImpl")) && field.name == "offset",
    };
    match field.kind {
        _ if !is_structural || !class.loader.is_boot() => Openness::Private,
        Kind::Reference => Openness::Length,
        _ => Openness::Whole,
    }
}

/// Whether a field of the library has what it has unless an option says otherwise: this number, or an array of this length.
pub(super) fn is_default(field: &Field, number: i64) -> bool {
    let class = field.class();
    let default = match field.name.0 {
        _ if !class.loader.is_boot() || class.name.package() != "java/lang" => return false,
        // The shared boxes go from -128 to 127.
        b"cache" => 256,
        b"high" => 127,
        // A truth value, in all but type.
        b"allowSecurityManager" => number,
        _ => return false,
    };
    number == default
}

/// Whether the field of an object that is wholly open is so too.
pub(super) fn is_part_of_whole(field: &Field) -> bool {
    let class = field.class();
    let is_value = class.name.package() == "java/lang" && class.access.is_final() && class.name != "java/lang/Class";
    class.loader.is_boot() && !field.is_static() && (is_value || class.name.starts_with(b"java/lang/invoke/"))
}

/// The library's own bootstrap methods make a call site from nothing but the constants that they are given.
pub(super) fn of_call_site(user: &Class, index: u16) -> Openness {
    let pool = user.pool();
    let is_plain = resolve::bootstrap_of(user, index).is_some_and(|bootstrap| {
        let Some(Constant::MethodHandle { member, .. }) = pool.get(bootstrap.handle) else { return false };
        let factory = pool.class_name(pool.member(member).class);
        let is_library = ["java/lang/invoke/StringConcatFactory", "java/lang/invoke/LambdaMetafactory"]
            .contains(&&*factory.to_str())
            || factory.starts_with(b"java/lang/runtime/");
        is_library && bootstrap.arguments.iter().all(|argument| pool.try_dynamic(argument).is_none())
    });
    if is_plain { Openness::Whole } else { Openness::Private }
}
