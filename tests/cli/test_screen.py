import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from willdo.cli.live_screen import BlockSplitter
from willdo.cli.output import escape_unsafe
from willdo.cli.screen import Screen

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@quick
@given(st.text(st.characters(max_codepoint=0xE000)))
def test_no_control_character_is_printed(text):
    kinds = {unicodedata.category(one) for one in escape_unsafe(text) if one not in "\t\n"}
    assert not kinds & {"Cc", "Cs"}


@quick
@given(st.lists(st.sampled_from(["\n", "\n\n", "```", "~~~", "word", "  ", "- "])))
def test_cutting_into_blocks_loses_nothing_however_the_text_arrives(pieces):
    streamed, whole = BlockSplitter(), BlockSplitter()
    blocks = [block for piece in pieces for block in streamed.add(piece)]
    assert blocks == whole.add("".join(pieces))
    assert "\n".join([*blocks, streamed.unfinished]) == "".join(pieces)


def test_code_and_the_rest_of_a_list_item_are_not_cut_at_a_blank_line():
    blocks = BlockSplitter().add("```\na\n\nb\n```\n\n- one\n\n  more\n\nEnd\n")
    assert blocks == ["```\na\n\nb\n```\n", "- one\n\n  more\n"]


def test_a_repeated_stream_is_shown_once_and_a_changed_one_starts_a_new_line(capsys):
    screen = Screen()
    for stream in (["It ", "is"], ["It is ", "late"], ["It ", "was early"], ["It was early", "."]):
        screen.begin("reply")
        for delta in stream:
            screen.write(delta)
    assert capsys.readouterr().out == "It is late\nIt was early."
