import asyncio
import threading
import time
from datetime import UTC, datetime

import pytest

from tests.models.shortcuts import WEATHER, ask, calls, shown, until
from tests.support.scripted_model import ScriptedModel, Turn, chunk
from willdo.core.config import Config
from willdo.core.errors import ModelError, ModelUnavailable, error_class

KEY = "sk-a-long-and-secret-key"


async def test_an_empty_reply_gets_one_more_try_and_both_are_counted(router, server):
    server.say(" \n", "Here.")
    reply = await ask(router)
    assert (reply.text, reply.usage.model_calls) == ("Here.", 2)


@pytest.mark.parametrize(
    ("turn", "message"),
    [
        (Turn(""), "empty reply"),
        (Turn(reasoning="Hm."), "empty reply"),
        (Turn(raw=[chunk(content="Half")]), "broke off"),
        (Turn(raw=[chunk(content="Half"), "data: [DONE]\n\n"]), "broke off"),
        (Turn(raw=[chunk(content="Half"), 'data: {"choi\n\n', chunk("stop")]), "broke off"),
    ],
)
async def test_a_second_empty_or_unfinished_reply_is_a_visible_failure(route, serve, turn, message):
    server = serve(lambda _: turn)
    with pytest.raises(ModelError, match=message):
        await ask(route(server))
    assert len(server.requests) == 2


@pytest.mark.parametrize(("second", "seen"), [("It is noon.", "It is noon."), ("Noon.", "It i\n\nNoon.")])
async def test_a_second_try_does_not_stream_the_same_words_again(router, server, second, seen):
    server.say(Turn(raw=[chunk(content="It i")]), second)
    reply = await ask(router, deltas=(deltas := []))
    assert (reply.text, shown(deltas)) == (second, seen)


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        (["Hi \ud83d", "\ude00!"], "Hi 😀!"),
        (["Hi \ud83d", " there"], "Hi \ufffd there"),
        (["Hi \ude00"], "Hi \ufffd"),
        (["Hi \ud83d"], "Hi \ufffd"),
    ],
)
async def test_half_a_surrogate_pair_is_joined_to_its_other_half_or_replaced(router, server, pieces, text):
    fragments = [{"name": "web__weather", "arguments": '{"city": "'}, *({"arguments": one} for one in pieces)]
    stream = [
        *(chunk(reasoning=piece) for piece in pieces),
        *(chunk(content=piece) for piece in pieces),
        *(chunk(tool_calls=[{"function": one}]) for one in [*fragments, {"arguments": '"}'}]),
    ]
    server.say(Turn(raw=[*stream, chunk("stop")]))
    reply = await ask(router, tools=[WEATHER], deltas=(deltas := []))
    assert reply.text == reply.reasoning == shown(deltas) == shown(deltas, reasoning=True) == text
    assert calls(reply) == [("web.weather", {"city": text})]


async def test_an_answer_that_arrived_while_the_process_stood_still_is_not_late(route, server):
    server.say(Turn("Here.", hold=(go := threading.Event())))
    task = asyncio.create_task(ask(route(server, timeout=1)))
    await until(lambda: server.requests)
    go.set()
    # Holding the event loop past the timeout is what a sleep of the machine does to it.
    resume_at = time.monotonic() + 1.2
    while time.monotonic() < resume_at:
        pass
    assert (await task).text == "Here."


@pytest.mark.parametrize(
    ("turn", "attempts", "input_is_counted", "output_is_counted"),
    [
        (Turn(reasoning="Hm hm", finish="length"), 1, True, True),
        (Turn("Half", finish="content_filter"), 1, True, True),
        (Turn(raw=[chunk(content="Half")]), 2, True, True),
        (Turn(raw=[chunk(content="Half"), {"error": {"message": "Overloaded"}}]), 4, True, True),
        (Turn(hang=True), 1, True, False),
        (Turn(status=503), 4, False, False),
    ],
)
async def test_each_attempt_of_a_failed_request_reports_its_usage(
    route, serve, turn, attempts, input_is_counted, output_is_counted
):
    router, seen = route(serve(lambda _: turn), input_price=1, timeout=0.3 if turn.hang else 60), []
    with pytest.raises(ModelError):
        await ask(router, on_usage=lambda model, usage: seen.append((model, usage)))
    assert [(model, usage.model_calls, usage.cost > 0, usage.output_tokens > 0) for model, usage in seen] == [
        ("scripted", 1, input_is_counted, output_is_counted)
    ] * attempts


async def test_reasoning_that_uses_up_the_room_is_not_paid_for_twice(router, server):
    server.say(Turn(reasoning="Hm hm", finish="length"))
    with pytest.raises(ModelError, match="ran out of room"):
        await ask(router)


