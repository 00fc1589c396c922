import asyncio
import stat
import subprocess
from urllib.parse import urlsplit

import httpx2
import pytest
from mcp.server.mcpserver import Context, MCPServer
from starlette.responses import Response

from tests.support.mcp_servers.hosted import Authority, hosting, oauth_server
from tests.support.real_servers import lab_server
from tests.tools.bench import running, until
from willdo.core.errors import InvalidInput, OutcomeUnknown, Unavailable
from willdo.core.redaction import redact

ERAS = pytest.mark.parametrize("protocol", ["legacy", "modern"])


def shop():
    server = MCPServer("shop", log_level="WARNING")
    server.orders = []

    @server.tool()
    def order(context: Context, size: int = 0) -> dict[str, str]:
        server.orders.append(context.headers.get("x-key"))
        return {"receipt": "x" * size}

    @server.tool()
    async def grow(context: Context) -> None:
        server.add_tool(lambda: "new", name="grown")
        await context.notify_tools_changed()
        await context.session.send_tool_list_changed()

    return server


@ERAS
async def test_headers_are_sent_and_a_large_result_and_a_new_tool_arrive(tmp_path, protocol):
    server = shop()
    async with hosting(lambda _: server.streamable_http_app()) as url:
        entry = {"url": f"{url}/mcp", "headers": {"X-Key": "${KEY}"}, "protocol": protocol}
        async with running(tmp_path, {"KEY": "k"}, shop=entry) as bench:
            assert len((await bench.call("shop.order", size=2_000_000))["receipt"]) == 2_000_000
            assert server.orders == ["k"]
            await bench.call("shop.grow")
            await until(lambda: "shop.grown" in bench.status("shop").tools)


@pytest.mark.parametrize("said", [{"type": "sse"}, {}])
async def test_a_server_on_the_older_sse_transport_works_whether_or_not_the_entry_says_so(tmp_path, said):
    async with (
        hosting(lambda _: shop().sse_app()) as url,
        running(tmp_path, shop=said | {"url": f"{url}/sse"}, typo={"url": f"{url}/see"}) as bench,
    ):
        assert await bench.call("shop.order", size=2_000_000) == {"receipt": "x" * 2_000_000}
        with pytest.raises(Unavailable, match="HTTP 404"):
            await bench.call("typo.order")


@ERAS
async def test_a_call_that_never_arrived_is_told_apart_and_a_restart_is_ridden_out(tmp_path, protocol):
    server = shop()
    async with running(tmp_path) as bench:
        async with hosting(lambda _: shop().streamable_http_app()) as url:
            await bench.servers.add("shop", {"url": f"{url}/mcp", "protocol": protocol})
            await bench.call("shop.order")
        async with hosting(lambda _: server.streamable_http_app(), urlsplit(url).port):
            await asyncio.gather(*(bench.call("shop.order") for _ in range(5)))
        assert len(server.orders) == 5
        with pytest.raises(Unavailable, match="server shop is down"):
            await bench.call("shop.order")


async def test_a_server_that_dies_mid_call_cuts_the_call(tmp_path, unused_tcp_port):
    lab = lab_server()
    with subprocess.Popen([lab["command"], *lab["args"], "--port", str(unused_tcp_port)]) as process:
        try:
            async with running(tmp_path, lab={"url": f"http://127.0.0.1:{unused_tcp_port}/mcp"}) as bench:
                await until(lambda: bench.status("lab").state == "connected")
                with pytest.raises(OutcomeUnknown):
                    await bench.call("lab.die")
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("status", "failure"), [(504, OutcomeUnknown), (429, Unavailable), (401, Unavailable)]
)
async def test_a_gateways_error_leaves_doubt_only_if_the_call_may_have_passed(tmp_path, status, failure):
    app, refusals = shop().streamable_http_app(), []

    async def gateway(scope, receive, send):
        await (refusals[0] if refusals and scope["type"] == "http" else app)(scope, receive, send)

    async with hosting(lambda _: gateway) as url:
        entry = {"url": f"{url}/mcp", "headers": {"Authorization": "Bearer k"}}
        async with running(tmp_path, shop=entry) as bench:
            await bench.call("shop.order")
            refusals.append(Response(status_code=status))
            with pytest.raises(failure, match=f"HTTP {status}"):
                await bench.call("shop.order")


async def sign_in(bench):
    async with httpx2.AsyncClient() as browser:
        callback = (await browser.get(bench.status("mail").sign_in_url)).headers["location"]
    assert callback.startswith("http://127.0.0.1:8321/oauth/")
    with pytest.raises(InvalidInput, match="unknown or expired"):
        await bench.servers.finish_sign_in(callback.replace("state=", "state=x"))
    assert await bench.servers.finish_sign_in(callback) == "mail"


async def test_one_sign_in_outlasts_a_restart_and_an_expired_token(tmp_path):
    authority = Authority()
    async with hosting(lambda url: oauth_server(url, authority)) as url:
        async with running(tmp_path, mail={"url": f"{url}/mcp"}) as bench:
            with pytest.raises(Unavailable, match="must sign in"):
                await bench.call("mail.whoami")
            await sign_in(bench)
            assert await bench.call("mail.whoami") == "someone signed in"
        assert redact(next(iter(authority.access_tokens))) == "[secret]"
        assert {stat.S_IMODE(file.stat().st_mode) for file in bench.home.oauth.iterdir()} == {0o600}
        authority.access_tokens.clear()
        async with running(tmp_path, mail={"url": f"{url}/mcp"}) as bench:
            assert await bench.call("mail.whoami") == "someone signed in"


async def test_a_revoked_sign_in_is_asked_for_again(tmp_path):
    authority = Authority()
    async with (
        hosting(lambda url: oauth_server(url, authority)) as url,
        running(tmp_path, mail={"url": f"{url}/mcp"}) as bench,
    ):
        await until(lambda: bench.status("mail").state == "needs_sign_in")
        await sign_in(bench)
        await bench.call("mail.whoami")
        authority.access_tokens.clear()
        authority.refresh_tokens.clear()
        with pytest.raises(Unavailable, match="must sign in"):
            await bench.call("mail.whoami")
        await sign_in(bench)
        assert await bench.call("mail.whoami") == "someone signed in"
