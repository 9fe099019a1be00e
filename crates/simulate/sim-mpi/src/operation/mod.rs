//! Reduction operations.

pub mod kernels;

use std::sync::Arc;

use rankscope_mpi_types::*;

use self::kernels::ReductionKernel;
use crate::datatype::layout::TypeLayout;
use crate::datatype::region::ScratchBuffer;
use crate::datatype::{self, DatatypeObject, TYPES};
use crate::table::HandleTable;

#[derive(Clone)]
pub struct UserOperation {
    pub function: Reduction,
    pub commutes: bool,
}

pub static OPERATIONS: HandleTable<UserOperation> = HandleTable::new(ERR_OP, "operation");

pub fn is_predefined(op: OpHandle) -> bool {
    use OpHandle as O;
    [
        O::SUM,
        O::MIN,
        O::MAX,
        O::PROD,
        O::BAND,
        O::BOR,
        O::BXOR,
        O::LAND,
        O::LOR,
        O::LXOR,
        O::MINLOC,
        O::MAXLOC,
    ]
    .contains(&op)
        || is_one_sided(op)
}

pub fn is_one_sided(op: OpHandle) -> bool {
    op == OpHandle::REPLACE || op == OpHandle::NO_OP
}

fn is_arithmetic(op: OpHandle) -> bool {
    [OpHandle::SUM, OpHandle::PROD, OpHandle::MIN, OpHandle::MAX].contains(&op)
}

/// The kernel of a predefined operation for data of this layout.
pub fn kernel(op: OpHandle, layout: &TypeLayout) -> Result<ReductionKernel> {
    ensure!(is_predefined(op), ERR_OP, "the operation is not a predefined one");
    match layout.uniform {
        None if layout.size == 0 => Ok(|_, _| {}),
        None => refuse!(ERR_OP, "a predefined operation needs data of one predefined datatype"),
        Some(basic) if basic.handle == Datatype::BYTE && is_arithmetic(op) && RealMpi::Mpich.is_current() => {
            refuse!(ERR_OP, "MPICH does no arithmetic on MPI_BYTE")
        }
        Some(basic) => kernels::find(op, basic)
            .map_or_else(|| refuse!(ERR_OP, "the operation is not defined on {}", basic.name()), Ok),
    }
}

/// An operation, bound to the datatype that it is to combine.
pub enum BoundOperation {
    Predefined(ReductionKernel),
    User { function: Reduction, handle: Datatype, datatype: Arc<DatatypeObject> },
}

impl BoundOperation {
    pub fn new(op: OpHandle, handle: Datatype) -> Result<Self> {
        ensure!(!is_one_sided(op), ERR_OP, "MPI_REPLACE and MPI_NO_OP are for one-sided calls only");
        let datatype = datatype::get(handle)?;
        if is_predefined(op) {
            return kernel(op, &datatype.layout).map(Self::Predefined);
        }
        Ok(Self::User { function: OPERATIONS.get(op.0)?.function, handle, datatype })
    }

    /// Combines packed data, and leaves the result in `later`.
    pub fn combine(&self, earlier: &[u8], later: &mut [u8]) {
        // The lengths differ only in an erroneous program, which must still not reach past a buffer.
        let len = earlier.len().min(later.len());
        let (earlier, later) = (&earlier[..len], &mut later[..len]);
        let (function, handle, datatype) = match self {
            Self::Predefined(kernel) => return kernel(earlier, later),
            Self::User { function, handle, datatype } => (function, *handle, datatype),
        };
        let layout = &datatype.layout;
        let Some(count) = (len as i64).checked_div(layout.size).filter(|&count| count > 0) else { return };
        // The program may have freed the datatype since it began the operation.
        let is_current = datatype::get(handle).is_ok_and(|current| Arc::ptr_eq(&current, datatype));
        let lent = if is_current { None } else { TYPES.insert(datatype.clone()).ok() };
        let handle = lent.map_or(handle, Datatype);
        if layout.true_lb == 0 && layout.is_run(2, layout.extent()) {
            function(earlier.as_ptr(), later.as_mut_ptr(), count, handle);
        } else {
            let whole = (count * layout.size) as usize;
            let [input, output] =
                [earlier, later].map(|packed| ScratchBuffer::holding(&packed[..whole], count, layout));
            function(input.region.origin(), output.region.origin(), count, handle);
            output.region.pack_into(later);
        }
        drop(lent.map(|handle| TYPES.remove(handle)));
    }
}
