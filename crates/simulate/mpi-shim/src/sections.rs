//! Buffers that MPICH's `mpi_f08` gets as gfortran's array descriptors, which may describe a section with gaps.

use std::{ptr, slice};

use rankscope_mpi_spec::{ParamKind, ParamPassing};
use rankscope_mpi_types::*;

use crate::call::ShimCall;
use crate::dispatch::mpi;
use crate::signature::SectionHandling;

#[repr(C)]
struct ArrayDescriptor {
    base: *mut u8,
    offset: isize,
    element_len: usize,
    version: i32,
    rank: u8,
    element_type: u8,
    attribute: i16,
    /// The bytes in a unit of stride, which is more than an element for a component of an array of structures.
    span: isize,
    dimensions: [ArrayDimension; 0],
}

#[repr(C)]
struct ArrayDimension {
    stride: isize,
    lower: isize,
    upper: isize,
}

/// The elements of an array.
#[derive(Clone)]
pub struct ArrayShape {
    base: *mut u8,
    element_len: usize,
    /// The length and the stride in bytes of each dimension, innermost first.
    dimensions: Vec<(usize, isize)>,
}

/// What stands in for a section during a call.
pub enum SectionSubstitute {
    Copy { shape: ArrayShape, bytes: Vec<u8>, is_written: bool },
    Described { param: usize, datatype: Datatype },
}

impl ArrayShape {
    /// # Safety
    /// It must be a valid descriptor.
    unsafe fn of(descriptor: *const ArrayDescriptor) -> Self {
        // SAFETY: it is followed by as many dimensions as its rank.
        let (head, dimensions) = unsafe {
            (
                &*descriptor,
                slice::from_raw_parts(
                    (&raw const (*descriptor).dimensions).cast(),
                    (*descriptor).rank.into(),
                ),
            )
        };
        let dimension = |ArrayDimension { stride, lower, upper }: &ArrayDimension| {
            ((upper - lower + 1).max(0) as usize, stride * head.span)
        };
        Self {
            base: head.base,
            element_len: head.element_len,
            dimensions: dimensions.iter().map(dimension).collect(),
        }
    }

    fn len(&self) -> usize {
        self.dimensions.iter().map(|&(len, _)| len).product()
    }

    /// The last length of an assumed-size array is unknown, and reads as 0.
    fn has_gaps(&self) -> bool {
        let mut dense = self.element_len as isize;
        self.len() > 0
            && self.dimensions.iter().any(|&(len, stride)| {
                let is_apart = len > 1 && stride != dense;
                dense *= len as isize;
                is_apart
            })
    }

    fn offset(&self, mut element: usize) -> isize {
        let along = |&(len, stride): &(usize, isize)| {
            let index = element % len;
            element /= len;
            index as isize * stride
        };
        self.dimensions.iter().map(along).sum()
    }

    /// Copies between the section and its packed `bytes`.
    fn copy(&self, bytes: &mut [u8], is_to_section: bool) {
        for (element, packed) in bytes.chunks_exact_mut(self.element_len.max(1)).enumerate() {
            let (own, packed) = (self.base.wrapping_offset(self.offset(element)), packed.as_mut_ptr());
            let (from, to) = if is_to_section { (packed, own) } else { (own, packed) };
            // SAFETY: one is an element of the program's array, and the other as long a part of ours.
            unsafe { ptr::copy_nonoverlapping(from, to, self.element_len) };
        }
    }

    /// A datatype for the first `count` items of type `item` in the section.
    fn describe(&self, count: i64, item: Datatype) -> Result<Datatype> {
        let (_, extent) = mpi::type_get_extent(item)?;
        let len = self.element_len as i64;
        if extent <= 0 || len % extent != 0 || count.saturating_mul(extent) > len * self.len() as i64 {
            return Err(Error::new(
                ERR_BUFFER,
                "the count and datatype do not fit the elements of the array section",
            ));
        }
        let displacement = |index: usize| {
            let byte = index * extent as usize;
            (self.offset(byte / self.element_len) + (byte % self.element_len) as isize) as i64
        };
        let mut datatype =
            mpi::type_create_hindexed_block(count, 1, Array::new(&ComputedArray(displacement), 0), item)?;
        mpi::type_commit(&mut datatype)?;
        Ok(datatype)
    }
}

impl ShimCall {
    pub fn section(&self, param: usize) -> Result<UserBuffer> {
        // SAFETY: this binding passes each buffer as a descriptor.
        let shape = unsafe { ArrayShape::of(self.slot(param) as *const ArrayDescriptor) };
        let mut address = shape.base;
        let is_describable =
            || self.kind(param + 1) == ParamKind::IntOrCount && self.kind(param + 2) == ParamKind::Datatype;
        match self.row.sections {
            _ if !shape.has_gaps() => {}
            SectionHandling::Locate => {}
            SectionHandling::Copy => {
                let mut bytes = vec![0; shape.len() * shape.element_len];
                shape.copy(&mut bytes, false);
                address = bytes.as_mut_ptr();
                let is_written = self.row.params[param].1 == ParamPassing::Out;
                self.sections.borrow_mut().push(SectionSubstitute::Copy { shape, bytes, is_written });
            }
            SectionHandling::Describe if is_describable() => {
                let datatype = shape.describe(self.get(param + 1), self.get(param + 2))?;
                self.sections.borrow_mut().push(SectionSubstitute::Described { param, datatype });
            }
            _ => {
                let detail =
                    format!("an array section with gaps is not supported in a simulated {}", self.row.name());
                return Err(Error::new(ERR_BUFFER, detail));
            }
        }
        Ok(self.buffer_at(address as usize))
    }

    /// The count or datatype that goes with a described section.
    pub fn replaced_by_section(&self, wanted: usize) -> Option<i64> {
        self.sections.borrow().iter().find_map(|section| match *section {
            SectionSubstitute::Described { param, .. } if wanted == param + 1 => Some(1),
            SectionSubstitute::Described { param, datatype } if wanted == param + 2 => {
                Some(datatype.to_word())
            }
            _ => None,
        })
    }

    #[inline]
    pub fn finish_sections(&self) {
        if !self.sections.borrow().is_empty() {
            self.sections.take().into_iter().for_each(SectionSubstitute::finish);
        }
    }
}

impl SectionSubstitute {
    fn finish(self) {
        match self {
            Self::Copy { shape, mut bytes, is_written: true } => shape.copy(&mut bytes, true),
            Self::Copy { .. } => {}
            Self::Described { mut datatype, .. } => {
                mpi::type_free(&mut datatype).expect("only this call knows the datatype");
            }
        }
    }
}

/// An input array whose elements are computed.
struct ComputedArray<F>(F);

impl<F: Fn(usize) -> i64> CallArguments for ComputedArray<F> {
    fn is_absent(&self, _: usize) -> bool {
        false
    }

    fn load(&self, _: usize, index: usize) -> Result<i64> {
        Ok(self.0(index))
    }

    fn store(&self, _: usize, _: usize, _: i64) -> Result<()> {
        Err(Error::new(ERR_INTERN, "the array is input"))
    }

    fn bytes(&self, _: usize, _: usize) -> Result<&[u8]> {
        Err(Error::new(ERR_INTERN, "the array is not in memory"))
    }

    fn load_status(&self, _: usize, _: usize) -> Result<Status> {
        Err(Error::new(ERR_INTERN, "the array holds integers"))
    }

    fn store_status(&self, _: usize, _: usize, _: Status, _: bool) {}
}
