//! The few instructions that unwinding has to recognise: calls, jumps, the PLT's stubs and system calls.

pub mod aarch64;
pub mod x86_64;

#[cfg(target_arch = "aarch64")]
pub use aarch64 as native;
#[cfg(target_arch = "x86_64")]
pub use x86_64 as native;

/// Where a call or a jump leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchTarget {
    Address(usize),
    /// To the address that is stored at this one.
    StoredAt(usize),
}
