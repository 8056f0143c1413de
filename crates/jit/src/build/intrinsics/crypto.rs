//! Digests and ciphers.

use tenure_classfile::descriptor::Kind;

use super::{Builder, Outcome, Use};
use crate::ir::Value;
use crate::leaves::crypto;

impl Builder<'_, '_> {
    pub(super) fn cryptography(&mut self, call: &mut Use<'_>) -> Outcome {
        let class = call.method.class();
        let simple_name = class.name.rsplit(|&byte| byte == b'/').next()?;
        let (function, field, writes): (Option<*const ()>, _, _) = match (simple_name, call.method.name.0) {
            (b"SHA", b"implCompress0") => (Some(crypto::sha1 as _), ("state", "[I"), Kind::Int),
            (b"SHA2", b"implCompress0") => (Some(crypto::sha256 as _), ("state", "[I"), Kind::Int),
            (b"SHA5", b"implCompress0") => (Some(crypto::sha512 as _), ("state", "[J"), Kind::Long),
            (b"AESCrypt", b"implEncryptBlock") => (crypto::aes(false), ("K", "[I"), Kind::Byte),
            (b"AESCrypt", b"implDecryptBlock") => (crypto::aes(true), ("K", "[I"), Kind::Byte),
            (b"GHASH", b"processBlocks") if call.method.descriptor == "([BII[J[J)V" => {
                return self.checked_leaf(call, crypto::ghash as _, call.arguments, Some(Kind::Long));
            }
            _ => return self.decline(call),
        };
        let Some((function, field)) = function.zip(class.fields.named(field.0, field.1)) else {
            return self.decline(call);
        };
        // The leaf takes the receiver's array in place of the receiver.
        let mut arguments: Vec<Value> = call.arguments.to_vec();
        arguments[0] = self.read_field(arguments[0], field);
        self.checked_leaf(call, function, &arguments, Some(writes))
    }
}
