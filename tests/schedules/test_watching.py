import pytest

from willdo.schedules.watches import asks_for_more, watched_in


@pytest.mark.parametrize(
    ("instruction", "place", "needs_model"),
    [
        ("Watch https://example.com/jobs?page=2.", "https://example.com/jobs?page=2", False),
        ("Check notes/todo.md and let me know if it has changed", "notes/todo.md", False),
        ("Check https://example.com for changes and summarise them", "https://example.com", True),
    ],
)
def test_plain_words_name_what_to_watch(instruction, place, needs_model):
    assert (watched_in(instruction), asks_for_more(instruction)) == (place, needs_model)


@pytest.mark.parametrize(
    "instruction",
    [
        "Summarise https://example.com/changes",
        "Summarise the climate changes described at https://example.com",
        "Watch https://example.com and https://example.org",
        "Watch /var/log/system.log",
        "Watch https://example.com and tell me its response time",
    ],
)
def test_other_words_leave_it_to_the_model(instruction):
    assert watched_in(instruction) is None
