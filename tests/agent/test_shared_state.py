from hypothesis import given, settings
from hypothesis import strategies as st

from willdo.agent.notes import Preferences, merge_notes, merge_preferences, state_for_client

notes = st.lists(st.sampled_from("abcdef"), unique=True)
anything = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["preferences", "notes", *Preferences.model_fields]), inner)
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None)
@given(current=notes, before=notes, sent=notes)
def test_a_client_changes_exactly_the_notes_that_it_changed(current, before, sent):
    merged = merge_notes(current, {"notes": before}, {"notes": sent})

    assert set(merged) == (set(current) - (set(before) - set(sent))) | (set(sent) - set(before))
    assert len(merged) == len(set(merged))


@settings(derandomize=True, deadline=None)
@given(preferences=anything, sent_notes=anything)
def test_a_new_thread_erases_nothing_whatever_it_sends(preferences, sent_notes):
    sent = {"preferences": preferences, "notes": sent_notes}

    merged = merge_preferences({"name": "Ada"}, None, sent)
    state = state_for_client(merged, merge_notes(["a"], None, sent), sent)

    assert state["notes"][0] == "a" and state["preferences"]["name"]
    assert state["preferences"].keys() >= Preferences.model_fields.keys()


def test_a_stale_copy_does_not_undo_a_preference_changed_elsewhere():
    before = {"preferences": {"name": "Ada", "tone": "casual"}}
    sent = {"preferences": {"name": "", "tone": "casual"}}

    assert merge_preferences({"name": "Ada", "tone": "formal"}, before, sent) == {
        "name": "",
        "tone": "formal",
    }
