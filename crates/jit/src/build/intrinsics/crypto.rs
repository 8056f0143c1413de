//! Digests and ciphers.

use tenure_classfile::Name;
use tenure_classfile::descriptor::Kind;

use super::{Builder, Outcome, Use};
use crate::ir::{Null, Value};
use crate::leaves::crypto;
use crate::simplify::Question;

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
            (b"CounterMode", b"implCrypt") => return self.counter_mode(call),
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

    /// The leaf takes the receiver's fields in place of the receiver, and gives the next value of the last.
    fn counter_mode(&mut self, call: &mut Use<'_>) -> Outcome {
        let (class, this) = (call.method.class(), call.arguments[0]);
        let field = |name, descriptor| class.ancestry().find_map(|it| it.fields.named(name, descriptor));
        let aes = class.loader.find(Name::new("com/sun/crypto/provider/AESCrypt"));
        let fields = [
            field("embeddedCipher", "Lcom/sun/crypto/provider/SymmetricCipher;"),
            aes.and_then(|aes| aes.fields.named("K", "[I")),
            field("counter", "[B"),
            field("encryptedCounter", "[B"),
            field("used", "I"),
        ];
        let (Some(function), [Some(cipher), Some(keys), Some(counter), Some(stream), Some(used)]) =
            (crypto::counter_mode(), fields)
        else {
            return self.decline(call);
        };
        let cipher = self.read_field(this, cipher);
        self.require(call, Question::exactly(cipher, keys.class(), Null::Fails))?;
        let state =
            [(cipher, keys), (this, counter), (this, stream), (this, used)].map(|it| self.read_field(it.0, it.1));
        let now_used = self.checked_leaf(call, function, &[&state, &call.arguments[1..]].concat(), Some(Kind::Byte))?;
        let (access, zero) = (self.ssa.world.access(used), self.ssa.graph.int(0));
        self.store(access, this, zero, now_used);
        Some(call.arguments[3])
    }
}
