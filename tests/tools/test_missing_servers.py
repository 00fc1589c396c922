import asyncio

from tests.tools.bench import bare_server, running, until
from willdo.tools.tool import Audience


async def test_servers_that_are_connecting_or_down_are_named_to_those_who_may_use_them(tmp_path):
    entries = {
        "slow": bare_server("--after", tmp_path / "go"),
        "quick": bare_server(),
        "broken": {"command": str(tmp_path / "nothing")},
        "off": bare_server() | {"disabled": True},
    }
    async with running(tmp_path, **entries) as bench:
        await until(lambda: bench.status("quick").tools and bench.status("broken").error)
        slow, broken = await bench.toolbox.missing()
        assert slow == "The MCP server slow is still connecting."
        assert broken.startswith("The MCP server broken is down. ")
        assert await bench.catalogue.toolbox("ann", Audience.CHAT).missing() == []


async def test_a_plan_waits_for_a_server_as_long_as_a_call_would(tmp_path):
    async with running(tmp_path, slow=bare_server("--after", tmp_path / "go")) as bench:
        tools = bench.toolbox.for_audience(Audience.PLAN)
        bench.config.update({"tools.connect_timeout": 0.05})
        assert await asyncio.wait_for(tools.select("anything", 1_000), 10) == []
        bench.config.update({"tools.connect_timeout": 120})
        choosing = asyncio.create_task(tools.select("anything", 1_000))
        await asyncio.sleep(0)
        (tmp_path / "go").touch()
        assert [tool.name for tool in await choosing] == ["slow.call"]
        assert await tools.missing() == []
