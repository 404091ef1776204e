"""Replaces one file of the user's, in steps that can be taken back and that overwrite nothing.

The old file is moved aside, where it can be compared with what was read, and the new one takes the name only if that
is still free. So whenever the user saves, the save is in one of the two places.
"""

import errno
import hashlib
import os
import shutil
import stat
from contextlib import suppress
from itertools import count
from pathlib import Path

from olympus.files import is_folder, mode_of
from olympus.workspace.store import LINK, Blob, Difference


class Replacement:
    """One path of a delivery."""

    def __init__(self, root: Path, change: Difference, staging: Path) -> None:
        """`staging` is a folder on the same mount as the path."""
        self.change, self.staging, self._target = change, staging, root / change.path
        name = hashlib.sha256(os.fsencode(change.path)).hexdigest()[:32]
        self._new, self._old, self._withdrawn = (staging / f"{name}.{end}" for end in ("new", "old", "withdrawn"))
        self._placed = self._old_is_wanted = False

    def stage(self, new: Path) -> None:
        self.staging.mkdir(exist_ok=True)
        if self.change.new:
            shutil.move(new, self._new)

    def put(self) -> bool:
        """Makes the change. Returns false where the user has created or removed the file meanwhile."""
        if self.change.old:
            if not _holds(self._target, self.change.old):
                return False
            _keep_permissions(self._target, self._new)
            try:
                os.rename(self._target, self._old)
            except FileNotFoundError:
                return False
        elif is_folder(self._target):
            for folder, _, _ in os.walk(self._target, topdown=False):
                os.rmdir(folder)
        self._placed = bool(self.change.new) and place(self._new, self._target)
        return self._placed or not self.change.new

    def replaced_what_was_read(self) -> bool:
        return not self.change.old or _holds(self._old, self.change.old)

    def take_back(self) -> None:
        """Undoes `put`, however far it got. A new file that the user has already saved over stays."""
        self._old_is_wanted = True
        if self._placed:
            with suppress(FileNotFoundError):
                os.rename(self._target, self._withdrawn)
            if mode_of(self._withdrawn) and not _holds(self._withdrawn, self.change.new):
                self._old_is_wanted = not place(self._withdrawn, self._target)
                return
        if mode_of(self._old):
            if is_folder(self._target):
                for folder, _, _ in os.walk(self._target, topdown=False):
                    with suppress(OSError):
                        os.rmdir(folder)
            place(self._old, self._target)

    def restore_if_missing(self) -> None:
        """Puts the old file back where a kill came between one file's leaving and the other's arrival."""
        if mode_of(self._old) and (mode_of(self._new) or mode_of(self._withdrawn)) and not mode_of(self._target):
            place(self._old, self._target)

    def clear(self) -> list[Path]:
        """Removes the staged files. One that the user would miss is moved beside its path, and returned."""
        kept = []
        for file, known in (
            (self._old, None if self._old_is_wanted else self.change.old),
            (self._withdrawn, self.change.new),
        ):
            if mode_of(file) and not _holds(file, known):
                names = (self.staging.parent / f"{self._target.name[:200]}.olympus-kept-{n}" for n in count(1))
                kept.append(next(name for name in names if place(file, name)))
            file.unlink(missing_ok=True)
        self._new.unlink(missing_ok=True)
        return kept


def place(source: Path, target: Path) -> bool:
    """Moves a file to a name that is free. Returns false, and moves nothing, if the name is taken."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        os.link(source, target, follow_symlinks=False)
    except (FileExistsError, NotADirectoryError):
        return False
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP):
            raise
        # FAT and some shared folders have no hard links, and no other way to refuse a name that is taken.
        if mode_of(target):
            return False
        os.rename(source, target)
    source.unlink(missing_ok=True)
    return True


def _holds(path: Path, blob: Blob | None) -> bool:
    """Whether a file has the blob's content."""
    mode = mode_of(path)
    if not blob or not (stat.S_ISLNK(mode) if blob.mode == LINK else stat.S_ISREG(mode)):
        return False
    digest = hashlib.new("sha1" if len(blob.id) == 40 else "sha256")
    if blob.mode == LINK:
        text = os.fsencode(os.readlink(path))
        digest.update(b"blob %d\0%s" % (len(text), text))
        return digest.hexdigest() == blob.id
    try:
        with path.open("rb") as file:
            digest.update(b"blob %d\0" % os.fstat(file.fileno()).st_size)
            return hashlib.file_digest(file, lambda: digest).hexdigest() == blob.id
    except FileNotFoundError:
        return False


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
