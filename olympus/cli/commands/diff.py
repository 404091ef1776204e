"""`diff`, `apply` and `undo`."""

import sys
from argparse import Namespace

import olympus
from olympus.core.text import listing, printable


async def diff(arguments: Namespace) -> int:
    piped = not sys.stdout.isatty()
    work = await olympus.diff(arguments.run, task=arguments.task, binary=piped, directory=arguments.directory)
    if piped:
        # Byte for byte, so that `git apply` takes it.
        sys.stdout.buffer.write(work.patch)
    else:
        print(printable(work.patch.decode(errors="replace")), end="")
    for remark in work.remarks:
        print(printable(remark), file=sys.stderr)
    return 0


async def apply(arguments: Namespace) -> int:
    applied = await olympus.apply(arguments.run, task=arguments.task, directory=arguments.directory)
    headline = f"Applied: {listing(applied.changed)}" if applied.changed else "Your checkout already has this work."
    print(printable("\n".join([headline, *applied.remarks])))
    return 0


async def undo(arguments: Namespace) -> int:
    done = await olympus.undo(arguments.run, directory=arguments.directory)
    files = f"Took back: {listing(done.changed)}" if done.changed else "Your checkout no longer had this work."
    print(printable("\n".join([f"Took back the commit on {done.branch}." if done.branch else files, *done.remarks])))
    return 0
