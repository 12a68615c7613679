"""A person at a terminal, for the commands that only a person may run."""

import os
import pty
from collections.abc import Iterator
from contextlib import contextmanager

END_OF_INPUT = "\x04"


@contextmanager
def terminal(*answers: str) -> Iterator[int]:
    """A standard input on which the answers are typed ahead. A further question gets none."""
    ours, theirs = pty.openpty()
    try:
        os.write(ours, ("".join(f"{answer}\n" for answer in answers) + END_OF_INPUT).encode())
        yield theirs
    finally:
        os.close(ours)
        os.close(theirs)
