//! What must not travel with a run: secrets among a program's arguments, and the names of home folders.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

const MASK: &str = "***";
/// How many characters of a command line a run keeps.
const COMMAND_LIMIT: usize = 1000;

/// A name that ends in one of these names a secret, as `--db-password` and `PGPASSWORD` do.
const SECRET_ENDINGS: &str = "password passwd passphrase passcode secret token credential credentials \
                              apikey accesskey secretkey privatekey authorization";
/// These do so only as a name's whole last word: `--api-key`, but not `--monkey` or `--bypass`.
const SECRET_WORDS: &str = "key pass pwd auth bearer cookie";
/// How the tokens of well-known services begin.
const TOKEN_PREFIXES: &str = "ghp_ gho_ ghs_ ghu_ github_pat_ glpat- hf_ sk- xoxb- xoxp- AKIA ASIA AIza eyJ";
const SHORTEST_TOKEN: usize = 20;

/// A command line as a run stores it: the words joined by spaces, with whatever looks like a secret masked.
///
/// ```
/// use rankscope_format::privacy::masked_command;
/// assert_eq!(masked_command(["./app", "--password", "a b", "-n=3"]), "./app --password *** -n=3");
/// ```
pub fn masked_command(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let (mut masked, mut is_secret) = (Vec::new(), false);
    for word in words {
        let word = word.as_ref();
        let is_value = is_secret && !word.starts_with("--");
        masked.push(if is_value { MASK.to_owned() } else { masked_word(word) });
        // The first word is the program, whatever its name.
        is_secret = masked.len() > 1 && announces_secret(word);
    }
    masked.join(" ").chars().take(COMMAND_LIMIT).collect()
}

/// Whether the next word is a secret, as after `--password` or LAMMPS's `-var password`.
fn announces_secret(word: &str) -> bool {
    word.chars().all(is_name_character) && is_secret_name(word)
}

/// One argument may hold a whole script or a JSON object, in which a secret's end cannot be told. So the mask
/// takes the rest of the argument.
fn masked_word(word: &str) -> String {
    let word = masked_user_information(word);
    let mut start = 0;
    for piece in word.split_inclusive(|character| !is_name_character(character)) {
        let name = piece.trim_end_matches(|character| !is_name_character(character));
        let rest = word[start + name.len()..].trim_start_matches(['"', '\'', '\\']);
        if looks_like_token(name) {
            return format!("{}{MASK}", &word[..start]);
        }
        if is_secret_name(name) && rest.starts_with(['=', ':', ' ']) {
            return format!("{}{MASK}", &word[..=word.len() - rest.len()]);
        }
        start += piece.len();
    }
    word
}

/// Masks the password of `scheme://user:password@host`, or the whole of a user without one, which is often a token.
fn masked_user_information(word: &str) -> String {
    let mut parts = word.split("://");
    let mut masked = vec![parts.next().unwrap_or_default().to_owned()];
    masked.extend(parts.map(|part| match part.rsplit_once('@') {
        Some((user, host)) => match user.split_once(':') {
            Some((name, _)) if !name.contains('/') => format!("{name}:{MASK}@{host}"),
            None if !user.contains('/') => format!("{MASK}@{host}"),
            _ => part.to_owned(),
        },
        None => part.to_owned(),
    }));
    masked.join("://")
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_')
}

fn is_secret_name(name: &str) -> bool {
    let lower = name.trim_end_matches(|last: char| last.is_ascii_digit()).to_ascii_lowercase();
    let last_word = lower.rsplit(['-', '_']).next().unwrap_or_default();
    SECRET_ENDINGS.split(' ').any(|ending| lower.ends_with(ending))
        || SECRET_WORDS.split(' ').any(|word| last_word == word)
}

fn looks_like_token(name: &str) -> bool {
    TOKEN_PREFIXES.split(' ').filter_map(|prefix| name.strip_prefix(prefix)).any(|rest| {
        // A file such as `hf_energy_of_water_dimer_2` has no long word in it.
        let is_random = |word: &str| word.len() >= 12;
        name.len() >= SHORTEST_TOKEN && rest.split(['-', '_']).any(is_random)
    })
}

/// This user's home folder, by its name and by its real path.
static OWN_HOMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let home = env::home_dir().filter(|home| home.is_absolute());
    let spellings = home.iter().flat_map(|home| [Some(home.clone()), fs::canonicalize(home).ok()]).flatten();
    let names = spellings.map(|path| path.to_string_lossy().trim_end_matches('/').to_owned());
    names.filter(|name| !name.is_empty()).collect()
});

/// `text` with `~` in place of the home folder in each absolute path: this user's, and any other that has a usual name.
///
/// ```
/// use rankscope_format::privacy::without_homes;
/// assert_eq!(without_homes("/home/someone/app --in=/usr/share/x"), "~/app --in=/usr/share/x");
/// ```
pub fn without_homes(text: &str) -> String {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some(slash) = rest.find('/') {
        kept += &rest[..slash];
        rest = &rest[slash..];
        // A path may be joined to a short option, as in `-I/home`.
        let before = kept.rsplit(ends_path).next().unwrap_or_default();
        let is_absolute = before.is_empty() || before.len() == 2 && before.starts_with('-');
        let path = rest.split(ends_path).next().unwrap_or_default();
        let slashes = path.len() - path.trim_start_matches('/').len();
        match home_length(&rest[slashes - 1..]).filter(|_| is_absolute) {
            Some(length) => {
                kept.push('~');
                rest = &rest[slashes - 1 + length..];
            }
            None => {
                kept += path;
                rest = &rest[path.len()..];
            }
        }
    }
    kept + rest
}

