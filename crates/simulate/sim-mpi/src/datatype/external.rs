//! The `external32` representation: big-endian, with fixed sizes, and IEEE's 128 bits for `long double`.

use rankscope_mpi_types::*;

use super::basic::{NumberFormat, TypeClass};
use super::region::TypedBuffer;
use crate::datatype::long_double;

pub const NAME: &str = "external32";

pub fn size(region: &TypedBuffer) -> usize {
    (region.count * region.layout.external_size) as usize
}

/// Gives the kind, native size and external size of each number in the region.
fn numbers(region: &TypedBuffer, mut visit: impl FnMut(NumberFormat, usize, usize)) {
    region.layout.signature(region.count, &mut |basic, count| {
        if let TypeClass::Scalar(number) | TypeClass::Complex(number) = basic.class {
            let parts = basic.parts();
            (0..count * parts).for_each(|_| visit(number, basic.size / parts, basic.external_size() / parts));
        }
    });
}

/// An integer that is narrower outside loses its high bytes, as the standard advises.
pub fn encode(region: &TypedBuffer) -> Vec<u8> {
    let (packed, mut encoded) = (region.to_vec(), Vec::with_capacity(size(region)));
    let mut rest = packed.as_slice();
    numbers(region, |number, native, external| {
        let mut bytes = [0; 16];
        bytes[..native].copy_from_slice(&rest[..native]);
        rest = &rest[native..];
        if number == NumberFormat::Extended {
            bytes = long_double::to_quad(u128::from_le_bytes(bytes)).to_le_bytes();
        }
        encoded.extend(bytes[..external].iter().rev());
    });
    encoded
}

/// Stores the whole numbers of `encoded`, and returns their native size.
pub fn decode(mut encoded: &[u8], region: &TypedBuffer) -> Result<usize> {
    let mut packed = Vec::with_capacity(region.len());
    numbers(region, |number, native, external| {
        let Some((big_endian, rest)) = encoded.split_at_checked(external) else { return encoded = &[] };
        encoded = rest;
        let is_negative = number == NumberFormat::Signed && big_endian[0] >= 0x80;
        let mut bytes = [if is_negative { 0xff } else { 0 }; 16];
        bytes[..external].copy_from_slice(big_endian);
        bytes[..external].reverse();
        if number == NumberFormat::Extended {
            bytes = long_double::from_quad(u128::from_le_bytes(bytes)).to_le_bytes();
        }
        packed.extend(&bytes[..native]);
    });
    region.unpack(&packed).map(|()| packed.len())
}
