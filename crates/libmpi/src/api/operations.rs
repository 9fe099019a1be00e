//! Reduction operations.

use rankscope_mpi_types::*;

use crate::datatype::region::Region;
use crate::operation::{self, Combiner, OPERATIONS, UserOperation};

pub fn op_create(function: Reduction, commutes: bool) -> Result<Op> {
    OPERATIONS.insert(UserOperation { function, commutes }).map(Op)
}

pub fn op_free(op: &mut Op) -> Result<()> {
    OPERATIONS.remove(op.0).map(|_| *op = Op::NULL)
}

pub fn op_commutative(op: Op) -> Result<bool> {
    if operation::is_predefined(op) {
        Ok(!operation::is_one_sided(op))
    } else {
        Ok(OPERATIONS.get(op.0)?.commutes)
    }
}

pub fn reduce_local(input: Buffer, inout: Buffer, count: i64, datatype: Datatype, op: Op) -> Result<()> {
    let (earlier, later) = (Region::new(input, count, datatype)?, Region::new(inout, count, datatype)?);
    earlier.check_apart_from(&later)?;
    let (combiner, mut result) = (Combiner::new(op, datatype)?, later.to_vec());
    combiner.combine(&earlier.to_vec(), &mut result);
    later.unpack(&result)
}
