"""stopwatch.py REPORT PROGRAM [ARGUMENT...] writes the exit code, seconds, CPU seconds and peak MiB to REPORT.

A child's peak memory starts at its parent's, so this is a small process of its own.
"""

import os
import sys
import time


def main(report: str, *command: str) -> None:
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - started
    mebibytes = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    with open(report, "w", encoding="ascii") as file:
        print(os.waitstatus_to_exitcode(status), seconds, usage.ru_utime + usage.ru_stime, mebibytes, file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
