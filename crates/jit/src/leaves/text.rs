//! The loops of `String`, over the arrays that hold its characters.

use super::{Array, REFUSED, elements, first_difference, whole, window};

pub extern "C" fn equals(one: Array<'_>, other: Array<'_>) -> i32 {
    whole::<u8>(one).zip(whole::<u8>(other)).map_or(REFUSED, |(one, other)| (one == other).into())
}

pub extern "C" fn compare(one: Array<'_>, other: Array<'_>) -> i32 {
    whole::<u8>(one).zip(whole::<u8>(other)).map_or(REFUSED, |(one, other)| match first_difference(one, other) {
        Some(place) => i32::from(one[place]) - i32::from(other[place]),
        None => one.len() as i32 - other.len() as i32,
    })
}

/// `StringLatin1.indexOfChar`.
pub extern "C" fn index_of_byte(text: Array<'_>, wanted: i32, from: i32, end: i32) -> i32 {
    let operands = elements::<u8>(text, from, end.wrapping_sub(from)).zip(u8::try_from(wanted).ok());
    operands.map_or(REFUSED, |(text, byte)| memchr::memchr(byte, text).map_or(-1, |place| from + place as i32))
}

pub extern "C" fn index_of(text: Array<'_>, length: i32, wanted: Array<'_>, count: i32, from: i32) -> i32 {
    let operands = elements::<u8>(text, from, length.wrapping_sub(from)).zip(elements::<u8>(wanted, 0, count));
    operands
        .map_or(REFUSED, |(text, wanted)| memchr::memmem::find(text, wanted).map_or(-1, |place| from + place as i32))
}

/// The one string in four thousand million whose hash is [`REFUSED`] is hashed again in Java.
pub extern "C" fn hash(text: Array<'_>) -> i32 {
    let add = |hash: i32, &byte: &u8| hash.wrapping_mul(31).wrapping_add(byte.into());
    whole::<u8>(text).map_or(REFUSED, |text| {
        // Each group's own hash does not wait for the running one.
        let (groups, rest) = text.as_chunks::<4>();
        let join = |hash: i32, group: &[u8; 4]| hash.wrapping_mul(31i32.pow(4)).wrapping_add(group.iter().fold(0, add));
        rest.iter().fold(groups.iter().fold(0, join), add)
    })
}

pub extern "C" fn has_negatives(bytes: Array<'_>, from: i32, count: i32) -> i32 {
    elements::<u8>(bytes, from, count).map_or(REFUSED, |bytes| (!bytes.is_ascii()).into())
}

/// `PER_CHAR` is 1 for a `char[]`, and 2 for the `byte[]` of a UTF-16 string.
pub extern "C" fn inflate<const PER_CHAR: usize>(
    source: Array<'_>,
    from: i32,
    target: Array<'_>,
    to: i32,
    count: i32,
) -> i32 {
    let operands = elements::<u8>(source, from, count).zip(window::<u16>(target, to, count, PER_CHAR));
    let Some((narrow, wide)) = operands.filter(|_| source != target) else { return REFUSED };
    // SAFETY: the window is within another array than the source.
    unsafe { &mut *wide }.iter_mut().zip(narrow).for_each(|(unit, &byte)| *unit = byte.into());
    0
}

/// The count. It refuses a character beyond Latin-1, for which releases of the JDK give different answers.
pub extern "C" fn compress<const PER_CHAR: usize>(
    source: Array<'_>,
    from: i32,
    target: Array<'_>,
    to: i32,
    count: i32,
) -> i32 {
    let operands = window::<u16>(source, from, count, PER_CHAR).zip(window::<u8>(target, to, count, 1));
    let Some((wide, narrow)) = operands.filter(|_| source != target) else { return REFUSED };
    // SAFETY: the windows are within two different arrays.
    let (wide, narrow) = unsafe { (&*wide, &mut *narrow) };
    if wide.iter().fold(0, |all, &unit| all | unit) > 0xff {
        return REFUSED;
    }
    narrow.iter_mut().zip(wide).for_each(|(byte, &unit)| *byte = unit as u8);
    count
}
