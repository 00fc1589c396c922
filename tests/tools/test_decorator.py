from typing import Annotated, Unpack

from pydantic import Field
from typing_extensions import TypedDict

from tests.tools.bench import context
from willdo.tools.tool import Effect, tool

TEXT = {"type": "string"}


class Row(TypedDict):
    title: str


class Rows(TypedDict):
    rows: list[Row]


class Filters(TypedDict, total=False):
    tags: list[str]


@tool(effect=Effect.READ_ONLY)
async def find_rows(
    context,
    title: str,
    from_: Annotated[str | None, Field(description="Sender")] = None,
    limit: int = 10,
    **filters: Unpack[Filters],
) -> Rows:
    """Find rows."""
    return {"rows": [{"title": repr((context.owner, title, from_, limit, filters))}]}


def test_a_functions_signature_and_docstring_define_the_tool():
    assert (find_rows.name, find_rows.description, find_rows.may_write) == ("find_rows", "Find rows.", False)
    properties = {
        "title": TEXT,
        "from": TEXT | {"description": "Sender"},
        "limit": {"type": "integer", "default": 10},
        "tags": {"type": "array", "items": TEXT},
    }
    assert find_rows.parameters == {"type": "object", "properties": properties, "required": ["title"]}
    rows = {"type": "array", "items": {"type": "object", "properties": {"title": TEXT}}}
    assert find_rows.output == {"type": "object", "properties": {"rows": rows}}


async def test_the_function_gets_the_arguments_as_the_types_that_it_names():
    result = await find_rows.handler({"title": "a", "from": "b", "limit": 2.0, "tags": ["c"]}, context())
    assert result == {"rows": [{"title": "('owner', 'a', 'b', 2, {'tags': ['c']})"}]}
