from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.skills.making import files
from willdo.core.errors import InvalidInput
from willdo.skills.folder import read_folder
from willdo.skills.skill import parameters_of, read_manifest, read_skill, write_manifest

CLEAN = """---
name: pdf-forms
description: 'Fill forms. Use when: a PDF has fields.'
---

Step one.
---
Two.
"""


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff\n" + CLEAN.replace("\n", " \r\n", 4),
        CLEAN.replace("'", ""),
        CLEAN.replace("'", "").replace("PDF has", "PDF\n  has"),
        CLEAN.replace("name: pdf-forms", "Name: PDF Forms"),
        CLEAN.replace("name: pdf-forms\n", "license: MIT\nallowed-tools: Bash(git:*) Read\n"),
        CLEAN.replace("'Fill forms. ", ">\n  Fill forms.\n  ").replace("'", ""),
    ],
)
def test_a_manifest_as_people_save_it_reads_like_the_clean_one(tmp_path, text):
    (tmp_path / "skill.md").write_text(text, newline="")
    found = read_folder(tmp_path)
    skill = read_skill(found, "pdf_forms")
    assert (skill.name, skill.description) == ("pdf-forms", "Fill forms. Use when: a PDF has fields.")
    assert (skill.tools, read_manifest(found["SKILL.md"])[1]) == ((), "Step one.\n---\nTwo.")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"SKILL.md": "# Just a heading"}, "between two lines of `---`"),
        ({"SKILL.md": "---\nname: a\n---"}, "no `description:`"),
        ({"SKILL.md": "---\nname: ../a\ndescription: b\n---"}, "cannot be a skill's name"),
        ({"SKILL.md": "---\nname: a\ndescription: 'b\n---"}, "not YAML.*line 3"),
        ({"SKILL.md": "---\n" + "- " * 2_000 + "\n---"}, "not YAML"),
        (files("def run(): ...", tools="git.*"), "whole names"),
        (files("def run(): ...", tools="skill.demo"), "cannot call a skill"),
        (files("def run(): ...", tools="web.fetch"), "must declare its hosts"),
        (files("def run(city): ..."), "Give `city` of `run` a type"),
        (files("async def run(): ..."), "needs a plain function `run`"),
        (files(r"def run(half: str = '\ud800'): ..."), "JSON cannot carry"),
        (files(f"def run(n: {'|'.join(['int'] * 100)}): ..."), "nested more than 64"),
        (files("-" * 90_000 + "1"), "nested too deeply"),
    ],
)
def test_a_skill_that_cannot_load_says_what_to_mend(contents, message):
    with pytest.raises(InvalidInput, match=message):
        read_skill(contents)


def test_a_name_may_be_in_any_script():
    names = [
        read_skill({"SKILL.md": "---\ndescription: b\n---"}, name).name for name in ("Mu\u0308ll", "会议")
    ]
    assert names == ["müll", "会议"]


def test_a_handlers_signature_is_its_schema():
    code = '''
def run(city: str, days: int | None = None, *, unit: Literal["C", "F"] = "C", tags: list[dict[str, bool]]):
    """city (str): Its English name"""
'''
    schema = parameters_of(code)
    assert schema["required"] == ["city", "tags"]
    assert schema["properties"] == {
        "city": {"type": "string", "description": "Its English name"},
        "days": {"anyOf": [{"type": "integer"}, {"type": "null"}], "default": None},
        "unit": {"enum": ["C", "F"], "default": "C"},
        "tags": {"type": "array", "items": {"type": "object", "additionalProperties": {"type": "boolean"}}},
    }


def test_images_hidden_files_and_links_that_lead_out_are_left_behind(tmp_path):
    folder = tmp_path / "skill"
    (folder / "scripts").mkdir(parents=True)
    for path in (folder / "SKILL.md", folder / "scripts/fill.sh", folder / ".env", tmp_path / "config.toml"):
        path.write_text(CLEAN)
    (folder / "logo.png").write_bytes(b"\x89PNG")
    (folder / "config.md").symlink_to(tmp_path / "config.toml")
    (folder / "home").symlink_to(tmp_path)
    assert list(read_folder(folder)) == ["SKILL.md", "scripts/fill.sh"]


PIECES = st.lists(st.sampled_from([*"\n:#'\"[{&*!|>- \té", "---", "\n---\n", "name: a\n", "metadata:"])).map(
    "".join
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(PIECES)
def test_any_description_survives_being_written_and_any_front_matter_gets_a_clear_answer(text):
    front = {"name": "a", "description": text}
    assert read_manifest(write_manifest(front, text)) == (front, text.strip())
    with suppress(InvalidInput):
        assert read_skill({"SKILL.md": f"---\ndescription: b\n{text}\n---"}, "a").description
