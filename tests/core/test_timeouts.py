import asyncio
import socket
import time

import pytest

from willdo.core.timeouts import awake_timeout


def freeze(seconds):
    """To the event loop, this is what a sleep of the machine looks like."""
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        pass


async def test_an_answer_that_arrived_while_the_process_was_frozen_is_not_late():
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=ours)
    with theirs:
        async with awake_timeout(0.1):
            theirs.send(b"done\n")
            freeze(0.7)
            assert await reader.readline() == b"done\n"
    writer.close()


async def test_a_call_that_never_answers_still_times_out_after_a_freeze_and_a_pause():
    was_resumed = False
    with pytest.raises(TimeoutError):
        async with awake_timeout(0.05) as timeout:
            with timeout.paused():
                await asyncio.sleep(0.2)
            was_resumed = True
            freeze(0.6)
            await asyncio.Event().wait()
    assert was_resumed
