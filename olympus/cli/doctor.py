"""`doctor`."""

import json
from argparse import Namespace
from dataclasses import asdict

from olympus.api.checkup import Checkup, HarnessReport, check_up, settings_at
from olympus.core.library import Library
from olympus.core.text import printable

_CONFINED = "bubblewrap: workers and checks write only to their copies, temporary folders and package caches"
_UNCONFINED = "none: work stays in private copies, but only a harness's own sandbox keeps it from writing elsewhere"


async def doctor(arguments: Namespace) -> int:
    library, layered = settings_at(arguments.directory)
    checkup = await check_up(layered.config, library)
    print(json.dumps(asdict(checkup)) if arguments.json else printable(_describe(checkup, library)))
    return 1 if checkup.problems else 0


def _describe(checkup: Checkup, library: Library) -> str:
    rows = [("git", checkup.git or "not installed"), ("confinement", _CONFINED if checkup.confines else _UNCONFINED)]
    if gateway := checkup.gateway:
        key = f"{gateway.key_variable} is {'set' if gateway.key_set else 'not set'}"
        rows.append(("gateway", f"{gateway.url}, {'unusable' if gateway.problem else 'answers'}, {key}"))
    usable = "uses the gateway" if gateway else "logged in"
    rows += [(report.name, _harness(report, library, usable)) for report in checkup.harnesses]
    for host in checkup.hosts:
        confinement = "confined by bubblewrap" if host.confines else "not confined"
        rows.append((f"host {host.name}", f"git {host.git}, {confinement}" if host.git else str(host.problem)))
        rows += [(f"  {report.name}", _harness(report, library, usable)) for report in host.harnesses if report.path]
    width = max(len(name) for name, _ in rows)
    verdict = checkup.problems or ["Ready. No model was called, so a login may still be expired."]
    return "\n".join([*(f"{name:<{width}}  {text}" for name, text in rows), "", *verdict])


def _harness(report: HarnessReport, library: Library, usable: str) -> str:
    if report.version is None:
        return str(report.problem)
    known = ", ".join(library.harnesses[report.name].tested)
    tested = "tested" if report.tested else f"not tested; tested: {known}" if known else "not tested"
    return f"{report.version or 'unknown version'} ({tested}), {report.problem or usable}"
