//! SimGrid's `smpirun`, as an oracle.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::cores::Cores;
use crate::process::output;

/// A platform with a host for each rank, in a folder of its own.
pub struct Smpirun {
    folder: TempDir,
    ranks: usize,
}

impl Smpirun {
    /// `platform` is a whole file, or what `<platform>` holds.
    pub fn new(platform: &str, hosts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let folder = TempDir::with_prefix("rankscope-test-").expect("a folder for smpirun");
        let hosts: Vec<_> = hosts.into_iter().map(|host| format!("{}\n", host.as_ref())).collect();
        let head = "<?xml version='1.0'?>\n<!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">";
        let text = match platform.starts_with("<?xml") {
            true => platform.into(),
            false => format!("{head}\n<platform version='4.1'>{platform}</platform>\n"),
        };
        let this = Self { folder, ranks: hosts.len() };
        fs::write(this.platform(), text).expect("the platform file");
        fs::write(this.hostfile(), hosts.concat()).expect("the hostfile");
        this
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn platform(&self) -> PathBuf {
        self.folder().join("platform.xml")
    }

    pub fn hostfile(&self) -> PathBuf {
        self.folder().join("hosts")
    }

    /// Runs a program built by `smpicc`, and returns the list of its trace.
    #[track_caller]
    pub fn trace(&self, name: &str, program: &Path, arguments: &[&str]) -> PathBuf {
        let (list, _core) = (self.folder().join(name), Cores::one());
        let mut command = self.command(&["smpi/simulate-computation:no"]);
        output(command.arg("-trace-ti").arg("-trace-file").arg(&list).arg(program).args(arguments))
            .expect_success();
        list
    }

    /// The simulated seconds of a trace, under these `--cfg` settings.
    #[track_caller]
    pub fn replay(&self, list: &Path, settings: &[&str]) -> f64 {
        let _core = Cores::one();
        let printed = output(self.command(settings).arg("-replay").arg(list)).expect_success();
        let times = printed.stderr.lines().filter_map(|line| line.split_once("Simulation time "));
        let longest = times.map(|(_, time)| time.trim().parse().expect("a time")).reduce(f64::max);
        assert!(!printed.stderr.contains("Deadlock"), "{printed}");
        longest.unwrap_or_else(|| panic!("smpirun gave no time: {printed}"))
    }

    fn command(&self, settings: &[&str]) -> Command {
        let mut command = Command::new("smpirun");
        command
            .current_dir(self.folder())
            .env("TMPDIR", self.folder())
            .args(["-np", &self.ranks.to_string()]);
        command.arg("-platform").arg(self.platform()).arg("-hostfile").arg(self.hostfile());
        command.args(settings.iter().map(|setting| format!("--cfg={setting}")));
        command
    }
}
