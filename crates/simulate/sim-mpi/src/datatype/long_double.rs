//! C's `long double` on x86-64.

use std::arch::asm;
use std::cmp::Ordering;
use std::ops::{Add, Mul, Sub};

use super::wide::{INFINITY, QuadFloat, SIGN};

/// The x87's 80 bits, in the low ones.
#[derive(Clone, Copy, Debug)]
pub struct ExtendedFloat(pub u128);

/// `QuadFloat` has the same exponent. `ExtendedFloat` has this many fewer bits of fraction, and spells out the leading one.
const LOST_BITS: u32 = 49;
const FRACTION: u128 = (1 << 63) - 1;

pub fn to_quad(bits: u128) -> u128 {
    QuadFloat::from(ExtendedFloat(bits)).0
}

pub fn from_quad(bits: u128) -> u128 {
    ExtendedFloat::from(QuadFloat(bits)).0
}

impl From<ExtendedFloat> for QuadFloat {
    fn from(ExtendedFloat(bits): ExtendedFloat) -> Self {
        Self((bits >> 64) << 112 | (bits & FRACTION) << LOST_BITS)
    }
}

impl From<QuadFloat> for ExtendedFloat {
    /// Rounds to the nearest, and ties to even.
    fn from(QuadFloat(bits): QuadFloat) -> Self {
        let magnitude = bits & !SIGN;
        let rounded = match magnitude {
            ..=INFINITY => {
                (magnitude + (1 << (LOST_BITS - 1)) - 1 + (magnitude >> LOST_BITS & 1)) >> LOST_BITS
            }
            _ => magnitude >> LOST_BITS | 1 << 62,
        };
        let exponent = rounded >> 63;
        Self((bits >> 127) << 79 | exponent << 64 | u128::from(exponent != 0) << 63 | rounded & FRACTION)
    }
}

impl PartialOrd for ExtendedFloat {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        QuadFloat::from(*self).partial_cmp(&QuadFloat::from(*other))
    }
}

impl PartialEq for ExtendedFloat {
    fn eq(&self, other: &Self) -> bool {
        QuadFloat::from(*self) == QuadFloat::from(*other)
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $instruction:literal;)*) => {$(
        impl $trait for ExtendedFloat {
            type Output = Self;

            fn $method(mut self, other: Self) -> Self {
                // SAFETY: it touches ten bytes of each number, and leaves the x87's stack empty, as it finds it.
                unsafe {
                    asm!(
                        "fld tbyte ptr [{0}]", "fld tbyte ptr [{1}]", $instruction, "fstp tbyte ptr [{0}]",
                        in(reg) &raw mut self.0, in(reg) &raw const other.0, clobber_abi("C"), options(nostack),
                    );
                }
                self
            }
        }
    )*};
}

arithmetic! {
    Add add "faddp st(1), st";
    Sub sub "fsubp st(1), st";
    Mul mul "fmulp st(1), st";
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Exact for normal numbers.
    fn quad(value: f64) -> QuadFloat {
        let bits = u128::from(value.to_bits());
        QuadFloat(((bits >> 63) << 127) | (((bits & !(1 << 63)) << 60) + ((16383 - 1023) << 112)))
    }

    #[test]
    fn both_formats_compute_as_doubles_do_where_those_are_exact() {
        for (a, b) in [(1.5, -4.25), (-3.0, -0.125), (1e10, 7.0)] {
            let expected = [a + b, a - b, a * b].map(quad);
            assert_eq!([quad(a) + quad(b), quad(a) - quad(b), quad(a) * quad(b)], expected);
            let (x, y) = (ExtendedFloat::from(quad(a)), ExtendedFloat::from(quad(b)));
            assert_eq!([x + y, x - y, x * y].map(QuadFloat::from), expected);
            assert_eq!(x.partial_cmp(&y), a.partial_cmp(&b));
        }
    }

    #[test]
    fn narrowing_rounds_as_the_processor_does() {
        for small in
            [2f64.powi(-63), 2f64.powi(-64), 3.0 * 2f64.powi(-64), 1.1 * 2f64.powi(-64), -2f64.powi(-70)]
        {
            let sum = ExtendedFloat::from(quad(1.0)) + ExtendedFloat::from(quad(small));
            assert_eq!(ExtendedFloat::from(quad(1.0) + quad(small)).0, sum.0, "{small:e}");
        }
    }
}
