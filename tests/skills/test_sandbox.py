import asyncio
import sys
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import psutil
import pytest

from willdo.core.clock import find_zone
from willdo.core.config import Config
from willdo.core.errors import ToolError
from willdo.core.home import Home
from willdo.core.sandbox import World
from willdo.skills.handler import SkillSandbox


@pytest.mark.skipif(sys.platform != "linux", reason="Monty counts processor time on Linux alone.")
async def test_waiting_for_a_busy_processor_does_not_count_as_computing(tmp_path):
    async def starve(request):
        asyncio.get_running_loop().call_later(0.05, worker.suspend)
        asyncio.get_running_loop().call_later(0.7, worker.resume)

    (tmp_path / "config.toml").write_text("[skills]\nseconds = 0.5")
    sandbox, others = SkillSandbox(Config(Home(tmp_path), {})), set(psutil.Process().children())
    async with sandbox.opened(starve, World(datetime.now(UTC), ZoneInfo("UTC"), "seed")) as session:
        [worker] = set(psutil.Process().children()) - others
        await session.define("handler.py", "def run():\n    load('go')\n    while True: pass")
        with pytest.raises(ToolError, match="computed for more than"):
            await session.invoke("run", {})
        assert sum(worker.cpu_times()[:2]) > 0.4


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "UTC+05:30"])
async def test_the_code_tells_the_time_in_the_persons_zone(tmp_path, zone):
    sandbox = SkillSandbox(Config(Home(tmp_path), {}))
    async with sandbox.opened(
        None, World(datetime(2027, 1, 15, 9, tzinfo=UTC), find_zone(zone), "")
    ) as session:
        await session.define("handler.py", "import datetime\ndef run(): return str(datetime.datetime.now())")
        assert await session.invoke("run", {}) == "2027-01-15 14:30:00"
