//! Reduction operations.

use rankscope_mpi_types::*;

use crate::datatype::region::TypedBuffer;
use crate::operation::{self, BoundOperation, OPERATIONS, UserOperation};

pub fn op_create(function: Reduction, commutes: bool) -> Result<OpHandle> {
    OPERATIONS.insert(UserOperation { function, commutes }).map(OpHandle)
}

pub fn op_free(op: &mut OpHandle) -> Result<()> {
    OPERATIONS.remove(op.0).map(|_| *op = OpHandle::NULL)
}

pub fn op_commutative(op: OpHandle) -> Result<bool> {
    if operation::is_predefined(op) {
        Ok(!operation::is_one_sided(op))
    } else {
        Ok(OPERATIONS.get(op.0)?.commutes)
    }
}

pub fn reduce_local(
    input: UserBuffer,
    inout: UserBuffer,
    count: i64,
    datatype: Datatype,
    op: OpHandle,
) -> Result<()> {
    let (earlier, later) =
        (TypedBuffer::new(input, count, datatype)?, TypedBuffer::new(inout, count, datatype)?);
    earlier.check_apart_from(&later)?;
    let (combiner, mut result) = (BoundOperation::new(op, datatype)?, later.to_vec());
    combiner.combine(&earlier.to_vec(), &mut result);
    later.unpack(&result)
}
