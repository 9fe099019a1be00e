//! IEEE 754's 128 bits, which Rust lacks: Fortran's `REAL*16`, and on AArch64 C's `long double`.

use std::arch::asm;
use std::cmp::Ordering;
use std::mem::transmute;
use std::ops::{Add, Mul, Sub};

/// IEEE 754's 128 bits.
#[derive(Clone, Copy, Debug)]
pub struct QuadFloat(pub u128);

pub(super) const SIGN: u128 = 1 << 127;
pub(super) const INFINITY: u128 = 0x7fff << 112;

impl PartialOrd for QuadFloat {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let key = |bits: u128| {
            let magnitude = Some(bits & !SIGN).filter(|&magnitude| magnitude <= INFINITY)? as i128;
            Some(if bits & SIGN == 0 { magnitude } else { -magnitude })
        };
        Some(key(self.0)?.cmp(&key(other.0)?))
    }
}

impl PartialEq for QuadFloat {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

// The compiler's runtime has these. They take and return their numbers in vector registers.
unsafe extern "C" {
    fn __addtf3();
    fn __subtf3();
    fn __multf3();
}

#[cfg(target_arch = "x86_64")]
type VectorRegister = std::arch::x86_64::__m128i;
#[cfg(target_arch = "aarch64")]
type VectorRegister = std::arch::aarch64::uint8x16_t;

macro_rules! arithmetic {
    ($($trait:ident $method:ident $routine:ident;)*) => {$(
        impl $trait for QuadFloat {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                // SAFETY: both types are any 16 bytes, and the call follows the C convention for `__float128`.
                unsafe {
                    let [mut value, other] = [self.0, other.0].map(|bits| transmute::<u128, VectorRegister>(bits));
                    #[cfg(target_arch = "x86_64")]
                    asm!("call {}", sym $routine, inout("xmm0") value, in("xmm1") other, clobber_abi("C"));
                    #[cfg(target_arch = "aarch64")]
                    asm!("bl {}", sym $routine, inout("v0") value, in("v1") other, clobber_abi("C"));
                    Self(transmute::<VectorRegister, u128>(value))
                }
            }
        }
    )*};
}

arithmetic! {
    Add add __addtf3;
    Sub sub __subtf3;
    Mul mul __multf3;
}
