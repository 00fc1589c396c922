import pytest

from benchmarks.when import PHRASES, load

KNOWN_MISSES = {
    text: verdict
    for verdict in ("unread", "wrong")
    for text in (PHRASES / f"{verdict}.list").read_text(encoding="utf-8").splitlines()
}


@pytest.mark.parametrize("path", sorted(PHRASES.glob("batch-*.txt")), ids=lambda path: path.name)
def test_labelled_phrases_are_read_rightly_or_listed_as_misses(path):
    for phrase in load(path):
        assert phrase.verdict() == KNOWN_MISSES.get(phrase.text, "right"), phrase.text


def test_every_english_phrase_of_the_open_set_is_right():
    english = load(PHRASES / "open.jsonl")[:-12]
    assert [phrase.text for phrase in english if phrase.verdict() != "right"] == []


def test_other_languages_are_read_rightly_or_left_to_a_model():
    for phrase in load(PHRASES / "open.jsonl")[-12:]:
        assert phrase.verdict() == "right" or phrase.read().unsure, phrase.text
