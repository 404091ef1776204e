"""The candidate as Kael and the readers see it: one copy that they share."""

import anyio

from olympus.workspace.copies.base import Copy


class View:
    """The copy that Kael and the readers share."""

    def __init__(self, copy: Copy) -> None:
        self.copy = copy
        self._tree: str | None = None
        self._lock = anyio.Lock()

    async def show(self, tree: str) -> None:
        async with self._lock:
            if tree != self._tree:
                await self.copy.reset(tree)
                self._tree = tree

    async def audit(self) -> tuple[str, str]:
        """Returns the tree that was shown and the one that is there. The next `show` puts any difference right."""
        async with self._lock:
            assert self._tree
            shown, self._tree = self._tree, await self.copy.capture()
            return shown, self._tree
