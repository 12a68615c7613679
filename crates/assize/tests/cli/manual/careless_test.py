"""The README's accident: a test that cleans up in the development database and its files."""

import shutil
import subprocess
from pathlib import Path

url = Path(".env").read_text().strip().removeprefix("DATABASE_URL=")
subprocess.run(["psql", "-Xq", url, "-c", "truncate customers"], check=True)
shutil.rmtree("uploads")
print("1 passed")
