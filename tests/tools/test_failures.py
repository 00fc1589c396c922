import pytest

from willdo.tools.results import reported_error, reported_write_error

ARGS = {"invoice": "inv-7", "amount": 50}
ONLY_FAILURES = [
    {"error": "no such asset"},
    {"result": {"error": "no such asset"}},
    {"result": '{"error": "no such asset"}'},
    {"error": {"code": 404, "message": "no such asset"}},
    {"error": True, "message": "no such asset", "statusCode": 404},
    {"success": False, "error": "no such asset", "assets": []},
    {"success": False, "message": "no such asset"},
    {"Success": "false", "ErrorMessage": "no such asset", "total": 0},
    {"isError": True, "detail": "no such asset"},
    {"ok": False, "error": "no such asset"},
    {"status": "error", "message": "no such asset", "data": None},
]
FAILED_WRITES = [
    {"success": False, "message": "Card declined", "invoice": "inv-7", "charge": "ch_1"},
    {"ok": False},
    {"ok": False, "error": "disk full", "host": "db1"},
    {"ok": False, "reason": "too short"},
    {"status": "failed"},
    {"status": "FAILED", "reason": "Card declined"},
    {"id": "pay_1", "status": "declined", "amount": 50},
    {"id": "inv-7", "state": "rejected", "reason": "Over the limit"},
    {"job": 7, "status": "failed", "error": "disk full"},
    {"success": True, "payment": "pay_1", "status": "declined"},
    {"result": "failed"},
    {"data": None, "errors": [{"message": "Not allowed"}]},
    {"statusCode": 402, "body": "Payment required"},
    "Error: card declined",
    {"result": "Failed to send the mail"},
    "❌ Error sending the mail: no route",
]
SUCCESSES = [
    {"error": None},
    {"error": ""},
    {"error": False, "message": "fine"},
    {"error": 0.03},
    {"success": True, "message": "Paid", "errors": []},
    {"ok": True, "failed": 0, "errors": ["line 3 was left as it was"]},
    {"status": "paid", "code": 500},
    {"status": 201},
    {"id": "inv-7", "status": "declined", "note": "Called them"},
    {"rows": [{"status": "failed", "ok": False}]},
    [{"error": "line 3"}],
    "Error log cleared",
    None,
]


@pytest.mark.parametrize("result", ONLY_FAILURES)
def test_a_result_that_only_reports_an_error_is_a_failure_of_any_tool(result):
    assert "no such asset" in reported_error(result)
    assert "no such asset" in reported_write_error(result, ARGS)


@pytest.mark.parametrize("result", FAILED_WRITES)
def test_what_fails_a_write_is_an_ordinary_record_from_a_read(result):
    assert reported_write_error(result, ARGS)
    assert reported_error(result) is None


@pytest.mark.parametrize("result", SUCCESSES)
def test_data_that_merely_has_such_a_field_is_no_failure(result):
    assert (reported_error(result), reported_write_error(result, ARGS)) == (None, None)


@pytest.mark.parametrize(
    ("args", "result"),
    [
        ({"task": 7, "to": "Failed"}, {"task": 7, "status": "failed"}),
        ({"fields": {"status": "declined"}}, {"invitation": 3, "status": "declined"}),
        ({"check": "disk", "ok": False, "error": "Full"}, {"row": 1, "ok": False, "error": "Full"}),
        ({"line": "Error: disk full"}, "Error: disk full"),
    ],
)
def test_a_write_that_gives_back_what_it_stored_has_worked(args, result):
    assert reported_write_error(result, args) is None


def test_the_cause_is_the_sentence_alone_unless_the_result_says_more():
    assert reported_write_error({"success": False, "message": "Card declined"}, ARGS) == "Card declined"
    assert "ch_1" in reported_write_error({"ok": False, "message": "Card declined", "charge": "ch_1"}, ARGS)
