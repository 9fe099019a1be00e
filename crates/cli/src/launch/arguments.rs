//! Options of `env` and Hydra that would drop our environment on the way to the ranks, and their repair.
//!
//! The user's intent stands: their library is still preloaded, and their other variables still stay behind.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::injection::PRELOAD;
use super::{PreloadEnvironment, base_name, is_mpirun};

/// `words`, changed where an option of `env` or Hydra would shut `injection` out.
pub fn let_through(words: &[OsString], injection: &PreloadEnvironment) -> Vec<OsString> {
    let mut repaired = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let earlier = &words[..index];
        let after_mpirun = earlier.iter().any(|word| is_mpirun(word));
        let text = word.to_str().unwrap_or_default();

        if let Some(list) = text.strip_prefix("LD_PRELOAD=")
            && !list.is_empty()
            && (follows_env(earlier) || earlier.last().is_some_and(|option| sets_hydra_variable(option)))
        {
            repaired.push(assignment(PRELOAD, &injection.in_front_of(list.as_ref())));
        } else if matches!(earlier, [.., option, name] if sets_hydra_variable(option) && name == PRELOAD) {
            repaired.push(injection.in_front_of(word));
        } else if after_mpirun && matches!(text, "-genvnone" | "-envnone" | "-genvlist" | "-envlist") {
            let option = if text.starts_with("-g") { "-genv" } else { "-env" };
            for (name, value) in injection.assignments().chain([(PRELOAD, &*injection.library)]) {
                let lists_it = |word: &OsString| word.to_string_lossy().split(',').any(|item| item == name);
                if !words.iter().any(lists_it) {
                    repaired.extend([option.into(), name.into(), value.into()]);
                }
            }
            repaired.push(word.clone());
        } else {
            repaired.push(word.clone());
        }
    }
    repaired
}

/// Whether the next word is one of the assignments of an `env` command.
fn follows_env(earlier: &[OsString]) -> bool {
    earlier.iter().rfind(|word| !word.as_bytes().contains(&b'=')).is_some_and(|word| base_name(word) == "env")
}

fn sets_hydra_variable(option: &OsStr) -> bool {
    matches!(option.to_str(), Some("-genv" | "-env" | "--genv" | "--env"))
}

fn assignment(name: &str, value: &OsStr) -> OsString {
    [name.as_ref(), value].join(OsStr::new("="))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repaired(line: &str) -> String {
        let injection =
            PreloadEnvironment { library: "/ours.so".into(), variables: vec![("RUN".into(), "/r".into())] };
        let words: Vec<OsString> = line.split(' ').map(Into::into).collect();
        let_through(&words, &injection).join(OsStr::new(" ")).into_string().unwrap()
    }

    #[test]
    fn our_library_goes_in_front_of_the_users() {
        for line in [
            "env A=1 LD_PRELOAD=@x.so mpirun app",
            "mpiexec.hydra -genv LD_PRELOAD @x.so app",
            "mpiexec -env LD_PRELOAD=@x.so app",
        ] {
            assert_eq!(repaired(&line.replace('@', "")), line.replace('@', "/ours.so:"));
        }
    }

    #[test]
    fn other_words_are_left_alone() {
        for line in
            ["mpirun app LD_PRELOAD=x.so --export=NONE", "app -genvnone", "mpirun env LD_PRELOAD= app"]
        {
            assert_eq!(repaired(line), line);
        }
    }
}
