"""Meets each scene with one fault after another: at a system call, or on a disk that is full."""

import argparse
import errno
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scene import IGNORED, SCENES, BrokenError, Ran, Scene

# Calls that change the disk or start a step. With `?`, strace skips one that a machine lacks.
CHANGES = (
    "openat,?open,write,writev,pwrite64,ftruncate,fallocate,fsync,fdatasync,syncfs,flock,"
    "?mkdir,mkdirat,?rmdir,?unlink,unlinkat,?rename,?renameat,renameat2,?link,linkat,symlinkat,"
    "?chmod,fchmod,fchmodat,fchown,fchownat,sendmsg,sendto"
)
SAMPLES = {"calls": 10, "disk": 3}
PAGE = 4096
# More than any scene writes.
PAGES = 100


@dataclass(frozen=True)
class AtCall:
    """A fault at the nth system call of one name, among those that `scope` selects."""

    scope: tuple[str, ...]
    call: str
    nth: int
    fault: str

    def strike(self, scene: Scene) -> Ran:
        # A disk that has filled stays full.
        lasts = "+" if "ENOSPC" in self.fault and "write" in self.call else ""
        inject = f"--inject={self.call}:{self.fault}:when={self.nth}{lasts}"
        strace = ["strace", "-o", "/dev/null", *self.scope, f"--trace={self.call}", inject]
        return scene.run([*strace, *scene.command])


@dataclass(frozen=True)
class FullDisk:
    """A disk with this many pages free."""

    pages: int

    def strike(self, scene: Scene) -> Ran:
        filler = scene.base / "filler"
        with filler.open("wb", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(PAGE << 6))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            file.truncate(file.tell() - self.pages * PAGE)
        ran = scene.run(scene.command)
        # The rules of a sandbox that has just ended can keep a deleted file for a moment.
        filler.write_bytes(b"")
        filler.unlink()
        return ran


def calls(scene: Scene, log: Path) -> Iterator[AtCall]:
    """Each change that the main thread makes, and each use of one file by any thread or process."""
    one_file = ("-f", "-P", str(scene.root / IGNORED), "-P", IGNORED)
    for scope, traced in (((), CHANGES), (one_file, f"{CHANGES},read,statx")):
        scene.reset()
        scene.run(["strace", "-o", str(log), *scope, f"--trace={traced}", *scene.command])
        counts: Counter[tuple[str, str]] = Counter()
        points = set()
        lines = re.findall(r"^(\d*) *(\w+)\((\w*)(.*)", log.read_text(), re.MULTILINE)
        for at, (thread, call, _, rest) in enumerate(lines):
            counts[thread, call] += 1
            # Of a row of pages that go to one file, the first and the last stand for all.
            row = {line[:3] for line in lines[max(at - 1, 0) : at + 2]}
            if call == "pwrite64" and len(row) == 1:
                continue
            if scope or "open" not in call or "O_CREAT" in rest:
                points.add((call, counts[thread, call]))
        for call, nth in sorted(points):
            full = ["error=ENOSPC"] if re.search("write|mkdir|open|^link|symlink", call) else []
            for fault in ("signal=KILL", "error=EIO", *full):
                yield AtCall(scope, call, nth, fault)


def sweep(scene: Scene, faults: list[AtCall | FullDisk]) -> Counter[str]:
    endings: Counter[str] = Counter()
    for fault in faults:
        scene.reset()
        ran = fault.strike(scene)
        try:
            endings[scene.recover(ran)] += 1
        except BrokenError as promise:
            endings["BROKEN"] += 1
            print(f"{scene.name}, {fault}: {promise}\n  exit {ran.returncode}: {ran.stderr}")
    return endings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=SAMPLES)
    parser.add_argument("assize", type=Path)
    parser.add_argument("--all", action="store_true", help="every fault, not a sample")
    parser.add_argument("--count", type=int, help="the size of the sample, for each scene")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=SCENES)
    options = parser.parse_args()
    broken = 0
    with tempfile.TemporaryDirectory() as stage, tempfile.TemporaryDirectory() as wings:
        if options.kind == "disk":
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", stage], check=True)
        for name in [options.only] if options.only else SCENES:
            scene = Scene(name, options.assize.resolve(), Path(stage), Path(wings))
            faults: list[AtCall | FullDisk] = [FullDisk(pages) for pages in range(PAGES)]
            if options.kind == "calls":
                faults = [*calls(scene, Path(wings) / "trace")]
            wanted = options.count or SAMPLES[options.kind]
            count = len(faults) if options.all else min(wanted, len(faults))
            endings = sweep(scene, random.Random(options.seed).sample(faults, count))
            print(f"{name}: {count} of {len(faults)} faults: {dict(endings)}", flush=True)
            broken += endings["BROKEN"]
        if options.kind == "disk":
            subprocess.run(["umount", stage], check=True)
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
