# shellcheck shell=bash
# Sourced after env.sh on x86-64: makes cargo build for AArch64 too. conda-forge has a compiler with both libraries.

scripts/setup aarch64
rust=$RANKSCOPE_TOOLS/rust-aarch64
[[ -x $rust/bin/cargo ]] || "$RANKSCOPE_TOOLS/venv/bin/python" scripts/lib/conda_install.py \
    "$RANKSCOPE_TOOLS/conda-cache" "$rust" rust=1.94.0 rust-std-aarch64-unknown-linux-gnu=1.94.0
export PATH=$rust/bin:$PATH CARGO_BUILD_TARGET=aarch64-unknown-linux-gnu
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc
