//! Builds the libraries that are loaded into users' processes, so that the program can embed them.
//!
//! Stable cargo has no way to depend on a cdylib, hence the nested cargo. It runs in a generated workspace
//! that finds our crates by the folders they publish through `links`, so a checkout and a package build alike.

mod old_glibc;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The packages to build as cdylibs. Each leaves `OUT_DIR/libNAME.so`, which `src/embedded.rs` includes.
const LIBRARIES: &[&str] = &[RECORDER, "rankscope-mpi-shim"];
const RECORDER: &str = "rankscope-recorder";
const DEMO: &str = "solver";

/// Our packages that those depend on. Like them, each is a dependency of this one, has its own name
/// as its `links` key, and prints `cargo::metadata=dir=FOLDER` from its build script.
const SUPPORT: &[&str] = &[
    "rankscope-event-writer",
    "rankscope-format",
    "rankscope-sim-mpi",
    "rankscope-sim-client",
    "rankscope-mpi-spec",
    "rankscope-mpi-types",
    "rankscope-sim-protocol",
    "rankscope-rank-buffer",
    "rankscope-simgrid-trace",
    "rankscope-stacks",
];

/// Unwinding lets C++ exceptions pass through, and lets a library contain its own panics.
const PROFILE: &str = r#"
[profile.release]
opt-level = 3
lto = true
codegen-units = 1
panic = "unwind"
strip = true

[profile.dev]
opt-level = 1
debug = false
panic = "unwind"
strip = "debuginfo"
# A rank uses next to nothing of these.
package.encoding_rs.opt-level = 0
package.rankscope-format.opt-level = 0
package.rustix.opt-level = 0
package.rankscope-simgrid-trace.opt-level = 0
"#;

fn main() {
    let out_dir = variable("OUT_DIR");
    println!("cargo::rerun-if-changed=build");
    println!("cargo::rustc-env=MPI_SHIM_FILES={}", variable("DEP_RANKSCOPE_MPI_SHIM_FILES").display());
    if cfg!(clippy) {
        for library in LIBRARIES {
            write_if_changed(&out_dir.join(file_name(library)), b"");
        }
        write_if_changed(&out_dir.join(DEMO), b"");
        return;
    }

    // Clusters and their containers often have an older glibc than the host that builds.
    let portable = old_glibc::link_arguments(&workspace_dir(&out_dir));
    portable.iter().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
    let workspace = Workspace::generate(workspace_dir(&out_dir));
    for library in LIBRARIES {
        let built = fs::read(workspace.build(library, &portable)).expect("the nested cargo leaves a library");
        write_if_changed(&out_dir.join(file_name(library)), &built);
    }
    build_demo(&out_dir, &portable);
}

/// Builds the program of `rankscope demo` for the simulated MPI.
fn build_demo(out_dir: &Path, link_arguments: &[String]) {
    println!("cargo::rerun-if-changed=demo");
    let files = variable("DEP_RANKSCOPE_MPI_SHIM_FILES");
    fs::create_dir_all(out_dir.join("smpi")).expect("the target folder is writable");
    fs::copy(files.join("smpi.h"), out_dir.join("smpi/smpi.h")).expect("the target folder is writable");
    let status = c_compiler()
        .current_dir("demo")
        .args(["-O1", "-g", "-fno-inline", "-fdebug-prefix-map=/proc/self/cwd=.", "solver.c", "-o"])
        .env("PWD", "/proc/self/cwd")
        .args([out_dir.join(DEMO), "-I".into(), files.clone(), "-I".into(), out_dir.into()])
        .args([files.join("libmpi_abi.so.1"), out_dir.join(file_name("rankscope-mpi-shim"))])
        .args(link_arguments)
        .status()
        .expect("the C compiler starts");
    assert!(status.success(), "building the demonstration failed");
}

/// The C compiler that rustc links with.
fn c_compiler() -> Command {
    Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()))
}

struct Workspace {
    dir: PathBuf,
    target: String,
}

impl Workspace {
    fn generate(dir: PathBuf) -> Self {
        fs::create_dir_all(&dir).expect("the target folder is writable");
        write_if_changed(&dir.join("Cargo.toml"), manifest().as_bytes());
        write_if_changed(&dir.join("lib.rs"), b"");
        let workspace = Self { dir, target: env::var("TARGET").expect("cargo sets TARGET") };
        workspace.pin_versions();
        workspace
    }

