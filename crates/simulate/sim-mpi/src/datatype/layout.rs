//! Type maps, kept as trees of repeated blocks so that their size follows the constructors' arguments.

use std::sync::Arc;

use rankscope_mpi_types::{Datatype, ERR_ARG, ERR_TYPE, Result};

use super::basic::{BasicType, TypeClass};

/// Walks recurse, so this bounds their stack. A constructor adds one or two levels, and an array three a dimension.
const DEPTH_LIMIT: u32 = 1000;

/// `count` copies of a layout, `stride` bytes apart.
#[derive(Clone, Debug)]
pub struct LayoutBlock {
    pub displacement: i64,
    pub count: i64,
    pub stride: i64,
    pub of: Arc<TypeLayout>,
}

impl LayoutBlock {
    /// Copies that follow each other as in an array.
    pub fn array(displacement: i64, count: i64, of: &Arc<TypeLayout>) -> Self {
        Self { displacement, count, stride: of.extent(), of: of.clone() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct TypeLayout {
    pub size: i64,
    pub external_size: i64,
    /// How many basic elements it holds.
    pub elements: i64,
    pub lb: i64,
    pub ub: i64,
    pub true_lb: i64,
    pub true_ub: i64,
    /// The predefined datatype that all of it is made of, if there is one.
    pub uniform: Option<&'static BasicType>,
    /// Whether the program has set the lower and the upper bound, which then win over those of data.
    is_marked: [bool; 2],
    alignment: i64,
    /// Whether the data is one run, in the order of the type map.
    is_dense: bool,
    depth: u32,
    /// Empty in a basic element. Each holds data.
    blocks: Vec<LayoutBlock>,
}

pub fn narrow(bytes: i128) -> Result<i64> {
    // Half the range leaves room for the difference of two bounds.
    ensure!(bytes.unsigned_abs() < 1 << 62, ERR_ARG, "the datatype would span {bytes} bytes");
    Ok(bytes as i64)
}

pub fn product(count: i64, bytes: i64) -> Result<i64> {
    narrow(i128::from(count) * i128::from(bytes))
}

impl TypeLayout {
    pub fn basic(basic: &'static BasicType) -> Result<Self> {
        let size = basic.size as i64;
        Ok(match basic.class {
            TypeClass::Bound => Self {
                is_marked: [basic.handle == Datatype::LB, basic.handle == Datatype::UB],
                ..Self::default()
            },
            TypeClass::Pair(value, index) => {
                let (value, index) = (super::get(value)?.layout.clone(), super::get(index)?.layout.clone());
                let blocks = [
                    LayoutBlock::array(0, 1, &value),
                    LayoutBlock::array(value.size.max(index.size), 1, &index),
                ];
                Self { uniform: Some(basic), ..Self::of(blocks)?.padded() }
            }
            TypeClass::Scalar(_) | TypeClass::Complex(_) => Self {
                size,
                external_size: basic.external_size() as i64,
                elements: 1,
                ub: size,
                true_ub: size,
                uniform: Some(basic),
                alignment: size / basic.parts() as i64,
                is_dense: true,
                ..Self::default()
            },
        })
    }

    pub fn of(blocks: impl IntoIterator<Item = LayoutBlock>) -> Result<Self> {
        let mut whole = Self { is_dense: true, ..Self::default() };
        // A bound that the program has set sorts above every other.
        let (mut lower, mut upper) = (None, None);
        for block in blocks.into_iter().filter(|block| block.count > 0) {
            let of = &*block.of;
            let reach = product(block.count - 1, block.stride)?;
            let shift = |bound: i64, reach: i64| {
                narrow(i128::from(block.displacement) + i128::from(bound) + i128::from(reach))
            };
            if of.size > 0 || of.is_marked[0] {
                lower = lower.max(Some((of.is_marked[0], -shift(of.lb, reach.min(0))?)));
            }
            if of.size > 0 || of.is_marked[1] {
                upper = upper.max(Some((of.is_marked[1], shift(of.ub, reach.max(0))?)));
            }
            if of.size == 0 {
                continue;
            }
            let (start, end) = (shift(of.true_lb, reach.min(0))?, shift(of.true_ub, reach.max(0))?);
            if whole.size == 0 {
                (whole.true_lb, whole.true_ub, whole.uniform) = (start, start, of.uniform);
            }
            whole.is_dense &= of.is_run(block.count, block.stride) && start == whole.true_ub;
            (whole.true_lb, whole.true_ub) = (whole.true_lb.min(start), whole.true_ub.max(end));
            whole.uniform = whole.uniform.filter(|_| whole.uniform == of.uniform);
            whole.size = narrow(i128::from(whole.size) + i128::from(product(block.count, of.size)?))?;
            whole.external_size += block.count * of.external_size;
            whole.elements += block.count * of.elements;
            whole.alignment = whole.alignment.max(of.alignment);
            whole.depth = whole.depth.max(of.depth + 1);
            whole.blocks.push(block);
        }
        ensure!(whole.depth <= DEPTH_LIMIT, ERR_TYPE, "datatypes nest at most {DEPTH_LIMIT} deep");
        let (lower, upper) = (lower.unwrap_or_default(), upper.unwrap_or_default());
        Ok(Self { lb: -lower.1, ub: upper.1, is_marked: [lower.0, upper.0], ..whole })
    }

    /// With its extent rounded up as a C compiler pads a structure.
    pub fn padded(self) -> Self {
        let padding = if self.is_marked[1] { 0 } else { (-self.extent()).rem_euclid(self.alignment.max(1)) };
        Self { ub: self.ub + padding, ..self }
    }

    pub fn resized(self, lb: i64, extent: i64) -> Result<Self> {
        let ub = narrow(i128::from(lb) + i128::from(extent))?;
        Ok(Self { lb: narrow(lb.into())?, ub, is_marked: [true; 2], ..self })
    }

    pub fn extent(&self) -> i64 {
        self.ub - self.lb
    }

    /// Whether the data of `count` copies is one run.
    pub fn is_run(&self, count: i64, stride: i64) -> bool {
        self.is_dense && (count <= 1 || stride == self.size)
    }

    /// Gives the offset and length of each run of data in an array of `count`, in the order of the type map.
    pub fn runs(&self, count: i64, visit: &mut impl FnMut(i64, usize)) {
        if self.size > 0 && count > 0 {
            self.walk(0, count, self.extent(), visit);
        }
    }

    fn walk(&self, base: i64, count: i64, stride: i64, visit: &mut impl FnMut(i64, usize)) {
        if self.is_run(count, stride) {
            return visit(base + self.true_lb, (count * self.size) as usize);
        }
        for base in (0..count).map(|index| base + index * stride) {
            if self.is_dense {
                visit(base + self.true_lb, self.size as usize);
            } else {
                for block in &self.blocks {
                    block.of.walk(base + block.displacement, block.count, block.stride, visit);
                }
            }
        }
    }

    /// Gives the type signature of an array of `count`, as scalar or complex types and their repetitions.
    pub fn signature(&self, count: i64, visit: &mut impl FnMut(&'static BasicType, usize)) {
        match self.uniform {
            Some(basic) if !matches!(basic.class, TypeClass::Pair(..)) => {
                visit(basic, (count * self.elements) as usize)
            }
            _ if self.size == 0 => {}
            _ => (0..count)
                .for_each(|_| self.blocks.iter().for_each(|block| block.of.signature(block.count, visit))),
        }
    }

    /// Converts the length of the beginning of an array from one measure, such as bytes or elements, to another.
    /// `None` if it ends inside a basic element.
    pub fn convert(&self, length: i64, from: fn(&Self) -> i64, to: fn(&Self) -> i64) -> Option<i64> {
        let Some(whole) = length.checked_div(from(self)) else { return Some(0) };
        let (mut rest, mut converted) = (length % from(self), whole.checked_mul(to(self))?);
        for block in &self.blocks {
            let taken = rest.min(block.count * from(&block.of));
            if taken == 0 {
                break;
            }
            converted += block.of.convert(taken, from, to)?;
            rest -= taken;
        }
        (rest == 0).then_some(converted)
    }
}
