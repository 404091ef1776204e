"""Turns labelled issues into goals, and feedback on the queue's pull requests into follow-ups."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import anyio

from olympus.core.errors import OlympusError
from olympus.core.forge import GitHubRepository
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


class GitHubWatch:
    """Looks at GitHub for one `queue run`."""

    def __init__(
        self, queue: "Queue", limit: int, tell: Callable[[str], None], announce: Callable[[GoalStatus], Awaitable[None]]
    ) -> None:
        self._queue, self._limit, self._tell, self._announce = queue, limit, tell, announce
        self._clients: dict[GitHubRepository, GitHub] = {}
        self._told: set[str] = set()

    async def keep_looking(self, label: str | None, seconds: float) -> None:
        while True:
            with self._surviving():
                await self.follow_up_all()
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

    async def follow_up_all(self) -> None:
        chains: dict[str, list[Listed]] = defaultdict(list)
        for each in await self._queue.goals():
            chains[each.goal.follows or each.goal.id].append(each)
        open_pulls: dict[GitHubRepository, dict[str, Any]] = {}
        for chain in chains.values():
            if (url := chain[0].status.pull_request) and all(each.status.status in _SETTLED for each in chain):
                with self._surviving():
                    github = self._client(_repository_of(url))
                    if github.repository not in open_pulls:
                        open_pulls[github.repository] = {}  # One that fails is not asked again in this look.
                        pulls = await github.api.pages(f"{github.path}/pulls", state="open")
                        open_pulls[github.repository] = {pull["html_url"]: pull for pull in pulls}
                    if pull := open_pulls[github.repository].get(url):
                        await self._follow_up(chain, github, pull)

    async def _follow_up(self, chain: Sequence["Listed"], github: GitHub, pull: dict[str, Any]) -> None:
        store, first, url = self._queue.store, chain[0].goal, pull["html_url"]
        taken = store.feedback(url)
        if not (feedback := await new_feedback(github, pull, taken)):
            return
        earlier = next(each.status for each in reversed(chain) if each.status.status in FINISHED)
        if not (earlier.run and await self._queue.runs.journal.read(earlier.run, earlier.entries - 1)):
            self._tell_once(f"{url} has new feedback, but its run has been freed, so it gets no follow-up.")
            return
        with store.transaction():
            # Another watching process may have been quicker.
            if sum(store.goal(name).follows == first.id for name in store.ids()) != len(chain) - 1:
                return
            number = max(taken.values(), default=0) + 1
            name = next(name for n in count(number + 1) if not store.has(name := f"{first.id[:90]}-{n}"))
            status = GoalStatus(id=name) if number <= self._limit else self._over_the_limit(name, pull)
            store.insert(_follow_up_goal(name, first, earlier.run, url, feedback), status)
            store.take_feedback(url, (each.key for each in feedback), number)
        if status.reason:
            await self._announce(status)

    def _over_the_limit(self, name: str, pull: dict[str, Any]) -> GoalStatus:
        summary = f"{pull['html_url']} has new feedback, and has had its {counted(self._limit, 'follow-up')}."
        return GoalStatus(id=name, status="stopped", reason="follow_up_limit", summary=summary)

    def _client(self, repository: GitHubRepository) -> GitHub:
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
        except Exception as error:  # No answer of GitHub's, however odd, may end the goals in hand.
            self._tell_once(str(error) if isinstance(error, OlympusError) else f"A look at GitHub failed: {error!r}")


def _repository_of(pull_request: str) -> GitHubRepository:
    address = urlsplit(pull_request)
    owner, name = address.path.split("/")[1:3]
    return GitHubRepository(host=address.hostname or "", owner=owner, name=name)


def _follow_up_goal(name: str, first: QueuedGoal, earlier: str, url: str, feedback: Sequence[Feedback]) -> QueuedGoal:
    spec = {"id": name, "goal": as_goal(feedback), "branch": first.spec.target, "after": None}
    return first.model_copy(
        update={
            "spec": first.spec.model_copy(update=spec),
            "title": f"Feedback on {url}",
            "flags": first.flags | {"continues": earlier, "pr": True},
            "issue": None,
            "follows": first.id,
        }
    )
