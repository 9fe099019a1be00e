"""The inputs of LAMMPS and GROMACS."""

from pathlib import Path

from bench.jobs import WORKLOADS, Bench, execute

WATER_TOPOLOGY = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
Water
[ molecules ]
"""
WATER_SETTINGS = "nsteps=500\ndt=0.002\ncoulombtype=PME\nrcoulomb=1.2\nrvdw=1.2\nfourierspacing=0.16\ngen-vel=yes\ngen-seed=1\n"


def lammps(*, balanced: bool) -> list[str | Path]:
    script = WORKLOADS / "half_box.lmp"
    return ["lmp", "-in", script, "-var", "balanced", str(int(balanced)), "-log", "none", "-screen", "none"]


def gromacs(bench: Bench, pme_ranks: int) -> list[str | Path]:
    """A box of water of 4 nm, in which PME is far less than half of the work."""
    folder = bench.folder / "water"
    if not folder.exists():
        folder.mkdir()
        (folder / "topol.top").write_text(WATER_TOPOLOGY)
        (folder / "grompp.mdp").write_text(WATER_SETTINGS)
        execute(["gmx", "solvate", "-cs", "-box", "4", "-o", "conf.gro", "-p", "topol.top"], folder)
        execute(["gmx", "grompp", "-maxwarn", "2"], folder)
    options = f"-ntomp 1 -npme {pme_ranks} -notunepme -noconfout -nobackup -pin off".split()
    return ["gmx_mpi", "mdrun", "-s", folder / "topol.tpr", *options]
