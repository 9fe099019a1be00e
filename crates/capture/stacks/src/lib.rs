//! Call stacks, of native code without frame pointers and of Python. A rank reads its own at each MPI call
//! ([`CallPathNode`]), and its sampler reads them from outside.
//!
//! ```
//! use rankscope_stacks::{frame_rule, modules};
//!
//! let address = libc::getpid as *const () as usize;
//! let library = modules::containing(address).unwrap();
//! let (_, function) = frame_rule::at(&library, (address - library.bias) as u64).unwrap();
//! assert_eq!(function.start, (address - library.bias) as u64);
//! ```

mod call_paths;
mod code_frame;
pub mod frame_rule;
mod known_modules;
pub mod machine_code;
pub mod modules;
mod path_memo;
pub mod python;
mod tail_calls;
mod thread_stack;

pub use call_paths::{CallPathNode, CallerRegisters, DEFAULT_DEPTH, MAX_DEPTH, close_library, set_depth};
pub use code_frame::{CodeFrame, FrameTable};
pub use path_memo::{PathMemo, StackFingerprint};
pub use thread_stack::ThreadStack;
