"""Where a branch is published."""

from olympus.core.schema import Schema


class GitHubRepository(Schema):
    """A repository on GitHub."""

    host: str
    owner: str
    name: str

    def __str__(self) -> str:
        return f"{self.host}/{self.owner}/{self.name}"


class Destination(Schema):
    """The remote that a run's branch is pushed to, and the branch that its pull request is opened against."""

    remote: str
    base: str
    repository: GitHubRepository | None = None
    """The one that holds `base`. None on a forge other than GitHub."""
    head_owner: str | None = None
    """The owner of the repository that is pushed to, which may be a fork."""
    issue: int | None = None
    """The issue that the pull request closes."""
