//! srun's `--export`, adapted so that the ranks get our variables and exactly the libraries that the user preloads.

use std::env;
use std::ffi::OsString;
use std::process::Command;

use rankscope_rank_buffer::settings::SRUN_EXPORT_VARIABLES;

use super::PreloadEnvironment;
use super::injection::PRELOAD;

/// srun's options whose value, if they have one, is never the next word. Others' may be.
const SHORT_FLAGS: &str = "EHIKOQVXZhklsuv";
const LONG_FLAGS: &str = "bcast compress contiguous disable-status exact exclusive external-launcher help hold \
    immediate kill-on-bad-exit label multi-prog nice no-allocate no-kill oom-kill-step overcommit overlap \
    oversubscribe preserve-env propagate pty quiet quit-on-interrupt reboot send-libs spread-job stepmgr \
    test-only unbuffered usage use-min-nodes verbose version wait-for-children x11";

/// What srun's own environment needs, after [`PreloadEnvironment::apply`].
pub struct SrunEnvironment {
    lists: Vec<(&'static str, String)>,
    /// The list names the libraries to preload. Beside `ALL`, an `LD_PRELOAD` in srun's environment would displace them.
    unsets_preload: bool,
}

impl SrunEnvironment {
    pub fn apply(self, command: &mut Command) {
        command.envs(self.lists);
        if self.unsets_preload {
            command.env_remove(PRELOAD);
        }
    }
}

/// Adapts each `--export` among the `words` that follow srun, if the command names srun, and the variables that stand
/// for that option. `sbatch --export=NONE` leaves such a variable, for one.
pub fn adapt_export(words: Option<&mut [OsString]>, injection: &PreloadEnvironment) -> SrunEnvironment {
    let variables = SRUN_EXPORT_VARIABLES.into_iter().filter_map(|name| Some((name, env::var(name).ok()?)));
    let lists: Vec<_> = variables.map(|(name, list)| (name, adapted_list(&list, injection))).collect();
    // The last option wins, or else the last variable.
    let in_force =
        words.and_then(|words| adapt_options(words, injection).or_else(|| Some(lists.last()?.1.clone())));
    let names_libraries = |list: String| list.split(',').any(|item| item.starts_with("LD_PRELOAD="));
    SrunEnvironment {
        lists,
        unsets_preload: in_force.is_some_and(names_libraries) && injection.is_sole_preload(),
    }
}

/// Returns the last list. The program's own arguments stay as they are.
fn adapt_options(words: &mut [OsString], injection: &PreloadEnvironment) -> Option<String> {
    let mut last = None;
    // A colon begins the next part of a heterogeneous job.
    for part in words.split_mut(|word| word == ":") {
        let mut words = part.iter_mut();
        while let Some(word) = words.next() {
            let text = word.to_string_lossy().into_owned();
            if !text.starts_with('-') || text == "--" {
                break;
            }
            let (option, joined) =
                text.split_once('=').map_or((&*text, None), |(name, value)| (name, Some(value)));
            let value = if joined.is_none() && takes_next_word(option) { words.next() } else { Some(word) };
            // srun takes any abbreviation that is not ambiguous.
            if option.starts_with("--exp") && "--export".starts_with(option) {
                let Some(value) = value.filter(|value| value.to_str().is_some()) else { continue };
                let list = adapted_list(joined.unwrap_or(&value.to_string_lossy()), injection);
                *value = if joined.is_some() { format!("{option}={list}") } else { list.clone() }.into();
                last = Some(list);
            }
        }
    }
    last
}

fn takes_next_word(option: &str) -> bool {
    match option.strip_prefix("--") {
        Some(name) => !LONG_FLAGS.split_whitespace().any(|flag| flag.starts_with(name)),
        // Short options may be joined, to each other and to a value: `-ln4`.
        None => option[1..].trim_start_matches(|letter| SHORT_FLAGS.contains(letter)).len() == 1,
    }
}

fn adapted_list(list: &str, injection: &PreloadEnvironment) -> String {
    let is_nothing = |item: &str| ["NONE", "NIL", ""].iter().any(|word| item.eq_ignore_ascii_case(word));
    let mut items: Vec<String> = list
        .split(',')
        .filter(|item| !is_nothing(item))
        .map(|item| match item.strip_prefix("LD_PRELOAD=") {
            Some(others) => format!("{PRELOAD}={}", injection.in_front_of(others.as_ref()).display()),
            None => item.into(),
        })
        .collect();
    if !items.iter().any(|item| item.eq_ignore_ascii_case("ALL")) {
        // By name, as a value may hold a comma. `LD_PRELOAD` by name would bring the caller's libraries along.
        let by_name = injection.assignments().map(|(name, _)| name.to_owned());
        for ours in by_name.chain([format!("{PRELOAD}={}", injection.library.display())]) {
            if !items.iter().any(|item| item.split('=').next() == ours.split('=').next()) {
                items.push(ours);
            }
        }
    }
    items.join(",")
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;

    use super::*;

    fn adapted(line: &str) -> String {
        let injection =
            PreloadEnvironment { library: "/ours.so".into(), variables: vec![("RUN".into(), "/r".into())] };
        let mut words: Vec<OsString> = line.split(' ').map(Into::into).collect();
        adapt_options(&mut words, &injection);
        words.join(OsStr::new(" ")).into_string().unwrap()
    }

    #[test]
    fn every_spelling_exports_our_variables_beside_the_users() {
        for (line, expected) in [
            ("--export=NONE app", "--export=RUN,LD_PRELOAD=/ours.so app"),
            ("-n 2 -l --pty --export none app", "-n 2 -l --pty --export RUN,LD_PRELOAD=/ours.so app"),
            ("-ln2 --mpi pmi2 --expo=A,B=1 app", "-ln2 --mpi pmi2 --expo=A,B=1,RUN,LD_PRELOAD=/ours.so app"),
            ("a : --export LD_PRELOAD b", "a : --export LD_PRELOAD,RUN b"),
            ("--export=ALL,LD_PRELOAD=x.so app", "--export=ALL,LD_PRELOAD=/ours.so:x.so app"),
        ] {
            assert_eq!([adapted(line), adapted(expected)], [expected; 2]);
        }
    }

    #[test]
    fn the_programs_arguments_stay() {
        for line in
            ["app --export=NONE", "-n 2 --label app --export a.csv", "-u -- --export=x", "-J --export=x app"]
        {
            assert_eq!(adapted(line), line);
        }
    }
}
