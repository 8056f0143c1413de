//! Checksums and Base64.

use tenure_classfile::descriptor::Kind;

use super::{Builder, Outcome, Use};
use crate::ir::{Binary, Effects, Relation};
use crate::leaves::codes::{self, Checksum};

impl Builder<'_, '_> {
    /// If `is_given_end`, the class's methods take where the bytes end, and not how many there are.
    pub(super) fn checksum<C: Checksum>(&mut self, call: &mut Use<'_>, is_given_end: bool) -> Outcome {
        if !call.method.is_static() || !call.method.name.starts_with(b"update") {
            return self.decline(call);
        }
        let (sum, bytes, from, extent) = match (call.method.descriptor.0, call.arguments) {
            (b"(II)I", _) => {
                return Some(self.leaf(codes::of_byte::<C> as _, Effects::NONE, Kind::Int, call.arguments));
            }
            (b"(I[BII)I" | b"(IJII)I", &[sum, bytes, from, extent]) => (sum, bytes, from, extent),
            _ => return self.decline(call),
        };
        let count = if is_given_end { self.ssa.binary(Binary::Sub, extent, from) } else { extent };
        let arguments = [sum, bytes, from, count];
        match self.ssa.graph[bytes].kind {
            Kind::Reference => self.checked_leaf(call, codes::of_array::<C> as _, &arguments, None),
            // The methods around the innermost one check the address, and keep the buffer reachable.
            _ if is_given_end || call.method.access.is_native() => {
                Some(self.leaf(codes::of_memory::<C> as _, Effects::NONE, Kind::Int, &arguments))
            }
            _ => self.decline(call),
        }
    }

    pub(super) fn base64(&mut self, call: &mut Use<'_>) -> Outcome {
        match (call.method.name.0, call.arguments) {
            (b"encodeBlock", [_, operands @ ..]) if operands.len() == 6 => {
                self.checked_leaf(call, codes::encode as _, operands, Some(Kind::Byte))
            }
            (b"decodeBlock", [_, operands @ .., is_mime]) if operands.len() == 6 => {
                // Its lines are shorter than the leaf's pieces.
                let is_unbroken = self.compare_with(*is_mime, Relation::EQUAL, 0);
                self.only_if(is_unbroken, 0.7, &mut call.declined)?;
                self.checked_leaf(call, codes::decode as _, operands, Some(Kind::Byte))
            }
            _ => self.decline(call),
        }
    }
}
