"""Writes tests/released/surface.txt and tests/released/fixtures with the released commit.

    python -m tools.released.write_fixtures [NAME ...]

The fixtures stand for what users have on their disks. Never write them again to make a test pass.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

from tools.released import commit

NAMES = ("surface", "prepared", "anchor_free", "ssd", "center_net", "faster_rcnn")
FIXTURES = commit.ROOT / "tests" / "released" / "fixtures"
SURFACE = FIXTURES.with_name("surface.txt")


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
    FIXTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        source = commit.unpack(Path(scratch, "source"))
        for name in sys.argv[1:] or NAMES:
            folder = Path(scratch, name)
            if name == "surface":
                commit.run_module("tools.released.surface", str(SURFACE), source=source, cwd=folder)
            else:
                commit.run_module("tools.released.stored", name, source=source, cwd=folder)
                pack(folder, FIXTURES / f"{name}.tar.xz")


if __name__ == "__main__":
    main()
