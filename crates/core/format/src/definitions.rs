//! The things that events refer to by number.

use rankscope_mpi_spec::Function;

use crate::wire::wire_struct;
use crate::{GroupId, ModuleId};

wire_struct! {
    /// An executable or shared library.
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub struct Module {
        pub path: String,
        /// The GNU build id; empty if it has none.
        pub build_id: Vec<u8>,
    }
}

wire_struct! {
    /// A return address.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub struct Frame {
        pub module: ModuleId,
        /// As in the module's own symbol table, wherever it was loaded.
        pub address: u64,
    }
}

wire_struct! {
    /// An MPI function and the place that called it.
    #[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
