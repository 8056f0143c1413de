//! The loops of `String`, over the arrays that hold its characters.

use tenure_heap::Obj;

use super::{Array, REFUSED, elements, first_difference, whole, window};

/// Up to this many bytes, a plain loop is done before the libraries' searches would be ready.
const SHORT: usize = 48;

/// The characters of a string, one or two bytes each.
fn characters<T>(text: Array<'_>) -> Option<&[T]> {
    elements(text, 0, (text?.array_length() as usize / size_of::<T>()) as i32)
}

/// Tests a vector of items at a time.
#[inline]
fn position<T: Copy>(items: &[T], test: impl Fn(T) -> bool) -> Option<usize> {
    let has_none = |group: &&[T; 16]| !group.iter().fold(false, |found, &item| found | test(item));
    let skipped = items.as_chunks::<16>().0.iter().take_while(has_none).count() * 16;
    items[skipped..].iter().position(|&item| test(item)).map(|place| skipped + place)
}

/// What `indexOf` gives when it has searched from `from`.
fn index(from: i32, place: Option<usize>) -> i32 {
    place.map_or(-1, |place| from + place as i32)
}

#[inline]
fn search<T: Copy + Eq, U: Copy + Into<T>>(text: &[T], wanted: &[U]) -> Option<usize> {
    let Some((&first, rest)) = wanted.split_first() else { return Some(0) };
    let (starts, mut start) = (&text[..text.len().checked_sub(rest.len())?], 0);
    loop {
        start += position(&starts[start..], |item| item == first.into())? + 1;
        if text[start..].iter().zip(rest).all(|(&ours, &theirs)| ours == theirs.into()) {
            return Some(start - 1);
        }
    }
}

/// The first byte at which two whole arrays differ, short of the end of either.
#[inline]
fn difference(one: Obj<'_>, other: Obj<'_>) -> Option<usize> {
    let common = one.array_length().min(other.array_length()) as usize;
    if common > SHORT {
        return first_difference(whole(Some(one))?, whole(Some(other))?);
    }
    // SAFETY: an array's data starts at a multiple of eight bytes, and the object ends at one.
    let word = |array: Obj<'_>, place: usize| u64::from_le(unsafe { array.array_data::<u64>().add(place).read() });
    let mut changes = (0..common.div_ceil(8)).map(|place| (place, word(one, place) ^ word(other, place)));
    let (place, bits) = changes.find(|change| change.1 != 0)?;
    Some(8 * place + bits.trailing_zeros() as usize / 8).filter(|&byte| byte < common)
}

pub extern "C" fn equals(one: Array<'_>, other: Array<'_>) -> i32 {
    one.zip(other).map_or(REFUSED, |(one, other)| {
        (one.array_length() == other.array_length() && difference(one, other).is_none()).into()
    })
}

/// `T` is a character of both strings.
pub extern "C" fn compare<T: Copy + Into<i32>>(one: Array<'_>, other: Array<'_>) -> i32 {
    let run = || {
        let (ours, theirs) = (characters::<T>(one)?, characters::<T>(other)?);
        Some(match difference(one?, other?).map(|byte| byte / size_of::<T>()) {
            Some(place) => (*ours.get(place)?).into() - (*theirs.get(place)?).into(),
            None => ours.len() as i32 - theirs.len() as i32,
        })
    };
    run().unwrap_or(REFUSED)
}

/// `StringUTF16.indexOfChar`.
pub extern "C" fn index_of_unit(text: Array<'_>, wanted: i32, from: i32, end: i32) -> i32 {
    let operands =
        characters::<u16>(text).and_then(|it| it.get(from as usize..end as usize)).zip(u16::try_from(wanted).ok());
    operands.map_or(REFUSED, |(text, wanted)| index(from, position(text, |unit| unit == wanted)))
}

/// `T` is a character of the string that is wanted.
pub extern "C" fn index_in_wide<T: Copy + Into<u16>>(
    text: Array<'_>,
    length: i32,
    wanted: Array<'_>,
    count: i32,
    from: i32,
) -> i32 {
    let text = characters::<u16>(text).and_then(|it| it.get(from as usize..length as usize));
    let wanted = characters::<T>(wanted).and_then(|it| it.get(..count as usize));
    text.zip(wanted).map_or(REFUSED, |(text, wanted)| index(from, search(text, wanted)))
}

/// `StringLatin1.indexOfChar`.
pub extern "C" fn index_of_byte(text: Array<'_>, wanted: i32, from: i32, end: i32) -> i32 {
    let operands = elements::<u8>(text, from, end.wrapping_sub(from)).zip(u8::try_from(wanted).ok());
    operands.map_or(REFUSED, |(text, byte)| {
        index(from, if text.len() < 16 { text.iter().position(|&it| it == byte) } else { memchr::memchr(byte, text) })
    })
}

pub extern "C" fn index_of(text: Array<'_>, length: i32, wanted: Array<'_>, count: i32, from: i32) -> i32 {
    let operands = elements::<u8>(text, from, length.wrapping_sub(from)).zip(elements::<u8>(wanted, 0, count));
    operands.map_or(REFUSED, |(text, wanted)| {
        index(from, if text.len() <= SHORT { search(text, wanted) } else { memchr::memmem::find(text, wanted) })
    })
}

/// The one string in four thousand million whose hash is [`REFUSED`] is hashed again in Java.
pub extern "C" fn hash<T: Copy + Into<i32>>(text: Array<'_>) -> i32 {
    let add = |hash: i32, &character: &T| hash.wrapping_mul(31).wrapping_add(character.into());
    characters::<T>(text).map_or(REFUSED, |text| {
        // Each group's own hash does not wait for the running one.
        let (groups, rest) = text.as_chunks::<4>();
        let join = |hash: i32, group: &[T; 4]| hash.wrapping_mul(31i32.pow(4)).wrapping_add(group.iter().fold(0, add));
        rest.iter().fold(groups.iter().fold(0, join), add)
    })
}

pub extern "C" fn has_negatives(bytes: Array<'_>, from: i32, count: i32) -> i32 {
    elements::<u8>(bytes, from, count).map_or(REFUSED, |bytes| (!bytes.is_ascii()).into())
}

pub extern "C" fn count_positives(bytes: Array<'_>, from: i32, count: i32) -> i32 {
    elements::<i8>(bytes, from, count)
        .map_or(REFUSED, |bytes| position(bytes, |byte| byte < 0).map_or(count, |it| it as i32))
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

/// Narrows characters up to the first that is beyond `MOST`, and says how many that was.
pub extern "C" fn encode<const PER_CHAR: usize, const MOST: u16>(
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
    let fitting = &wide[..position(wide, |unit| unit & !MOST != 0).unwrap_or(wide.len())];
    narrow.iter_mut().zip(fitting).for_each(|(byte, &unit)| *byte = unit as u8);
    fitting.len() as i32
}

/// The count. It refuses a character beyond Latin-1, for which releases of the JDK give different answers; the method
/// then writes again what has been written.
pub extern "C" fn compress<const PER_CHAR: usize>(
    source: Array<'_>,
    from: i32,
    target: Array<'_>,
    to: i32,
    count: i32,
) -> i32 {
    if encode::<PER_CHAR, 0xff>(source, from, target, to, count) == count { count } else { REFUSED }
}
