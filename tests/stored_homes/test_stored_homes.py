"""Homes that released versions wrote. Every later version must open them and finish their runs."""

import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from tests.support.client import eventually
from tests.support.harness import Willdo
from willdo.core.clock import wall_clock


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
async def test_a_released_home_opens_and_its_waiting_runs_finish(archive, tmp_path, model):
    zipfile.ZipFile(archive).extractall(tmp_path)
    model.script = lambda body: "Finished."
    willdo = await Willdo(tmp_path, model.environment).start()
    try:
        questions = await willdo.questions()
        for question in questions:
            await willdo.answer(question, text="yes")
        runs = [await willdo.run_when(question["run_id"], "waiting") for question in questions]

        assert sorted((run["kind"], run["status"]) for run in runs) == [
            ("job", "done"),
            ("plan", "done"),
            ("turn", "done"),
        ]
        # What was done before is not done again: no second look, plan or first write.
        assert len(model.requests) == 2
        assert sorted(path.name for path in tmp_path.glob("workspace/owner/*")) == ["planned", "second"]
        assert (await willdo.get("/api/me"))["notes"] == ["Likes tea"]
        assert [len((await willdo.get(f"/api/{noun}"))["items"]) for noun in ("memories", "skills")] == [1, 1]

        [schedule] = (await willdo.get("/api/schedules"))["items"]
        willdo.ahead = datetime.fromisoformat(schedule["fires"][0]) - wall_clock() + timedelta(seconds=1)
        await willdo.restart()

        async def has_fired():
            return any(notice["schedule_id"] == schedule["id"] for notice in await willdo.inbox())

        await eventually(has_fired)
    finally:
        await willdo.stop()
