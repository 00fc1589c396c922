"""Adds this version's home to tests/stored_homes. Run it at a release that changes what is stored.

python -m scripts.stored_home
"""

import asyncio
import tempfile
import zipfile
from pathlib import Path

from tests.support.harness import Willdo
from tests.support.scripted_model import ScriptedModel, Turn
from willdo import __version__

ARCHIVE = Path(__file__).parents[1] / "tests" / "stored_homes" / f"{__version__}.zip"
SKILL = "---\nname: tea\ndescription: How to brew tea.\n---\nThree minutes.\n"


def write(name, **fields):
    return {"id": name, "tool": "workspace.write", "args": {"path": name, "text": name}, **fields}


async def fill(willdo, model):
    """One of each thing that waits, each part of the way through."""
    look, ask = ("clock.now", {}), ("ask_user", {"question": "Which city?"})
    planned = ['planned = workspace.write(path="planned", text="planned")']
    model.say(
        Turn(calls=[look]), Turn(calls=[ask]), Turn(calls=[("plan", {"request": "Write it"})]), *planned
    )
    await willdo.run_when(await willdo.start_job("Book a trip"), "waiting")
    await willdo.chat("Write it", state={"preferences": {"name": "Ada"}, "notes": ["Likes tea"]})
    plan = await willdo.run_when(
        await willdo.start_plan(write("first"), write("second", after=["first"])), "waiting"
    )
    await willdo.answer(plan["question"], approved=True)
    await willdo.run_when(plan["id"], "waiting")
    await willdo.post("/api/schedules", {"request": "remind me every Monday at 9 to stretch"})
    await willdo.post("/api/memories", {"text": "The spare key is with Bo."})
    await willdo.post("/api/skills", {"files": {"SKILL.md": SKILL}})


async def main(folder):
    with ScriptedModel() as model:
        willdo = Willdo(folder, model.environment)
        willdo.configure({"timezone": "Europe/Berlin"})
        await fill(await willdo.start(), model)
        await willdo.stop()
    with zipfile.ZipFile(ARCHIVE, "x", zipfile.ZIP_DEFLATED) as archive:
        for path in [willdo.home.config, *folder.glob("*.db"), *folder.glob("*.db-wal")]:
            archive.write(path, path.name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
