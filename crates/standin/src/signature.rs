//! How the table describes a function, and how a thunk names one. The build script shares this file.

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident)*) => {
        /// What a parameter stands for, which decides its width and its translation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[repr(u8)]
        pub enum Kind { $($(#[$doc])* $name,)* }

        #[allow(dead_code, reason = "the build script's")]
        pub const KINDS: &[Kind] = &[$(Kind::$name),*];
    };
}

kinds! {
    // Handles.
    Comm Group Win File Session Message Info Errhandler Request Op Datatype
    // Integers that each ABI has its own constants for.
    Rank Tag ErrorCode Keyval AccessMode Assertion Combiner Comparison Distribution DistributionArgument
    LockType Order SplitType ThreadLevel Topology TypeClass Whence WinFlavor WinModel Limit
    // Other `int`s.
    Int Logical Weight Ranges
    /// Fortran counts these from 1.
    RequestIndex
    /// The length of the string before it.
    TextLength
    /// The size of a string's buffer, which in C includes the NUL.
    TextRoom
    // Integers that have 64 bits in some form. Of two types, the second is that of the `_c` form.
    IntOrCount IntOrAint AintOrCount Aint Count Offset Displacement
    /// Those of MPI 1 are default integers in Fortran.
    OldAint
    Seconds Buffer Address DetachedBuffer Attribute OldAttribute Status FortranStatus F08Status
    // Strings.
    Text Path ObjectName ErrorString ProcessorName LibraryVersion InfoKey
    // Callbacks.
    Reduction CopyAttribute DeleteAttribute HandleError QueryRequest FreeRequest CancelRequest
    // What no implementation is given.
    ExtraState OldExtraState Conversion Extent Argc Words WordLists Unused
}

impl Kind {
    pub fn is_handle(self) -> bool {
        self <= Self::Datatype
    }

    #[allow(dead_code, reason = "the library's")]
    pub fn has_constants(self) -> bool {
        (Self::Rank..=Self::Limit).contains(&self) || self == Self::Displacement
    }

    pub fn is_text(self) -> bool {
        (Self::Text..=Self::InfoKey).contains(&self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    In,
    /// Input that C, too, passes by address.
    Ref,
    Out,
    InOut,
    InArray,
    OutArray,
}

/// What becomes of a Fortran array section with gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sections {
    /// Only its address matters.
    Locate,
    /// The call is done with it when it returns, so a copy serves.
    Copy,
    /// A datatype that describes it replaces the count and datatype that follow.
    Describe,
    Refuse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    C,
    /// `mpif.h` and the `mpi` module.
    Fortran,
    F08,
    /// `mpi_f08` with buffers passed as gfortran's array descriptors.
    F08Descriptors,
}

/// One exported name of a function.
#[derive(Clone, Copy, Debug)]
pub struct Export {
    /// Its place in the table.
    pub function: u16,
    pub binding: Binding,
    /// The form with 64-bit counts.
    pub is_large: bool,
    /// A profiling name.
    pub is_hidden: bool,
    /// The number that `tables/symbols.txt` gives this name.
    pub constant: u8,
}

#[allow(dead_code, reason = "the build script encodes, and the library decodes")]
impl Export {
    pub fn encode(self) -> u32 {
        u32::from(self.function)
            | (self.binding as u32) << 16
            | u32::from(self.is_large) << 18
            | u32::from(self.is_hidden) << 19
            | u32::from(self.constant) << 24
    }

    pub fn decode(code: u32) -> Self {
        use Binding::*;
        Self {
            function: code as u16,
            binding: [C, Fortran, F08, F08Descriptors][code as usize >> 16 & 3],
            is_large: code >> 18 & 1 == 1,
            is_hidden: code >> 19 & 1 == 1,
            constant: (code >> 24) as u8,
        }
    }
}

/// Stands for a constant that an ABI lacks.
pub const ABSENT: i64 = i64::MIN;
