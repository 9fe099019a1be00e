from pathlib import Path

from spack.package import depends_on, license, variant, version
from spack_repo.builtin.build_systems.python import PythonPackage


class Rankscope(PythonPackage):
    """What an MPI program did and why it was slow, without recompiling it.

    It finds the program's MPI at run time, so one installation serves every MPI.
    """

    # The checkout that holds this recipe.
    git = Path(__file__).resolve().parents[6].as_uri()

    license("MIT")

    version("main", branch="main")

    variant("arrow", default=False, description="Give runs to Python as Arrow tables")
    variant("otf2", default=True, description="Import and export OTF2")

    depends_on("c", type="build")
    depends_on("rust@1.90:", type="build")
    depends_on("py-maturin@1.9:1", type="build")
    depends_on("python@3.9:", type=("build", "run"))
    depends_on("py-pyarrow@14:", type="run", when="+arrow")
    depends_on("otf2@3:", type="run", when="+otf2")

    def setup_run_environment(self, env) -> None:
        if self.spec.satisfies("+otf2"):
            env.set("RANKSCOPE_OTF2", str(Path(self.spec["otf2"].prefix.lib, "libotf2.so")))
