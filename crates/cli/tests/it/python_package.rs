//! Hands runs to the tests of the Python package, in `tests/python_package.py`.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use rankscope_testkit::{Cores, Job, Mpi, output, programs, python, rankscope, root};

use crate::recording::python::with_source_build;

fn with_package() -> Command {
    let (program, mut command) = (rankscope(), Command::new(python()));
    let folder = Path::new(program.get_program()).parent().unwrap().into();
    let path = env::join_paths([folder].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap())));
    command.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
        .env("PATH", path.unwrap())
        .env("PYTHONPATH", root().join("python"))
        .env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

fn marked_script() -> Job {
    let path = env::join_paths([root().join("python"), rankscope_testkit::tools().join("mpi4py/openmpi4")]);
    with_source_build()
        .env("PYTHONPATH", path.unwrap())
        .args(["-B".as_ref(), programs().join("regions.py").as_path()])
}

#[test]
fn tables_events_regions_replay_and_diff() {
    assert_eq!(marked_script().bare().sorted_lines(), ["sum 1", "sum 1"]);
    let (job, _core) = (marked_script().record(), Cores::one());
    output(with_package().arg(root().join("tests/python_package.py")).env("RUN", job.path()))
        .expect_success();
}

#[test]
fn the_example_notebook_runs_and_its_page_works_in_a_frame() {
    let (folder, _core) = (tempfile::tempdir().unwrap(), Cores::one());
    let script = "import nbclient, nbformat, sys
book = nbclient.NotebookClient(nbformat.read(sys.argv[1], 4)).execute()
print(book.cells[-1].outputs[0].data['text/html'])";
    let mut command = with_package();
    command.args(["-c", script]).arg(root().join("python/example.ipynb")).env("TMPDIR", folder.path());
    let page = folder.path().join("notebook.html");
    fs::write(&page, output(&mut command).expect_success().stdout).unwrap();
    crate::viewing::browse("notebook", &page, &[]);
}

#[test]
fn the_manuals_script_runs() {
    let (job, manual) = (
        Job::new(Mpi::OpenMpi4, "ring").record(),
        fs::read_to_string(root().join("docs/python.md")).unwrap(),
    );
    fs::rename(job.path(), job.folder().join("RUN")).unwrap();
    let blocks: Vec<_> =
        manual.split("```python\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    output(with_package().args(["-c", &blocks.concat()]).current_dir(job.folder())).expect_success();
}
