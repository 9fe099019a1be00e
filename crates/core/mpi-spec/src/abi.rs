//! The constants and layouts in which the three binary interfaces differ.

use crate::constants::{mpich, open_mpi, standard};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    OpenMpi,
    /// Shared by Intel MPI, Cray MPICH and MVAPICH.
    Mpich,
    /// The one that MPI 5 defines.
    Standard,
}

/// The value of a constant or of a predefined handle.
#[derive(Clone, Copy, Debug)]
pub enum ConstantValue {
    Value(usize),
    /// The address of a data symbol.
    Symbol(&'static str),
}

impl ConstantValue {
    const fn number(self) -> usize {
        match self {
            Self::Value(value) => value,
            Self::Symbol(_) => panic!("this constant is an address"),
        }
    }
}

/// Byte offsets within an `MPI_Status`.
#[derive(Clone, Copy, Debug)]
pub struct StatusLayout {
    pub size: usize,
    pub source: usize,
    pub tag: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct AbiConstants {
    /// The bytes in a handle (other than `MPI_File`, which is always a pointer).
    pub handle_size: usize,
    pub status: StatusLayout,
    pub any_source: i32,
    pub any_tag: i32,
    pub proc_null: i32,
    pub root: i32,
    pub in_place: usize,
    pub status_ignore: usize,
    pub lock_exclusive: i32,
    pub cartesian: i32,
    pub graph: i32,
    pub distributed_graph: i32,
    pub error_truncate: i32,
    pub error_other: i32,
    pub comm_world: ConstantValue,
    pub comm_self: ConstantValue,
    pub comm_null: ConstantValue,
    pub request_null: ConstantValue,
    pub datatype_null: ConstantValue,
    pub byte: ConstantValue,
    pub no_op: ConstantValue,
}

impl AbiConstants {
    /// `MPI_UNDEFINED`, on which all three agree.
    pub const UNDEFINED: i32 = standard::MPI_UNDEFINED.number() as i32;
}

macro_rules! constants_of {
    ($abi:ident, $handle_size:literal, $status:expr) => {
        AbiConstants {
            handle_size: $handle_size,
            status: $status,
            any_source: $abi::MPI_ANY_SOURCE.number() as i32,
            any_tag: $abi::MPI_ANY_TAG.number() as i32,
            proc_null: $abi::MPI_PROC_NULL.number() as i32,
            root: $abi::MPI_ROOT.number() as i32,
            lock_exclusive: $abi::MPI_LOCK_EXCLUSIVE.number() as i32,
            cartesian: $abi::MPI_CART.number() as i32,
            graph: $abi::MPI_GRAPH.number() as i32,
            distributed_graph: $abi::MPI_DIST_GRAPH.number() as i32,
            error_truncate: $abi::MPI_ERR_TRUNCATE.number() as i32,
            error_other: $abi::MPI_ERR_OTHER.number() as i32,
            in_place: $abi::MPI_IN_PLACE.number(),
            status_ignore: $abi::MPI_STATUS_IGNORE.number(),
            comm_world: $abi::MPI_COMM_WORLD,
            comm_self: $abi::MPI_COMM_SELF,
            comm_null: $abi::MPI_COMM_NULL,
            request_null: $abi::MPI_REQUEST_NULL,
            datatype_null: $abi::MPI_DATATYPE_NULL,
            byte: $abi::MPI_BYTE,
            no_op: $abi::MPI_NO_OP,
        }
    };
}

impl Abi {
    pub const fn constants(self) -> AbiConstants {
        match self {
            Self::OpenMpi => constants_of!(open_mpi, 8, StatusLayout { size: 24, source: 0, tag: 4 }),
            Self::Mpich => constants_of!(mpich, 4, StatusLayout { size: 20, source: 8, tag: 12 }),
            Self::Standard => constants_of!(standard, 8, StatusLayout { size: 32, source: 0, tag: 4 }),
        }
    }
}
