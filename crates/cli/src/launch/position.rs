//! Whether rankscope was started around a launcher or by one.

use std::ffi::OsString;
use std::{env, fs};

use super::launcher_name;

/// Launchers' own variables come before Slurm's, which under mpirun describe the node's daemon.
const RANK_VARIABLES: &[&str] = &[
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "PMI_ID",
    "PALS_RANKID",
    "ALPS_APP_PE",
    "FLUX_TASK_RANK",
];

/// Slurm numbers its batch, extern and interactive steps from here up.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

#[derive(Debug, PartialEq)]
pub enum LaunchPosition {
    Around,
    Inside { rank: u32 },
}

impl LaunchPosition {
    pub fn detect(words: &[OsString]) -> Self {
        let number = |name: &str| env::var(name).ok()?.parse().ok();
        Self::from_variables(words, number, number("SLURM_TASK_PID").is_none_or(may_be_interactive_shell))
    }

    /// `task_may_be_shell` says whether the Slurm task that we belong to may be a user's shell.
    fn from_variables(
        words: &[OsString],
        number: impl Fn(&str) -> Option<u32>,
        task_may_be_shell: bool,
    ) -> Self {
        let starts_launcher = words.iter().any(|word| launcher_name(word).is_some());
        // `srun --pty bash` gives a shell all the variables of rank 0, however many tasks it starts.
        let is_first_task = number("SLURM_PROCID").is_none_or(|task| task == 0);
        let interactive = number("SLURM_PTY_PORT").is_some()
            && (number("SLURM_STEP_NUM_TASKS") == Some(1) || is_first_task && task_may_be_shell)
            && number("OMPI_COMM_WORLD_RANK").is_none()
            && number("MPI_LOCALRANKID").is_none();
        if starts_launcher || interactive {
            return Self::Around;
        }
        let in_step = number("SLURM_STEP_ID").is_some_and(|step| step < FIRST_SPECIAL_STEP);
        let slurm_rank = number("SLURM_PROCID").filter(|_| in_step);
        // Where Slurm starts Hydra's proxies with PMIx, each passes its own `PMIX_RANK` on to its ranks.
        let hydra_rank = number("MPI_LOCALRANKID").and(number("PMI_RANK").or(number("PMI_ID")));
        match hydra_rank.or(RANK_VARIABLES.iter().find_map(|name| number(name))).or(slurm_rank) {
            Some(rank) => Self::Inside { rank },
            None => Self::Around,
        }
    }
}

/// A task is no such shell if it is this very process, or if its input is no terminal.
fn may_be_interactive_shell(task: u32) -> bool {
    let input = fs::read_link(format!("/proc/{task}/fd/0")).ok();
    task != std::process::id() && input.is_none_or(|input| input.starts_with("/dev/pts"))
}

#[cfg(test)]
mod tests {
    use super::LaunchPosition::{self, Around, Inside};

    fn position(program: &str, variables: &[(&str, u32)]) -> LaunchPosition {
        let number = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| *value);
        LaunchPosition::from_variables(&[program.into()], number, true)
    }

    #[test]
    fn slurm_scripts_and_shells_are_around() {
        assert_eq!(position("./job.sh", &[("SLURM_PROCID", 0)]), Around);
        assert_eq!(position("./job.sh", &[("SLURM_PROCID", 0), ("SLURM_STEP_ID", 0xffff_fffa)]), Around);
        let shell =
            [("SLURM_PROCID", 0), ("SLURM_STEP_ID", 0), ("SLURM_STEP_NUM_TASKS", 1), ("SLURM_PTY_PORT", 9)];
        assert_eq!(position("./job.sh", &shell), Around);
        assert_eq!(position("./job.sh", &[&[("SLURM_STEP_NUM_TASKS", 4)], &shell[..]].concat()), Around);
        let second = [("SLURM_PROCID", 1), ("SLURM_STEP_NUM_TASKS", 4)];
        assert_eq!(position("./app", &[&second[..], &shell].concat()), Inside { rank: 1 });
        assert_eq!(
            position("./app", &[&shell[..], &[("OMPI_COMM_WORLD_RANK", 2)]].concat()),
            Inside { rank: 2 }
        );
    }

    #[test]
    fn hydras_rank_wins_over_its_proxys() {
        let variables = [("PMIX_RANK", 0), ("PMI_RANK", 3), ("MPI_LOCALRANKID", 3)];
        assert_eq!(position("./app", &variables), Inside { rank: 3 });
    }

    #[test]
    fn a_task_is_inside_unless_it_starts_a_launcher() {
        let task = [("SLURM_PROCID", 3), ("SLURM_STEP_ID", 0)];
        assert_eq!(position("./app", &task), Inside { rank: 3 });
        assert_eq!(position("./app", &[&task[..], &[("PMI_RANK", 7)]].concat()), Inside { rank: 7 });
        assert_eq!(position("/usr/bin/mpirun.mpich", &task), Around);
    }
}
