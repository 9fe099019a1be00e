//! Why a run holds no rank.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use rankscope_format::layout::{self, is_note};
use rankscope_report::text::harmless;

use crate::launch::program;
use crate::run_folder::names;

pub const NO_CALL_SEEN: &str = "\
no MPI call was seen. The usual reasons:
  - the program does not use MPI, or ended before MPI_Init;
  - its MPI is linked statically: `ldd PROGRAM` should list a libmpi;
  - it calls only PMPI_ names;
  - a script or container dropped LD_PRELOAD: try `mpirun -n 4 rankscope run -o RUN -- PROGRAM`;
  - the ranks' hosts do not share the run's folder.";

/// Whether the ranks have left notes, and have printed them all.
pub fn has_only_warnings(run: &Path) -> bool {
    let notes: Vec<_> = names(run).into_iter().filter(|name| is_note(name)).collect();
    !notes.is_empty() && notes.iter().all(|name| layout::is_warning(name))
}

/// Why no rank wrote to `run`, if its notes or the job's command line `words` tell.
pub fn why_empty(run: &Path, words: &[OsString]) -> Option<String> {
    let notes = names(run).into_iter().filter(|name| is_note(name));
    let notes: BTreeSet<String> = notes.filter_map(|name| fs::read_to_string(run.join(name)).ok()).collect();
    let lines: Vec<String> = notes.iter().flat_map(|note| note.lines()).map(harmless).collect();
    if !lines.is_empty() {
        Some(lines.join("\n  "))
    } else if run.join(layout::JOB).exists() {
        Some("MPI started, but no rank could write its file; is the disk full?".into())
    } else {
        program::first_static(words)
            .map(|found| format!("no MPI call was seen: {}", program::static_advice(&found)))
    }
}
