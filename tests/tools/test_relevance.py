from willdo.tools.tool import Audience, Prominence

ABOUT_NONE = [
    "I read a good book last week.",
    "Read todo.txt and copy it.",
    "Write a short reply to this.",
    "What should I watch today?",
    "Create a packing list.",
    "Is this sentence correct?",
    "How do I change a tyre?",
    "Explain the history of Rome.",
    "Move the second paragraph up.",
]
ABOUT = {
    "What is on example.com?": "web.fetch",
    "Read the article and sum it up.": "web.fetch",
    "Email Ann that I am late.": "send_email",
    "Anything new in my inbox?": "search_email",
    "Which reminders do I have?": "list_schedules",
    "Move it to ten instead.": "change_schedule",
    "Stop the word of the day.": "cancel_schedule",
    "Forget where I live.": "memory.forget",
    "Actually, I have moved to Bergen.": "memory.correct",
    "What did we talk about yesterday?": "memory.search_threads",
    "Teach yourself to count words.": "create_skill",
    "What is 70 in Celsius?": "skill.degrees",
}


async def test_an_occasional_tool_appears_for_its_subject_and_not_for_an_everyday_word(unstarted):
    unstarted.configure({"mail.address": "ann@example.org", "mail.smtp_host": "a", "mail.imap_host": "a"})
    (folder := unstarted.home.skills / "degrees").mkdir(parents=True)
    (folder / "SKILL.md").write_text(
        "---\ndescription: Use when the user asks to read Celsius.\n---\nSubtract."
    )
    toolbox = (await unstarted.start()).app.catalogue.toolbox("owner", Audience.CHAT)

    async def occasional(request):
        shown = await toolbox.select(request, 12_000)
        return [tool.name for tool in shown if tool.prominence is Prominence.WHEN_RELEVANT]

    assert {request: await occasional(request) for request in ABOUT_NONE} == {one: [] for one in ABOUT_NONE}
    assert [request for request, name in ABOUT.items() if name not in await occasional(request)] == []


async def test_a_threads_requests_keep_their_tools_after_the_subject_has_changed(willdo, model):
    model.script = lambda body: "Fine."
    for said in "What is on example.com?", "Thanks.", "Why is the sky blue?":
        await willdo.chat(said)
    first, *later = [request["tools"] for request in model.requests]
    assert first[-1]["function"]["name"] == "web__fetch" and later == [first, first]
