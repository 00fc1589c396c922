"""What a streamed answer costs the browser, in an empty thread and under 1,000 drawn messages.

python -m tests.page.streaming_benchmark
"""

import asyncio
import tempfile
from pathlib import Path

from playwright.async_api import expect

from tests.page.browser import DESKTOP, chromium, press, say, sign_in, visit
from tests.support.harness import Willdo
from tests.support.scripted_model import ScriptedModel, Turn

PARAGRAPH = (
    "Some **bold** words, a `name` and a [link](https://example.org) make this line.\n\n- One\n- Two\n\n"
)
TOKENS = (PARAGRAPH * 40).split(" ")


async def main():
    with tempfile.TemporaryDirectory() as home, ScriptedModel() as model:
        willdo = await Willdo(Path(home), model.environment).start()
        try:
            async with chromium() as browser:
                page = await browser.new_page(**DESKTOP)
                await sign_in(page, willdo)
                for length in 2, 1_000:
                    await _open_thread(page, willdo, length)
                    ms, frames = await _stream(page, model, length)
                    print(
                        f"{length} messages: {ms / len(TOKENS):.1f} ms a token, {ms / frames:.1f} ms a frame"
                    )
        finally:
            await willdo.stop()


async def _open_thread(page, willdo, length):
    said = [
        {"id": f"m{n}", "role": ("user", "assistant")[n % 2], "content": PARAGRAPH} for n in range(length)
    ]
    await willdo.chat(thread=f"of{length}", messages=said)
    await visit(page, f"chat/of{length}")
    for shown in range(60, length, 240):
        await expect(page.locator("article")).to_have_count(shown)
        await press(page, "Show earlier messages")
    await expect(page.locator("article")).to_have_count(length)


async def _stream(page, model, length):
    """The main thread's CPU time, and the frames laid out, for tokens that come 50 a second."""
    tools = await page.context.new_cdp_session(page)
    await tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    async def spent():
        metrics = (await tools.send("Performance.getMetrics"))["metrics"]
        return {metric["name"]: metric["value"] for metric in metrics}

    model.say(Turn([f"{token} " for token in TOKENS], chunk_delay=0.02))
    await say(page, "Go on")
    before = await spent()
    while not model.requests or model.active:
        await asyncio.sleep(0.05)
    after = await spent()
    model.requests.clear()
    await expect(page.locator("article")).to_have_count(length + 2)
    return 1000 * (after["TaskDuration"] - before["TaskDuration"]), after["LayoutCount"] - before[
        "LayoutCount"
    ]


if __name__ == "__main__":
    asyncio.run(main())
