"""Creates an environment from conda-forge on a machine that has no conda."""

import argparse
import asyncio
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def create(cache: Path, prefix: Path, specs: list[str]) -> None:
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=cache / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=cache / "packages", show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="where downloads are kept")
    parser.add_argument("prefix", type=Path, help="the environment's folder")
    parser.add_argument("specs", nargs="+", help="packages, such as mpich=5.0.2")
    arguments = parser.parse_args()
    asyncio.run(create(arguments.cache, arguments.prefix, arguments.specs))


if __name__ == "__main__":
    main()
