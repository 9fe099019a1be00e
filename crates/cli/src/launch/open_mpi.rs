//! Reaching Open MPI's ranks, which on other hosts do not inherit mpirun's environment.
//!
//! Open MPI can start each rank through an agent, which is set by a parameter and so also from behind a
//! script. The other way, `mca_base_env_list`, aborts jobs that also use `-x`. A host that lacks the agent aborts the
//! job too, so ours is no file of our own, but bash with a script in its arguments.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{PreloadEnvironment, is_mpirun, program};

const BASH: &str = "/bin/bash";

/// Makes the agent the rank. The agent gets the program's name as the user typed it, and finds it where mpirun had:
/// in its `--path`, then `PATH`, then the working folder.
const BECOME_RANK: &str = r#"IFS=:; [[ $1 == */* ]] || for rankscope_in in $OMPI_exec_path $PATH .; do
    [[ -f $rankscope_in/$1 && -x $rankscope_in/$1 ]] && exec -a "$1" "$rankscope_in/$1" "${@:2}"
done; exec -a "$1" -- "$@""#;

struct AgentParameter {
    name: &'static str,
    variable: &'static str,
    /// Under the home folder.
    user_file: &'static str,
    /// Under the installation's `etc`.
    site_file: &'static str,
}

/// The agent's parameter in version 4 and in version 5.
const PARAMETERS: [AgentParameter; 2] = [
    AgentParameter {
        name: "orte_fork_agent",
        variable: "OMPI_MCA_orte_fork_agent",
        user_file: ".openmpi/mca-params.conf",
        site_file: "openmpi-mca-params.conf",
    },
    AgentParameter {
        name: "odls_base_exec_agent",
        variable: "PRTE_MCA_odls_base_exec_agent",
        user_file: ".prte/mca-params.conf",
        site_file: "prte-mca-params.conf",
    },
];

/// Puts our agent before any that `words` name, and returns the variables that put it before any other.
pub fn install_agent(
    injection: &PreloadEnvironment,
    words: &mut [OsString],
) -> Vec<(&'static str, OsString)> {
    if !Path::new(BASH).exists() {
        return Vec::new();
    }
    let ours = OsString::from(agent(&script(injection)));
    let before = |theirs: &OsStr| [&ours, theirs].join(OsStr::new(" "));
    for index in 1..words.len() {
        let option = &words[index - 1];
        if option == "--exec-agent" || PARAMETERS.iter().any(|parameter| option == parameter.name) {
            words[index] = before(&words[index]);
        }
    }
    let value = |parameter: &AgentParameter| {
        parameter.configured(words).map_or(ours.clone(), |theirs| before(&theirs))
    };
    PARAMETERS.iter().map(|parameter| (parameter.variable, value(parameter))).collect()
}

/// The agent's script, which lets a host that cannot read the library run its ranks unrecorded.
fn script(injection: &PreloadEnvironment) -> Vec<u8> {
    let quoted = |text: &OsStr| format!("$'{}'", in_octal(text.as_bytes()));
    let library = quoted(&injection.library);
    let variables = injection.variables.iter().map(|(name, value)| match value.is_empty() {
        true => format!("unset {name};"),
        false => format!("export {name}={};", quoted(value)),
    });
    let variables: String = variables.collect();
    let advice = format!("set {} to a folder that it can read", crate::cache::OVERRIDE);
    format!(
        r#"if [[ -r {library} ]]; then {variables}
[[ $LD_PRELOAD: == {library}:* ]] || export LD_PRELOAD={library}${{LD_PRELOAD:+:$LD_PRELOAD}}
elif [[ $OMPI_COMM_WORLD_LOCAL_RANK == 0 ]]; then
echo "rankscope: $HOSTNAME cannot read "{library}", so its ranks run unrecorded; {advice}" >&2
fi; {BECOME_RANK}"#
    )
    .into_bytes()
}

/// A command that has bash run `script` on the words that follow.
///
/// Open MPI splits the agent at spaces, and hands it in double quotes to a remote shell, once for each level of its
/// tree of daemons. So tabs part the words, and no `$` or `"` may appear: `printf` decodes the script into an alias,
/// which bash can run without either. `-p` and `--norc` keep the user's start-up files out.
fn agent(script: &[u8]) -> String {
    let decode =
        format!("printf -v 'BASH_ALIASES[agent]' '{}';shopt -s expand_aliases;eval agent", in_octal(script));
    format!("{BASH} --norc -pc {} rankscope", decode.replace(' ', "\t"))
}