/// The file that a path from [`without_homes`] stands for, if the home folder was this user's.
pub fn in_own_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").zip(env::home_dir()).map_or(path.into(), |(rest, home)| Path::join(&home, rest))
}

fn ends_path(character: char) -> bool {
    character.is_whitespace() || "=:,;\"'`()<>@".contains(character)
}

/// How many bytes at the start of `text`, which is a slash, name a home folder.
fn home_length(text: &str) -> Option<usize> {
    let is_whole = |rest: &str| rest.chars().next().is_none_or(|next| next == '/' || ends_path(next));
    if let Some(home) = OWN_HOMES.iter().find(|home| text.strip_prefix(*home).is_some_and(is_whole)) {
        return Some(home.len());
    }
    let folders: Vec<_> = text.split(ends_path).next()?.split('/').collect();
    let holds_homes = |(depth, name): (usize, &&str)| {
        let name = name.trim_end_matches(|last: char| last.is_ascii_digit()).to_ascii_lowercase();
        match depth {
            1 if name == "u" => true,
            1 | 2 if name == "users" => true,
            1..=3 => name.ends_with("home") || name.ends_with("homes"),
            _ => false,
        }
    };
    // Sites put a letter, a number or a class of users between the two: `/global/homes/a/NAME`.
    let is_group = |name: &&&str| {
        name.len() == 1 || name.ends_with("users") || name.bytes().all(|byte| byte.is_ascii_digit())
    };
    let user = match folders.iter().enumerate().position(holds_homes) {
        _ if folders[1] == "root" => 1,
        Some(homes) => homes + 1 + folders[homes + 1..].iter().take_while(is_group).count(),
        None => return None,
    };
    // The last name may be a file's, as in `/opt/home/main.c`.
    let is_folder = user + 1 < folders.len() || user <= 2 || !folders.get(user)?.contains('.');
    Some(folders.get(..=user).filter(|_| is_folder)?.join("/").len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(line: &str) -> String {
        masked_command(line.split('|'))
    }

    #[test]
    fn secrets_are_masked() {
        for (line, expected) in [
            ("app|--password=s3 cret|-n|3", "app --password=*** -n 3"),
            (
                "app|--DB_Password|s3|--api-key|s3|-token|-s3",
                "app --DB_Password *** --api-key *** -token ***",
            ),
            (
                "env|PGPASSWORD=s3|AWS_SECRET_ACCESS_KEY=s3|app",
                "env PGPASSWORD=*** AWS_SECRET_ACCESS_KEY=*** app",
            ),
            ("lmp|-var|password|s3|-in|in.melt", "lmp -var password *** -in in.melt"),
            ("app|db.authToken:s3|--opt=user=u,pwd=s3", "app db.authToken:*** --opt=user=u,pwd=***"),
            ("app|postgres://u:s3@x@db/t|https://s3@git/r", "app postgres://u:***@db/t https://***@git/r"),
            ("app|https://h/p?a=1&token=s3", "app https://h/p?a=1&token=***"),
            ("sh|-c|app --secret s3", "sh -c app --secret ***"),
            (r#"app|{"user":"u","password": "s3"}"#, r#"app {"user":"u","password":***"#),
            ("app|-H|Authorization: Bearer s3", "app -H Authorization:***"),
            ("app|--login=hf_aBcDeFgHiJkLmNoPqRsTuV12", "app --login=***"),
        ] {
            assert_eq!(masked(line), expected);
            assert_eq!(masked_command(expected.split(' ')), expected);
        }
    }

    #[test]
    fn other_arguments_stay() {
        for line in [
            "token|input.dat|--max-tokens|512|--tokenizer=bpe|--password-file|p|--bypass|1|--passes=3",
            "app|--no-auth|--steps|4|key.dat|hf_energy_of_water_dimer_2|https://host:80/a|größe=3",
        ] {
            assert_eq!(masked(line), line.replace('|', " "));
        }
    }

    #[test]
    fn home_folders_become_a_tilde() {
        for home in [
            "/home/name",
            "/home1/01234/name",
            "/global/homes/n/name",
            "/p/home/jusers/name",
            "/gpfs/fs1/home/name",
            "/Users/first.last",
            "/u/name",
            "/root",
        ] {
            let text = format!("{home}/a.c -I{home}/b --x={home}:{home}/c (in {home})");
            assert_eq!(without_homes(&text), "~/a.c -I~/b --x=~:~/c (in ~)");
        }
        for text in
            ["/srv/a.c", "/home", "/", "a/home/b/c", "/opt/home/main.c", "/rooted/a", "~/home/a/b", "1/2"]
        {
            assert_eq!(without_homes(text), text);
        }
    }
}
