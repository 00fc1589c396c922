import pytest

from tests.page.browser import DESKTOP, PHONE, sign_in
from tests.page.needs import WEB, need
from tests.page.tour import furnish, walk

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.timeout(600)]

AUDIT = """async () => {
    const { violations } = await axe.run({ resultTypes: ["violations"] });
    const boxes = [...document.querySelectorAll("html, .scroller, .tabs")];
    const sideways = boxes.filter(box => box.scrollWidth > box.clientWidth);
    return [
        ...violations.filter(found => ["serious", "critical"].includes(found.impact))
            .map(found => `${found.id}: ${found.nodes.map(node => node.html)}`),
        ...sideways.map(() => "It scrolls sideways."),
    ];
}"""


async def test_no_screen_has_a_serious_accessibility_fault_or_spills_over(tab, unstarted, model):
    axe = WEB / "node_modules/axe-core/axe.min.js"
    need(axe.exists(), "the page's packages: run `make page`")
    await tab.emulate_media(color_scheme="light")
    ids, faults = await furnish(unstarted, model), {}
    await sign_in(tab, unstarted)
    await tab.evaluate(axe.read_text())

    for width, theme in (DESKTOP, "light"), (PHONE, "dark"):
        await tab.set_viewport_size(width["viewport"])
        await tab.emulate_media(color_scheme=theme)
        async for screen in walk(tab, ids):
            if found := await tab.evaluate(AUDIT):
                faults[screen, theme] = found

    assert faults == {}
