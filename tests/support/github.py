"""A stand-in for GitHub's REST API on loopback, written from its documentation, over a real bare repository.

`gh` speaks plain HTTP to the host github.localhost, and is told to use this server as its proxy.
"""

import hashlib
import json
import os
import re
import subprocess
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from tests.support import tools

HOST, TOKEN, USER = "github.localhost", "made-up-github-token", "owner"
REPOSITORY = "acme/shop"


class Answer(Exception):
    def __init__(self, status, body, **headers):
        self.status, self.body, self.headers = status, body, headers


class GitHubStandIn:
    def __init__(self, bare):
        self.bare, self.ids = bare, count(1)
        self.permissions = {USER: "admin", "writer": "write", "triager": "read", "stranger": "read"}
        self.issues, self.pulls, self.logs = {}, {}, {}
        self.lists = defaultdict(list)
        """Comments, reviews, events, check runs and statuses, by their path."""
        self.requests, self.spent = [], 0
        self.remaining, self.reset = 5000, 0
        self.before = self.after = lambda method, path: None
        """A test can act in these, or raise an Answer."""

    def git(self, *arguments):
        done = subprocess.run(["git", "-C", self.bare, *arguments], capture_output=True, text=True, env={})
        return None if done.returncode else done.stdout.strip()

    def add_issue(self, title, body="", author="writer", label=None, by="writer", **fields):
        number, at = next(self.ids), "2026-01-01T00:00:00Z"
        self.issues[number] = {"number": number, "title": title, "body": body, "user": {"login": author}}
        self.issues[number] |= {"state": "open", "labels": [{"name": label}], "updated_at": at, **fields}
        event = {"event": "labeled", "actor": {"login": by}, "label": {"name": label}, "created_at": at}
        self.lists[f"issues/{number}/events"] += [event] * bool(label)
        return number

    def comment(self, where, body, author="writer", **fields):
        self.lists[where].append({"id": next(self.ids), "body": body, "user": {"login": author}, **fields})
        return self.lists[where][-1]

    def add_job(self, commit, name, conclusion, log=""):
        job = {"id": next(self.ids), "name": name, "conclusion": conclusion, "app": {"slug": "github-actions"}}
        job |= {"status": "completed" if conclusion else "in_progress", "output": {"title": None, "summary": None}}
        self.logs[str(job["id"])] = log
        self.lists[f"commits/{commit}/check-runs"].append(job)
        return job

    def answer(self, method, url, headers, sent):
        parts = urlsplit(url)
        self.requests.append((method, parts.path))
        if parts.path.startswith("/logs/"):
            return 200, self.logs[parts.path.split("/")[-1]].encode(), {"Content-Type": "text/plain"}
        try:
            if headers["Authorization"] not in (f"token {TOKEN}", f"Bearer {TOKEN}"):
                raise Answer(401, {"message": "Bad credentials"})
            if not self.remaining and time.time() < self.reset:
                raise Answer(403, {"message": "API rate limit exceeded for user ID 1."})
            self.remaining = self.remaining or 5000
            self.before(method, parts.path)
            answer = self._route(method, parts, sent)
            self.after(method, parts.path)
        except Answer as raised:
            answer = raised
        body = json.dumps(answer.body).encode()
        etag = f'W/"{hashlib.sha256(body).hexdigest()}"'
        unchanged = answer.status == 200 and headers["If-None-Match"] == etag
        if not unchanged:
            self.spent, self.remaining = self.spent + 1, max(self.remaining - 1, 0)
        limits = {"X-RateLimit-Remaining": self.remaining, "X-RateLimit-Reset": int(self.reset)}
        own = {name.replace("_", "-"): value for name, value in answer.headers.items()}
        every = {"Content-Type": "application/json; charset=utf-8", "ETag": etag, **limits, **own}
        return (304, b"", every) if unchanged else (answer.status, body, every)

    def _route(self, method, parts, sent):
        query = dict(parse_qsl(parts.query))
        if not (found := re.fullmatch(f"/repos/{REPOSITORY}/?(.*)", parts.path)):
            return Answer(404, {"message": "Not Found"})
        match method, found[1].split("/"):
            case "GET", [""]:
                return Answer(200, {"full_name": REPOSITORY, "default_branch": "main"})
            case "GET", ["collaborators", login, "permission"] if login in self.permissions:
                return Answer(200, {"permission": self.permissions[login]})
            case "GET", ["issues"]:
                wanted = [n for n, i in self.issues.items() if {"name": query["labels"]} in i["labels"]]
                listed = [self._issue(n) for n in wanted if self.issues[n]["state"] == query.get("state", "open")]
                return _page(parts, listed if query.get("direction") == "asc" else listed[::-1])
            case "GET", ["issues", number] if int(number) in self.issues:
                return Answer(200, self._issue(int(number)))
            case "GET", ["pulls"]:
                pulls = [
                    self._pull(n) for n, p in self.pulls.items() if query.get("state", "open") in ("all", p["state"])
                ]
                return _page(parts, [p for p in pulls[::-1] if query.get("head") in (None, p["head"]["label"])])
            case "POST", ["pulls"]:
                return self._open(sent)
            case "POST", ["issues", _, "comments"]:
                return Answer(201, self.comment(found[1], sent["body"], USER))
            case "GET", ["issues" | "pulls", _, "comments" | "reviews" | "events"]:
                return _page(parts, self.lists[found[1]])
            case "GET", ["commits", _, "check-runs" | "status" as kind]:
                return _page(parts, self.lists[found[1]], {"check-runs": "check_runs", "status": "statuses"}[kind])
            case "GET", ["actions", "jobs", job, "logs"]:
                return Answer(302, None, Location=f"http://logs.{HOST}/logs/{job}")
        return Answer(404, {"message": "Not Found"})

    def _issue(self, number):
        return self.issues[number] | {"comments": len(self.lists[f"issues/{number}/comments"])}

    def _pull(self, number):
        pull = self.pulls[number]
        if pull["state"] == "open":
            pull["head"]["sha"] = self.git("rev-parse", f"refs/heads/{pull['head']['ref']}")
        return pull

    def _open(self, sent):
        branch, number = sent["head"].split(":")[-1], next(self.ids)
        problem = None
        if not all(self.git("rev-parse", "--verify", f"refs/heads/{name}") for name in (branch, sent["base"])):
            problem = "The head or the base is invalid."
        elif any(pull["head"]["ref"] == branch and pull["state"] == "open" for pull in self.pulls.values()):
            problem = f"A pull request already exists for {sent['head']}."
        elif len(sent["body"]) > 65_536 or not 0 < len(sent["title"]) <= 256:
            problem = "The title or the body has a wrong length."
        if problem:
            return Answer(422, {"message": "Validation Failed", "errors": [{"code": "custom", "message": problem}]})
        self.pulls[number] = sent | {"number": number, "state": "open", "base": {"ref": sent["base"]}}
        self.pulls[number] |= {"head": {"ref": branch, "label": sent["head"]}}
        self.pulls[number]["html_url"] = f"http://{HOST}/{REPOSITORY}/pull/{number}"
        return Answer(201, self._pull(number))


