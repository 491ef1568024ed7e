"""Runs a command in a terminal, and keeps what it showed there in a file."""

import os
import subprocess
import sys
from contextlib import suppress

path, *command = sys.argv[1:]
screen, terminal = os.openpty()
process = subprocess.Popen(command, stdout=terminal, stderr=terminal, env={**os.environ, "TERM": "xterm"})
os.close(terminal)
# Linux reports the end of a terminal's output as an error.
with open(path, "wb") as shown, suppress(OSError):
    while text := os.read(screen, 1 << 16):
        shown.write(text)
        os.write(sys.stderr.fileno(), text)
sys.exit(process.wait())
