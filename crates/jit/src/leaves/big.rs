//! The inner loops of `BigInteger`, whose magnitudes are `int`s with the most significant first. They are worked on two
//! at a time.

use smallvec::{SmallVec, smallvec};

use super::{Array, REFUSED, elements, window};

/// Least significant first.
type Limbs = SmallVec<[u64; 96]>;

fn limbs(magnitude: &[u32]) -> Limbs {
    magnitude.rchunks(2).map(|pair| pair.iter().fold(0, |limb, &half| limb << 32 | u64::from(half))).collect()
}

/// Adds `factor * multiplier` to `sum`, and returns the carry.
#[inline]
fn accumulate(sum: &mut [u64], factor: &[u64], multiplier: u64) -> u64 {
    sum.iter_mut().zip(factor).fold(0, |carry, (limb, &digit)| {
        let (low, high) = digit.carrying_mul_add(multiplier, *limb, carry);
        *limb = low;
        high
    })
}

fn write_product(left: &[u32], right: &[u32], product: *mut [u32]) {
    let (left, right) = (limbs(left), limbs(right));
    let mut sum: Limbs = smallvec![0; left.len() + right.len()];
    for (place, &digit) in right.iter().enumerate() {
        sum[place + left.len()] = accumulate(&mut sum[place..], &left, digit);
    }
    write(&sum, product);
}

fn write(number: &[u64], magnitude: *mut [u32]) {
    let halves = number.iter().flat_map(|&limb| [limb as u32, (limb >> 32) as u32]);
    // SAFETY: the window is within an array, and the operands, which may be in it too, have been copied.
    unsafe { &mut *magnitude }.iter_mut().rev().zip(halves).for_each(|(place, half)| *place = half);
}

/// `left * right / 2^(32 * length)` modulo `modulus`. `length` is even, and `inverse` is `-1 / modulus` modulo 2^64.
pub extern "C" fn montgomery(
    left: Array<'_>,
    right: Array<'_>,
    modulus: Array<'_>,
    length: i32,
    inverse: u64,
    product: Array<'_>,
) -> i32 {
    let operands = [left, right, modulus].map(|it| elements(it, 0, length).map(limbs));
    let ([Some(left), Some(right), Some(modulus)], Some(product)) = (operands, window(product, 0, length, 1)) else {
        return REFUSED;
    };
    let (count, mut overflow) = (modulus.len(), 0);
    let mut sum: Limbs = smallvec![0; 2 * count];
    for (place, &digit) in right.iter().enumerate() {
        let carry = accumulate(&mut sum[place..], &left, digit);
        let multiple = sum[place].wrapping_mul(inverse);
        let top = u128::from(carry) + u128::from(accumulate(&mut sum[place..], &modulus, multiple)) + overflow;
        (sum[place + count], overflow) = (top as u64, top >> 64);
    }
    let result = &mut sum[count..];
    if overflow != 0 || result.iter().rev().ge(modulus.iter().rev()) {
        result.iter_mut().zip(&modulus).fold(false, |borrow, (limb, &digit)| {
            let (difference, borrow) = limb.borrowing_sub(digit, borrow);
            *limb = difference;
            borrow
        });
    }
    write(result, product);
    0
}

pub extern "C" fn multiply(
    left: Array<'_>,
    left_length: i32,
    right: Array<'_>,
    right_length: i32,
    product: Array<'_>,
) -> i32 {
    let operands = elements(left, 0, left_length).zip(elements(right, 0, right_length));
    let all = operands.zip(window(product, 0, left_length.wrapping_add(right_length), 1));
    all.map_or(REFUSED, |((left, right), product)| (write_product(left, right, product), 0).1)
}

pub extern "C" fn square(number: Array<'_>, length: i32, product: Array<'_>, _product_length: i32) -> i32 {
    multiply(number, length, number, length, product)
}

/// `implMulAdd`: adds `factor * multiplier` to the part of `sum` that ends `offset` from its end, and returns the carry.
/// That can be any 32 bits, so the result is wider.
pub extern "C" fn multiply_add(sum: Array<'_>, factor: Array<'_>, offset: i32, length: i32, multiplier: u32) -> i64 {
    let start = sum.map_or(-1, |sum| (sum.array_length() as i32).wrapping_sub(offset).wrapping_sub(length));
    let operands = window::<u32>(sum, start, length, 1).zip(elements::<u32>(factor, 0, length));
    let Some((part, digits)) = operands.filter(|_| sum != factor) else { return REFUSED.into() };
    // SAFETY: the window is within another array than the factor.
    let pairs = unsafe { &mut *part }.iter_mut().zip(digits).rev();
    pairs
        .fold(0, |carry, (place, &digit)| {
            let (low, high) = digit.carrying_mul_add(multiplier, *place, carry);
            *place = low;
            high
        })
        .into()
}
