//! An ABI's library, as assembly: a thunk for each function, its data symbols, and its `AbiTable`.
//!
//! Thousands of names cost no compile time this way, and no relocations in a rank.

use std::collections::BTreeMap;
use std::fmt::Write;

use rankscope_mpi_spec::{ConstantRow, Function};

use crate::signature::ABSENT;
use crate::symbols::{self, Symbol};

/// Thunks come here with their `Export` in `eax`. It puts the arguments in registers below the return address,
/// and returns the result as both an integer and a double. Exceptions pass through it.
const CALL_X86_64: &str = "
.text
.Lcall:
    .cfi_startproc
    sub $56, %rsp
    .cfi_adjust_cfa_offset 56
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    mov %rdx, 16(%rsp)
    mov %rcx, 24(%rsp)
    mov %r8, 32(%rsp)
    mov %r9, 40(%rsp)
    mov %rbp, 48(%rsp)
    mov %rsp, %rdi
    mov %eax, %esi
    lea .Lface(%rip), %rdx
    call *rankscope_call@GOTPCREL(%rip)
    movq %rax, %xmm0
    add $56, %rsp
    .cfi_adjust_cfa_offset -56
    ret
    .cfi_endproc
";

/// The same with the `Export` in `w16`. The frame ends in the frame pointer and the link register.
const CALL_AARCH64: &str = "
.text
.balign 4
.Lcall:
    .cfi_startproc
    sub sp, sp, 80
    .cfi_def_cfa_offset 80
    stp x0, x1, [sp]
    stp x2, x3, [sp, 16]
    stp x4, x5, [sp, 32]
    stp x6, x7, [sp, 48]
    stp x29, x30, [sp, 64]
    .cfi_offset 29, -16
    .cfi_offset 30, -8
    mov x0, sp
    mov w1, w16
    adrp x2, .Lface
    add x2, x2, :lo12:.Lface
    adrp x16, :got:rankscope_call
    ldr x16, [x16, :got_lo12:rankscope_call]
    blr x16
    fmov d0, x0
    ldp x29, x30, [sp, 64]
    .cfi_restore 29
    .cfi_restore 30
    add sp, sp, 80
    .cfi_def_cfa_offset 0
    ret
    .cfi_endproc
";

pub fn assembly(column: usize, functions: &[Function], constants: &[ConstantRow]) -> String {
    let is_arm = std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|name| name == "aarch64");
    let mut text = String::from(if is_arm { CALL_AARCH64 } else { CALL_X86_64 });
    let mut thunks = BTreeMap::<_, Vec<_>>::new();
    for (name, symbol) in symbols::of(column, functions, constants) {
        let (section, size, contents) = match symbol {
            Symbol::Function(export) => {
                thunks.entry(export.encode()).or_default().push(name);
                continue;
            }
            Symbol::Zeros(size) => (".bss", size, format!(".zero {size}")),
            Symbol::Int(value) => (".section .rodata", 4, format!(".long {value}")),
            Symbol::Pointer(value) => (".data", 8, format!(".quad {}", value.trim_start_matches('&'))),
        };
        let alignment = size.next_power_of_two().min(16);
        writeln!(text, "{section}\n.balign {alignment}\n.globl {name}\n.type {name}, @object").unwrap();
        writeln!(text, ".size {name}, {size}\n{name}: {contents}").unwrap();
    }

    text += ".text\n";
    for (export, names) in thunks {
        for name in names {
            writeln!(text, ".globl {name}\n.type {name}, @function\n{name}:").unwrap();
        }
        match is_arm {
            true => {
                writeln!(text, "movz w16, {}\nmovk w16, {}, lsl 16\nb .Lcall", export & 0xffff, export >> 16)
            }
            false => writeln!(text, "mov ${export}, %eax\njmp .Lcall"),
        }
        .unwrap();
    }

    // The loader fills in the addresses, so they are those of the program's own copies where it has any.
    writeln!(text, ".data\n.balign 8\n.Lface: .quad {column}").unwrap();
    for language in 0..2 {
        for constant in constants {
            let value = constant.values[column][language].map(|value| value.trim_start_matches('&').into());
            writeln!(text, ".quad {}", value.unwrap_or(ABSENT.to_string())).unwrap();
        }
    }
    text
}
