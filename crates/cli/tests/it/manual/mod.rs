//! The examples in `README.md` and `docs`, taken from the pages themselves.

mod blocks;
mod mentions;

use std::fs;

use rankscope_testkit::root;

struct Page {
    name: String,
    /// The text outside the blocks.
    prose: String,
    blocks: Vec<Block>,
}

/// What stands between two fences.
struct Block {
    language: String,
    text: String,
}

impl Page {
    fn all() -> Vec<Page> {
        let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
        let docs = docs.map(|name| format!("docs/{}", name.display())).filter(|name| name.ends_with(".md"));
        docs.chain(["README.md".into()]).map(|name| Page::read(&name)).collect()
    }

    fn read(name: &str) -> Page {
        let text = fs::read_to_string(root().join(name)).unwrap();
        let parts: Vec<_> = text.split("```").collect();
        assert!(parts.len() % 2 == 1, "{name} has a fence that does not close");
        let blocks = parts.iter().skip(1).step_by(2).map(|block| {
            let (language, text) = block.split_once('\n').unwrap();
            Block { language: language.into(), text: text.into() }
        });
        Page { name: name.into(), blocks: blocks.collect(), prose: parts.into_iter().step_by(2).collect() }
    }

    /// The first block in this language.
    fn block(&self, language: &str) -> &str {
        let block = self.blocks.iter().find(|block| block.language == language);
        &block.unwrap_or_else(|| panic!("{} has no block of {language}", self.name)).text
    }
}
