//! The predefined operations, on packed data.

use std::ops::{Add, Mul, Sub};

use rankscope_mpi_types::{Datatype, OpHandle};

use crate::datatype::basic::{BasicType, NumberFormat, TypeClass};
use crate::datatype::long_double::ExtendedFloat;
use crate::datatype::wide::QuadFloat;

/// Combines each element of the first array with that of the second, and leaves the result in the second.
pub type ReductionKernel = fn(&[u8], &mut [u8]);

/// Something that lies unaligned in packed data.
trait PackedValue: Copy {
    const SIZE: usize;
    fn load(bytes: &[u8]) -> Self;
    fn store(self, bytes: &mut [u8]);
}

macro_rules! packed {
    ($($number:ty)*; $($wrapper:ident)*) => {
        $(impl PackedValue for $number {
            const SIZE: usize = size_of::<Self>();

            fn load(bytes: &[u8]) -> Self {
                Self::from_ne_bytes(bytes.try_into().expect("a chunk has the size of a number"))
            }

            fn store(self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_ne_bytes());
            }
        })*
        $(impl PackedValue for $wrapper {
            const SIZE: usize = u128::SIZE;

            fn load(bytes: &[u8]) -> Self {
                Self(u128::load(bytes))
            }

            fn store(self, bytes: &mut [u8]) {
                self.0.store(bytes);
            }
        })*
    };
}

packed!(i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64; QuadFloat);
#[cfg(target_arch = "x86_64")]
packed!(; ExtendedFloat);

impl<A: PackedValue, B: PackedValue> PackedValue for (A, B) {
    const SIZE: usize = A::SIZE + B::SIZE;

    fn load(bytes: &[u8]) -> Self {
        (A::load(&bytes[..A::SIZE]), B::load(&bytes[A::SIZE..]))
    }

    fn store(self, bytes: &mut [u8]) {
        self.0.store(&mut bytes[..A::SIZE]);
        self.1.store(&mut bytes[A::SIZE..]);
    }
}

/// A floating-point number as C takes it in a condition.
trait FloatTruth: PackedValue + PartialEq {
    /// 0 and 1.
    const VALUES: [Self; 2];

    fn is_true(self) -> bool {
        self != Self::VALUES[0]
    }

    fn of(truth: bool) -> Self {
        Self::VALUES[usize::from(truth)]
    }
}

impl FloatTruth for f32 {
    const VALUES: [Self; 2] = [0.0, 1.0];
}

impl FloatTruth for f64 {
    const VALUES: [Self; 2] = [0.0, 1.0];
}

#[cfg(target_arch = "x86_64")]
impl FloatTruth for ExtendedFloat {
    const VALUES: [Self; 2] = [Self(0), Self(0x3fff << 64 | 1 << 63)];
}

impl FloatTruth for QuadFloat {
    const VALUES: [Self; 2] = [Self(0), Self(0x3fff << 112)];
}

fn each<T: PackedValue>(earlier: &[u8], later: &mut [u8], combine: impl Fn(T, T) -> T) {
    for (earlier, later) in earlier.chunks_exact(T::SIZE).zip(later.chunks_exact_mut(T::SIZE)) {
        combine(T::load(earlier), T::load(later)).store(later);
    }
}

/// The kernel that applies a closure to each pair of elements.
macro_rules! kernel {
    ($element:ty, $combine:expr) => {
        Some(|earlier, later| each::<$element>(earlier, later, $combine))
    };
}

fn ordered<T: PackedValue + PartialOrd>(op: OpHandle) -> Option<ReductionKernel> {
    match op {
        OpHandle::MIN => kernel!(T, |a, b| if a < b { a } else { b }),
        OpHandle::MAX => kernel!(T, |a, b| if a > b { a } else { b }),
        _ => None,
    }
}

macro_rules! integer {
    ($op:expr, $unsigned:ty) => {
        match $op {
            OpHandle::SUM => kernel!($unsigned, <$unsigned>::wrapping_add),
            OpHandle::PROD => kernel!($unsigned, <$unsigned>::wrapping_mul),
            OpHandle::BAND => kernel!($unsigned, |a, b| a & b),
            OpHandle::BOR => kernel!($unsigned, |a, b| a | b),
            OpHandle::BXOR => kernel!($unsigned, |a, b| a ^ b),
            OpHandle::LAND => kernel!($unsigned, |a, b| (a != 0 && b != 0).into()),
            OpHandle::LOR => kernel!($unsigned, |a, b| (a != 0 || b != 0).into()),
            OpHandle::LXOR => kernel!($unsigned, |a, b| ((a != 0) != (b != 0)).into()),
            op => ordered::<$unsigned>(op),
        }
    };
}

/// Only the order of integers depends on whether they have a sign.
fn integer(op: OpHandle, size: usize, is_signed: bool) -> Option<ReductionKernel> {
    match (size, is_signed && matches!(op, OpHandle::MIN | OpHandle::MAX)) {
        (1, true) => ordered::<i8>(op),
        (2, true) => ordered::<i16>(op),
        (4, true) => ordered::<i32>(op),
        (8, true) => ordered::<i64>(op),
        (_, true) => ordered::<i128>(op),
        (1, false) => integer!(op, u8),
        (2, false) => integer!(op, u16),
        (4, false) => integer!(op, u32),
        (8, false) => integer!(op, u64),
        (_, false) => integer!(op, u128),
    }
}

