//! Thunks for the System V calling convention.

/// The relocations that store a symbol's address: `R_X86_64_64` and `R_X86_64_GLOB_DAT`.
pub const ADDRESS_RELOCATIONS: [u32; 2] = [1, 6];

/// Exports `$name`, which jumps to `$entry` with the stack pointer, the frame pointer and `$number` as the bits of
/// three `f64`s.
macro_rules! thunk {
    ($name:ident, $entry:path, $number:literal) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            core::arch::naked_asm!(
                "movq xmm0, rsp",
                "movq xmm1, rbp",
                concat!("mov eax, ", $number),
                "movq xmm2, rax",
                "jmp {}",
                sym $entry,
            )
        }
    };
}
pub(crate) use thunk;

/// The version of the symbols that the C library has had from the start.
pub const FIRST_GLIBC: &std::ffi::CStr = c"GLIBC_2.2.5";

/// Exports `$name`, which passes its two arguments to `$choose`, and then jumps to the function that this returns.
macro_rules! forwarder {
    ($name:ident, $choose:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            core::arch::naked_asm!(
                "push rdi", "push rsi", "push rax", "call {}", "pop rsi", "pop rsi", "pop rdi", "jmp rax",
                sym $choose,
            )
        }
    };
}
pub(crate) use forwarder;

/// The bytes from one thunk of a [`thunk_array`] to the next.
pub const THUNK_STRIDE: usize = 15;

/// Defines `$name` as `$count` thunks in a row. Each jumps to `$entry` with the stack pointer and its own
/// index as the bits of two `f64`s.
macro_rules! thunk_array {
    ($name:ident, $entry:path, $count:expr) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            core::arch::naked_asm!(
                ".set .Lthunk_index, 0",
                ".rept {count}",
                // `mov eax, index` and `jmp 2f`, spelled out so that every thunk has the same length.
                ".byte 0xb8",
                ".long .Lthunk_index",
                "movq xmm1, rax",
                ".byte 0xe9",
                ".long 2f - . - 4",
                ".set .Lthunk_index, .Lthunk_index + 1",
                ".endr",
                "2: movq xmm0, rsp",
                "jmp {entry}",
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
        core::arch::asm!("mov {}, fs:[0]", out(reg) pointer, options(nostack, readonly, preserves_flags, pure))
    };
    pointer
}
