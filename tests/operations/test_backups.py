import asyncio
import zipfile

import pytest

from tests.support.cli import Cli
from tests.support.client import eventually
from tests.support.harness import Willdo
from tests.support.scripted_model import Turn
from willdo.core.config import Config
from willdo.core.errors import Conflict, InvalidInput
from willdo.operations.backup import back_up
from willdo.operations.restore import restore
from willdo.tools.tool import Effect

ORDER = {"id": "buy", "tool": "shop.order", "args": {"item": "tea"}}


async def test_a_home_moves_to_postgres_and_back_with_its_waiting_runs(willdo, model, tmp_path, postgres):
    willdo.add_tool("shop.order")
    model.say("Noted.", Turn(calls=[("ask_user", {"question": "Which?"})]), "Booked.")
    await willdo.chat("I like zebras")
    job = await willdo.run_when(await willdo.start_job("Book"), "waiting")
    plan = await willdo.run_when(await willdo.start_plan(ORDER), "waiting")
    await willdo.post("/api/schedules", {"request": "remind me every Monday at 9 to stretch"})
    await Cli(willdo.home.folder)("backup", tmp_path / "first.zip")
    await willdo.stop()

    team = Willdo(tmp_path / "team", model.environment | {"WILLDO_DATABASE_URL": postgres.new_database()})
    await Cli(team.home.folder, team.environment)("restore", tmp_path / "first.zip")
    team.token = willdo.token
    await team.start()
    await team.answer(job["question"], text="That")
    assert (await team.run_when(job["id"]))["answer"] == "Booked."
    back_up(team.app.config, tmp_path / "second.zip")
    await team.stop()

    with pytest.raises(Conflict, match="--replace"):
        restore(Config(willdo.home, {}), tmp_path / "second.zip")
    assert restore(Config(willdo.home, {}), tmp_path / "second.zip", replace=True).exists()
    await willdo.start()
    await willdo.answer(plan["question"], approved=True)
    assert [(await willdo.run_when(run["id"]))["status"] for run in (job, plan)] == ["done", "done"]
    assert (
        len((await willdo.get("/api/schedules"))["items"])
        == len((await willdo.get("/api/threads"))["items"])
        == 1
    )
    assert (tmp_path / "first.zip").stat().st_mode & 0o777 == 0o600


async def test_a_run_that_went_on_after_the_backup_asks_before_doing_so_again(willdo, tmp_path):
    release = asyncio.Event()
    looks = willdo.add_tool("shop.look", lambda *_: release.wait(), effect=Effect.READ_ONLY)
    orders = willdo.add_tool("shop.order")
    willdo.configure({"tools.allow": ["shop.*"]})
    run_id = await willdo.start_plan(
        {"id": "look", "tool": "shop.look", "args": {}}, ORDER | {"after": ["look"]}
    )
    await eventually(lambda: looks)
    back_up(willdo.app.config, tmp_path / "backup.zip")
    release.set()
    await willdo.run_when(run_id)
    await willdo.stop()

    restore(Config(willdo.home, {}), tmp_path / "backup.zip", replace=True)
    await willdo.start()

    assert ((await willdo.question())["tool"], len(orders)) == ("shop.order", 1)


def test_a_file_that_is_no_backup_is_refused(tmp_path):
    (tmp_path / "notes.zip").write_text("Not a zip")

    with pytest.raises(InvalidInput, match="not a whole backup"):
        restore(Config(Willdo(tmp_path / "home", {}).home, {}), tmp_path / "notes.zip")


def test_a_damaged_backup_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "backup.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("willdo.db", "rows " * 1_000)
    whole = (tmp_path / "backup.zip").read_bytes()
    (tmp_path / "backup.zip").write_bytes(whole[:39] + b"\xff" * 4 + whole[43:])

    with pytest.raises(InvalidInput, match="not a whole backup"):
        restore(Config(Willdo(tmp_path / "home", {}).home, {}), tmp_path / "backup.zip")
