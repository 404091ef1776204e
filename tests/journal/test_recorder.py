import anyio

from olympus.core import events as ev
from olympus.core.secrets import Secrets
from olympus.journal.recorder import Recorder


async def test_several_turns_can_wait_for_one_write(monkeypatch):
    written, went_on = anyio.Event(), []

    class SlowJournal:
        async def append(self, *_):
            await written.wait()

    async def wait_for_it():
        await recorder.caught_up()
        went_on.append(written.is_set())

    monkeypatch.setattr("olympus.journal.recorder.begin", lambda *_: None)
    recorder = Recorder("run", SlowJournal(), Secrets({}))
    with anyio.fail_after(10):
        async with anyio.create_task_group() as group:
            group.start_soon(recorder.record, ev.Noted(text="a note"))
            for _ in range(3):
                group.start_soon(wait_for_it)
            await anyio.wait_all_tasks_blocked()
            written.set()
    assert went_on == [True] * 3
