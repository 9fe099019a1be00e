//! What rankscope knows about MPI itself: the one table of its functions, and each ABI's constants.
//!
//! ```
//! use rankscope_mpi_spec::{Category, Function};
//!
//! let send = Function::named("MPI_Send");
//! assert_eq!(send.category, Category::PointToPoint);
//! assert_eq!(send.position("dest"), Some(3));
//! ```
#![forbid(unsafe_code)]

mod abi;
mod action;
mod collective;
mod constants;
mod function;
mod names;
mod param;
mod table;

pub use abi::{Abi, AbiConstants, ConstantValue, StatusLayout};
pub use action::{Action, Derivation, RmaKind, RmaSyncKind, SendMode};
pub use collective::{CollectiveKind, CollectivePlace, Flow};
pub use constants::{CONSTANTS, ConstantRow};
pub use function::{Category, Form, Function, Property};
pub use names::{ExportedName, LanguageBinding};
pub use param::{KINDS, Param, ParamKind, ParamPassing, ParamPresence};
pub use table::FUNCTIONS;

/// Declares an enum whose variants are stored in runs under their numbers, so a number never changes.
#[macro_export]
macro_rules! numbered_enum {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $number:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $name { $($(#[$doc])* $variant = $number,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn from_number(number: u8) -> Option<Self> {
                match number {
                    $($number => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}
