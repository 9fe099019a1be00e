//! The MPIs under test: their features, compilers and launchers.

use std::fmt;
use std::path::PathBuf;
use std::process::Command;

use crate::paths::tools;

/// Passes the MPIs that have a feature to another macro of this crate. This is the one table of features.
#[doc(hidden)]
#[macro_export]
macro_rules! with_feature {
    (All, $then:ident $rest:tt) => {
        $crate::$then! { [openmpi4, mpich4, openmpi5, mpich5, abi, intel] $rest }
    };
    // The standard ABI has no Fortran library.
    (Fortran, $then:ident $rest:tt) => {
        $crate::$then! { [openmpi4, mpich4, openmpi5, mpich5, intel] $rest }
    };
    // `mpi_f08` is outside the ABI that Intel shares with MPICH.
    (Fortran08, $then:ident $rest:tt) => {
        $crate::$then! { [openmpi4, mpich4, openmpi5, mpich5] $rest }
    };
    // MPI 4.0: sessions, partitioned sends, Isendrecv, persistent collectives without the MPIX_ prefix.
    (Mpi4, $then:ident $rest:tt) => {
        $crate::$then! { [mpich4, openmpi5, mpich5, abi, intel] $rest }
    };
    (LargeCount, $then:ident $rest:tt) => {
        $crate::$then! { [mpich4, mpich5, abi, intel] $rest }
    };
    // One MPI of each ABI, for what does not depend on the implementation.
    (EachAbi, $then:ident $rest:tt) => {
        $crate::$then! { [openmpi4, mpich4, abi] $rest }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! is_among {
    ([$($name:ident),*] ($mpi:expr)) => { [$(stringify!($name)),*].contains(&$mpi.name()) };
}

/// Makes the tests `function::openmpi4`, `function::mpich4` and so on from functions that take an [`Mpi`].
///
/// Name the MPIs, as in `test_on!([openmpi4, mpich5]: f, g)`, or a feature, as in `test_on!(Fortran: f)`.
/// The features are `All`, `EachAbi`, `Fortran`, `Fortran08`, `Mpi4` and `LargeCount`.
#[macro_export]
macro_rules! test_on {
    ($feature:ident: $($function:ident),+ $(,)?) => {
        $($crate::with_feature! { $feature, test_on ($function) })+
    };
    ([$($name:ident),*] ($function:ident)) => {
        mod $function {
            $(#[test]
            fn $name() {
                super::$function($crate::Mpi::named(stringify!($name)))
            })*
        }
    };
    ($names:tt: $($function:ident),+ $(,)?) => {
        $($crate::test_on! { $names ($function) })+
    };
}

/// One installed MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mpi {
    OpenMpi4,
    Mpich4,
    OpenMpi5,
    Mpich5,
    /// The standard ABI of MPI 5, as MPICH 5 provides it.
    Abi,
    /// Intel's runtime. It comes without compilers, and runs what MPICH 5 builds.
    Intel,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SourceLanguage {
    C,
    Cxx,
    Fortran,
}

impl Mpi {
    pub const ALL: [Mpi; 6] = [Mpi::OpenMpi4, Mpi::Mpich4, Mpi::OpenMpi5, Mpi::Mpich5, Mpi::Abi, Mpi::Intel];

    pub fn name(self) -> &'static str {
        match self {
            Mpi::OpenMpi4 => "openmpi4",
            Mpi::Mpich4 => "mpich4",
            Mpi::OpenMpi5 => "openmpi5",
            Mpi::Mpich5 => "mpich5",
            Mpi::Abi => "abi",
            Mpi::Intel => "intel",
        }
    }

    pub fn named(name: &str) -> Mpi {
        Mpi::ALL.into_iter().find(|mpi| mpi.name() == name).unwrap_or_else(|| panic!("no MPI named {name}"))
    }

    pub fn is_open_mpi(self) -> bool {
        matches!(self, Mpi::OpenMpi4 | Mpi::OpenMpi5)
    }

    /// Whether this MPI has a feature, named as for [`test_on!`].
    pub fn has(self, feature: &str) -> bool {
        match feature {
            "All" => true,
            "Fortran" => with_feature!(Fortran, is_among(self)),
            "Fortran08" => with_feature!(Fortran08, is_among(self)),
            "Mpi4" => with_feature!(Mpi4, is_among(self)),
            "LargeCount" => with_feature!(LargeCount, is_among(self)),
            _ => panic!("no feature named {feature}"),
        }
    }

    /// The folder above this MPI's `bin`.
    pub fn prefix(self) -> PathBuf {
        match self {
            Mpi::OpenMpi4 | Mpi::Mpich4 => "/usr".into(),
            Mpi::Abi => Mpi::Mpich5.prefix(),
            _ => tools().join(self.name()),
        }
    }

    /// The folder of this MPI's shared libraries.
    pub fn library_folder(self) -> PathBuf {
        match self {
            Mpi::OpenMpi4 | Mpi::Mpich4 => format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH).into(),
            _ => self.prefix().join("lib"),
        }
    }

    /// The C library.
    pub fn library(self) -> PathBuf {
        self.library_folder().join(match self {
            Mpi::OpenMpi4 | Mpi::OpenMpi5 => "libmpi.so.40",
            Mpi::Mpich4 => "libmpich.so.12",
            Mpi::Mpich5 | Mpi::Intel => "libmpi.so.12",
            Mpi::Abi => "libmpi_abi.so.1",
        })
    }

    /// The launcher's path.
    pub fn mpirun(self) -> PathBuf {
        self.tool("mpirun")
    }

    /// What a launcher needs in its environment to find this MPI, and to keep all traffic on shared memory
    /// and loopback.
    pub fn environment(self) -> Vec<(&'static str, String)> {
        const OPEN_MPI: &[(&str, &str)] = &[
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("OMPI_MCA_pml", "ob1,monitoring"),
            ("OMPI_MCA_osc", "^ucx"),
            ("OMPI_MCA_coll", "^ucc,hcoll"),
            ("OMPI_MCA_mpi_yield_when_idle", "1"),
        ];
        const OPEN_MPI_4: &[(&str, &str)] = &[
            ("OMPI_MCA_btl", "self,vader"),
            ("OMPI_MCA_oob_tcp_if_include", "lo"),
            ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
            ("OMPI_MCA_hwloc_base_binding_policy", "none"),
        ];
        // Its launcher cannot be held to loopback, but on one host it has no other daemon to talk to.
        const OPEN_MPI_5: &[(&str, &str)] = &[
            ("OMPI_MCA_btl", "self,sm"),
            ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
            ("PRTE_MCA_hwloc_default_binding_policy", "none"),
        ];
        const MPICH: &[(&str, &str)] =
            &[("HYDRA_IFACE", "lo"), ("UCX_TLS", "self,sm"), ("FI_PROVIDER", "shm")];
        const INTEL: &[(&str, &str)] = &[
            ("I_MPI_FABRICS", "shm"),
            ("I_MPI_HYDRA_IFACE", "lo"),
            ("I_MPI_PIN", "0"),
            ("FI_TCP_IFACE", "lo"),
        ];

        let fixed = match self {
            Mpi::OpenMpi4 => [OPEN_MPI, OPEN_MPI_4].concat(),
            Mpi::OpenMpi5 => [OPEN_MPI, OPEN_MPI_5].concat(),
            Mpi::Mpich4 | Mpi::Mpich5 | Mpi::Abi => MPICH.to_vec(),
            Mpi::Intel => INTEL.to_vec(),
        };
        // A third of a short job would go into hwloc's search for displays, accelerators and other devices.
        const HWLOC: [(&str, &str); 2] =
            [("HWLOC_PLUGINS_PATH", "/nonexistent"), ("HWLOC_COMPONENTS", "-x86,-linuxio")];
        let mut variables: Vec<_> =
            fixed.into_iter().chain(HWLOC).map(|(name, value)| (name, value.to_owned())).collect();
        if self == Mpi::Intel {
            let libraries = self.library_folder().display().to_string();
            variables.push(("I_MPI_ROOT", self.prefix().display().to_string()));
            variables.push(("FI_PROVIDER_PATH", libraries.clone()));
            // Comes before the RUNPATH to MPICH 5 that its programs were built with.
            variables.push(("LD_LIBRARY_PATH", libraries));
        }
        variables
    }

    /// The MPI whose compilers build this one's programs.
    pub(crate) fn builder(self) -> Mpi {
        if self == Mpi::Intel { Mpi::Mpich5 } else { self }
    }

    pub(crate) fn compiler(self, language: SourceLanguage) -> Command {
        let mut command = Command::new(self.tool(match (language, self) {
            (SourceLanguage::C, Mpi::Abi) => "mpicc_abi",
            (SourceLanguage::Cxx, Mpi::Abi) => "mpicxx_abi",
            (SourceLanguage::C, _) => "mpicc",
            (SourceLanguage::Cxx, _) => "mpicxx",
            (SourceLanguage::Fortran, _) => "mpifort",
        }));
        command.envs([("OMPI_CC", "gcc"), ("OMPI_CXX", "g++"), ("OMPI_FC", "gfortran")]);
        command.envs([("MPICH_CC", "gcc"), ("MPICH_CXX", "g++")]);
        if matches!(self, Mpi::Mpich5 | Mpi::Abi) {
            command.env("MPICH_FC", self.tool("x86_64-conda-linux-gnu-gfortran"));
            command.arg(format!("-Wl,--enable-new-dtags,-rpath,{}", self.library_folder().display()));
        }
        command
    }

    /// The path of one of its programs, such as `mpicc`.
    pub fn tool(self, name: &str) -> PathBuf {
        let suffix = match self {
            Mpi::OpenMpi4 => ".openmpi",
            Mpi::Mpich4 => ".mpich",
            _ => "",
        };
        // Intel's `mpirun` is a script that needs its `bin` on the PATH.
        let name = if self == Mpi::Intel && name == "mpirun" { "mpiexec.hydra" } else { name };
        let path = self.prefix().join(format!("bin/{name}{suffix}"));
        assert!(path.exists(), "{} is missing: run scripts/setup", path.display());
        path
    }
}

impl fmt::Display for Mpi {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