fn floating<T>(op: OpHandle, is_complex: bool) -> Option<ReductionKernel>
where
    T: FloatTruth + PartialOrd + Add<Output = T> + Sub<Output = T> + Mul<Output = T>,
{
    match (op, is_complex) {
        (OpHandle::SUM, _) => kernel!(T, |a, b| a + b),
        (OpHandle::PROD, false) => kernel!(T, |a, b| a * b),
        (OpHandle::PROD, true) => kernel!((T, T), |a, b| (a.0 * b.0 - a.1 * b.1, a.0 * b.1 + a.1 * b.0)),
        (OpHandle::LAND, false) => kernel!(T, |a, b| T::of(a.is_true() && b.is_true())),
        (OpHandle::LOR, false) => kernel!(T, |a, b| T::of(a.is_true() || b.is_true())),
        (OpHandle::LXOR, false) => kernel!(T, |a, b| T::of(a.is_true() != b.is_true())),
        (_, false) => ordered::<T>(op),
        (_, true) => None,
    }
}

fn located<V: PackedValue + PartialOrd, I: PackedValue + PartialOrd>(
    op: OpHandle,
) -> Option<ReductionKernel> {
    match op {
        OpHandle::MINLOC => kernel!((V, I), |a, b| if a < b { a } else { b }),
        OpHandle::MAXLOC => kernel!((V, I), |a, b| if (a.0, b.1) > (b.0, a.1) { a } else { b }),
        _ => None,
    }
}

/// `None` if the operation is not defined on the type. It is lenient where real libraries are: characters and bytes
/// count as integers, and real numbers have the logical operations.
pub fn find(op: OpHandle, basic: &BasicType) -> Option<ReductionKernel> {
    let is_complex = basic.parts() == 2;
    match basic.class {
        _ if op == OpHandle::REPLACE => Some(|earlier, later| later.copy_from_slice(earlier)),
        _ if op == OpHandle::NO_OP => Some(|_, _| {}),
        TypeClass::Scalar(number) | TypeClass::Complex(number) => {
            match (number, basic.size / basic.parts()) {
                (NumberFormat::Logical, _)
                    if !matches!(op, OpHandle::LAND | OpHandle::LOR | OpHandle::LXOR) =>
                {
                    None
                }
                (NumberFormat::Signed | NumberFormat::Unsigned | NumberFormat::Logical, size) => {
                    integer(op, size, number == NumberFormat::Signed)
                }
                (NumberFormat::Real, 4) => floating::<f32>(op, is_complex),
                (NumberFormat::Real, 8) => floating::<f64>(op, is_complex),
                (NumberFormat::Real, 16) => floating::<QuadFloat>(op, is_complex),
                (NumberFormat::Real, _) => None,
                (NumberFormat::Extended, _) => floating::<ExtendedFloat>(op, is_complex),
            }
        }
        TypeClass::Pair(Datatype::FLOAT, _) => located::<f32, i32>(op),
        TypeClass::Pair(Datatype::DOUBLE, _) => located::<f64, i32>(op),
        TypeClass::Pair(Datatype::LONG, _) => located::<i64, i32>(op),
        TypeClass::Pair(Datatype::SHORT, _) => located::<i16, i32>(op),
        TypeClass::Pair(Datatype::LONG_DOUBLE, _) => located::<ExtendedFloat, i32>(op),
        TypeClass::Pair(Datatype::REAL, _) => located::<f32, f32>(op),
        TypeClass::Pair(Datatype::DOUBLE_PRECISION, _) => located::<f64, f64>(op),
        TypeClass::Pair(..) => located::<i32, i32>(op),
        TypeClass::Bound => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply<T: PackedValue>(op: OpHandle, datatype: Datatype, earlier: T, later: T) -> Option<T> {
        let (mut first, mut second) = (vec![0; T::SIZE], vec![0; T::SIZE]);
        earlier.store(&mut first);
        later.store(&mut second);
        find(op, BasicType::of(datatype).unwrap())?(&first, &mut second);
        Some(T::load(&second))
    }

    #[test]
    fn the_sign_decides_the_order_and_sums_wrap() {
        assert_eq!(apply(OpHandle::MAX, Datatype::SHORT, -1i16, 1), Some(1));
        assert_eq!(apply(OpHandle::MAX, Datatype::UNSIGNED_SHORT, -1i16, 1), Some(-1));
        assert_eq!(apply(OpHandle::SUM, Datatype::INT, i32::MAX, 1), Some(i32::MIN));
        assert_eq!(apply(OpHandle::LXOR, Datatype::LONG, 4i64, 2), Some(0));
    }

    #[test]
    fn equal_values_keep_the_lower_index() {
        for op in [OpHandle::MINLOC, OpHandle::MAXLOC] {
            assert_eq!(apply(op, Datatype::DOUBLE_INT, (2.0f64, 7i32), (2.0, 3)), Some((2.0, 3)));
            assert_eq!(apply(op, Datatype::DOUBLE_INT, (2.0f64, 3i32), (2.0, 7)), Some((2.0, 3)));
        }
        assert_eq!(apply(OpHandle::MAXLOC, Datatype::SHORT_INT, (5i16, 9i32), (-5, 1)), Some((5, 9)));
    }

    #[test]
    fn complex_numbers_multiply_but_have_no_order() {
        assert_eq!(apply(OpHandle::PROD, Datatype::COMPLEX, (1f32, 2f32), (3.0, 4.0)), Some((-5.0, 10.0)));
        assert_eq!(apply(OpHandle::MAX, Datatype::COMPLEX, (1f32, 2f32), (3.0, 4.0)), None);
        assert_eq!(apply(OpHandle::BAND, Datatype::DOUBLE, 1f64, 1.0), None);
    }
}
