//! Shell completions and manual pages.

use std::fs;
use std::process::Command;

use rankscope_testkit::{output, rankscope};

#[test]
fn bash_completes_commands_and_values() {
    let script = output(rankscope().args(["completions", "bash"])).expect_success().stdout;
    assert!(!script.contains("__keep"));
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("script"), script).unwrap();
    let complete = "source ./script; COMP_WORDS=(\"$@\"); COMP_CWORD=$(($# - 1))
        _rankscope rankscope \"${COMP_WORDS[-1]}\" \"${COMP_WORDS[-2]}\"; echo \"${COMPREPLY[*]}\"";
    for (typed, offered) in [("rankscope cal", "calibrate\n"), ("rankscope export --to pa", "paje parquet\n")]
    {
        let mut bash = Command::new("bash");
        bash.args(["-c", complete, "bash"]).args(typed.split(' ')).current_dir(&folder);
        assert_eq!(output(&mut bash).expect_success().stdout, offered);
    }
}

#[test]
fn each_command_has_a_manual_page_with_its_options_and_examples() {
    let folder = tempfile::tempdir().unwrap();
    output(rankscope().args(["manual", "-o", "man1"]).current_dir(&folder)).expect_success();
    let page = |name| fs::read_to_string(folder.path().join("man1").join(name)).unwrap().replace("\\-", "-");
    assert!(page("rankscope.1").contains("rankscope-export(1)") && !page("rankscope.1").contains("__"));
    assert!(page("rankscope-run.1").contains("--budget") && page("rankscope-run.1").contains("srun python"));
}
