//! The verifier gives a verdict on whatever the parser accepts.

#![no_main]

use tenure_classfile::verify::{Hierarchy, verify};
use tenure_classfile::{MemberRef, Name, ParseOptions, parse};

const OBJECT: Name<'static> = Name::new("java/lang/Object");
const THROWABLE: Name<'static> = Name::new("java/lang/Throwable");

/// Every class exists, and its name decides what it is like.
struct Guess<'a>(Name<'a>);

impl<'a> Hierarchy<'a> for Guess<'a> {
    type Class = Name<'a>;
    type Error = ();

    fn this(&self) -> Name<'a> {
        self.0
    }

    fn is_hidden(&self) -> bool {
        self.0.contains(&b'$')
    }

    fn load(&mut self, name: Name<'a>) -> Result<Name<'a>, ()> {
        Ok(name)
    }

    fn name(&self, class: Name<'a>) -> Name<'a> {
        class
    }

    fn super_class(&self, class: Name<'a>) -> Option<Name<'a>> {
        let is_throwable = class.ends_with(b"Exception") || class.ends_with(b"Error");
        (class != OBJECT).then_some(if is_throwable { THROWABLE } else { OBJECT })
    }

    fn is_interface(&self, class: Name<'a>) -> bool {
        class != OBJECT && class != THROWABLE && class.len() % 4 != 0
    }

    fn is_protected_elsewhere(&self, _: Name<'a>, member: MemberRef<'a>) -> bool {
        member.name == "clone"
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(file) = parse(bytes, ParseOptions { trusted: false, max_major: 61, preview: true }) {
        let _ = verify(&file, &mut Guess(file.name));
    }
});
