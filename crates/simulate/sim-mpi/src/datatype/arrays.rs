//! The layouts of parts of multidimensional arrays.

use std::sync::Arc;

use rankscope_mpi_types::*;

use super::layout::{LayoutBlock, TypeLayout, product};

/// What a part takes of one dimension: `length` indices from `start` on, and again every `period`.
#[derive(Clone, Copy)]
pub struct DimensionSelection {
    size: i64,
    start: i64,
    length: i64,
    period: i64,
}

impl DimensionSelection {
    pub fn range(size: i64, start: i64, length: i64) -> Result<Self> {
        ensure!(
            size > 0 && (0..=size).contains(&length) && (0..=size - length).contains(&start),
            ERR_ARG,
            "{length} elements from {start} on do not lie in a dimension of {size}"
        );
        Ok(Self { size, start, length, period: size })
    }

    /// The part of the process at `coordinate` among `processes`.
    pub fn distributed(
        size: i64,
        distribution: i32,
        argument: i32,
        processes: i64,
        coordinate: i64,
    ) -> Result<Self> {
        ensure!(size > 0, ERR_ARG, "a dimension has the size {size}");
        let length = match (distribution, argument) {
            (DISTRIBUTE_NONE, _) => return Self::range(size, 0, size),
            (DISTRIBUTE_BLOCK, DISTRIBUTE_DFLT_DARG) => (size - 1) / processes + 1,
            (DISTRIBUTE_CYCLIC, DISTRIBUTE_DFLT_DARG) => 1,
            (DISTRIBUTE_BLOCK, 1..) if i64::from(argument) * processes >= size => argument.into(),
            (DISTRIBUTE_CYCLIC, 1..) => argument.into(),
            _ => {
                return refuse!(
                    ERR_ARG,
                    "distribution {distribution} by {argument} does not cover {size} elements"
                );
            }
        };
        Ok(Self { size, start: product(coordinate, length)?, length, period: product(processes, length)? })
    }

    fn apply(self, element: &Arc<TypeLayout>) -> Result<TypeLayout> {
        let Self { size, start, length, period } = self;
        let bytes = |elements| product(elements, element.extent());
        let whole = if start + length <= size { (size - start - length) / period + 1 } else { 0 };
        let (of, rest) =
            (Arc::new(TypeLayout::of([LayoutBlock::array(0, length, element)])?), start + whole * period);
        let blocks = [
            LayoutBlock { displacement: bytes(start)?, count: whole, stride: bytes(period)?, of },
            LayoutBlock::array(bytes(rest)?, size - rest, element),
        ];
        TypeLayout::of(blocks)?.resized(0, bytes(size)?)
    }
}

pub fn part(
    mut dimensions: Vec<DimensionSelection>,
    order: i32,
    element: &Arc<TypeLayout>,
) -> Result<Arc<TypeLayout>> {
    ensure!(!dimensions.is_empty(), ERR_DIMS, "an array needs a dimension");
    ensure!(order == ORDER_C || order == ORDER_FORTRAN, ERR_ARG, "{order} is no order of an array");
    if order == ORDER_C {
        dimensions.reverse();
    }
    dimensions.into_iter().try_fold(element.clone(), |inner, selection| selection.apply(&inner).map(Arc::new))
}
