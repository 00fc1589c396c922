import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from willdo.channels.outbox import OutboundMessage
from willdo.channels.telegram.messages import from_markdown, posts_for, units
from willdo.core.clock import wall_clock
from willdo.store.questions import Question

PIECES = [
    "**",
    "*",
    "`",
    "```\n",
    "\n",
    "\n\n",
    "- ",
    "> ",
    "# ",
    "[a](b)",
    "<b>",
    "😀" * 700,
    "word " * 300,
    "*a* " * 120,
]


def posts(text="", **asked):
    place = {"id": "q", "owner": "owner", "run_id": "run", "key": "key", "created_at": wall_clock()}
    question = Question(text=text, **place, **asked) if asked else None
    return posts_for(OutboundMessage("id", text, "http://page", question))


def styled(content, style):
    return [content.text[span.start : span.end] for span in content.spans if span.style == style]


def labels(post):
    return [button.label for button in post.buttons]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_every_part_is_valid_alone_and_together_they_lose_nothing(source):
    parts = [post.content for post in posts(source)]
    for part in parts:
        assert part.text.strip() and units(part.text) <= 4_096 and len(part.spans) <= 100
        assert all(0 <= span.start < span.end <= len(part.text) for span in part.spans)
    if source.strip():
        assert "".join("".join(part.text for part in parts).split()) == "".join(
            from_markdown(source).text.split()
        )


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("# Plan\n\n1. **one**\n2. two\n   - inner\n\nEnd", "Plan\n\n1. one\n2. two\n  • inner\n\nEnd"),
        ("<script>x</script> a_b_c 2 < 3", "<script>x</script> a_b_c 2 < 3"),
        ("[your bank](https://other.example/)", "your bank (https://other.example/)"),
        ("|a|b|\n|-|-|\n|1|2|", "|a|b|\n|-|-|\n|1|2|"),
        ("[1]: https://example.org/source", "[1]: https://example.org/source"),
    ],
)
def test_markdown_reads_as_text(source, text):
    assert [post.content.text for post in posts(source)] == [text]


def test_an_approval_shows_every_argument_as_it_is_with_its_buttons_last():
    body = "\n".join(f"**line** {number} ```" for number in range(600))
    *earlier, last = sent = posts("Run it?", kind="approval", args={"to": "a\u202eb", "n": [1], "body": body})
    to, number, *pieces = [block for post in sent for block in styled(post.content, "pre")]
    assert (to, number, "\n".join(pieces)) == ("a<U+202E>b", "[1]", body)
    assert earlier and not any(post.buttons for post in earlier) and labels(last) == ["Approve", "Deny"]


def test_an_approval_too_long_to_show_cannot_be_approved_here():
    [post] = posts("Run it?", kind="approval", args={"body": "x" * 50_000})
    assert ("too long to show here" in post.content.text, labels(post)) == (True, ["Deny"])


def test_an_option_too_long_for_its_button_is_written_out():
    [post] = posts("Which?", options=("short", "long " * 20))
    assert "long " * 19 in post.content.text and labels(post)[0] == "1. short"


def test_a_reply_past_the_limit_says_where_the_rest_is():
    assert posts("word " * 10_000)[-1].content.text.endswith("The rest is at http://page")


def test_what_telegram_would_drop_from_an_argument_is_spelt_out():
    [post] = posts("Run it?", kind="approval", args={"path": "a\u2028b\u030a"})
    assert styled(post.content, "pre") == ["a<U+2028>b<U+030A>"]


def test_no_part_is_one_that_telegram_takes_for_empty():
    assert [post.content.text.strip("\u200b") for post in posts("a" + "\u200b" * 9_000 + "b")] == ["a", "b"]
