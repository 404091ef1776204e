"""Journals written by hand, for tests of the fold, the gates and the views that need no run."""

from olympus.config.files import builtin, read_toml
from olympus.core import events as ev
from olympus.core.config import Config
from olympus.core.decision import Decision
from olympus.core.goal import Goal
from olympus.core.records import Check, Route, Settings, Usage
from olympus.core.report import Report
from olympus.fold import fold
from olympus.views.outcome import outcome
from olympus.views.run_report import run_report
from olympus.views.traces.spans import build_spans
from tests.support.moves import task

RUN = "20270101-120000-abcdef"
EPOCH = 1_800_000_000
HOSTILE = (
    "<script>document.title='owned'</script><img src=x onerror=alert(1)> [bold red]x[/] :smile: `` ` @someone"
    " ![i](x.png) \x1b]0;owned\x07\x1b[2J\u202e\n\n# heading"
)


class JournalBuilder:
    """Each event comes one second after the last."""

    def __init__(self, goal="fix it", traceparent=None, criteria=(), **config):
        self.entries = []
        config = Config(
            limits=read_toml(builtin("gates") / "limits.toml")["limits"] | config.pop("limits", {}), **config
        )
        checks = (Check(command="make test", by="user"),)
        settings = Settings(goal=Goal(text=goal), config=config, checks=checks, criteria=criteria)
        self.tell(ev.RunStarted(settings=settings, harness="codex", tree="t0", traceparent=traceparent))

    def tell(self, *events, after=1):
        for event in events:
            self.entries.append(
                ev.Entry(len(self.entries), self.entries[-1].at + after if self.entries else EPOCH, event)
            )
        return self

    def turn(self, who):
        return self.tell(
            ev.SessionOpened(task=who, session=f"s-{who}", route=Route(harness="codex"), model="m-1", provider="p"),
            ev.TurnStarted(task=who, turn="turn"),
            ev.UsageReported(task=who, provider="p", usage=Usage(input_tokens=1000, output_tokens=50, cost_usd=0.25)),
        )

    def delegate(self, *tasks, **fields):
        decision = Decision.model_validate({"action": "delegate", "tasks": tasks, **fields})
        self.turn(None).tell(ev.TurnEnded(task=None), ev.Proposed(decision=decision))
        return self.tell(ev.Admitted(candidate=self.state.candidate))

    def start(self, name):
        return self.tell(ev.TaskStarted(task=name, base="t0", tree="t0")).turn(name)

    def call(self, name, detail="ls", call="c"):
        return self.tell(ev.ToolStarted(task=name, call=call, name="shell", detail=detail))

    def end(self, name, report=None, **facts):
        report = Report.model_validate({"status": "done", "summary": "did it", **(report or {})})
        return self.tell(ev.TurnEnded(task=name), ev.TaskEnded(task=name, status="done", report=report, **facts))

    def complete(self, summary="fixed"):
        return self.tell(
            ev.BatchSettled(),
            ev.CheckRan(command="make test", tree="t1", verdict="pass", output="SECRET OUTPUT", seconds=0.5),
            ev.Verified(status="complete"),
            ev.DeliveryStarted(before="t0", after="t1", changed=("a.py",)),
            ev.Delivered(),
            ev.RunEnded(status="complete", summary=summary),
        )

    @property
    def state(self):
        return fold(RUN, self.entries)

    @property
    def trace(self):
        return build_spans(RUN, self.entries).trace()

    def outcome(self, stat=()):
        return outcome(self.state, "trace.jsonl", stat)

    @property
    def run_report(self):
        return run_report(self.outcome(), self.entries)


WROTE = {"tree": "t1", "candidate": "t1", "changed": ("a.py",)}


def family(words="plain words", **settings):
    """`look` and `aside` run together; `fix` follows `look`, which ends last. Every free text is `words`."""
    builder = JournalBuilder(words, criteria=(words,), **settings)
    fix = task("fix", after=["look"], goal=words, criteria=[words])
    builder.delegate(task("look", "veyra"), task("aside", "orin"), fix, final=True)
    builder.tell(ev.CheckRan(command="make test", tree="t0", verdict="fail", output=words, seconds=5, baseline=True))
    evidence = [{"source": "secondary", "claim": words, "ref": words}]
    builder.start("aside").start("look").end("aside").end("look", {"summary": words, "evidence": evidence})
    builder.start("fix").call("fix", words).tell(ev.ToolEnded(task="fix", call="c", ok=True))
    return builder.end("fix", {"summary": words}, **WROTE).complete(words)
