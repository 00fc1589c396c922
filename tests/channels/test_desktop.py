import asyncio

import pytest

from tests.support.client import eventually
from willdo.channels.desktop import Desktop

TRICKY = '--help "$(echo x)" <b>&\\n'


@pytest.fixture
def calls(tmp_path):
    """The arguments of each call of the notifying programs that this puts in `tmp_path`."""
    log = tmp_path / "calls"
    log.touch()
    for name in ("notify-send", "osascript"):
        (tmp_path / name).write_text(f"#!/bin/sh\nprintf '%s\\0' \"$@\" END >> '{log}'\n")
        (tmp_path / name).chmod(0o755)
    return lambda: [call.split("\0")[:-1] for call in log.read_text().split("END\0")[:-1]]


async def shown(desktop, texts, until):
    showing = asyncio.create_task(desktop.keep_showing())
    desktop.notify(texts)
    await eventually(until)
    showing.cancel()


@pytest.mark.parametrize(
    ("platform", "ending"),
    [("linux", ["--", "willdo", '--help "$(echo x)" &lt;b&gt;&amp;\\\\n']), ("darwin", ["--", TRICKY])],
)
async def test_a_notice_stays_text_in_the_command(tmp_path, calls, platform, ending):
    await shown(Desktop({"PATH": str(tmp_path), "DISPLAY": ":9"}, platform), [TRICKY], until=calls)
    assert calls()[0][-len(ending) :] == ending


async def test_a_burst_is_a_few_notices_and_a_count(tmp_path, calls):
    desktop = Desktop({"PATH": str(tmp_path), "WAYLAND_DISPLAY": "wayland-9"}, "linux")
    await shown(desktop, [str(number) for number in range(1_000)], until=lambda: len(calls()) == 4)
    assert [call[-1] for call in calls()] == ["0", "1", "2", "997 more. See `willdo inbox`."]


async def test_a_reminder_reaches_the_desktop_of_an_owner_with_no_channel(
    tmp_path, calls, unstarted, monkeypatch
):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DISPLAY", ":9")
    unstarted.environment |= {"WILLDO_DESKTOP_NOTIFICATIONS": "true"}
    await (await unstarted.start()).post("/api/schedules", {"request": "remind me in 1 second to stretch"})
    assert "stretch" in (await eventually(calls))[0][-1].lower()
