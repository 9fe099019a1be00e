//! The simulated MPI library, unpacked, and how a program comes to use it.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::cache::LibraryCache;
use crate::embedded::MPI_SHIM;

pub struct UnpackedShim {
    folder: PathBuf,
}

impl UnpackedShim {
    /// `run` is a place to fall back on, for a user who has no cache.
    pub fn unpack(run: &Path) -> anyhow::Result<Self> {
        Ok(Self { folder: LibraryCache::unpack_together(&MPI_SHIM, run)?.1 })
    }

    /// The same without the entry points of MPI, which a program that is linked with a real one must not find.
    pub fn unpack_beside_real_mpi(run: &Path) -> anyhow::Result<Self> {
        Ok(Self { folder: LibraryCache::unpack_together(&MPI_SHIM[..1], run)?.1 })
    }

    /// The variables under which a program gets this library for whichever MPI it asks for.
    pub fn environment(&self) -> [(&'static str, OsString); 3] {
        let [library, auditor, ..] = &MPI_SHIM;
        [
            ("LD_PRELOAD", self.folder.join(library.file_name).into()),
            ("LD_AUDIT", self.folder.join(auditor.file_name).into()),
            // AddressSanitizer would refuse to start behind a preloaded library.
            ("ASAN_OPTIONS", OsString::from("verify_asan_link_order=0")),
        ]
        .map(|(variable, ours)| {
            let mut list = env::var_os(variable).unwrap_or_default();
            if !list.is_empty() {
                list.push(":");
            }
            list.push(ours);
            (variable, list)
        })
    }

    /// The flags that link a program with SMPI's functions, and with the standard ABI's if `with_mpi`.
    pub fn link_flags(&self, with_mpi: bool) -> Vec<OsString> {
        let [library, _, standard_abi, ..] = &MPI_SHIM;
        let (library, folder) = (library.file_name, self.folder.display());
        let flags = if with_mpi {
            format!("-L{folder} -l:{} -l:{library} -Wl,-rpath,{folder}", standard_abi.file_name)
        } else {
            // With libc before it, its clocks are no reason to keep it. Only SMPI's functions are.
            format!("-lc -Wl,--push-state,--as-needed,{folder}/{library},--pop-state -Wl,-rpath,{folder}")
        };
        // A cache's path has no spaces.
        flags.split(' ').map(OsString::from).collect()
    }
}
