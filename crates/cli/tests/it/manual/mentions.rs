//! The commands in the pages' tables and sentences, and their links.

use std::collections::BTreeSet;
use std::path::Path;

use rankscope_testkit::{output, rankscope, root};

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

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let anchor = |heading: &str| -> String {
        let kept = heading.chars().filter(|&letter| letter.is_alphanumeric() || " -_".contains(letter));
        kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    for page in Page::all().into_iter().chain([Page::read("ARCHITECTURE.md")]) {
        for link in page.prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let own = Path::new(&page.name);
            let target = if file.is_empty() { own.into() } else { own.with_file_name(file) };
            assert!(root().join(&target).is_file(), "{} links to {link}", page.name);
            if !heading.is_empty() {
                let prose = Page::read(target.to_str().unwrap()).prose;
                let mut headings = prose.lines().filter(|line| line.starts_with('#'));
                assert!(headings.any(|line| anchor(line) == heading), "{} links to {link}", page.name);
            }
        }
    }
}
