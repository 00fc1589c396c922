import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import sqlalchemy as sa
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.scripted_model import Turn
from willdo.core.redaction import register_secret
from willdo.core.telemetry import JsonLines, current_run


@pytest.fixture
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            export = ExportTraceServiceRequest.FromString(
                self.rfile.read(int(self.headers["content-length"]))
            )
            server.spans += [
                span for one in export.resource_spans for scope in one.scope_spans for span in scope.spans
            ]
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.spans = []
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


async def test_a_turn_shows_in_metrics_and_traces_without_its_words(unstarted, model, collector):
    unstarted.configure({"telemetry.otlp_url": f"http://127.0.0.1:{collector.server_port}/v1/traces"})
    willdo = await unstarted.start()
    model.say(Turn(calls=[("clock.now", {})]), "Late, zebra.")
    await willdo.chat("What time is it, zebra?")

    text = (await willdo.request("GET", "/metrics")).text
    assert await willdo.get("/ready") == {"status": "ok"}
    await willdo.stop()

    samples = {
        (one.name, *sorted(one.labels.values())): one.value
        for family in text_string_to_metric_families(text)
        for one in family.samples
    }
    assert samples["willdo_operation_seconds_count", "", "chat"] == 2
    assert samples["willdo_tokens_total", "input", "scripted"] > 0
    *inner, turn = collector.spans
    assert [span.name for span in collector.spans] == [
        "chat scripted",
        "execute_tool clock.now",
        "chat scripted",
        "invoke_agent turn",
    ]
    assert {span.parent_span_id for span in inner} == {turn.span_id}
    assert "zebra" not in text + str(collector.spans)


async def test_a_full_disk_is_an_error_and_not_an_acceptance(willdo):
    def fill(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")

    sa.event.listen(willdo.app.db.engine, "checkout", fill)

    response = await willdo.request("POST", "/api/runs", {"goal": "long " * 19_000})

    assert (response.status_code, "disk is full" in response.json()["error"]) == (503, True)
    assert (await willdo.get("/api/runs"))["items"] == []


def test_a_log_line_is_json_with_its_run_and_no_secret():
    register_secret("sk-this-is-a-secret")
    before = current_run.set("run7")
    line = JsonLines().format(
        logging.makeLogRecord({"msg": "Sent\n%s", "args": ("sk-this-is-a-secret",), "levelname": "INFO"})
    )
    current_run.reset(before)

    assert json.loads(line).items() >= {"run_id": "run7", "message": "Sent\n[secret]"}.items()
