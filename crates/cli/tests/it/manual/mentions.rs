//! The commands in the pages' tables and sentences.

use std::collections::BTreeSet;

use rankscope_testkit::{output, rankscope};

use super::Page;

/// What the pages write in place of a value, and one that may stand there.
const PLACEHOLDERS: [(&str, &str); 4] = [("N", "1"), ("RANKS", "4"), ("FORMAT", "csv"), ("SHELL", "bash")];

/// A mention may be a part of a command, so it is given to the parser with `--help`, which checks what comes before.
#[test]
fn every_command_that_is_mentioned_is_accepted() {
    let help = output(rankscope().arg("--help")).expect_success().stdout;
    let commands: Vec<_> =
        help.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    let mut mentions = BTreeSet::new();
    for page in Page::all() {
        for span in page.prose.split('`').skip(1).step_by(2) {
            let words: Vec<_> = span.split_whitespace().map(|word| word.trim_matches(['[', ']'])).collect();
            let start = match words.iter().position(|&word| word == "rankscope") {
                Some(at) => at + 1,
                None if words.len() > 1 && commands.contains(&words[0]) => 0,
                None => continue,
            };
            let own = words[start..].iter().take_while(|&&word| word != "--").filter(|&&word| word != "...");
            let value = |word| PLACEHOLDERS.iter().find(|pair| pair.0 == word).map_or(word, |pair| pair.1);
            let mut own: Vec<_> = own.map(|&word| value(word).to_owned()).collect();
            // The rest is the compiler's.
            if own.first().is_some_and(|command| ["cc", "c++", "fc"].contains(&command.as_str())) {
                own.truncate(1);
            }
            mentions.insert(own);
        }
    }
    assert!(mentions.len() > 30, "{mentions:?}");
    for words in mentions {
        let parsed = output(rankscope().args(&words).arg("--help"));
        let names_an_option = parsed.stderr.contains("a value is required for");
        assert!(parsed.status.success() || names_an_option, "rankscope {}: {parsed}", words.join(" "));
    }
}
