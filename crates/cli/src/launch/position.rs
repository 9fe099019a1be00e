//! Whether rankscope was started around a launcher or by one.

use std::env;
use std::ffi::OsString;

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
pub enum Position {
    Around,
    Inside { rank: u32 },
}

impl Position {
    pub fn detect(words: &[OsString]) -> Self {
        Self::from_variables(words, |name| env::var(name).ok()?.parse().ok())
    }

    fn from_variables(words: &[OsString], number: impl Fn(&str) -> Option<u32>) -> Self {
        let starts_launcher = words.iter().any(|word| launcher_name(word).is_some());
        // `srun --pty bash` gives a shell all the variables of a rank.
        let interactive = number("SLURM_PTY_PORT").is_some()
            && number("SLURM_STEP_NUM_TASKS") == Some(1)
            && number("OMPI_COMM_WORLD_RANK").is_none()
            && number("MPI_LOCALRANKID").is_none();
        if starts_launcher || interactive {
            return Self::Around;
        }
        let in_step = number("SLURM_STEP_ID").is_some_and(|step| step < FIRST_SPECIAL_STEP);
        let slurm_rank = number("SLURM_PROCID").filter(|_| in_step);
        match RANK_VARIABLES.iter().find_map(|name| number(name)).or(slurm_rank) {
            Some(rank) => Self::Inside { rank },
            None => Self::Around,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Position::{self, Around, Inside};

    fn position(program: &str, variables: &[(&str, u32)]) -> Position {
        let number = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| *value);
        Position::from_variables(&[program.into()], number)
    }

    #[test]
    fn slurm_scripts_and_shells_are_around() {
        assert_eq!(position("./job.sh", &[("SLURM_PROCID", 0)]), Around);
        assert_eq!(position("./job.sh", &[("SLURM_PROCID", 0), ("SLURM_STEP_ID", 0xffff_fffa)]), Around);
        let shell =
            [("SLURM_PROCID", 0), ("SLURM_STEP_ID", 0), ("SLURM_STEP_NUM_TASKS", 1), ("SLURM_PTY_PORT", 9)];
        assert_eq!(position("./job.sh", &shell), Around);
        assert_eq!(
            position("./app", &[&shell[..], &[("OMPI_COMM_WORLD_RANK", 2)]].concat()),
            Inside { rank: 2 }
        );
    }

    #[test]
    fn a_task_is_inside_unless_it_starts_a_launcher() {
        let task = [("SLURM_PROCID", 3), ("SLURM_STEP_ID", 0)];
        assert_eq!(position("./app", &task), Inside { rank: 3 });
        assert_eq!(position("./app", &[&task[..], &[("PMI_RANK", 7)]].concat()), Inside { rank: 7 });
        assert_eq!(position("/usr/bin/mpirun.mpich", &task), Around);
    }
}
