//! Lists the page's scripts and style sheets for `document.rs` to embed.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=page");
    let root = fs::canonicalize("page")?;
    let mut files = Vec::new();
    collect(&root, &mut files)?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "js" || extension == "css"));
    files.sort();
    let rows = files.iter().map(|file| {
        let name = file.strip_prefix(&root).expect("it was found there");
        format!("({name:?}, include_str!({file:?})),")
    });
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("sources.rs"), format!("&[{}]", rows.collect::<String>()))
}

fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() { collect(&path, files)? } else { files.push(path) }
    }
    Ok(())
}
