//! Reaching Open MPI's ranks, which on other hosts do not inherit mpirun's environment.
//!
//! Open MPI can start each rank through an agent, which is set by a parameter and so also from behind a
//! script. Ours is `rankscope __agent`. The other way, `mca_base_env_list`, aborts jobs that also use `-x`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::{Injection, is_mpirun, program};

pub const AGENT_COMMAND: &str = "__agent";

/// Open MPI splits the agent at spaces and hands it to a remote shell, so only these stay as they are.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-');

struct Parameter {
    name: &'static str,
    variable: &'static str,
    /// Under the home folder.
    user_file: &'static str,
    /// Under the installation's `etc`.
    site_file: &'static str,
}

/// The agent's parameter in version 4 and in version 5.
const PARAMETERS: [Parameter; 2] = [
    Parameter {
        name: "orte_fork_agent",
        variable: "OMPI_MCA_orte_fork_agent",
        user_file: ".openmpi/mca-params.conf",
        site_file: "openmpi-mca-params.conf",
    },
    Parameter {
        name: "odls_base_exec_agent",
        variable: "PRTE_MCA_odls_base_exec_agent",
        user_file: ".prte/mca-params.conf",
        site_file: "prte-mca-params.conf",
    },
];

/// Puts our agent before any that `words` name, and returns the variables that put it before any other.
pub fn install_agent(
    program: &Path,
    injection: &Injection,
    words: &mut [OsString],
) -> Vec<(&'static str, OsString)> {
    let ours = agent(program, injection);
    let before = |theirs: &OsStr| [&ours, theirs].join(OsStr::new(" "));
    for index in 1..words.len() {
        let option = &words[index - 1];
        if option == "--exec-agent" || PARAMETERS.iter().any(|parameter| option == parameter.name) {
            words[index] = before(&words[index]);
        }
    }
    let value =
        |parameter: &Parameter| parameter.configured(words).map_or(ours.clone(), |theirs| before(&theirs));
    PARAMETERS.iter().map(|parameter| (parameter.variable, value(parameter))).collect()
}

fn agent(program: &Path, injection: &Injection) -> OsString {
    [program.as_os_str(), AGENT_COMMAND.as_ref(), encode(injection).as_ref()].join(OsStr::new(" "))
}

/// One word: the library, then `,NAME=VALUE` for each variable.
fn encode(injection: &Injection) -> String {
    let escape = |text: &OsStr| percent_encode(text.as_bytes(), ESCAPED).to_string();
    let variables = injection.variables.iter().map(|(name, value)| format!("{name}={}", escape(value)));
    [escape(&injection.library)].into_iter().chain(variables).collect::<Vec<_>>().join(",")
}

pub fn decode(word: &str) -> Injection {
    let unescape = |text| OsString::from_vec(percent_decode_str(text).collect());
    let (library, variables) = word.split_once(',').unwrap_or((word, ""));
    let variables = variables.split(',').filter_map(|item| item.split_once('='));
    Injection {
        library: unescape(library),
        variables: variables.map(|(name, value)| (name.into(), unescape(value))).collect(),
    }
}

/// The agent gets the program's name as the user typed it. This finds it where mpirun had: in its
/// `--path`, then `PATH`, then the working folder.
pub fn find_program(name: &OsStr) -> Result<PathBuf, program::NotRunnable> {
    let lists = ["OMPI_exec_path", "PATH"].into_iter().filter_map(env::var_os);
    let dirs = lists.flat_map(|list| env::split_paths(&list).collect::<Vec<_>>());
    program::find_in(name, dirs.chain([".".into()]))
}

impl Parameter {
    /// The value that mpirun would take from the environment or its usual files.
    fn configured(&self, words: &[OsString]) -> Option<OsString> {
        let user_file = env::home_dir().map(|home| home.join(self.user_file));
        let mut files = user_file.into_iter().chain(site_dir(words).map(|dir| dir.join(self.site_file)));
        env::var_os(self.variable)
            .or_else(|| files.find_map(|file| self.value_in(&String::from_utf8_lossy(&fs::read(file).ok()?))))
            .filter(|value| !value.is_empty())
    }

    fn value_in(&self, file: &str) -> Option<OsString> {
        let mut settings = file.lines().filter_map(|line| line.split_once('='));
        let (_, value) = settings.rfind(|(name, _)| name.trim() == self.name)?;
        Some(value.trim().trim_matches('"').into())
    }
}

/// The `etc` of the mpirun among `words`, or else of the one that a script would find.
fn site_dir(words: &[OsString]) -> Option<PathBuf> {
    let mpirun =
        words.iter().map(OsString::as_os_str).find(|word| is_mpirun(word)).unwrap_or("mpirun".as_ref());
    let mpirun = program::find(mpirun).ok()?.canonicalize().ok()?;
    let prefix = mpirun.parent()?.parent()?;
    Some(if prefix == Path::new("/usr") { "/etc/openmpi".into() } else { prefix.join("etc") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_path_survives_as_one_inert_word() {
        let run = OsStr::from_bytes(b"/a b/$(x),y=\"z\";%41\n\xff").to_owned();
        let injection = Injection {
            library: "/lib.so".into(),
            variables: vec![("RUN".into(), run), ("OFF".into(), "".into())],
        };
        let word = encode(&injection);
        assert!(
            word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-%,=".contains(&byte)),
            "{word}"
        );
        assert_eq!(decode(&word), injection);
    }

    #[test]
    fn the_last_setting_in_a_file_counts() {
        let file =
            "orte_fork_agent = a\r\nbtl=self\r\n orte_fork_agent= \"nice -n 1\"\r\n# orte_fork_agent = c\r\n";
        assert_eq!(PARAMETERS[0].value_in(file), Some("nice -n 1".into()));
        assert_eq!(PARAMETERS[1].value_in(file), None);
    }
}
