"""Runs earlier releases of this package to write the archives in tests/released/fixtures.

    python -m tools.released.write_fixtures FORMAT/NAME ...

FORMAT is the `format_version` that selects the release, and NAME is passed to `stored.py`. The
fixtures represent files that users already have, so never regenerate them to make a test pass.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

from tools.released import commit

FIXTURES = commit.ROOT / "tests" / "released" / "fixtures"


def pack(folder: Path, archive: Path) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = member.mtime = 0
        member.uname = member.gname = ""
        if "tfevents" in member.name:  # events.out.tfevents.TIME.HOST.PID...
            words = member.name.split(".")
            member.name = ".".join([*words[:4], "host", *words[-3:]])
        return member

    # The largest dictionary reaches from one copy of a model's weights back to the one before.
    with tarfile.open(archive, "w:xz", preset=9) as tar:
        for path in sorted(folder.iterdir()):
            tar.add(path, path.name, filter=anonymous)


def main() -> None:
    for fixture in sys.argv[1:]:
        format_version, name = fixture.split("/")
        with tempfile.TemporaryDirectory() as scratch:
            source = commit.unpack(commit.COMMITS[int(format_version)], Path(scratch, "source"))
            folder = Path(scratch, name)
            commit.run_module("tools.released.stored", name, source=source, cwd=folder)
            (FIXTURES / format_version).mkdir(parents=True, exist_ok=True)
            pack(folder, FIXTURES / f"{fixture}.tar.xz")


if __name__ == "__main__":
    main()
