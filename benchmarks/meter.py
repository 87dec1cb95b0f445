"""Run a program, and write its wall time, processor time and peak memory to a file.

    python meter.py FIGURES.json {end,line} PROGRAM [ARGUMENT ...]

With `line` it is a server, which is timed until it prints a line. This is a process of its own because a
child's peak memory starts from its parent's size. The peak is that of the largest process below this one.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

figures, until, *program = sys.argv[1:]
started = time.perf_counter()
with subprocess.Popen(program, stdout=subprocess.PIPE) as process:
    output = process.stdout.readline() if until == "line" else process.communicate()[0]
    wall_s = time.perf_counter() - started
    process.terminate()
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
Path(figures).write_text(json.dumps([wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6]))
sys.stdout.buffer.write(output)
sys.exit(not output if until == "line" else process.returncode)
