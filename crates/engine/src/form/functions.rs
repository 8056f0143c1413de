//! The methods of `Math` that every tier leaves to the C library, whose results are within the same bounds of error.
//! Its trigonometric functions are not, for large arguments near a multiple of pi/2. Those of the `libm` crate are:
//! they descend from fdlibm, as `StrictMath`'s do.

use tenure_runtime::Method;

/// The second argument means nothing to a function that has one.
pub type Function = extern "C" fn(f64, f64) -> f64;

macro_rules! of_one {
    ($function:path) => {{
        extern "C" fn function(x: f64, _: f64) -> f64 {
            $function(x)
        }
        function
    }};
}

/// C makes 1 of a base of 1 whatever the exponent, and of -1 with an infinite one.
extern "C" fn power(base: f64, exponent: f64) -> f64 {
    match exponent {
        2.0 => base * base,
        _ if base.abs() == 1.0 && !exponent.is_finite() => f64::NAN,
        // The root is correctly rounded, and programs expect the two to agree.
        _ if exponent == 0.5 && base > 0.0 => base.sqrt(),
        _ => base.powf(exponent),
    }
}

pub(super) fn function_of(method: &Method) -> Option<Function> {
    if method.class().name != "java/lang/Math" || !method.class().loader.is_boot() {
        return None;
    }
    Some(match method.name.0 {
        b"exp" => of_one!(f64::exp),
        b"log" => of_one!(f64::ln),
        b"sin" => of_one!(libm::sin),
        b"cos" => of_one!(libm::cos),
        b"tan" => of_one!(libm::tan),
        b"pow" => power,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::power;

    #[test]
    fn a_power_of_one_half_is_the_square_root() {
        let base = std::hint::black_box(0.001_383_125_864_453_665_4_f64);
        assert_eq!(power(base, std::hint::black_box(0.5)), base.sqrt());
        assert_eq!(
            [power(-0.0, 0.5), power(f64::NEG_INFINITY, 0.5)].map(f64::to_bits),
            [0.0, f64::INFINITY].map(f64::to_bits)
        );
    }

    #[test]
    fn powers_of_one_follow_java() {
        assert!(
            [(1.0, f64::NAN), (1.0, f64::INFINITY), (-1.0, f64::NEG_INFINITY)]
                .iter()
                .all(|it| power(it.0, it.1).is_nan())
        );
        assert_eq!([power(f64::NAN, 0.0), power(-1.0, 3.0), power(-3.0, 2.0)], [1.0, -1.0, 9.0]);
    }
}
