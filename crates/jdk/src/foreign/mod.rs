//! The foreign function API. The library turns a C signature into primitives and the registers that they go in; the VM
//! makes the moves and the call.

mod downcall;
mod scope;
mod upcall;

use tenure_runtime::native::{Builtin, Place};
use tenure_runtime::{Handle, Offset, Result, Thread, builtin, members};

pub(crate) use self::downcall::call as link_to_native;
pub(crate) use self::scope::close as close_scope;

members! {
    Storage = "jdk/internal/foreign/abi/VMStorage" {
        sort: Offset<i8> = "type",
        index: Offset<i32> = "indexOrOffset",
    }
}

/// Where one primitive goes.
#[derive(Clone, Copy)]
enum Move {
    To(Place),
    Target,
    ReturnBuffer,
    CapturedState,
    /// An offset from the object that the argument before it gave.
    Offset,
}

fn moves(thread: &mut Thread, storages: Handle) -> Result<Vec<Move>> {
    let fields = Storage::get(thread)?;
    let read = |storage| Move::new(thread.load(storage, fields.sort), thread.load(storage, fields.index) as usize);
    Ok(thread
        .elements::<Option<Handle>>(storages)
        .into_iter()
        .map(|storage| storage.map_or(Move::Offset, read))
        .collect())
}

impl Move {
    /// The sorts are those of `X86_64Architecture.StorageType`, and the last has `StubLocations` as its indices.
    fn new(sort: i8, index: usize) -> Move {
        match (sort, index) {
            (0, _) => Move::To(Place::Integer(index)),
            (1, _) => Move::To(Place::Vector(index)),
            (3, _) => Move::To(Place::Stack(index)),
            (_, 0) => Move::Target,
            (_, 1) => Move::ReturnBuffer,
            _ => Move::CapturedState,
        }
    }
}

/// The registers of a result, each with its offset in a return buffer.
fn results(thread: &mut Thread, storages: Handle) -> Result<Vec<(Place, usize)>> {
    let places =
        moves(thread, storages)?.into_iter().filter_map(|to| if let Move::To(place) = to { Some(place) } else { None });
    let spaced = places.scan(0, |offset, place| {
        let size = if matches!(place, Place::Vector(_)) { 16 } else { 8 };
        Some((place, std::mem::replace(offset, *offset + size)))
    });
    Ok(spaced.collect())
}

pub(crate) fn builtin(name: &str) -> Option<Builtin> {
    Some(match name {
        "makeDowncallStub" => builtin!(downcall::make),
        "freeDowncallStub0" => builtin!(downcall::free),
        "makeUpcallStub" => builtin!(upcall::make),
        "freeUpcallStub0" => builtin!(upcall::free),
        _ => return None,
    })
}
