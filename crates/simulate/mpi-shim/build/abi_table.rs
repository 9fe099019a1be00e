//! An ABI's library, as x86-64 assembly: a thunk for each function, its data symbols, and its `AbiTable`.
//!
//! Thousands of names cost no compile time this way, and no relocations in a rank.

use std::collections::BTreeMap;
use std::fmt::Write;

use rankscope_mpi_spec::{ConstantRow, Function};

use crate::signature::ABSENT;
use crate::symbols::{self, Symbol};

/// Thunks come here with their `Export` in `eax`. It puts the arguments in registers below the return address,
/// and returns the result as both an integer and a double. Exceptions pass through it.
const CALL: &str = "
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

pub fn assembly(column: usize, functions: &[Function], constants: &[ConstantRow]) -> String {
    let (mut text, mut thunks) = (String::from(CALL), BTreeMap::<_, Vec<_>>::new());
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
        writeln!(text, "mov ${export}, %eax\njmp .Lcall").unwrap();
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
