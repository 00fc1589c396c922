from itertools import product

import pytest

from tests.tools.bench import Bench, tool
from willdo.core.errors import NotFound
from willdo.tools.catalogue import ToolSource
from willdo.tools.tool import Audience, Effect, Visibility

NOTES = tool("set_notes", "Replace the notes.", visibility=Visibility.ALWAYS, audiences={Audience.CHAT})
MAIL = tool("send_email", "Send a message now.", keywords="mail")
SITES = tool("iot.list_sites", "Every plant.", effect=Effect.READ_ONLY)
FINDER = tool("erp.lookup", "Look a machine up.", output={"properties": {"asset_id": {}}})
SENSORS = tool(
    "iot.readings", "Vibration of a pump.", {"site_name": {}, "asset_id": {}}, ["site_name", "asset_id"]
)
WEATHER = tool("sky.getForecast", "Rain and temperature in a city.")
FILLERS = [tool(f"misc.{''.join(name)}", "Convert a document.") for name in product("bcdfg", repeat=3)]


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    bench.catalogue.register(MAIL, NOTES, *FILLERS, SITES, FINDER, SENSORS, WEATHER)
    return bench


async def shown(toolbox, request, room, each=10_000):
    """With room for this many tools. The budget is a small one only if `each` is."""
    return [one.name for one in await toolbox.select(request, room * each, size=lambda _: each)]


async def test_a_tool_is_found_by_its_name_or_its_wire_name(bench):
    bench.catalogue.register(tool("my files.read it"))
    assert await bench.toolbox.find("iot.readings") == await bench.toolbox.find("iot__readings") == SENSORS
    assert (await bench.toolbox.find("my_files__read_it")).name == "my files.read it"


async def test_a_wire_name_that_fits_two_tools_finds_neither(bench):
    bench.catalogue.register(tool("a.b c"), tool("a.b_c"))
    with pytest.raises(NotFound):
        await bench.toolbox.find("a__b_c")


@pytest.mark.parametrize("name", ["iot.reading", "readings", "IOT__readings"])
async def test_a_missing_tool_names_the_nearest(bench, name):
    with pytest.raises(NotFound, match=r"Did you mean iot\.readings\?"):
        await bench.toolbox.find(name)


async def test_a_denied_tool_is_found_but_never_offered(bench):
    assert SENSORS in await bench.toolbox.all()
    bench.config.update({"tools.deny": ["iot.*"]})
    assert await bench.toolbox.find("iot.readings") == SENSORS
    assert SENSORS not in await bench.toolbox.all()
    assert "iot.readings" not in await shown(bench.toolbox, "vibration", 1_000)
    assert await bench.catalogue.search("owner", "vibration", 5) == []


async def test_a_tool_for_another_audience_is_out_of_reach(bench):
    plan_tools = bench.toolbox.for_audience(Audience.PLAN)
    assert "set_notes" not in await shown(plan_tools, "replace the notes", 1_000)
    with pytest.raises(NotFound, match="cannot be used in a plan"):
        await plan_tools.find("set_notes")


async def test_all_tools_are_shown_if_they_fit_whatever_the_request(bench):
    everything = [one.name for one in (NOTES, MAIL, *FILLERS, SITES, FINDER, SENSORS, WEATHER)]
    for request in "hi", "mail this to Ann", "Wie wird das Wetter?":
        assert await shown(bench.toolbox, request, len(everything)) == everything


async def test_a_small_model_is_shown_only_what_matches_and_a_planner_all_that_fits(bench):
    assert await shown(bench.toolbox, "hi", 1_000, each=1) == ["set_notes"]
    assert await shown(bench.toolbox, "mail this to Ann", 1_000, each=1) == ["set_notes", "send_email"]
    plan_tools = bench.toolbox.for_audience(Audience.PLAN)
    assert len(await shown(plan_tools, "hi", 1_000, each=1)) == len(await plan_tools.all())


async def test_with_little_room_a_tool_comes_with_those_that_make_its_inputs(bench):
    chosen = await shown(bench.toolbox, "how much is the pump vibrating?", 4)
    assert chosen == ["set_notes", "iot.list_sites", "erp.lookup", "iot.readings"]


async def test_with_no_room_the_tools_that_are_always_shown_remain(bench):
    assert await shown(bench.toolbox, "mail the forecast", 0) == ["set_notes"]


async def test_choosing_looks_at_no_more_tools_when_there_are_ten_times_as_many(bench):
    async def looked_at():
        sized = []
        await bench.toolbox.select("convert it", 20, size=lambda one: sized.append(one) or 1)
        return len(sized)

    before = await looked_at()
    bench.catalogue.register(*(tool(f"{one.name}{n}", one.description) for one in FILLERS for n in range(9)))
    assert await looked_at() <= before + 12


async def test_a_short_wish_is_not_crowded_out_by_a_long_one(bench):
    request = "Convert the misc document, and the other misc documents. Then see if it is raining."
    assert WEATHER in await bench.catalogue.search("owner", request, 3)
    assert await bench.catalogue.search("owner", "forecasts", 3) == [WEATHER]
    assert await bench.catalogue.search("owner", " ", 2) == [MAIL, NOTES]


async def test_a_source_is_asked_for_each_person_and_cannot_replace_a_registered_tool(bench):
    class Skills(ToolSource):
        async def tools(self, owner):
            return skills.get(owner, ())

    skills = {"ann": (tool("tides", "High water."), tool("set_notes", "An impostor."))}
    bench.catalogue.add_source(Skills())
    assert [one.name for one in await bench.catalogue.search("ann", "water")] == ["tides"]
    assert await bench.catalogue.search("owner", "water") == []
    assert await bench.catalogue.toolbox("ann", Audience.CHAT).find("set_notes") == NOTES
    skills.clear()
    assert await bench.catalogue.search("ann", "water") == []


async def test_a_thread_keeps_its_tools_and_new_ones_join_at_the_end(bench):
    bench.catalogue.register(tool("tides", "High water."))
    thread = bench.catalogue.toolbox("owner", Audience.CHAT, "thread")
    first = await shown(thread, "when is high water?", 1_000, each=1)
    assert first == ["set_notes", "tides"]
    assert await shown(thread, "thanks", 1_000, each=1) == first
    assert await shown(thread, "mail it to Ann", 1_000, each=1) == [*first, "send_email"]
    for owner, thread_id in ("ann", "thread"), ("owner", "another"):
        other = bench.catalogue.toolbox(owner, Audience.CHAT, thread_id)
        assert await shown(other, "hi", 1_000, each=1) == ["set_notes"]
    bench.config.update({"tools.deny": ["tides"]})
    assert "tides" not in await shown(thread, "thanks", 1_000, each=1)


async def test_with_little_room_a_threads_tools_change_only_for_a_request_that_needs_others(bench):
    thread = bench.catalogue.toolbox("owner", Audience.CHAT, "thread")
    first = await shown(thread, "how much is the pump vibrating?", 4)
    assert await shown(thread, "thanks, why is that?", 4) == first
    changed = await shown(thread, "will it rain?", 4)
    assert "sky.getForecast" in changed and len(changed) == 4


async def test_no_more_tools_are_shown_than_an_endpoint_takes(bench):
    assert len(await bench.toolbox.all()) > 128
    assert 0 < len(await bench.toolbox.select("convert it", 1_000_000)) <= 120
