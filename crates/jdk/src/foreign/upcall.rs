//! Calls from C to Java, through a function pointer that is made for each method handle.

use memmap2::{Mmap, MmapMut};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tenure_classfile::descriptor::Kind;
use tenure_runtime::known::Reference;
use tenure_runtime::native::{Callback, Incoming, Place, Returned, callback_thunk};
use tenure_runtime::{Global, Handle, Result, Thread, Thrown, Value, known, members};

use super::{Move, moves, results};
use crate::invoke::signature_of;
use crate::jni::entry::in_vm;

members! {
    Convention = "jdk/internal/foreign/abi/UpcallLinker$CallRegs" {
        arguments: Reference = "argRegs",
        results: Reference = "retRegs",
    }
    Typed = "java/lang/invoke/MethodHandle" {
        of_type: Reference = "type",
    }
}

struct Upcall {
    target: Global,
    arguments: Vec<(Move, Kind)>,
    results: Vec<(Place, usize)>,
}

/// By the address of the thunk.
static UPCALLS: Mutex<FxHashMap<usize, (Mmap, Box<Upcall>)>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// Zero if there is no memory for the code.
pub(super) fn make(thread: &mut Thread, target: Handle, _abi: Handle, convention: Handle) -> Result<i64> {
    let (fields, typed) = (Convention::get(thread)?, Typed::get(thread)?);
    let parts = [(target, typed.of_type), (convention, fields.arguments), (convention, fields.results)];
    let [Some(of_type), Some(from), Some(to)] = parts.map(|(object, field)| thread.load(object, field)) else {
        return Ok(0);
    };
    let kinds = signature_of(thread, of_type)?.0.into_iter().map(|class| class.kind());
    let arguments = moves(thread, from)?.into_iter().zip(kinds).collect();
    let upcall = Box::new(Upcall { target: Global::new(thread, target), arguments, results: results(thread, to)? });
    let code = callback_thunk(run as Callback<Upcall>, &upcall);
    let page = MmapMut::map_anon(code.len()).and_then(|mut page| {
        page.copy_from_slice(&code);
        page.make_exec()
    });
    Ok(page.map_or(0, |page| {
        let address = page.as_ptr().expose_provenance();
        UPCALLS.lock().insert(address, (page, upcall));
        address as i64
    }))
}

pub(super) fn free(_: &mut Thread, address: i64) -> Result<bool> {
    Ok(UPCALLS.lock().remove(&(address as usize)).is_some())
}

/// Detaches a C thread that an upcall attached, when it ends.
struct Attachment;

impl Drop for Attachment {
    fn drop(&mut self) {
        // SAFETY: the thread is ending, so it has no frames that borrow it.
        if let Some(thread) = unsafe { Thread::current().as_mut() } {
            thread.mutator.leave_native();
            crate::detach_thread(thread);
        }
    }
}

extern "C" fn run(upcall: &Upcall, incoming: &Incoming, returned: &mut Returned) {
    thread_local!(static ATTACHMENT: Attachment = const { Attachment });
    if Thread::current().is_null() {
        crate::attach_thread(None, None, true)
            .expect("there is memory to attach a thread for an upcall")
            .mutator
            .enter_native();
        ATTACHMENT.with(|_| ());
    }
    // SAFETY: the thread is attached, and was running C.
    let outcome = unsafe { in_vm(|thread| thread.scope(|thread| call(thread, upcall, incoming, returned))) };
    // The library's wrapper ends the process on an exception, unless even that fails.
    outcome.expect("no exception can be thrown into C");
}

fn call(thread: &mut Thread, upcall: &Upcall, incoming: &Incoming, returned: &mut Returned) -> Result<()> {
    let (target, known) = (upcall.target.handle(), known());
    let entry =
        thread.load(target, known.method_handle.form).and_then(|form| thread.load(form, known.lambda_form.vmentry));
    let method = entry.and_then(|entry| thread.load(entry, known.member_name.vmtarget)).ok_or(Thrown)?;
    // Two vector registers are the most that a result takes.
    let mut buffer = [0u64; 4];
    let address = buffer.as_mut_ptr().expose_provenance() as u64;
    // SAFETY: C passed what the function's descriptor says.
    let word = |from: Move| if let Move::To(place) = from { unsafe { incoming.get(place) } } else { address };
    let values = upcall.arguments.iter().map(|&(from, kind)| Value::from_bits(kind, word(from)));
    let result =
        thread.call(method, &std::iter::once(target.into()).chain(values).collect::<smallvec::SmallVec<[_; 8]>>())?;
    match upcall.results[..] {
        [(place, _)] => returned.set(place, result.bits()),
        _ => upcall
            .results
            .iter()
            .for_each(|&(place, offset)| returned.set(place, std::hint::black_box(&buffer)[offset / 8])),
    }
    Ok(())
}
