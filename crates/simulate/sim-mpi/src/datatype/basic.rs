//! The predefined datatypes, as on 64-bit Linux with gfortran.

use rankscope_mpi_types::Datatype;

/// How the bytes of a number are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberFormat {
    Signed,
    Unsigned,
    Logical,
    /// IEEE 754, of any width.
    Real,
    /// C's `long double`, in 16 bytes.
    Extended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeClass {
    Scalar(NumberFormat),
    Complex(NumberFormat),
    /// A value and an index.
    Pair(Datatype, Datatype),
    /// `MPI_LB` and `MPI_UB`.
    Bound,
}

#[derive(Debug, PartialEq, Eq)]
pub struct BasicType {
    pub handle: Datatype,
    name: &'static str,
    pub class: TypeClass,
    /// Without padding.
    pub size: usize,
}

impl BasicType {
    pub fn of(handle: Datatype) -> Option<&'static Self> {
        BASICS.iter().find(|basic| basic.handle == handle)
    }

    pub fn name(&self) -> String {
        // Two types have a synonym, and real MPIs give the older name.
        match self.handle {
            Datatype::LONG_LONG => "MPI_LONG_LONG_INT".into(),
            Datatype::C_FLOAT_COMPLEX => "MPI_C_COMPLEX".into(),
            _ => format!("MPI_{}", self.name.replace("TWO_", "2")),
        }
    }

    /// The size in the `external32` representation.
    pub fn external_size(&self) -> usize {
        match self.handle {
            Datatype::LONG | Datatype::UNSIGNED_LONG => 4,
            Datatype::WCHAR => 2,
            Datatype::LONG_INT => 8,
            _ => self.size,
        }
    }

    /// How many numbers it is made of, if they are of one kind.
    pub fn parts(&self) -> usize {
        if matches!(self.class, TypeClass::Complex(_)) { 2 } else { 1 }
    }
}

macro_rules! basics {
    ($($class:expr => $($name:ident $size:literal)*;)*) => {
        pub static BASICS: &[BasicType] =
            &[$($(BasicType { handle: Datatype::$name, name: stringify!($name), class: $class, size: $size },)*)*];
    };
}

basics! {
    TypeClass::Scalar(NumberFormat::Signed) => INT 4 LONG 8 LONG_LONG 8 SHORT 2 CHAR 1 SIGNED_CHAR 1 AINT 8 COUNT 8 OFFSET 8
        INT8_T 1 INT16_T 2 INT32_T 4 INT64_T 8 INTEGER 4 INTEGER1 1 INTEGER2 2 INTEGER4 4 INTEGER8 8 INTEGER16 16;
    TypeClass::Scalar(NumberFormat::Unsigned) => BYTE 1 PACKED 1 UNSIGNED 4 UNSIGNED_LONG 8 UNSIGNED_LONG_LONG 8
        UNSIGNED_SHORT 2 UNSIGNED_CHAR 1 UINT8_T 1 UINT16_T 2 UINT32_T 4 UINT64_T 8 WCHAR 4 CHARACTER 1;
    TypeClass::Scalar(NumberFormat::Logical) => C_BOOL 1 CXX_BOOL 1 LOGICAL 4 LOGICAL1 1 LOGICAL2 2 LOGICAL4 4 LOGICAL8 8
        LOGICAL16 16;
    TypeClass::Scalar(NumberFormat::Real) => FLOAT 4 DOUBLE 8 REAL 4 DOUBLE_PRECISION 8 REAL2 2 REAL4 4 REAL8 8 REAL16 16;
    TypeClass::Scalar(NumberFormat::Extended) => LONG_DOUBLE 16;
    TypeClass::Complex(NumberFormat::Real) => C_FLOAT_COMPLEX 8 CXX_FLOAT_COMPLEX 8 C_DOUBLE_COMPLEX 16 CXX_DOUBLE_COMPLEX 16
        COMPLEX 8 DOUBLE_COMPLEX 16 COMPLEX4 4 COMPLEX8 8 COMPLEX16 16 COMPLEX32 32;
    TypeClass::Complex(NumberFormat::Extended) => C_LONG_DOUBLE_COMPLEX 32 CXX_LONG_DOUBLE_COMPLEX 32;
    TypeClass::Pair(Datatype::FLOAT, Datatype::INT) => FLOAT_INT 8;
    TypeClass::Pair(Datatype::DOUBLE, Datatype::INT) => DOUBLE_INT 12;
    TypeClass::Pair(Datatype::LONG, Datatype::INT) => LONG_INT 12;
    TypeClass::Pair(Datatype::INT, Datatype::INT) => TWO_INT 8;
    TypeClass::Pair(Datatype::SHORT, Datatype::INT) => SHORT_INT 6;
    TypeClass::Pair(Datatype::LONG_DOUBLE, Datatype::INT) => LONG_DOUBLE_INT 20;
    TypeClass::Pair(Datatype::REAL, Datatype::REAL) => TWO_REAL 8;
    TypeClass::Pair(Datatype::DOUBLE_PRECISION, Datatype::DOUBLE_PRECISION) => TWO_DOUBLE_PRECISION 16;
    TypeClass::Pair(Datatype::INTEGER, Datatype::INTEGER) => TWO_INTEGER 8;
    TypeClass::Bound => LB 0 UB 0;
}
