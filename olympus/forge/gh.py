"""Requests to GitHub's REST API, sent by `gh api`, with paging and GitHub's rules for rate limits."""

import json
import logging
import re
import time
from collections.abc import Mapping
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import anyio

from olympus.core.errors import LoginNeeded
from olympus.core.text import one_line
from olympus.forge.programs import ForgeError, call, complaint

_PAGE = 100
_ATTEMPTS = 5
_LOGIN_NEEDED = 4
"""The exit status of `gh` without a login."""
_ESCAPES = "--allow-escape-sequences"
_NEXT = re.compile(r'<([^>]+)>;\s*rel="next"')


class Refusal(ForgeError):
    """GitHub answered with an error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Response(NamedTuple):
    status: int
    """Zero where no answer came."""
    headers: Mapping[str, str]
    body: bytes


class Gh:
    """The API of one GitHub host."""

    def __init__(self, host: str, folder: Path) -> None:
        self._host, self._folder = host, folder
        self._seen: dict[str, _Response] = {}

    async def get(self, path: str) -> Any:
        return self._parsed(await self._request(path))

    async def text(self, path: str) -> str:
        return (await self._request(path)).body.decode("utf-8-sig", errors="replace")

    async def post(self, path: str, body: Mapping[str, object]) -> Any:
        return self._parsed(await self._request(path, body=json.dumps(body).encode()))

    async def pages(self, path: str, key: str | None = None, **query: str) -> list[Any]:
        """Returns the items of every page. `key` names the list where a page is an object.

        A page that was read before is asked for by its ETag, so an unchanged one costs none of the rate limit.
        """
        items: list[Any] = []
        url: str | None = f"{path}?{urlencode({**query, 'per_page': _PAGE})}"
        while url:
            known = self._seen.get(url)
            response = await self._request(url, etag=known.headers["etag"] if known else None)
            response = known if known and response.status == 304 else response
            page = self._parsed(response)[key] if key else self._parsed(response)
            # A full page can gain a successor without changing.
            if "etag" in response.headers and len(page) < _PAGE:
                self._seen[url] = response
            items += page
            url = next(iter(_NEXT.findall(response.headers.get("link", ""))), None)
        return items

    def _parsed(self, response: _Response) -> Any:
        try:
            return json.loads(response.body)
        except ValueError:
            raise ForgeError(f"{self._host} did not answer with JSON: {_explanation(response.body)}") from None

    async def _request(self, path: str, *, body: bytes = b"", etag: str | None = None) -> _Response:
        for attempt in range(1, _ATTEMPTS + 1):
            response = await self._send(path, body, *(["--header", f"If-None-Match: {etag}"] if etag else []))
            if 200 <= response.status < 300 or response.status == 304:
                return response
            pause = _limited_for(response, attempt)
            # A write that failed may still have happened, so only a read is repeated.
            passing = not body and (response.status >= 500 or not response.status) and attempt < 3
            if attempt == _ATTEMPTS or not (pause or passing):
                break
            if pause:
                until = time.strftime("%H:%M:%S", time.localtime(time.time() + pause))
                logging.getLogger(__name__).warning("GitHub's rate limit is reached. Waiting until %s.", until)
            await anyio.sleep(pause or attempt)
        what = f"answered {response.status}" if response.status else "could not be reached"
        raise Refusal(response.status, f"{self._host} {what}: {_explanation(response.body)}")

    async def _send(self, path: str, body: bytes, *flags: str) -> _Response:
        sending = ["--method", "POST", "--input", "-"] if body else []
        argv = ["gh", "api", "--hostname", self._host, "--include", *sending, *flags, path]
        done = await call(self._folder, *argv, stdin=body)
        # Newer versions hold back a log with colours unless they are given this flag, which older ones reject.
        if done.returncode and _ESCAPES.encode() in done.stderr and _ESCAPES not in flags:
            return await self._send(path, body, *flags, _ESCAPES)
        head = re.match(rb"HTTP/\S+ (\d+).*\n((?:.+\r\n)*)\r\n", done.stdout)
        status = int(head[1]) if head else 0
        if done.returncode == _LOGIN_NEEDED or status == 401:
            raise LoginNeeded(f"gh is not logged in to {self._host}. Run: gh auth login --hostname {self._host}")
        if not head or (done.returncode and status < 300):
            return _Response(0, {}, complaint(done).encode())
        headers = {name.lower(): value for name, value in BytesHeaderParser().parsebytes(head[2]).items()}
        return _Response(status, headers, done.stdout[head.end() :])


def _limited_for(response: _Response, attempt: int) -> float | None:
    """Returns how many seconds a rate limit asks for, or None where the error is something else."""
    headers = response.headers
    if response.status not in (403, 429):
        return None
    if "retry-after" in headers:
        return max(float(headers["retry-after"]), 1)
    if headers.get("x-ratelimit-remaining") == "0":
        return max(float(headers["x-ratelimit-reset"]) - time.time(), 0) + 1
    return 30.0 * 2**attempt if response.status == 429 or b"rate limit" in response.body else None


def _explanation(body: bytes) -> str:
    try:
        error = json.loads(body)
        details = (each.get("message", "") if isinstance(each, dict) else each for each in error.get("errors", ()))
        return one_line(" ".join([error["message"], *details]), 400)
    except (ValueError, KeyError, AttributeError):
        return one_line(body.decode(errors="replace"), 400)
