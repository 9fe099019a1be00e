//! The predefined operations, on packed data.

use std::ops::{Add, Mul, Sub};

use rankscope_mpi_types::{Datatype, Op};

use super::wide::{Extended, Quad};
use crate::datatype::basic::{Basic, Class, Number};

/// Combines each element of the first array with that of the second, and leaves the result in the second.
pub type Kernel = fn(&[u8], &mut [u8]);

/// Something that lies unaligned in packed data.
trait Packed: Copy {
    const SIZE: usize;
    fn load(bytes: &[u8]) -> Self;
    fn store(self, bytes: &mut [u8]);
}

macro_rules! packed {
    ($($number:ty)*; $($wrapper:ident)*) => {
        $(impl Packed for $number {
            const SIZE: usize = size_of::<Self>();

            fn load(bytes: &[u8]) -> Self {
                Self::from_ne_bytes(bytes.try_into().expect("a chunk has the size of a number"))
            }

            fn store(self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_ne_bytes());
            }
        })*
        $(impl Packed for $wrapper {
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

packed!(i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64; Extended Quad);

impl<A: Packed, B: Packed> Packed for (A, B) {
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
trait Truth: Packed + PartialEq {
    /// 0 and 1.
    const VALUES: [Self; 2];

    fn is_true(self) -> bool {
        self != Self::VALUES[0]
    }

    fn of(truth: bool) -> Self {
        Self::VALUES[usize::from(truth)]
    }
}

impl Truth for f32 {
    const VALUES: [Self; 2] = [0.0, 1.0];
}

impl Truth for f64 {
    const VALUES: [Self; 2] = [0.0, 1.0];
}

impl Truth for Extended {
    const VALUES: [Self; 2] = [Self(0), Self(0x3fff << 64 | 1 << 63)];
}

impl Truth for Quad {
    const VALUES: [Self; 2] = [Self(0), Self(0x3fff << 112)];
}

fn each<T: Packed>(earlier: &[u8], later: &mut [u8], combine: impl Fn(T, T) -> T) {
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

fn ordered<T: Packed + PartialOrd>(op: Op) -> Option<Kernel> {
    match op {
        Op::MIN => kernel!(T, |a, b| if a < b { a } else { b }),
        Op::MAX => kernel!(T, |a, b| if a > b { a } else { b }),
        _ => None,
    }
}

macro_rules! integer {
    ($op:expr, $unsigned:ty) => {
        match $op {
            Op::SUM => kernel!($unsigned, <$unsigned>::wrapping_add),
            Op::PROD => kernel!($unsigned, <$unsigned>::wrapping_mul),
            Op::BAND => kernel!($unsigned, |a, b| a & b),
            Op::BOR => kernel!($unsigned, |a, b| a | b),
            Op::BXOR => kernel!($unsigned, |a, b| a ^ b),
            Op::LAND => kernel!($unsigned, |a, b| (a != 0 && b != 0).into()),
            Op::LOR => kernel!($unsigned, |a, b| (a != 0 || b != 0).into()),
            Op::LXOR => kernel!($unsigned, |a, b| ((a != 0) != (b != 0)).into()),
            op => ordered::<$unsigned>(op),
        }
    };
}

/// Only the order of integers depends on whether they have a sign.
fn integer(op: Op, size: usize, is_signed: bool) -> Option<Kernel> {
    match (size, is_signed && matches!(op, Op::MIN | Op::MAX)) {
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

fn floating<T>(op: Op, is_complex: bool) -> Option<Kernel>
where
    T: Truth + PartialOrd + Add<Output = T> + Sub<Output = T> + Mul<Output = T>,
{
    match (op, is_complex) {
        (Op::SUM, _) => kernel!(T, |a, b| a + b),
        (Op::PROD, false) => kernel!(T, |a, b| a * b),
        (Op::PROD, true) => kernel!((T, T), |a, b| (a.0 * b.0 - a.1 * b.1, a.0 * b.1 + a.1 * b.0)),
        (Op::LAND, false) => kernel!(T, |a, b| T::of(a.is_true() && b.is_true())),
        (Op::LOR, false) => kernel!(T, |a, b| T::of(a.is_true() || b.is_true())),
        (Op::LXOR, false) => kernel!(T, |a, b| T::of(a.is_true() != b.is_true())),
        (_, false) => ordered::<T>(op),
        (_, true) => None,
    }
}

fn located<V: Packed + PartialOrd, I: Packed + PartialOrd>(op: Op) -> Option<Kernel> {
    match op {
        Op::MINLOC => kernel!((V, I), |a, b| if a < b { a } else { b }),
        Op::MAXLOC => kernel!((V, I), |a, b| if (a.0, b.1) > (b.0, a.1) { a } else { b }),
        _ => None,
    }
}

/// `None` if the operation is not defined on the type. It is lenient where real libraries are: characters and bytes
/// count as integers, and real numbers have the logical operations.
pub fn find(op: Op, basic: &Basic) -> Option<Kernel> {
    let is_complex = basic.parts() == 2;
    match basic.class {
        _ if op == Op::REPLACE => Some(|earlier, later| later.copy_from_slice(earlier)),
        _ if op == Op::NO_OP => Some(|_, _| {}),
        Class::Scalar(number) | Class::Complex(number) => match (number, basic.size / basic.parts()) {
            (Number::Logical, _) if !matches!(op, Op::LAND | Op::LOR | Op::LXOR) => None,
            (Number::Signed | Number::Unsigned | Number::Logical, size) => {
                integer(op, size, number == Number::Signed)
            }
            (Number::Real, 4) => floating::<f32>(op, is_complex),
            (Number::Real, 8) => floating::<f64>(op, is_complex),
            (Number::Real, 16) => floating::<Quad>(op, is_complex),
            (Number::Real, _) => None,
            (Number::Extended, _) => floating::<Extended>(op, is_complex),
        },
        Class::Pair(Datatype::FLOAT, _) => located::<f32, i32>(op),
        Class::Pair(Datatype::DOUBLE, _) => located::<f64, i32>(op),
        Class::Pair(Datatype::LONG, _) => located::<i64, i32>(op),
        Class::Pair(Datatype::SHORT, _) => located::<i16, i32>(op),
        Class::Pair(Datatype::LONG_DOUBLE, _) => located::<Extended, i32>(op),
        Class::Pair(Datatype::REAL, _) => located::<f32, f32>(op),
        Class::Pair(Datatype::DOUBLE_PRECISION, _) => located::<f64, f64>(op),
        Class::Pair(..) => located::<i32, i32>(op),
        Class::Bound => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply<T: Packed>(op: Op, datatype: Datatype, earlier: T, later: T) -> Option<T> {
        let (mut first, mut second) = (vec![0; T::SIZE], vec![0; T::SIZE]);
        earlier.store(&mut first);
        later.store(&mut second);
        find(op, Basic::of(datatype).unwrap())?(&first, &mut second);
        Some(T::load(&second))
    }

    #[test]
    fn the_sign_decides_the_order_and_sums_wrap() {
        assert_eq!(apply(Op::MAX, Datatype::SHORT, -1i16, 1), Some(1));
        assert_eq!(apply(Op::MAX, Datatype::UNSIGNED_SHORT, -1i16, 1), Some(-1));
        assert_eq!(apply(Op::SUM, Datatype::INT, i32::MAX, 1), Some(i32::MIN));
        assert_eq!(apply(Op::LXOR, Datatype::LONG, 4i64, 2), Some(0));
    }

    #[test]
    fn equal_values_keep_the_lower_index() {
        for op in [Op::MINLOC, Op::MAXLOC] {
            assert_eq!(apply(op, Datatype::DOUBLE_INT, (2.0f64, 7i32), (2.0, 3)), Some((2.0, 3)));
            assert_eq!(apply(op, Datatype::DOUBLE_INT, (2.0f64, 3i32), (2.0, 7)), Some((2.0, 3)));
        }
        assert_eq!(apply(Op::MAXLOC, Datatype::SHORT_INT, (5i16, 9i32), (-5, 1)), Some((5, 9)));
    }

    #[test]
    fn complex_numbers_multiply_but_have_no_order() {
        assert_eq!(apply(Op::PROD, Datatype::COMPLEX, (1f32, 2f32), (3.0, 4.0)), Some((-5.0, 10.0)));
        assert_eq!(apply(Op::MAX, Datatype::COMPLEX, (1f32, 2f32), (3.0, 4.0)), None);
        assert_eq!(apply(Op::BAND, Datatype::DOUBLE, 1f64, 1.0), None);
    }
}