    /// Takes over the outer lock file, unless the outer build ignored it and so downloaded other versions.
    fn pin_versions(&self) {
        let package = variable("CARGO_MANIFEST_DIR");
        let Some(outer) = package.ancestors().map(|dir| dir.join("Cargo.lock")).find(|lock| lock.exists())
        else {
            return;
        };
        println!("cargo::rerun-if-changed={}", outer.display());
        let lock = self.dir.join("Cargo.lock");
        write_if_changed(&lock, &fs::read(outer).expect("the lock file is readable"));
        if !self.cargo("fetch").output().is_ok_and(|output| output.status.success()) {
            fs::remove_file(lock).expect("the lock file was just written");
        }
    }

    fn build(&self, package: &str, link_arguments: &[String]) -> PathBuf {
        // The recorder is small, so tests get the very one that ships. The simulated MPI takes too long for that.
        let is_release = package == RECORDER || variable("PROFILE") == Path::new("release");
        let (profile, folder) = if is_release { ("release", "release") } else { ("dev", "debug") };
        let status = self
            .cargo("rustc")
            .args(["--profile", profile, "--lib", "--crate-type", "cdylib", "--package", package])
            .arg("--target-dir")
            .arg(&self.dir)
            // A program that was linked with one version is then content with another that is preloaded.
            .args(["--", &format!("-Clink-arg=-Wl,-soname,{}", file_name(package))])
            .args(link_arguments.iter().map(|argument| format!("-Clink-arg={argument}")))
            .status()
            .expect("cargo starts");
        assert!(status.success(), "building {package} failed");
        self.dir.join(&self.target).join(folder).join(format!("lib{}.so", package.replace('-', "_")))
    }

    fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = Command::new(variable("CARGO"));
        cargo.args([subcommand, "--offline", "--target", &self.target, "--manifest-path"]);
        cargo.arg(self.dir.join("Cargo.toml"));
        // The outer build holds the lock of its build folder, and its profile is not ours.
        cargo.env("CARGO_BUILD_BUILD_DIR", &self.dir);
        if env::var_os("CARGO_INCREMENTAL").is_some_and(|value| value != "0") {
            cargo.env_remove("CARGO_INCREMENTAL");
        }
        for (name, _) in
            env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"CARGO_PROFILE_"))
        {
            cargo.env_remove(name);
        }
        cargo
    }
}

fn manifest() -> String {
    let mut manifest = String::from(
        "[package]\nname = \"embedded\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n[workspace]\n",
    );
    for (table, packages) in [("dependencies", LIBRARIES), ("patch.crates-io", SUPPORT)] {
        writeln!(manifest, "[{table}]").unwrap();
        for package in packages {
            let dir = variable(&format!("DEP_{}_DIR", package.to_uppercase().replace('-', "_")));
            println!("cargo::rerun-if-changed={}", dir.display());
            let quoted = dir.display().to_string().replace('\\', r"\\").replace('"', "\\\"");
            writeln!(manifest, "{package} = {{ path = \"{quoted}\" }}").unwrap();
        }
    }
    manifest + PROFILE
}

/// One folder beside `debug` and `release`, so that checks, tests and release builds share the work.
fn workspace_dir(out_dir: &Path) -> PathBuf {
    let usual_layout = out_dir.ancestors().nth(2).is_some_and(|dir| dir.ends_with("build"));
    out_dir.ancestors().nth(4).filter(|_| usual_layout).unwrap_or(out_dir).join("embedded")
}

/// The name that a library is shipped under. Programs that `rankscope cc` has linked ask for it by this name.
fn file_name(package: &str) -> &'static str {
    if package == RECORDER { "librankscope_record.so" } else { "librankscope_standin.so" }
}

fn variable(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_else(|| panic!("cargo did not set {name}")).into()
}

/// Cargo goes by modification times.
fn write_if_changed(path: &Path, contents: &[u8]) {
    if !fs::read(path).is_ok_and(|old| old == contents) {
        fs::write(path, contents).unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
    }
}
