import json

from tests.support.client import LAB


async def test_a_server_is_added_by_its_command_and_its_tools_can_be_denied(bare, cli):
    added = await cli(
        "tools", "add", "lab", "--env", "COLOUR=a=b", "--json", "--", LAB["command"], *LAB["args"]
    )
    await cli("tools", "deny", "lab.*")

    assert added.json["state"] == "connected" and added.json["tools"]
    assert json.loads(bare.home.mcp.read_text())["mcpServers"]["lab"] == LAB | {"env": {"COLOUR": "a=b"}}
    assert not [tool for tool in (await bare.get("/api/tools"))["items"] if tool["name"].startswith("lab.")]


async def test_a_server_that_cannot_start_says_why_and_can_be_removed(bare, cli):
    added = await cli("tools", "add", "typo", "no-such-program --flag", status=1)
    listed = await cli("tools", "servers")
    await cli("tools", "remove", "typo")

    assert "no-such-program" in added.out and "no-such-program" in listed.out
    assert bare.app.mcp.status() == []
