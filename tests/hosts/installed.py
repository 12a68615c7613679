"""A night of Claude Code's, under Assize as a package installed it. Usage: installed.py ASSIZE"""

import json
import shlex
import sys
from pathlib import Path

from agents import HOSTS
from confined import confined
from workbench import bench_for, expect


def main() -> None:
    command = Path(sys.argv[1])
    with bench_for(HOSTS[0], command) as bench:
        bench.binary = command
        confined(bench)
        hooks = json.loads((bench.home / bench.host.hooks).read_text())["hooks"]
        words = shlex.split(hooks["PreToolUse"][-1]["hooks"][0]["command"])
        program = Path(words[words.index("hook") - 1])
        with program.open("rb") as file:
            expect(file.read(4) == b"\x7fELF", "the hooks to start no interpreter", program)
    print(f"a night as expected, with hooks that run {program}")


if __name__ == "__main__":
    main()
