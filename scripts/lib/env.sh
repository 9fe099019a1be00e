# shellcheck shell=bash
# Sourced by the other scripts: moves to the checkout's root and says where the tools are.

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit

# crates/testkit/src/paths.rs has the same default, so that a plain `cargo test` finds the tools too.
export RANKSCOPE_TOOLS=${RANKSCOPE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/rankscope-dev}
