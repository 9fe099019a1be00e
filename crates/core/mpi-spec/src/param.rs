//! The parameters of MPI's functions.

#[derive(Debug)]
pub struct Param {
    /// The standard's name for it.
    pub name: &'static str,
    pub kind: ParamKind,
    pub passing: ParamPassing,
    pub presence: ParamPresence,
}

/// Which forms of a function have a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParamPresence {
    All,
    /// Only the `_c` form.
    Large,
    /// Only C's, and none of Fortran's.
    C,
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident)*) => {
        /// What a parameter stands for, which decides its width and its translation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[repr(u8)]
        pub enum ParamKind { $($(#[$doc])* $name,)* }

        pub const KINDS: &[ParamKind] = &[$(ParamKind::$name),*];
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

impl ParamKind {
    pub fn is_handle(self) -> bool {
        self <= Self::Datatype
    }

    /// The name of a handle's type in the simulated MPI. A run has types called `Group` and `Op` of its own.
    pub fn handle_type(self) -> String {
        format!("{self:?}{}", if matches!(self, Self::Group | Self::Op) { "Handle" } else { "" })
    }

    pub fn has_constants(self) -> bool {
        (Self::Rank..=Self::Limit).contains(&self) || self == Self::Displacement
    }

    pub fn is_text(self) -> bool {
        (Self::Text..=Self::InfoKey).contains(&self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParamPassing {
    In,
    /// Input that C, too, passes by address.
    Ref,
    Out,
    InOut,
    InArray,
    OutArray,
}
