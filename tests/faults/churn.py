"""Does random things to the files in some folders. Usage: churn.py SEED FOLDER..."""

import mmap
import os
import random
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

NAMES = ["a", "b", "c", "d", "new", "caf\udce9"]
THREADS, STEPS = 3, 60


def through_memory(path: Path, _: Path) -> None:
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[:1] = b"!"


def through_folder(path: Path, _: Path) -> None:
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.close(os.open(path.name, os.O_WRONLY | os.O_TRUNC, dir_fd=folder))
    finally:
        os.close(folder)


def through_descriptor(path: Path, _: Path) -> None:
    with path.open("rb") as file:
        os.fchmod(file.fileno(), 0o640)
        Path(f"/proc/self/fd/{file.fileno()}").write_text("reopened")


def append(path: Path, _: Path) -> None:
    with path.open("a") as file:
        file.write("more")


def replace(path: Path, other: Path) -> None:
    other.write_text("fresh")
    other.rename(path)


OPERATIONS: list[Callable[[Path, Path], object]] = [
    lambda path, _: path.write_text("written"),
    lambda path, _: os.truncate(path, 1),
    lambda path, _: path.unlink(),
    lambda path, _: path.mkdir(),
    lambda path, _: path.rmdir(),
    lambda path, _: shutil.rmtree(path),
    lambda path, _: path.chmod(0o700),
    os.rename,
    os.rename,
    os.link,
    os.symlink,
    append,
    replace,
    through_memory,
    through_folder,
    through_descriptor,
]


def churn(seed: str, tops: list[str]) -> None:
    dice = random.Random(seed)

    def place() -> Path:
        return Path(dice.choice(tops), *dice.choices(NAMES, k=dice.choice([1, 1, 2, 2, 3])))

    for _ in range(STEPS):
        with suppress(OSError, ValueError):
            dice.choice(OPERATIONS)(place(), place())


if __name__ == "__main__":
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda n: churn(f"{sys.argv[1]} {n}", sys.argv[2:]), range(THREADS)))
