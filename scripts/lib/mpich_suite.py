"""Runs MPICH's own test suite under `rankscope simulate`, and counts the programs that pass.

The suite comes from Debian's source package of the installed MPICH, and is built once with that MPICH.
"""

import argparse
import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

# Folders and programs that need what docs/limitations.md lists as left out.
UNSUPPORTED = {
    "new processes, ports or names": r"(^|/)spawn/",
    "the tool interface": r"(^|/)mpi_t/",
}
# The suite's limit for a line that names none.
USUAL_SECONDS = 180
SHARED_MEMORY = {"HYDRA_IFACE": "lo", "UCX_TLS": "self,sm", "FI_PROVIDER": "shm"}

# Libtool takes longer than the compiler, and the suite's own libraries need nothing but `ar`.
LIBTOOL = """\
while case $1 in --*) true ;; *) false ;; esac do shift; done
for word; do
    [ "$previous" = -o ] && output=$word || case $word in *.lo | *.la) members="$members $word" ;; esac
    previous=$word
done
case $output in *.la) exec ar rcsT "$output" $members ;; *) exec "$@" ;; esac
"""


@dataclass
class Case:
    """A line of one of the suite's lists."""

    program: str
    ranks: str
    options: dict[str, list[str]]


def fetch(folder: Path) -> None:
    """Unpacks the suite, with an apt configuration that leaves the system's alone."""
    apt = folder / "apt"
    for part in ["lists/partial", "cache/archives/partial", "sources"]:
        (apt / part).mkdir(parents=True, exist_ok=True)
    debian = Path("/etc/apt/sources.list.d/debian.sources").read_text()
    (apt / "sources/debian.sources").write_text(re.sub(r"(?m)^Types:.*", "Types: deb-src", debian))
    places = {
        "Etc::SourceList": "none",
        "Etc::SourceParts": "sources",
        "State::Lists": "lists",
        "Cache": "cache",
    }
    apt_get = ["apt-get", "-qq", *(f"-oDir::{name}={apt / place}" for name, place in places.items())]
    subprocess.run([*apt_get, "update"], check=True)
    subprocess.run([*apt_get, "source", "--download-only", "mpich"], cwd=folder, check=True)
    (archive,) = folder.glob("mpich_*.orig.tar.*")
    unpack = [
        "tar",
        "xf",
        str(archive),
        "--strip-components=2",
        "--wildcards",
        "--no-wildcards-match-slash",
        "*/test/mpi",
    ]
    subprocess.run(unpack, cwd=folder, check=True)


def build(suite: Path) -> None:
    """A program that does not compile is no reason to stop: it is reported when its turn comes."""
    fortran = "-O0 -w -fallow-argument-mismatch"
    configure = [
        "./configure",
        "-q",
        "--disable-dependency-tracking",
        "--disable-maintainer-mode",
        "--disable-cxx",
    ]
    configure += ["--enable-fortran=all", "--enable-threads=multiple"]
    configure += ["CFLAGS=-O0 -w", f"FFLAGS={fortran}", f"FCFLAGS={fortran}"]
    for names, tool in [("CC MPICC", "mpicc"), ("F77 MPIF77", "mpif77"), ("FC MPIFC", "mpif90")]:
        configure += [f"{name}={tool}.mpich" for name in names.split()]
    (suite / "archiver").write_text(LIBTOOL)
    make = ["make", "-k", f"-j{os.cpu_count()}", f"LIBTOOL=sh {suite / 'archiver'}", "-C"]
    # The suite would test mpi_f08 only inside a build of MPICH.
    script = (suite / "configure").read_text()
    (suite / "configure").write_text(re.sub(r' -a "\$FROM_MPICH" = "yes"(?=.*\s*f08dir=)', "", script))
    with (suite / "build.log").open("w") as log:
        subprocess.run(configure, cwd=suite, stdout=log, stderr=log, check=True)
        targets = defaultdict(set, {"dtpools": set[str](), "util": set()})
        for program in (Path(case.program) for case in cases(suite) if not unsupported(case.program)):
            targets[str(program.parent)].add(program.name)
        for folder, programs in targets.items():
            # Some programs are built only when they are named.
            for goals in [["all"], sorted(programs)]:
                subprocess.run([*make, folder, *goals], cwd=suite, stdout=log, stderr=log, check=False)
    (suite / "built").touch()


