//! The things that events refer to by number.

use rankscope_mpi_spec::Function;

use crate::wire::wire_struct;
use crate::{GroupId, ModuleId};

wire_struct! {
    /// An executable or shared library.
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct Module {
        pub path: String,
        /// The GNU build id; empty if it has none.
        pub build_id: Vec<u8>,
    }
}

impl Module {
    /// Stands for the frames that the unwinder could not reach, and for code that no file holds.
    pub const UNKNOWN: &str = "[unknown]";

    /// A module that is no binary: a script, or one of the names in brackets.
    pub fn without_id(path: &str) -> Self {
        Self { path: path.into(), build_id: Vec::new() }
    }

    /// The name of a module's file, up to its version or extension: `libgomp` for `/usr/lib/libgomp-a34b.so.1`.
    pub fn stem(path: &str) -> &str {
        let name = path.rsplit('/').next().unwrap_or(path);
        name.split(['.', '-']).next().unwrap_or(name)
    }

    pub fn is_openmp_runtime(&self) -> bool {
        ["libgomp", "libomp", "libiomp5", "libnvomp", "libcraymp"].contains(&Self::stem(&self.path))
    }

    /// Whether it is part of the C library or the kernel.
    pub fn is_system(path: &str) -> bool {
        ["libc", "libpthread", "libdl", "librt", "ld", "linux", "[vdso]"].contains(&Self::stem(path))
    }

    /// Whether it comes with the system or a compiler, so that a user changes its callers and not its code.
    pub fn is_runtime(&self) -> bool {
        const OF_COMPILERS: [&str; 10] = [
            "libm",
            "libmvec",
            "libgcc_s",
            "libstdc++",
            "libc++",
            "libgfortran",
            "libquadmath",
            "libifcore",
            "libimf",
            "libsvml",
        ];
        Self::is_system(&self.path)
            || self.is_openmp_runtime()
            || OF_COMPILERS.contains(&Self::stem(&self.path))
            || self.path == Self::UNKNOWN
    }
}

wire_struct! {
    /// A return address, or a line of a script.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct Frame {
        pub module: ModuleId,
        /// As in the module's own symbol table, wherever it was loaded. For a script, the line, under a hash of the
        /// function's name in the upper half.
        pub address: u64,
    }
}

wire_struct! {
    /// An MPI function and the place that called it.
    #[derive(Clone, Debug, PartialEq, Eq, Hash)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct Site {
        /// The C name, with `_c` forms under their base name.
        pub function: String,
        /// The caller, then its callers as far as they were recorded. Empty if unknown.
        pub frames: Vec<Frame>,
    }
}

impl Site {
    /// Its function's row in the table, which says what the function does.
    pub fn spec(&self) -> &'static Function {
        Function::named(&self.function)
    }
}

wire_struct! {
    /// A communicator or a window.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct Communicator {
        /// Follows from how it was made, so that all members arrive at the same key without talking.
        pub key: u64,
        pub group: GroupId,
        /// An intercommunicator's other group. Which of the two is which has no meaning.
        pub other_group: Option<GroupId>,
        pub is_window: bool,
    }
}

impl Communicator {
    pub const WORLD_KEY: u64 = 1;

    /// The key of something made from what `key` stands for, told from its siblings by `parts`.
    pub fn derive_key(key: u64, parts: &[u64]) -> u64 {
        parts.iter().fold(key, |key, &part| crate::group::mix(key, part))
    }

    /// The key of the `number`th persistent collective that was made on the communicator with `key`. Its members may
    /// start it in any order with others, so a run gives it a communicator of its own.
    pub fn key_of_persistent(key: u64, number: u32) -> u64 {
        Self::derive_key(key, &[u64::MAX, number.into()])
    }

    /// The key of something that its members know by a name.
    pub fn key_of_name(name: &[u8]) -> u64 {
        name.iter().fold(0, |key, &byte| Self::derive_key(key, &[byte.into()]))
    }
}