/// Escapes every byte that a shell or `printf` might act on.
fn in_octal(bytes: &[u8]) -> String {
    let is_inert = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-=".contains(&byte);
    bytes
        .iter()
        .map(|&byte| if is_inert(byte) { char::from(byte).into() } else { format!("\\{byte:03o}") })
        .collect()
}

impl AgentParameter {
    /// The value that mpirun would take from the environment or its files.
    fn configured(&self, words: &[OsString]) -> Option<OsString> {
        let user_file = env::home_dir().map(|home| home.join(self.user_file));
        let mut files = named_files(words)
            .into_iter()
            .chain(user_file)
            .chain(site_dir(words).map(|dir| dir.join(self.site_file)));
        env::var_os(self.variable)
            .or_else(|| files.find_map(|file| self.value_in(&String::from_utf8_lossy(&fs::read(file).ok()?))))
            .filter(|value| !value.is_empty())
    }

    fn value_in<'a>(&self, file: &'a str) -> Option<OsString> {
        let value_on = |line: &'a str| {
            // A tune file has options, as on the command line.
            let setting = match line.trim_start().strip_prefix('-') {
                Some(option) => {
                    option.split_once(char::is_whitespace)?.1.trim_start().split_once(char::is_whitespace)
                }
                None => line.split_once('='),
            };
            setting.filter(|(name, _)| name.trim() == self.name).map(|(_, value)| value)
        };
        let value = file.lines().rev().find_map(value_on)?;
        Some(value.trim().trim_matches('"').into())
    }
}

/// The parameter files that the user names, which come before the usual ones.
fn named_files(words: &[OsString]) -> Vec<PathBuf> {
    let names_files = |word: &OsString| {
        ["--tune", "-tune", "--am", "-am", "mca_base_param_files", "mca_param_files"]
            .iter()
            .any(|it| word == it)
    };
    let given = words.windows(2).filter(|pair| names_files(&pair[0])).map(|pair| pair[1].clone());
    let variables =
        ["OMPI_MCA_mca_base_param_files", "OMPI_MCA_mca_param_files", "PRTE_MCA_mca_base_param_files"];
    let lists: Vec<_> = given.chain(variables.into_iter().filter_map(env::var_os)).collect();
    let files = lists.iter().flat_map(|list| list.as_bytes().split(|byte| b",:".contains(byte)));
    files.map(|file| OsStr::from_bytes(file).into()).collect()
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
    use std::process::Command;

    use super::*;

    #[test]
    fn any_path_and_argument_survive_the_agent_and_remote_shells() {
        let run = OsStr::from_bytes(b"/a b/$(x),y=\"z\";'%41\\n\n\xff!").to_owned();
        let variables = vec![("RUN".into(), run.clone()), ("OFF".into(), "".into())];
        let agent = agent(&script(&PreloadEnvironment { library: "/dev/null".into(), variables }));
        let remote = Command::new("sh").arg("-c").arg(format!("printf %s \"{agent}\"")).output().unwrap();
        assert!(remote.stdout == agent.as_bytes() && !agent.contains(['$', '!', '`']), "{agent}");

        let rank = r#"printf '[%s]' "$RUN" "${OFF-unset}" "$LD_PRELOAD" "$@""#;
        let mut words = agent.split(' ').chain(["sh", "-c", rank, "sh", "", "* b"]);
        let mut command = Command::new(words.next().unwrap());
        let printed = command.args(words).envs([("OFF", "1"), ("LD_PRELOAD", "libm.so.6")]).output().unwrap();
        assert_eq!(printed.stdout, [b"[", run.as_bytes(), b"][unset][/dev/null:libm.so.6][][* b]"].concat());
    }

    #[test]
    fn the_last_setting_in_a_file_counts() {
        let file =
            "orte_fork_agent = a\r\nbtl=self\r\n orte_fork_agent= \"nice -n 1\"\r\n# orte_fork_agent = c\r\n";
        assert_eq!(PARAMETERS[0].value_in(file), Some("nice -n 1".into()));
        assert_eq!(PARAMETERS[1].value_in(file), None);
    }

    #[test]
    fn an_agent_in_a_tune_file_is_found() {
        let tune = tempfile::NamedTempFile::new().unwrap();
        fs::write(&tune, "-x A=1\n--mca  orte_fork_agent \"env B=2\"\n").unwrap();
        let words = ["mpirun".into(), "--tune".into(), tune.path().into()];
        assert_eq!(PARAMETERS[0].configured(&words), Some("env B=2".into()));
    }
}
