"""The few memories that join a turn."""

from willdo.core.config import Config
from willdo.core.model import estimate_tokens
from willdo.core.values import shorten
from willdo.memory import facts
from willdo.store.database import Database
from willdo.tools.tool import Reads, RunContext

_MOST_MEMORIES = 5
_SHOWN_CHARACTERS = 400
_HEADING = "Memories that may be relevant, by id:"


async def relevant_memories(db: Database, config: Config, context: RunContext) -> str:
    budget, lines = config.settings.memory.prompt_tokens, [_HEADING]
    for memory in await facts.search(db, context.owner, context.request, _MOST_MEMORIES) if budget else ():
        line = f"- {memory.id}: {shorten(' '.join(memory.text.split()), _SHOWN_CHARACTERS)}"
        if estimate_tokens("\n".join([*lines, line])) <= budget:
            lines.append(line)
    if lines == [_HEADING]:
        return ""
    context.has_read.add(Reads.PRIVATE)
    return "\n".join(lines)
