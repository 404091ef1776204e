"""Turns labelled issues into goals, and feedback on the queue's pull requests into follow-ups."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING, Any

import anyio

from olympus.core.errors import OlympusError
from olympus.core.forge import Repository
from olympus.forge import remotes
from olympus.forge.feedback import Feedback, as_goal, new_feedback
from olympus.forge.github import GitHub
from olympus.forge.issues import labelled_issues
from olympus.queue import adding
from olympus.queue.status import FINISHED, GoalStatus
from olympus.queue.store import QueuedGoal
from olympus.views.units import counted

if TYPE_CHECKING:
    from olympus.queue.api import Listed, Queue

_SETTLED = (*FINISHED, "failed", "blocked")


class Watch:
    """Looks at GitHub for one `queue run`."""

    def __init__(
        self, queue: "Queue", limit: int, tell: Callable[[str], None], announce: Callable[[GoalStatus], Awaitable[None]]
    ) -> None:
        self._queue, self._limit, self._tell, self._announce = queue, limit, tell, announce
        self._clients: dict[Repository, GitHub] = {}
        self._told: set[str] = set()

    async def keep_looking(self, label: str | None, seconds: float) -> None:
        while True:
            with self._surviving():
                await self._follow_up_all()
            await anyio.sleep(seconds)
            for client in self._clients.values():
                client.forget_access()
            if label:
                with self._surviving():
                    await self.add_issues(label)

    async def add_issues(self, label: str) -> None:
        queue = self._queue
        github = self._client((await remotes.github_of(queue.project)).repository)
        for issue in await labelled_issues(github, label, queue.is_new_issue, self._tell_once):
            with self._surviving():
                adding.insert(queue.store, queue.project, adding.prepare_issues(queue.project, [issue], {}))

    async def _follow_up_all(self) -> None:
        chains: dict[str, list[Listed]] = defaultdict(list)
        for each in await self._queue.goals():
            chains[each.goal.follows or each.goal.id].append(each)
        open_pulls: dict[Repository, dict[str, Any]] = {}
        for chain in chains.values():
            first = chain[0].status
            settled = all(each.status.status in _SETTLED for each in chain)
            if not (settled and first.pull_request and first.branch and first.run):
                continue
            # Its run is gone where `olympus gc` has freed it.
            if not await self._queue.runs.journal.read(first.run, first.entries - 1):
                continue
            destination = (await self._queue.runs.get(first.run).settings()).destination
            assert destination and destination.repository
            github = self._client(destination.repository)
            if github.repository not in open_pulls:
                pulls = await github.api.pages(f"{github.path}/pulls", state="open")
                open_pulls[github.repository] = {pull["html_url"]: pull for pull in pulls}
            if pull := open_pulls[github.repository].get(first.pull_request):
                with self._surviving():
                    await self._follow_up(chain, github, pull)

    async def _follow_up(self, chain: Sequence["Listed"], github: GitHub, pull: dict[str, Any]) -> None:
        store, first = self._queue.store, chain[0].goal
        if not (feedback := await new_feedback(github, pull, {key for each in chain for key in each.goal.handles})):
            return
        with store.transaction():
            # Another watching process may have been quicker.
            if sum(store.goal(name).follows == first.id for name in store.ids()) != len(chain) - 1:
                return
            name = next(name for n in count(len(chain) + 1) if not store.has(name := f"{first.id[:90]}-{n}"))
            status = GoalStatus(id=name) if len(chain) <= self._limit else self._over_the_limit(name, pull)
            store.insert(_follow_up_goal(name, chain, feedback), status)
        if status.reason:
            await self._announce(status)

    def _over_the_limit(self, name: str, pull: dict[str, Any]) -> GoalStatus:
        summary = f"{pull['html_url']} has new feedback, and has had its {counted(self._limit, 'follow-up')}."
        return GoalStatus(id=name, status="stopped", reason="follow_up_limit", summary=summary)

    def _client(self, repository: Repository) -> GitHub:
        return self._clients.setdefault(repository, GitHub(repository, self._queue.project.root))

    def _tell_once(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._tell(text)

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """Tells of an error and goes on, since the next look may well succeed."""
        try:
            yield
        except OlympusError as error:
            self._tell_once(str(error))


def _follow_up_goal(name: str, chain: Sequence["Listed"], feedback: Sequence[Feedback]) -> QueuedGoal:
    first = chain[0].goal
    earlier = next(each.status.run for each in reversed(chain) if each.status.status in FINISHED)
    spec = {"id": name, "goal": as_goal(feedback), "branch": first.spec.target, "after": None}
    return first.model_copy(
        update={
            "spec": first.spec.model_copy(update=spec),
            "title": f"Feedback on {chain[0].status.pull_request}",
            "flags": first.flags | {"continues": earlier, "pr": True},
            "issue": None,
            "follows": first.id,
            "handles": tuple(each.key for each in feedback),
        }
    )
