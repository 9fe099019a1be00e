//! Thunks for AArch64's calling convention, which lets any call overwrite `x16` and `x17`. `x86_64.rs` describes each item.

/// `R_AARCH64_ABS64` and `R_AARCH64_GLOB_DAT`.
pub const ADDRESS_RELOCATIONS: [u32; 2] = [257, 1025];

/// The link register is the fourth `f64`.
macro_rules! thunk {
    ($name:ident, $entry:path, $number:literal) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            core::arch::naked_asm!(
                "mov x16, sp",
                "fmov d0, x16",
                "fmov d1, x29",
                concat!("mov x16, ", $number),
                "fmov d2, x16",
                "fmov d3, x30",
                "b {}",
                sym $entry,
            )
        }
    };
}
pub(crate) use thunk;

pub const FIRST_GLIBC: &std::ffi::CStr = c"GLIBC_2.17";

macro_rules! forwarder {
    ($name:ident, $choose:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            core::arch::naked_asm!(
                "stp x0, x1, [sp, -32]!",
                "str x30, [sp, 16]",
                "bl {}",
                "mov x16, x0",
                "ldr x30, [sp, 16]",
                "ldp x0, x1, [sp], 32",
                "br x16",
                sym $choose,
            )
        }
    };
}
pub(crate) use forwarder;

pub const THUNK_STRIDE: usize = 8;

macro_rules! thunk_array {
    ($name:ident, $entry:path, $count:expr) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            core::arch::naked_asm!(
                ".set .Lthunk_index, 0",
                ".rept {count}",
                "movz x16, .Lthunk_index",
                "b 2f",
                ".set .Lthunk_index, .Lthunk_index + 1",
                ".endr",
                "2: fmov d1, x16",
                "mov x16, sp",
                "fmov d0, x16",
                "b {entry}",
                count = const $count,
                entry = sym $entry,
            )
        }
    };
}
pub(crate) use thunk_array;

/// Unique among the threads that are alive, and never 0.
#[inline(always)]
pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the ABI for thread-local storage keeps it there.
    unsafe {
        core::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, readonly, preserves_flags, pure))
    };
    pointer
}