def cases(suite: Path, folder: Path = Path()) -> list[Case]:
    """Every line of the plain lists. Of the lists that vary datatypes and counts, each program's first line."""
    found: list[Case] = []
    for name in ["testlist", "testlist.dtp"]:
        listing = suite / folder / name
        for line in listing.read_text().splitlines() if listing.exists() else []:
            words = line.split("#")[0].split()
            if not words:
                continue
            if (suite / folder / words[0]).is_dir():
                found += cases(suite, folder / words[0])
                continue
            case = Case(str(folder / words[0]), words[1] if words[1:] else "1", defaultdict(list))
            for key, _, value in (word.partition("=") for word in words[2:]):
                case.options[key].append(value)
            if name == "testlist" or all(other.program != case.program for other in found):
                found.append(case)
    return found


def unsupported(program: str) -> str | None:
    return next((reason for reason, pattern in UNSUPPORTED.items() if re.search(pattern, program)), None)


def run(suite: Path, case: Case, launcher: list[str], seconds: int) -> str | None:
    """Returns what went wrong, if anything did."""
    variables = dict(setting.split("=", 1) for setting in case.options["env"])
    command = [*launcher, str(suite / case.program), *case.options["arg"]]
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+", errors="replace") as output:
        environment = os.environ | SHARED_MEMORY | variables
        with subprocess.Popen(
            command,
            cwd=scratch,
            env=environment,
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        ) as job:
            try:
                job.wait(seconds)
            except subprocess.TimeoutExpired:
                job.terminate()
                time.sleep(2)
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(job.pid, signal.SIGKILL)
                return f"{' '.join(command)}\nstill running after {seconds} s"
        output.seek(0)
        text = output.read()
    if case.options["resultTest"]:
        has_passed = job.returncode != 0
    else:
        has_passed = job.returncode == 0 and re.search(r"(?mi)^\s*No Errors\s*$", text) is not None
    return None if has_passed else f"{' '.join(command)}\nstatus {job.returncode}\n{text}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="where the suite is kept")
    parser.add_argument("--rankscope", type=Path, required=True)
    parser.add_argument("--seconds", type=int, help="the time limit of one run, instead of the suite's own")
    parser.add_argument("pattern", nargs="?", default="", help="run only the programs whose paths match it")
    arguments = parser.parse_args()
    suite, logs = arguments.folder / "mpi", arguments.folder / "failures"
    if not suite.exists():
        fetch(arguments.folder)
    if not (suite / "built").exists():
        build(suite)
    logs.mkdir(exist_ok=True)

    machine = ["--latency=2us", "--bandwidth=10GBps", "--ranks-per-host=2"]
    simulate = [str(arguments.rankscope.resolve(strict=True)), "simulate", "-q", "-o", "run", *machine, "-n"]
    programs, verdicts = defaultdict(list), defaultdict(list)
    for case in cases(suite):
        if re.search(arguments.pattern, case.program):
            programs[case.program].append(case)
    for program, lines in programs.items():
        began, verdict = time.monotonic(), "passed"
        if reason := unsupported(program):
            verdict = f"left out, as they need {reason}"
        elif not (suite / program).exists():
            verdict = "left out, as they do not compile with MPICH"
        for case in lines if verdict == "passed" else []:
            seconds = arguments.seconds or int(next(iter(case.options["timeLimit"]), USUAL_SECONDS))
            if fault := run(suite, case, [*simulate, case.ranks, "--"], seconds):
                (logs / program.replace("/", "-")).write_text(fault)
                # A real run that takes too long, as spinning ranks do on few cores, excuses only a known failure.
                real = run(suite, case, ["mpiexec.mpich", "-n", case.ranks], 10)
                if real is None or ("still running after" in real and not case.options["xfail"]):
                    verdict = "failed"
                    break
                verdict = "left out, as they fail under MPICH too"
        verdicts[verdict].append(program)
        print(f"{program}: {verdict.split(',')[0]} in {time.monotonic() - began:.1f} s", flush=True)

    passed, failed = len(verdicts.pop("passed", [])), len(verdicts["failed"])
    for verdict, names in sorted(verdicts.items()):
        print(f"\n{len(names)} {verdict}: {' '.join(names)}")
    print(f"\n{passed} of {passed + failed} programs pass. The output of the others is in {logs}.")
    return 0 if passed >= 0.99 * (passed + failed) else 1


if __name__ == "__main__":
    sys.exit(main())
