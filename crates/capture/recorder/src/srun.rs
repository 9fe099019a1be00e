//! An srun that a script starts, whose `--export` would drop this library or the user's own.
//!
//! `rankscope run` cannot see such a command line, but this library is loaded into srun too. It hands the process to
//! `rankscope`, which adapts the options and becomes srun again.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::{env, fs};

use rankscope_rank_buffer::settings;

unsafe extern "C" {
    static program_invocation_short_name: *const c_char;
}

/// Returns only if this process is no srun in need of it, or if `rankscope` cannot be started.
pub fn adapt_options() -> Option<()> {
    // SAFETY: the C library points this at a C string before any constructor runs.
    (unsafe { CStr::from_ptr(program_invocation_short_name) } == c"srun").then_some(())?;
    let pid = process::id().to_string();
    (env::var(settings::SRUN_ADAPTED).ok().as_ref() != Some(&pid)).then_some(())?;
    let (rankscope, srun) = (env::var_os(settings::FLUSH_DAEMON)?, env::current_exe().ok()?);
    let line = fs::read("/proc/self/cmdline").ok()?;
    let words = line.strip_suffix(b"\0")?.split(|&byte| byte == 0).map(OsStr::from_bytes);
    let has_export = words.clone().any(|word| word.as_bytes().starts_with(b"--exp"))
        || settings::SRUN_EXPORT_VARIABLES.iter().any(|name| env::var_os(name).is_some());
    has_export.then(|| {
        let mut command = Command::new(rankscope);
        command.arg(settings::SRUN_COMMAND).arg(srun).arg("--").args(words).env(settings::SRUN_ADAPTED, pid);
        drop(command.exec());
    })
}
