//! MPE's headers and functions.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, ensure};

use crate::embedded::EmbeddedFile;

const HEADER: &[u8] = include_bytes!("../../../mpe/mpe.h");
const FORTRAN_HEADER: &[u8] = include_bytes!("../../../mpe/mpe_logf.h");
const SOURCE: &str = "mpe.c";

/// The headers have each name under which programs include them.
pub static FILES: [EmbeddedFile; 5] = [
    EmbeddedFile { file_name: "mpe.h", contents: HEADER },
    EmbeddedFile { file_name: "mpe_log.h", contents: HEADER },
    EmbeddedFile { file_name: "mpe_logf.h", contents: FORTRAN_HEADER },
    EmbeddedFile { file_name: "mpef.h", contents: FORTRAN_HEADER },
    EmbeddedFile { file_name: SOURCE, contents: include_bytes!("../../../mpe/mpe.c") },
];

/// What makefiles written for MPE pass to get its libraries, which ours replaces.
pub const FLAGS: [&str; 7] =
    ["-lmpe", "-llmpe", "-lmpe_f2cmpi", "-lmpe_null", "-mpilog", "-mpe=mpilog", "-mpe=log"];

/// Compiles the functions in the folder of the [`FILES`], unless that has been done for this kind of machine.
pub fn object(folder: &Path) -> anyhow::Result<PathBuf> {
    let (source, object) = (folder.join(SOURCE), folder.join(format!("mpe-{}.o", env::consts::ARCH)));
    if !object.exists() {
        let scratch = tempfile::tempdir_in(folder)?;
        let (draft, mut compiler) = (scratch.path().join("mpe.o"), Command::new(super::C.plain.require()?));
        compiler.args(["-O2", "-fPIC", "-c", "-I"]).args([folder, &source]).arg("-o").arg(&draft);
        let status = compiler.status().context("cannot run cc, which is needed to build MPE's functions")?;
        ensure!(status.success(), "cc could not compile {}", source.display());
        fs::rename(draft, &object)?;
    }
    Ok(object)
}