def _page(parts, items, key=None):
    query = dict(parse_qsl(parts.query))
    size, number = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
    page = items[(number - 1) * size : number * size]
    following = f"http://api.{HOST}{parts.path}?{urlencode(query | {'page': number + 1})}"
    link = {"Link": f'<{following}>; rel="next"'} if number * size < len(items) else {}
    return Answer(200, {"total_count": len(items), key: page} if key else page, **link)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers["Content-Length"] or 0)) or self._chunks()
        with self.server.one_at_a_time:
            status, body, headers = self.server.github.answer(self.command, self.path, self.headers, json.loads(sent))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def _chunks(self):
        sent = b""
        while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
            sent += self.rfile.read(size + 2)[:-2]
        return sent or b"null"

    def log_message(self, *_):
        pass


@pytest.fixture
def github(machine):
    """Gives the machine the real `gh`, and an `origin` that is on the stand-in."""
    if not (folders := tools.folders("gh")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("gh is not installed; run scripts/test")
    bare, url = machine.root / "origin.git", f"http://{HOST}/{REPOSITORY}.git"
    machine.sh(f"git clone -q --bare . {bare} && git remote add origin {url} && git config url.{bare}.insteadOf {url}")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.github, server.one_at_a_time = GitHubStandIn(bare), threading.Lock()
        proxy = f"http://127.0.0.1:{server.server_port}"
        machine.env |= {"GH_HOST": HOST, "GH_TOKEN": TOKEN, "GH_TELEMETRY": "false", "GH_NO_UPDATE_NOTIFIER": "1"}
        machine.env |= {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": "127.0.0.1"}
        machine.env["PATH"] = f"{folders[0]}{os.pathsep}{machine.env['PATH']}"
        serving = threading.Thread(target=server.serve_forever, args=(0.05,))
        serving.start()
        yield server.github
        server.shutdown()
        serving.join()
