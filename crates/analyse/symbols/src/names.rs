//! Linker names as their authors wrote them.

use cpp_demangle::{DemangleOptions, Symbol};

/// The qualified name, without parameters or the suffixes of the compiler's clones.
pub(super) fn readable(symbol: &str, is_fortran: bool) -> String {
    let plain = symbol.split(['.', '@']).next().filter(|name| !name.is_empty()).unwrap_or(symbol);
    let demangled = rust(symbol).or_else(|| cpp(plain)).or_else(|| fortran(plain));
    demangled.unwrap_or_else(|| plain.strip_suffix('_').filter(|_| is_fortran).unwrap_or(plain).to_owned())
}

fn rust(symbol: &str) -> Option<String> {
    let demangled = rustc_demangle::try_demangle(symbol).ok()?;
    let without_hash = format!("{demangled:#}");
    // Rust's older mangling is C++'s with a hash at the end.
    (symbol.starts_with("_R") || without_hash != demangled.to_string()).then_some(without_hash)
}

fn cpp(symbol: &str) -> Option<String> {
    // Without the prefix, a C function named `f` would be read as the type `float`.
    let symbol = Symbol::new(symbol.starts_with("_Z").then_some(symbol)?).ok()?;
    symbol.demangle_with_options(&DemangleOptions::new().no_params().no_return_type()).ok()
}

/// The main program, and module procedures as GNU's, Intel's and LLVM's compilers name them.
fn fortran(symbol: &str) -> Option<String> {
    if matches!(symbol, "MAIN__" | "_QQmain") {
        return Some("main".into());
    }
    let gnu = || symbol.strip_prefix("__")?.split_once("_MOD_");
    let intel = || symbol.strip_suffix('_')?.split_once("_mp_");
    let llvm = || symbol.strip_prefix("_QM")?.split_once('P');
    gnu().or_else(intel).or_else(llvm).map(|(module, procedure)| format!("{module}::{procedure}"))
}

#[cfg(test)]
mod tests {
    use super::readable;

    #[test]
    fn names_read_as_in_the_source() {
        for (symbol, name) in [
            ("f", "f"),
            ("halo_", "halo_"),
            ("exchange.constprop.0", "exchange"),
            ("_ZN9LAMMPS_NS9CommBrick12forward_commEi", "LAMMPS_NS::CommBrick::forward_comm"),
            ("_ZN4grid4swapIdEEvPT_.cold", "grid::swap<double>"),
            ("_ZN6solver4halo17h0123456789abcdefE", "solver::halo"),
            ("_RNvCs1234_6solver4halo", "solver::halo"),
            ("__ocean_MOD_swap_halo", "ocean::swap_halo"),
            ("ocean_mp_swap_halo_", "ocean::swap_halo"),
            ("_QMoceanPswap_halo", "ocean::swap_halo"),
            ("MAIN__", "main"),
            ("_Znot mangled", "_Znot mangled"),
        ] {
            assert_eq!(readable(symbol, false), name);
        }
        assert_eq!(readable("halo_", true), "halo");
    }
}
