//! Which job this process belongs to, and which folder of the run is that job's.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, thread};

use rankscope_format::stored::Header;
use rankscope_format::{Communicator, layout, privacy};
use rankscope_rank_buffer::settings;

/// The launcher's name for the job, equal on all its ranks; empty if there is none.
pub fn id() -> String {
    let variable = |name| env::var(name).ok();
    let id = if variable("MPI_LOCALNRANKS").is_some() {
        // Under Hydra, the variables of Slurm and its PMIx describe the proxy, which may differ between hosts.
        variable("I_MPI_HYDRA_UUID").or_else(hydra_port)
    } else if let Some(namespace) = variable("PMIX_NAMESPACE") {
        // Open MPI 4 names a job by 16 bits of a hash, but gives it a random key too.
        Some(namespace + &variable("OMPI_MCA_orte_precondition_transports").map_or_else(String::new, hashed))
    } else {
        variable("SLURM_JOB_ID").zip(variable("SLURM_STEP_ID")).map(|(job, step)| format!("{job}.{step}"))
    };
    id.unwrap_or_default()
}

/// The key admits to the job's network, so it is not stored.
fn hashed(key: String) -> String {
    format!(" {:08x}", Communicator::key_of_name(key.as_bytes()) as u32)
}

/// MPICH's Hydra tells ranks no id, but each proxy is told the port that its `mpiexec` listens on.
fn hydra_port() -> Option<String> {
    let parent = |pid: &String| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        stat.rsplit_once(") ")?.1.split(' ').nth(1).map(str::to_owned)
    };
    std::iter::successors(Some("self".to_owned()), parent).take(32).find_map(|pid| {
        let words = words_of(&pid);
        let address = words.iter().skip_while(|word| *word != "--control-port").nth(1)?;
        words[0]
            .ends_with("hydra_pmi_proxy")
            .then(|| format!("hydra-{}", address.rsplit(':').next().unwrap_or(address)))
    })
}

fn words_of(pid: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
}

pub fn command_line() -> String {
    privacy::masked_command(words_of("self"))
}

/// Creates the rank's file with `create`, in the run's own folder if its job came first. Returns the job's folder too.
pub fn join<T>(
    run: &Path,
    header: &Header,
    create: impl Fn(&Path) -> io::Result<T>,
) -> io::Result<(PathBuf, T)> {
    if env::var_os(settings::REPLACES).is_some() {
        // The run that this one replaces may be private. A failure shows in the next step.
        let _ = DirBuilder::new().mode(0o700).create(run);
    }
    let stamp = format!("{} {}\n", header.world_size, header.job);
    let (key, mut folder, mut repetition) = (Communicator::key_of_name(stamp.as_bytes()), run.to_owned(), 0);
    loop {
        // A file that already has this rank under this stamp is that of an earlier job with the same id.
        match claim(&folder, &stamp)?.then(|| create(&folder)) {
            Some(Err(error)) if error.kind() == ErrorKind::AlreadyExists => {}
            Some(created) => return Ok((folder, created?)),
            None => {}
        }
        repetition += 1;
        folder = run.join(layout::job_folder(key, repetition));
        fs::create_dir_all(&folder)?;
    }
}

/// Whether the folder is this job's: because it came first, or another of its ranks did.
fn claim(folder: &Path, stamp: &str) -> io::Result<bool> {
    let path = folder.join(layout::JOB);
    match File::create_new(&path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        created => return created?.write_all(stamp.as_bytes()).map(|()| true),
    }
    for _ in 0..100 {
        match fs::read_to_string(&path)? {
            first if first.ends_with('\n') => return Ok(first == stamp),
            _ => thread::sleep(Duration::from_millis(5)),
        }
    }
    // Its writer is slow or has failed. Readers check each rank's stamp anyway.
    Ok(true)
}
