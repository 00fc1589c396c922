"""The forms in which a plan is written: JSON, YAML, call lines and numbered tasks."""

import re

from willdo.core.errors import InvalidInput, TooLarge
from willdo.core.limits import PLAN_BYTES
from willdo.core.values import Json
from willdo.plans.forms.call_lines import read_call_lines
from willdo.plans.forms.documents import read_json, read_yaml
from willdo.plans.forms.tasks import FIRST_TASK, read_tasks
from willdo.plans.plan import Plan

_FENCE = re.compile(r" {0,3}```")
_JSON = re.compile(
    r"""^(?:[^#=({[\n]*(?::|(?=\{\s*"steps")))?[ \t]*(\{\s*["'}]|\{\s*steps|\[\s*(?:\{\s*["']|\]))""", re.M
)
_YAML = re.compile(r"""^[ \t]*(?:["']?steps["']?[ \t]*:|- +(?:\{ *)?(?:id|tool|task) *:)""", re.I | re.M)
_CALL = re.compile(r"""^[ \t]*(?:\w+ *= *\S|\[?(?:[\w.-]+|".*?")\()""", re.M)


def read_plan(text: str, source: str = "The plan", *, repair: bool = False) -> Plan:
    """A plan in any form, bare or inside fences or prose. With `repair`, sloppy JSON is mended."""
    if len(text.encode(errors="replace")) > PLAN_BYTES:
        raise TooLarge(f"{source} is larger than {PLAN_BYTES:,} bytes. Split it.")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    try:
        plan = Plan.from_json(_read_any(text, repair))
    except InvalidInput as error:
        raise type(error)(f"{source}: {error}") from None
    except (RecursionError, MemoryError):
        raise TooLarge(f"{source} is nested too deeply. Flatten it.") from None
    if not plan.steps:
        raise InvalidInput(f'{source} has no steps. Write one a line, as in now = server.tool(name="value").')
    return plan


def _read_any(text: str, repair: bool) -> Json:
    """Whichever form starts first is the plan's, since an argument may quote any of the others."""
    starts = {form: form.search(text) for form in (FIRST_TASK, _JSON, _YAML, _CALL)}
    found = {form: start for form, start in starts.items() if start}
    if not found:
        return read_json(text, 0, repair) if text.lstrip().startswith("{") else read_call_lines(text)
    form = min(found, key=lambda form: found[form].start())
    start = found[form].start()
    if form is _JSON:
        return read_json(text, found[form].start(1), repair)
    if form is FIRST_TASK:
        return read_tasks(text)
    fenced = any(map(_FENCE.match, text[:start].split("\n")))
    if form is _YAML:
        return read_yaml(_inside_fences(text) if fenced else text, 0 if fenced else start)
    return read_call_lines(_inside_fences(text) if fenced else text)


def _inside_fences(text: str) -> str:
    """The first fenced block that holds a plan, with blank lines before it so that places stay right."""
    lines = text.split("\n")
    fences = [*(number for number, line in enumerate(lines) if _FENCE.match(line)), len(lines)]
    for opening, closing in zip(fences[::2], fences[1::2], strict=False):
        block = "\n".join(lines[opening + 1 : closing])
        if _YAML.search(block) or _CALL.search(block):
            return "\n" * (opening + 1) + block
    return text
