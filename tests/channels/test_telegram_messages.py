import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from telegramify_markdown import utf16_len

from willdo.channels.outbox import OutboundMessage
from willdo.channels.telegram.messages import from_markdown, telegram_messages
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
    "|a|\n",
    "$",
    "😀" * 700,
    "word " * 300,
    "*a* " * 120,
]


def posts(text="", **asked):
    place = {"id": "q", "owner": "owner", "run_id": "run", "key": "key", "created_at": wall_clock()}
    question = Question(text=text, **place, **asked) if asked else None
    return telegram_messages(OutboundMessage("id", text, "http://page", question))


def styled(message, style):
    units = message.text.encode("utf-16-le")
    spans = [(2 * one.offset, 2 * (one.offset + one.length)) for one in message.entities if one.type == style]
    return [units[start:end].decode("utf-16-le") for start, end in spans]


def labels(post):
    return [button.label for button in post.buttons]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_every_part_is_valid_alone_and_together_they_lose_nothing(source):
    parts = posts(source)
    for part in parts:
        assert part.text.strip() and utf16_len(part.text) <= 4_096 and len(part.entities) <= 100
        assert all(0 <= one.offset < one.offset + one.length <= utf16_len(part.text) for one in part.entities)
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
        ("<div>\nList<int>\n</div>", "<div>\nList<int>\n</div>"),
        ("From $5 to 9$ if a || b || c, \\$1", "From $5 to 9$ if a || b || c, $1"),
        ("|a|\n|-|\n|[bank](https://b.example/)|", "|a|\n|-|\n|bank (https://b.example/)|"),
        ("![](https://a.example/) and", "![](https://a.example/) and"),
    ],
)
def test_markdown_reads_as_text(source, text):
    assert [post.text for post in posts(source)] == [text]


def test_styles_stay_on_their_words_around_the_addresses_of_links():
    [post] = posts("😀 **a [b](http://b/) c** [d](http://d/)`<e>`\n\n|f|\n|-|")
    assert [styled(post, style) for style in ("bold", "code", "pre", "text_link")] == [
        ["a b (http://b/) c"],
        ["<e>"],
        ["|f|\n|-|"],
        [],
    ]


def test_an_approval_shows_every_argument_as_it_is_with_its_buttons_last():
    body = "\n".join(f"**line** {number} ```" for number in range(600))
    *earlier, last = sent = posts("Run it?", kind="approval", args={"to": "a\u202eb", "n": [1], "body": body})
    to, number, *pieces = [block for post in sent for block in styled(post, "pre")]
    assert (to, number, "".join(pieces)) == ("a<U+202E>b", "[1]", body)
    assert earlier and not any(post.buttons for post in earlier) and labels(last) == ["Approve", "Deny"]


def test_an_approval_too_long_to_show_cannot_be_approved_here():
    [post] = posts("Run it?", kind="approval", args={"body": "x" * 50_000})
    assert ("too long to show here" in post.text, labels(post)) == (True, ["Deny"])


def test_an_option_too_long_for_its_button_is_written_out():
    [post] = posts("Which?", options=("short", "long " * 20))
    assert "long " * 19 in post.text and labels(post)[0] == "1. short"


def test_a_reply_past_the_limit_says_where_the_rest_is():
    assert posts("word " * 10_000)[-1].text.endswith("The rest is at http://page")


def test_what_telegram_would_drop_from_an_argument_is_spelt_out():
    [post] = posts("Run it?", kind="approval", args={"path": "a\u2028b\u030a"})
    assert styled(post, "pre") == ["a<U+2028>b<U+030A>"]


def test_no_part_is_one_that_telegram_takes_for_empty():
    assert [post.text.strip("\u200b") for post in posts("a" + "\u200b" * 9_000 + "b")] == ["a", "b"]
