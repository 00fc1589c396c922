import shlex


async def test_the_terminal_adds_edits_exports_and_forgets(cli):
    memory_id = (await cli("memory", "add", "Lives", "in", "Bonn.", "--json")).json["id"]
    await cli("memory", "edit", memory_id[:6], "Lives in Graz.")
    assert "Lives in Graz." in (await cli("memory", "search", "graz")).out
    exported = (await cli("memory", "export")).json
    assert ([one["text"] for one in exported["memories"]], exported["notes"]) == (["Lives in Graz."], [])
    await cli("memory", "forget", memory_id)
    assert "no memories yet" in (await cli("memory")).out


async def test_forgetting_prints_the_command_that_erases_the_thread(cli, willdo, model):
    model.say("Nice.")
    await willdo.chat("I live in Bonn", thread="my home")
    memory_id = (await cli("memory", "add", "Lives in Bonn.", "--json")).json["id"]

    command = (await cli("memory", "forget", memory_id)).out.splitlines()[-1]
    await cli(*shlex.split(command, comments=True)[1:])

    assert (await willdo.get("/api/threads"))["items"] == []
