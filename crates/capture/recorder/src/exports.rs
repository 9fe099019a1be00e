//! The exported symbols: every C and Fortran name of every function in the table.

use std::sync::atomic::AtomicUsize;

use rankscope_mpi_spec::{Action, CollectiveKind, Derivation, Form, RmaKind, RmaSyncKind, SendMode};
use rankscope_stacks::CallerRegisters;
use rankscope_stacks::frame_rule::HAS_LINK_REGISTER;

use crate::arch::thunk;
use crate::call::ANY;
use crate::entry::{self, RawArguments};
use crate::spec::{ArgumentIndex, ArgumentSide, HandlerSpec};

pub struct ExportedSymbol {
    /// Ends in a NUL.
    pub name: &'static str,
    /// An index into the table of functions.
    pub function: u16,
    /// A C function with 64-bit counts.
    pub large: bool,
    /// A profiling name, which libraries call so as not to be seen.
    pub hidden: bool,
}

macro_rules! exports {
    ($count:literal; $($number:literal $name:ident $entry:ident $handler:tt $function:literal $large:literal $hidden:literal;)*) => {
        pub static EXPORTS: [ExportedSymbol; $count] =
            [$(ExportedSymbol { name: concat!(stringify!($name), "\0"), function: $function, large: $large, hidden: $hidden }),*];

        /// The address of each export's next definition, or 0 until it has been looked up.
        pub static NEXT: [AtomicUsize; $count] = [const { AtomicUsize::new(0) }; $count];

        pub static THUNKS: [unsafe extern "C" fn(); $count] = [$($name),*];

        $(thunk!($name, $entry::<$handler>, $number);)*
    };
}

/// Entries take each argument as a word, whatever its type. There is one for each even number of
/// arguments, so that none reads more of the caller's stack than the padding after the last.
macro_rules! entries {
    ($($c:ident $fortran:ident ($($word:ident)*);)*) => {$(
        entries!(@one $c, entry::from_c::<F>, $($word)*);
        entries!(@one $fortran, entry::from_fortran, $($word)*);
    )*};
    (@one $name:ident, $target:path, $($word:ident)*) => {
        #[allow(clippy::too_many_arguments, reason = "they are MPI's")]
        unsafe extern "C-unwind" fn $name<const F: usize>($($word: usize,)* sp: f64, bp: f64, number: f64, link: f64) -> usize {
            let [sp, bp, link] = [sp, bp, if HAS_LINK_REGISTER { link } else { 0.0 }].map(|it| it.to_bits() as usize);
            let caller = CallerRegisters { sp, bp, link };
            let mut arguments = RawArguments::new([$($word),*]);
            // SAFETY: only thunks come here, with their own number and the arguments of their function.
            unsafe { $target(number.to_bits() as usize, caller, &mut arguments) }
        }
    };
}

entries! {
    c_4 fortran_4 (a b c d);
    c_6 fortran_6 (a b c d e f);
    c_8 fortran_8 (a b c d e f g h);
    c_10 fortran_10 (a b c d e f g h i j);
    c_12 fortran_12 (a b c d e f g h i j k l);
    c_14 fortran_14 (a b c d e f g h i j k l m n);
}

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
