"""The one write to the user's checkout."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from olympus.core.errors import Conflict
from olympus.files import is_folder, mode_of, remove
from olympus.workspace.checkout import Checkout
from olympus.workspace.store import Difference, parents

_STAGING = ".olympus-delivery"


def obstacles(root: Path, changes: Sequence[Difference]) -> list[str]:
    """Returns what a snapshot does not show and a write would destroy, such as an ignored file."""
    leaving = {change.path for change in changes if not change.new}

    def leaves(path: Path) -> bool:
        if is_folder(path):
            return all(map(leaves, path.iterdir()))
        # On a file system that ignores letter case, a renamed file stands in its own way.
        name = str(path.relative_to(root))
        same = (old for old in leaving if old.casefold() == name.casefold() and mode_of(root / old))
        return name in leaving or any(os.lstat(root / old).st_ino == os.lstat(path).st_ino for old in same)

    found = []
    for path in (change.path for change in changes if not change.old):
        for name in (*reversed([*parents(path)]), path):
            if mode_of(root / name) and (name == path or not is_folder(root / name)):
                found += [] if leaves(root / name) else [name]
                break
    return found


def write(checkout: Checkout, before: str, after: str) -> None:
    """Takes the checkout from one tree to another, wholly or not at all. The caller holds `exclusive`.

    Every file is first written beside its place, so that what remains is a row of renames.
    """
    root = checkout.project.root
    changes = checkout.store.differences(before, after)
    if blocking := obstacles(root, changes):
        raise Conflict("Files that git ignores are in the way", blocking)
    staging = root / _STAGING
    remove(staging)
    try:
        checkout.store.write_out({path: new for path, _, new in changes if new}, staging / "new")
        checkout.store.write_out({path: old for path, old, _ in changes if old}, staging / "old")
        done: list[Difference] = []
        try:
            for change in sorted(changes, key=lambda change: change.new is not None):
                _put(root, change.path, staging / "new" if change.new else None)
                done.append(change)
        except OSError:
            for change in reversed(done):
                _put(root, change.path, staging / "old" if change.old else None)
            raise
    finally:
        remove(staging)


def finish(checkout: Checkout, before: str, after: str) -> None:
    """Completes a write that was cut off, or fails with Conflict and takes it back."""
    store, now = checkout.store, checkout.read_tree()
    intended = {change.path: change for change in store.differences(before, after)}
    found = {change.path: change.new for change in store.differences(before, now)}
    written = {path for path, blob in found.items() if path in intended and blob == intended[path].new}
    if edited := (found.keys() & intended.keys()) - written:
        write(checkout, now, store.edit(now, {path: intended[path].old for path in written}))
        raise Conflict("You edited files of the interrupted delivery", edited)
    write(checkout, now, store.edit(now, {path: change.new for path, change in intended.items()}))


def _put(root: Path, path: str, staged: Path | None) -> None:
    target = root / path
    if staged is None:
        target.unlink(missing_ok=True)
        with suppress(OSError):
            for folder in parents(path):
                (root / folder).rmdir()
        return
    if is_folder(target):
        remove(target)  # `obstacles` found no file in it.
    _keep_permissions(target, staged / path)
    target.parent.mkdir(parents=True, exist_ok=True)
    os.replace(staged / path, target)


def _keep_permissions(old: Path, new: Path) -> None:
    """Gives a new file the old one's mode and owner.

    Git records only whether a file is executable. A private file stays private, and stays its owner's.
    """
    old_mode, new_mode = mode_of(old), mode_of(new)
    if not stat.S_ISREG(old_mode) or not stat.S_ISREG(new_mode):
        return
    bits = stat.S_IMODE(old_mode)
    if (old_mode ^ new_mode) & stat.S_IXUSR:
        bits = bits | (bits & 0o444) >> 2 if new_mode & stat.S_IXUSR else bits & ~0o111
    with suppress(PermissionError):
        os.chown(new, old.stat().st_uid, old.stat().st_gid)
    new.chmod(bits)
