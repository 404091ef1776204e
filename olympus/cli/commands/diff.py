"""`diff`, `apply` and `undo`."""

import sys
from argparse import Namespace

import olympus
from olympus.core.text import listing, printable


async def diff(arguments: Namespace) -> int:
    piped = not sys.stdout.isatty()
    print_diff(await olympus.diff(arguments.run, task=arguments.task, binary=piped, directory=arguments.directory))
    return 0


def print_diff(work: olympus.Diff) -> None:
    if not sys.stdout.isatty():
        # Byte for byte, so that `git apply` takes it.
        sys.stdout.buffer.write(work.patch)
    else:
        print(printable(work.patch.decode(errors="replace")), end="")
    for remark in work.remarks:
        print(printable(remark), file=sys.stderr)


async def apply(arguments: Namespace) -> int:
    applied = await olympus.apply(arguments.run, task=arguments.task, directory=arguments.directory)
    headline = f"Applied: {listing(applied.changed)}" if applied.changed else "Your checkout already has this work."
    print(printable("\n".join([headline, *applied.remarks])))
    return 0


async def undo(arguments: Namespace) -> int:
    print_reverted(await olympus.undo(arguments.run, directory=arguments.directory))
    return 0


def print_reverted(done: olympus.Reverted) -> None:
    files = f"Took back: {listing(done.changed)}" if done.changed else "Your checkout no longer had this work."
    print(printable("\n".join([f"Took back the commit on {done.branch}." if done.branch else files, *done.remarks])))
