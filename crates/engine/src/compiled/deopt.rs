//! Rebuilds the interpreter's frames from a compiled one.
//!
//! Whatever can reach a safepoint happens first, while the compiled frame still holds the roots. Then the frames are
//! written in one go, and the stub makes an activation of the compiled frame.

use smallvec::SmallVec;
use tenure_classfile::descriptor::Kind;
use tenure_runtime::{Handle, Thread};

use super::{CompiledFrame, FrameState, LEAST_SHARED_BOX, Location, Resume, VirtualObject, span};
use crate::arch::{NativeFrame, RESULT_REGISTER};
use crate::form::Mishap;
use crate::frame::Context;
use crate::interpreter::value::{object, store_field};

/// `stub` is the `Runtime` frame that the compiled frame has called.
pub(crate) extern "C" fn rebuild(thread: &mut Thread, stub: NativeFrame) {
    let compiled = CompiledFrame::caller_of(stub).expect("only compiled code is deoptimised");
    let innermost = compiled.positions().next().expect("a site has a frame");
    let is_throwing = thread.exception.get().is_some();
    let result = match compiled.site.resume {
        _ if std::mem::take(&mut Context::of(thread).is_undone) || is_throwing => None,
        // SAFETY: the stub has saved the registers.
        Resume::WithResult => Some(unsafe { stub.saved(RESULT_REGISTER).read() }),
        Resume::WithReply => Some(Context::of(thread).result),
        Resume::Again | Resume::Trapped(_) => None,
    };
    thread.scope(|thread| {
        let is_reference = innermost.body.insts[innermost.index as usize].kind == Kind::Reference;
        let rooted = result.filter(|_| is_reference).and_then(object).map(|it| thread.handle(it));
        if let Resume::Trapped(Some(mishap)) = compiled.site.resume {
            innermost.body.origins[innermost.index as usize].note(mishap);
        }
        if is_throwing {
            compiled
                .positions()
                .for_each(|position| position.body.origins[position.index as usize].note(Mishap::Threw));
        }
        if let Some(compiler) = crate::compiler().filter(|_| is_throwing || !compiled.site.is_returned_to()) {
            compiler.trapped(compiled.code, innermost);
        }
        let objects = materialize(thread, compiled);
        push_frames(thread, compiled, &objects);
        if let Some(result) = result.filter(|_| thread.exception.get().is_none()) {
            let result = if is_reference { thread.word_of(rooted) } else { result };
            let top = Context::of(thread).top;
            top.inst().written().inspect(|&register| top.set(register, result));
            top.set_pc(top.pc().wrapping_add(1));
        }
    });
}

/// Allocates, fills and locks the objects that the code did without. If memory runs out, the error becomes the pending
/// exception, and the rest are null.
fn materialize(thread: &mut Thread, compiled: CompiledFrame) -> Vec<Option<Handle>> {
    let descriptions = span(&compiled.code.layout.objects, compiled.site.objects.clone());
    if descriptions.is_empty() {
        return Vec::new();
    }
    let mut pending = thread.take_exception();
    let mut allocate = |description: &VirtualObject| {
        let made = match description.length {
            _ if let Some(shared) = shared_box(thread, compiled, description) => Ok(shared),
            Some(length) => thread.new_array(description.class, length as i32),
            None => thread.new_instance(description.class),
        };
        pending = thread.take_exception().or(pending);
        made.ok()
    };
    let objects: Vec<_> = descriptions.iter().map(&mut allocate).collect();
    for (description, made) in descriptions.iter().zip(&objects).filter_map(|(it, made)| Some((it, (*made)?))) {
        for &(offset, kind, location) in &description.fields {
            store_field(
                thread,
                thread.get(made),
                offset as usize,
                kind,
                read(thread, compiled, &objects, location),
                false,
            );
        }
        (0..description.locks).for_each(|_| thread.lock(made));
    }
    if let Some(exception) = pending {
        thread.throw_object(exception);
    }
    objects
}

fn shared_box(thread: &Thread, compiled: CompiledFrame, description: &VirtualObject) -> Option<Handle> {
    let (cache, &(_, kind, location)) = (thread.load_root(description.cache?)?, description.fields.first()?);
    let word = read(thread, compiled, &[], location);
    let number = if kind == Kind::Int { i64::from(word as i32) } else { word as i64 };
    let index = usize::try_from(number.checked_sub(LEAST_SHARED_BOX.into())?).ok()?;
    (index < thread.length(cache)).then(|| thread.element(cache, index))?
}

pub(crate) fn read(thread: &Thread, compiled: CompiledFrame, objects: &[Option<Handle>], location: Location) -> u64 {
    let constants = &compiled.code.layout.constants;
    let place = match location {
        Location::Int(value) => return value as u64,
        Location::Constant(index) => return constants[index as usize],
        Location::Virtual(index) => return thread.word_of(objects.get(index as usize).copied().flatten()),
        Location::Root(index) => std::ptr::with_exposed_provenance_mut(constants[index as usize] as usize),
        Location::Slot(_) | Location::Register(_) => compiled.place(location),
    };
    // SAFETY: it is a word of the suspended frame, or a root of a class that the frame keeps loaded.
    unsafe { place.read() }
}

fn push_frames(thread: &mut Thread, compiled: CompiledFrame, objects: &[Option<Handle>]) {
    let layout = &compiled.code.layout;
    let state = |index: u32| &layout.frames[index as usize];
    let states: SmallVec<[&FrameState; 8]> =
        std::iter::successors(Some(state(compiled.site.frame)), |inner| inner.caller.map(state)).collect();
    let mut top = Context::of(thread).top.push_sentinel();
    for state in states.iter().rev() {
        let (position, frame) = (layout.positions[state.position as usize], top.above());
        frame.begin(position.body, top);
        frame.set_pc(&position.body.insts[position.index as usize]);
        for &(register, location) in span(&layout.registers, state.registers.clone()) {
            frame.set(register, read(thread, compiled, objects, location));
        }
        top = frame;
    }
    Context::of(thread).top = top;
}
