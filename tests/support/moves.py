"""Shorthand for scripts. The usual job is to turn `word.txt` from wrong to right."""

from olympus.demo.script import Move, say, sh

__all__ = ["Move", "say", "sh"]

GOAL = "put the right word in word.txt"
CHECK = "grep -qx right word.txt"
FIX = "echo right > word.txt"


def task(id, role="kovan", **fields):
    return {"id": id, "role": role, "goal": f"do {id}"} | ({"write": ["word.txt"]} if role == "kovan" else {}) | fields


def delegate(*tasks, **fields):
    return say({"action": "delegate", "tasks": tasks, **fields})


def finish(status="complete", summary="all done", **fields):
    return say({"action": "finish", "status": status, "summary": summary, **fields})


def ask(question, **fields):
    return say({"action": "ask", "question": question, **fields})


def report(summary="did it", status="done", **fields):
    return say({"status": status, "summary": summary, **fields})


def approve(summary="it is right", **fields):
    return report(summary, verdict="approve", **fields)


def reject(text="it is wrong", reproduction=None, **finding):
    findings = [{"severity": "blocking", "text": text, "reproduction": reproduction, **finding}]
    return report("not yet", verdict="reject", findings=findings)


def does(command, summary="did it"):
    return [sh(command), report(summary)]


def simple_fix(command=FIX, **fields):
    """One writer, after which Kael keeps saying that the job is done."""
    return {"kael": [delegate(task("fix", **fields), final=True), finish()], "fix": does(command)}
