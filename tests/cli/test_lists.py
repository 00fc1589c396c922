from tests.support.client import eventually


async def on_a_terminal(cli, *words):
    async with cli.terminal(*words) as terminal:
        await terminal.status()
        return terminal.text


async def test_an_unread_notice_is_shown_once_at_the_next_command(cli, willdo, model):
    model.say("The kettle is on.")
    await willdo.start_job("Make tea")
    await eventually(willdo.inbox)
    assert "The kettle is on." in await on_a_terminal(cli, "runs")
    assert "The kettle is on." not in await on_a_terminal(cli, "runs")
    assert "The kettle is on." in (await cli("inbox")).out
    assert (await cli("inbox", "--unread", "--json")).json == {"items": []}


async def test_the_inbox_shows_a_new_notice_once_and_marks_it_read(cli, willdo, model):
    assert (await cli("inbox")).out == "The inbox is empty.\n"
    model.say("Ready.")
    await willdo.start_job("Make tea")
    await eventually(willdo.inbox)
    assert (await on_a_terminal(cli, "inbox")).count("Ready.") == 1
    assert (await willdo.inbox())[0]["read"]


async def test_notes_and_preferences_reach_the_model(cli, model):
    await cli("notes", "add", "Likes", "tea")
    await cli("notes", "add", "Has a cat")
    assert (await cli("notes", "remove", "1")).out == "1. Has a cat\n"
    assert "no note 5" in (await cli("notes", "remove", "5", status=1)).err
    await cli("preferences", "--name", "Ada", "--interests", "chess, maps", "--zone", "asia/tokyo")
    assert (await cli("preferences", "--tone", "Formal", "--json")).json == {
        "name": "Ada",
        "tone": "formal",
        "language": "English",
        "interests": ["chess", "maps"],
        "zone": "Asia/Tokyo",
    }
    model.say("Good day.")
    await cli("ask", "hi")
    system = model.requests[0]["messages"][0]["content"]
    assert "Ada" in system and "Has a cat" in system and "Likes tea" not in system


async def test_usage_sums_what_the_model_was_asked(cli, model):
    assert "No model has been used" in (await cli("usage")).out
    model.say("One.", "Two.")
    await cli("chat", stdin="a\nb\n")
    rows = [line.split()[:2] for line in (await cli("usage", "--by", "model")).out.splitlines()]
    assert rows[1:3] == [["scripted", "2"], ["total", "2"]]


async def test_tools_are_listed_with_their_policy_and_searched(cli):
    assert ["workspace.write", "ask"] in [line.split()[:2] for line in (await cli("tools")).out.splitlines()]
    found = (await cli("tools", "search", "date", "time", "now", "-n", "1", "--json")).json["items"]
    assert [tool["name"] for tool in found] == ["clock.now"]


async def test_the_list_of_tools_says_why_a_server_has_none(cli, willdo):
    willdo.add_servers(broken={"command": "no-such-program"})
    assert "broken: " in (await cli("tools")).err


async def test_any_character_is_printed_whatever_the_locale(cli):
    assert (await cli("notes", "add", "お茶", PYTHONIOENCODING="latin-1")).out == "1. お茶\n"
