//! The floating-point formats that Rust lacks, on x86-64: C's `long double` and Fortran's `REAL*16`.

use std::arch::asm;
use std::arch::x86_64::__m128i;
use std::cmp::Ordering;
use std::mem::transmute;
use std::ops::{Add, Mul, Sub};

/// The x87's 80 bits, in the low ones.
#[derive(Clone, Copy, Debug)]
pub struct ExtendedFloat(pub u128);

/// IEEE 754's 128 bits.
#[derive(Clone, Copy, Debug)]
pub struct QuadFloat(pub u128);

const SIGN: u128 = 1 << 127;
const INFINITY: u128 = 0x7fff << 112;
/// Both have the same exponent. `ExtendedFloat` has this many fewer bits of fraction, and spells out the leading one.
const LOST_BITS: u32 = 49;
const FRACTION: u128 = (1 << 63) - 1;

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

impl PartialOrd for QuadFloat {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let key = |bits: u128| {
            let magnitude = Some(bits & !SIGN).filter(|&magnitude| magnitude <= INFINITY)? as i128;
            Some(if bits & SIGN == 0 { magnitude } else { -magnitude })
        };
        Some(key(self.0)?.cmp(&key(other.0)?))
    }
}

impl PartialOrd for ExtendedFloat {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        QuadFloat::from(*self).partial_cmp(&QuadFloat::from(*other))
    }
}

impl PartialEq for QuadFloat {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialEq for ExtendedFloat {
    fn eq(&self, other: &Self) -> bool {
        QuadFloat::from(*self) == QuadFloat::from(*other)
    }
}

// The compiler's runtime has these. They take and return their numbers in vector registers.
unsafe extern "C" {
    fn __addtf3();
    fn __subtf3();
    fn __multf3();
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $instruction:literal $routine:ident;)*) => {$(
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

        impl $trait for QuadFloat {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                // SAFETY: both types are any 16 bytes, and the call follows the C convention for `__float128`.
                unsafe {
                    let mut value = transmute::<u128, __m128i>(self.0);
                    asm!(
                        "call {}", sym $routine,
                        inout("xmm0") value, in("xmm1") transmute::<u128, __m128i>(other.0), clobber_abi("C"),
                    );
                    Self(transmute::<__m128i, u128>(value))
                }
            }
        }
    )*};
}

arithmetic! {
    Add add "faddp st(1), st" __addtf3;
    Sub sub "fsubp st(1), st" __subtf3;
    Mul mul "fmulp st(1), st" __multf3;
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