async def test_a_model_that_keeps_writing_one_step_is_not_waited_for(router, server):
    steps = [f'Step {number}: List it\npaths = workspace.list(path=".")\n' for number in range(5)]
    server.say(Turn("".join(steps), hang=True))
    reply = await ask(router, temperature=0)
    assert (reply.text, reply.cut_short, len(server.requests)) == ("".join(steps), True, 1)


async def test_a_model_that_never_ends_a_name_is_not_waited_for(router, server):
    pieces = ["mood = judge(text=news", *["_or", "_exact", "_phrase"] * 13, "_or"]
    server.say(Turn(pieces, hang=True))
    reply = await ask(router, temperature=0)
    assert (reply.text, reply.cut_short, len(server.requests)) == ("".join(pieces), True, 1)


@pytest.mark.parametrize(
    ("line", "temperature"),
    [
        ("r{} = dice.roll()", 0),
        ('  "tool": "f(x)",', 0),
        ("x = next(rows)", None),
        ("a_long_name_of_some_words," * 20 + "_" * 80, 0),
    ],
)
async def test_other_lines_may_recur(router, server, line, temperature):
    server.say(text := "\n".join(line.format(number) for number in range(20)).strip())
    reply = await ask(router, temperature=temperature)
    assert (reply.text, reply.cut_short) == (text, False)


async def test_a_filtered_reply_is_not_taken_for_a_whole_one(router, server):
    server.say(Turn("The first half", finish="content_filter"))
    with pytest.raises(ModelError, match="content filter"):
        await ask(router)


async def test_an_error_that_comes_in_a_list_is_told_in_its_own_words(router, server):
    server.say(Turn(body=[{"error": {"code": 400, "message": "Bad region"}}], status=400))
    with pytest.raises(ModelError, match=r"answered 400: Bad region\.$"):
        await ask(router)


async def test_retry_after_is_waited_for_in_either_form(route, server, waits):
    router = route(server, options={"clock": lambda: datetime(2030, 1, 1, tzinfo=UTC)})
    server.say(
        *(
            Turn(status=429, headers={"Retry-After": after})
            for after in ("7", "Tue, 01 Jan 2030 00:00:09 GMT")
        )
    )
    server.say("Now.")
    assert (await ask(router)).text == "Now."
    assert waits == [7, 9]


async def test_a_long_retry_after_is_told_and_not_waited_for(router, server, waits):
    server.say(Turn("Slow down", status=429, headers={"Retry-After": "3600"}))
    with pytest.raises(ModelError, match=r"Slow down\. Try again in 60 minutes"):
        await ask(router)
    assert not waits


@pytest.mark.parametrize(
    "turn", [Turn("Overloaded", status=503), Turn(raw=[{"error": {"message": "Overloaded"}}])]
)
async def test_server_errors_back_off_and_then_give_the_cause(route, serve, waits, turn):
    server = serve(lambda _: turn)
    with pytest.raises(ModelError, match="Overloaded"):
        await ask(route(server))
    assert len(server.requests) == 4
    assert 0 < waits[0] < waits[1] < waits[2]


@pytest.mark.parametrize(
    ("turn", "is_worth_retrying"),
    [
        *((Turn(status=status), True) for status in (408, 429, 500, 503)),
        (Turn(status=429, headers={"Retry-After": "3600"}), True),
        (Turn(hang=True), True),
        *((Turn(status=status), False) for status in (400, 401, 402, 403, 404)),
        (Turn("Half", finish="content_filter"), False),
    ],
)
async def test_only_an_outage_is_worth_trying_later(route, serve, turn, is_worth_retrying):
    with pytest.raises(ModelError) as caught:
        await ask(route(serve(lambda _: turn), timeout=0.2 if turn.hang else 60))
    assert isinstance(caught.value, ModelUnavailable) == is_worth_retrying
    assert error_class(caught.value) == "ModelError"


async def test_a_wrong_key_names_its_setting_and_is_not_tried_again(route, serve, config):
    server = serve(api_key="another")
    with pytest.raises(ModelError, match=r"model\.api_key"):
        await ask(route(server, api_key=KEY))
    with pytest.raises(ModelError, match="OPENAI_API_KEY") as caught:
        await ask(route(config=Config(config.home, {"OPENAI_API_KEY": KEY})))
    assert KEY not in str(caught.value)
    assert len(server.requests) == 2


@pytest.mark.parametrize(("key", "status"), [(KEY, 400), (KEY, 500), ("short-1", 403)])
async def test_no_error_or_log_shows_a_key(route, serve, caplog, key, status):
    server = serve(lambda _: Turn("x" * 290 + key, status=status))
    with pytest.raises(ModelError) as caught:
        await ask(route(server, api_key=key))
    assert key[:6] not in f"{caught.value} {caught.value.__cause__} {caplog.text}"


