"""Runs a command, and prints what the kernel charged to it and all its threads. Node cannot ask for that."""

import json
import os
import subprocess
import sys
import time

started_at, started = time.time(), time.monotonic()
process = subprocess.Popen(sys.argv[1:], stdout=sys.stderr)
_, status, usage = os.wait4(process.pid, 0)
measurement = {
    "startedAtMs": started_at * 1000,
    "wallSeconds": time.monotonic() - started,
    "cpuSeconds": usage.ru_utime + usage.ru_stime,
    "peakRssBytes": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
}
print(json.dumps(measurement))
sys.exit(os.waitstatus_to_exitcode(status))
