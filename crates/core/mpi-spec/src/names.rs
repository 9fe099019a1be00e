//! The names under which libraries export a function.

use crate::{Function, ParamKind, Property};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LanguageBinding {
    C,
    /// `mpif.h` and the `mpi` module.
    Fortran,
    F08,
    /// `mpi_f08` with buffers passed as gfortran's array descriptors.
    F08Descriptors,
}

#[derive(Clone, Debug)]
pub struct ExportedName {
    pub name: String,
    pub binding: LanguageBinding,
    /// The form with 64-bit counts.
    pub is_large: bool,
    /// A profiling name, which libraries call so as not to be seen.
    pub is_profiling: bool,
    /// Only the MPICH family has it.
    pub is_mpich_only: bool,
}

impl Function {
    /// Its names in C and in Fortran. Fortran's without a trailing underscore are left out: they belong to no current
    /// compiler, and big-number libraries have an `mpi_init` of their own.
    pub fn exported_names(&self) -> Vec<ExportedName> {
        let mut names = Vec::new();
        let mut add = |name: String, binding, is_large, is_mpich_only| {
            if is_large && !self.is(Property::LargeForm) {
                return;
            }
            let plain = ExportedName { name, binding, is_large, is_profiling: false, is_mpich_only };
            let profiling = |name| ExportedName { name, is_profiling: true, ..plain };
            let prefix = if binding == LanguageBinding::C { 'P' } else { 'p' };
            names.extend([plain.clone(), profiling(format!("{prefix}{}", plain.name))]);
            // MPICH spells the profiling names of `mpi_f08` its own way.
            if matches!(binding, LanguageBinding::F08 | LanguageBinding::F08Descriptors) {
                let name = format!("p{}", plain.name.replacen('_', "r_", 1));
                names.push(ExportedName { is_mpich_only: true, ..profiling(name) });
            }
        };
        add(self.name.into(), LanguageBinding::C, false, false);
        add(format!("{}_c", self.name), LanguageBinding::C, true, false);
        if self.is(Property::COnly) {
            return names;
        }

        let base = self.name.to_lowercase();
        add(format!("{base}_"), LanguageBinding::Fortran, false, false);
        add(format!("{base}__"), LanguageBinding::Fortran, false, false);
        if self.has(ParamKind::Address) {
            add(format!("{base}_cptr_"), LanguageBinding::Fortran, false, false);
        }
        // MPICH 4.0 drops the X from these extensions in `mpi_f08`.
        if let Some(rest) = base.strip_prefix("mpix_delete_error") {
            add(format!("mpi_delete_error{rest}_f08_"), LanguageBinding::F08, false, true);
        }
        let takes_descriptors = self.is(Property::Opaque) || self.has(ParamKind::Buffer);
        let bindings =
            [("f08", LanguageBinding::F08, false), ("f08ts", LanguageBinding::F08Descriptors, true)];
        for (suffix, binding, is_mpich_only) in bindings.into_iter().take(1 + usize::from(takes_descriptors))
        {
            add(format!("{base}_{suffix}_"), binding, false, is_mpich_only);
            add(format!("{base}_c_{suffix}_"), binding, true, is_mpich_only);
            add(format!("{base}_{suffix}_large_"), binding, true, true);
        }
        names
    }
}