async def test_an_endpoint_that_is_down_is_named_without_its_password(route):
    with ScriptedModel() as gone:
        pass
    with pytest.raises(ModelError, match=f"{gone.base_url} cannot be reached") as caught:
        await ask(route(gone, base_url=gone.base_url.replace("//", "//me:hunter2@")))
    assert "hunter2" not in str(caught.value)


async def test_a_wrong_path_points_to_the_address(route, server):
    with pytest.raises(ModelError, match=r"404.*model\.base_url \(most end in /v1\)"):
        await ask(route(server, base_url=server.base_url.removesuffix("/v1")))


@pytest.mark.parametrize("turn", [Turn("So", hang=True), Turn(raw=[": ping\n\n"] * 5000, chunk_delay=0.02)])
async def test_silence_times_out_whatever_pings_come(route, server, turn):
    server.say(turn)
    with pytest.raises(ModelError, match=r"said nothing for 0\.2 seconds"):
        await ask(route(server, timeout=0.2))


async def test_a_finished_reply_is_kept_though_its_stream_never_closes(route, server):
    server.say(Turn(raw=[chunk("stop", content="Done."), "data: [DONE]\n\n"], hang=True))
    assert (await ask(route(server))).text == "Done."


async def test_cancelling_closes_the_stream_and_frees_the_slot(route, server):
    router, deltas = route(server, slots=1), []
    server.say(Turn("Once upon", hang=True), "Next.")
    task = asyncio.create_task(ask(router, deltas=deltas))
    await until(lambda: deltas)
    task.cancel()
    await until(lambda: server.hangups)
    assert task.cancelled()
    assert (await ask(router)).text == "Next."


@pytest.mark.parametrize("parameter", ["stream_options", "chat_template_kwargs", "temperature", "max_tokens"])
async def test_a_rejected_parameter_is_dropped_and_remembered(route, serve, parameter):
    refusal = Turn(f"Unsupported parameter: '{parameter}'", status=400)
    router = route(server := serve(lambda body: refusal if parameter in body else "Fine."))
    for _ in range(2):
        assert (await ask(router, temperature=0, max_tokens=50)).text == "Fine."
    first, _, last = server.requests
    assert set(first) - set(last) == {parameter}
    assert last.get("max_tokens", last.get("max_completion_tokens")) == 50


async def test_concurrent_requests_all_survive_a_refusal_that_names_no_parameter(route, serve):
    plain = {"model", "messages", "stream"}
    router = route(
        serve(lambda body: "Fine." if set(body) <= plain else Turn("Unknown parameter", status=422))
    )
    replies = await asyncio.gather(*(ask(router, temperature=1) for _ in range(5)))
    assert {reply.text for reply in replies} == {"Fine."}


async def test_a_refusal_that_teaches_nothing_is_shown_at_once(router, server):
    server.say(Turn("Your prompt was flagged", status=400))
    with pytest.raises(ModelError, match="400: Your prompt was flagged"):
        await ask(router, tools=[WEATHER])


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, "gemma:2b does not support tools"),
        (500, "tools param requires --jinja flag"),
        (404, "No endpoints found that support tool use."),
        (400, "Unrecognized request argument supplied: tools"),
    ],
)
async def test_an_endpoint_that_refuses_tools_gets_them_as_text(route, serve, status, error):
    refusal = Turn(error, status=status)
    router = route(server := serve(lambda body: refusal if "tools" in body else 'web__weather("Oslo")'))
    for _ in range(2):
        assert calls(await ask(router, tools=[WEATHER])) == [("web.weather", {"city": "Oslo"})]
    assert len(server.requests) == 3
    with pytest.raises(ModelError, match=str(status)):
        await ask(route(server, tool_calls="native"), tools=[WEATHER])


async def test_tokens_are_priced_as_reported_and_estimated_otherwise(route, server):
    router = route(server, input_price=2, output_price=10)
    counts = {"usage": {"prompt_tokens": 1000, "completion_tokens": 100}}
    server.say(
        Turn(raw=[chunk("stop", content="Hi"), counts]), Turn(raw=[chunk("stop", content="word " * 60)])
    )
    reported, estimated = (await ask(router)).usage, (await ask(router, "word " * 600)).usage
    assert (reported.input_tokens, reported.output_tokens, reported.cost) == (1000, 100, pytest.approx(0.003))
    assert 600 < estimated.input_tokens < 1200
    assert 60 < estimated.output_tokens < 120
