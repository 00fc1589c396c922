from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tools.bench import tool
from willdo.core.errors import InvalidInput
from willdo.tools.schemas import argument_problems, check_arguments, normalise_schema, repair_arguments
from willdo.tools.tool import Effect

PROPERTIES = {
    "site_name": {"type": "string"},
    "limit": {"anyOf": [{"type": "integer", "minimum": 1}, {"type": "null"}]},
    "exact": {"type": "boolean"},
    "state": {"type": "string", "enum": ["active", "archived", "quarter3"]},
    "ids": {"type": "array", "items": {"type": "number"}},
    "window": {"$ref": "#/$defs/Window"},
    "anything": {},
}
WINDOW = {"type": "object", "properties": {"days": {"type": "integer"}}, "required": ["days"]}
WRITER = tool("iot.assets", properties=PROPERTIES, required=["site_name"])
WRITER.parameters["$defs"] = {"Window": WINDOW}
READER = replace(WRITER, effect=Effect.READ_ONLY)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.text("a1 é")
    | st.sampled_from(["1", "true", "[1]", "actve"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("days"), inner),
    max_leaves=4,
)


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ({"sitename": "A"}, "sitename is not a parameter. Did you mean site_name?"),
        ({"zzz": 1}, "zzz is not a parameter. The parameters are site_name, limit"),
        ({"limit": 0}, "limit: 0 is less than the minimum of 1"),
        ({"limit": "many"}, "limit: 'many' is not of type 'integer'"),
        ({"state": "actve"}, "Did you mean 'active'?"),
        ({"ids": [1, "x"]}, "ids[1]: 'x' is not of type 'number'"),
        ({"window": {}}, "window: 'days' is a required property"),
    ],
)
def test_a_bad_argument_is_named_with_its_cause(args, said):
    with pytest.raises(InvalidInput) as refusal:
        check_arguments(WRITER, {"site_name": "A"} | args)
    assert str(refusal.value).startswith("iot.assets: ")
    assert said in str(refusal.value)


def test_a_refusal_stays_short_whatever_was_sent():
    problems = argument_problems(WRITER, {"site_name": "A", "ids": ["x" * 10_000] * 1_000})
    assert 0 < len(" ".join(problems)) < 2_000


def test_a_schema_that_allows_more_parameters_gets_them():
    open_ended = replace(WRITER, parameters=WRITER.parameters | {"additionalProperties": True})
    assert check_arguments(open_ended, {"site_name": "A", "more": 1}) == {"site_name": "A", "more": 1}


def test_a_value_not_yet_known_is_taken_on_trust_but_its_name_is_not():
    assert argument_problems(WRITER, {"limit": "${a.n}"}, unknown={"site_name", "limit"}) == []
    assert argument_problems(WRITER, {"site_name": "A"}, unknown={"limt"}) == [
        "limt is not a parameter. Did you mean limit?"
    ]
    assert argument_problems(WRITER, {}, unknown={"limit"}) == ["'site_name' is a required property."]


def test_a_reference_to_a_file_is_not_followed(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    remote = tool(properties={"a": {"$ref": (tmp_path / "any.json").as_uri()}})
    with pytest.raises(InvalidInput, match="leads nowhere"):
        check_arguments(remote, {"a": 1})


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"limit": "5", "exact": "True"}, {"limit": 5, "exact": True}),
        ({"ids": '[1, "2.5"]'}, {"ids": [1, 2.5]}),
        ({"window": '{"days": "7"}'}, {"window": {"days": 7}}),
        ({"site_name": 12}, {"site_name": "12"}),
        ({"exact": None, "limit": None}, {"limit": None}),
    ],
)
def test_a_value_of_the_wrong_type_with_one_reading_is_repaired(written, meant):
    assert repair_arguments(WRITER, written) == meant


@pytest.mark.parametrize(
    "args",
    [
        {"site_name": "5", "anything": "[1]"},
        {"site_name": None},
        {"limit": "2.5", "ids": "[NaN]", "exact": "1"},
        {"state": "inactive"},
        {"state": "quarter4"},
        {"site_name": "A", "sitename": "B"},
    ],
)
def test_what_could_mean_something_else_is_left_for_the_check(args):
    assert repair_arguments(READER, args) == args


def test_near_misses_are_guessed_only_for_a_tool_that_reads():
    written = {"siteName": "A", "state": "Archive"}
    assert repair_arguments(READER, written) == {"site_name": "A", "state": "archived"}
    assert repair_arguments(WRITER, written) == written


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(st.dictionaries(st.sampled_from([*PROPERTIES, "limt"]), VALUES, max_size=2))
def test_mending_leaves_sound_arguments_alone_and_is_done_in_one_go(args):
    args = {"site_name": "A"} | args
    repaired = repair_arguments(READER, args)
    assert repair_arguments(READER, repaired) == repaired
    assert repaired == args or argument_problems(READER, args)


def test_usual_slips_in_a_schema_are_repaired_in_a_copy():
    written = {"properties": {"a": {"type": ["array", "null"]}, "b": {"pattern": r"\p{L}", "required": True}}}
    assert normalise_schema(written) == {
        "type": "object",
        "properties": {"a": {"type": ["array", "null"], "items": {}}, "b": {}},
    }
    assert "type" not in written
    assert normalise_schema(None) == {"type": "object", "properties": {}}


def test_a_reference_may_go_by_an_anchor_or_the_schemas_own_id_and_never_outside():
    def schema(reference):
        count = {"$anchor": "count", "type": "integer"}
        return {
            "$id": "https://example.com/s",
            "properties": {"n": {"$ref": reference}},
            "$defs": {"c": count},
        }

    for reference in "#count", "#/$defs/c", "https://example.com/s#/$defs/c":
        counter = replace(WRITER, parameters=normalise_schema(schema(reference)))
        assert repair_arguments(counter, {"n": "3"}) == {"n": 3}
    with pytest.raises(InvalidInput, match="not part of it"):
        normalise_schema(schema("other.json"))


def test_a_tuple_written_in_the_older_draft_is_checked():
    pair = {"type": "array", "items": [{"type": "number"}, {"type": "string"}]}
    paired = replace(WRITER, parameters=normalise_schema({"properties": {"pair": pair}}))
    assert argument_problems(paired, {"pair": [1, 2]}) == ["pair[1]: 2 is not of type 'string'."]


KEYWORDS = [
    "type",
    "properties",
    "items",
    "required",
    "anyOf",
    "$ref",
    "$schema",
    "enum",
    "pattern",
    "$id",
    "a",
]
SCHEMAS = st.recursive(
    st.sampled_from([None, True, 1, "a", "#", "#/a", "array", "object", "(", "http://["]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(SCHEMAS, VALUES)
def test_any_schema_is_either_refused_with_a_reason_or_usable(schema, value):
    try:
        odd = replace(READER, parameters=normalise_schema({"properties": {"a": schema}}))
        assert list(check_arguments(odd, repair_arguments(odd, {"a": value}))) in ([], ["a"])
    except InvalidInput as refusal:
        assert str(refusal).endswith((".", "?"))


@pytest.mark.parametrize("value", [float("nan"), [float("inf")], {"a": "\ud83d"}])
def test_a_value_that_json_cannot_carry_is_refused(value):
    with pytest.raises(InvalidInput, match="'anything' holds"):
        check_arguments(WRITER, {"site_name": "A", "anything": value})
