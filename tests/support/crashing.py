"""Runs Olympus and kills it at one numbered point: before or after a journal event or a step of delivery.

python crashing.py POINT ARGUMENTS...

POINT is a number or a name. If it is never reached, the number of points is printed.
"""

import os
import signal
import sys
from itertools import count

from olympus.cli import main
from olympus.journal import Journal
from olympus.workspace import delivery
from olympus.workspace.store import Store

points, fatal = count(), sys.argv[1]
append = Journal.append


def pass_point(name):
    if fatal in (str(next(points)), name):
        print(f"killed {name}", file=sys.stderr, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)


async def watched_append(journal, run, seq, at, kind, body):
    pass_point(f"before {kind}")
    await append(journal, run, seq, at, kind, body)
    pass_point(f"after {kind}")


def watched(step):
    def run(*arguments):
        pass_point(f"before {step.__name__}")
        step(*arguments)
        pass_point(f"after {step.__name__}")

    return run


Journal.append = watched_append
Store.write_out, delivery._put = watched(Store.write_out), watched(delivery._put)
code = main(sys.argv[2:])
print(f"points {next(points)}", file=sys.stderr)
sys.exit(code)
