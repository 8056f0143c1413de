//! Annotations are the class library's to parse. The VM only looks for a few markers, such as `@Hidden`.

use crate::reader::Reader;
use crate::{ConstantPool, Name};

/// The type descriptor of each annotation in the body of a `RuntimeVisibleAnnotations` attribute. Malformed
/// annotations are no format error (JVMS 4.8), so the list just ends at the first.
pub fn annotation_types<'a>(body: &'a [u8], pool: ConstantPool<'a>) -> impl Iterator<Item = Name<'a>> {
    let mut reader = Reader(body);
    (0..reader.u16().unwrap_or(0)).map_while(move |_| {
        let descriptor = pool.try_utf8(reader.u16().ok()?)?;
        skip_pairs(&mut reader)?;
        Some(descriptor)
    })
}

/// Skips an annotation's element-value pairs, without recursing on a nesting that the file chooses.
fn skip_pairs(reader: &mut Reader<'_>) -> Option<()> {
    let mut outer = Vec::new();
    let (mut left, mut named) = (reader.u16().ok()?, true);
    loop {
        while left == 0 {
            let Some(level) = outer.pop() else { return Some(()) };
            (left, named) = level;
        }
        left -= 1;
        reader.bytes(if named { 2 } else { 0 }).ok()?;
        let tag = reader.u8().ok()?;
        let operands = match tag {
            b'B' | b'C' | b'D' | b'F' | b'I' | b'J' | b'S' | b'Z' | b's' | b'c' | b'@' => 2,
            b'e' => 4,
            b'[' => 0,
            _ => return None,
        };
        reader.bytes(operands).ok()?;
        if matches!(tag, b'@' | b'[') {
            outer.push((left, named));
            (left, named) = (reader.u16().ok()?, tag == b'@');
        }
    }
}
