from contextlib import suppress
from ipaddress import IPv4Address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from willdo.core.errors import InvalidInput, ToolError
from willdo.tools.web.addresses import appears_in, is_public, matches_host, parse_url, permitted_ips


def answering(*ips):
    async def resolve(host):
        return ips

    return resolve


@pytest.mark.parametrize(
    "ip",
    [
        *["127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.9", "192.168.1.1", "169.254.7.7", "100.64.0.1"],
        *["224.0.0.1", "::1", "::", "fe80::1", "fd00::1", "fec0::1", "::10.0.0.1"],
    ],
)
async def test_a_name_with_any_private_address_is_refused_unless_allowed(ip):
    url, resolve = parse_url("http://inner.test:81/"), answering("93.184.216.34", ip)
    with pytest.raises(ToolError, match=r'add "inner.test:81" to `\[web\] allow_private`'):
        await permitted_ips(url, ["other.test", "inner.test:82"], resolve)
    assert ip in await permitted_ips(url, ["inner.test:81"], resolve)


async def test_public_addresses_need_no_setting():
    ips = ("93.184.216.34", "2606:2800:220:1::1")
    assert await permitted_ips(parse_url("outer.test"), [], answering(*ips)) == ips


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.ip_addresses(v=4))
def test_an_ipv4_address_is_judged_alike_inside_an_ipv6_one(ip: IPv4Address):
    pairs = ip.packed.hex(":", 2)
    forms = [f"::ffff:{ip}", f"64:ff9b::{ip}", f"2002:{pairs}::1"]
    assert [is_public(form) for form in forms] == [is_public(str(ip))] * 3


@pytest.mark.parametrize(
    ("address", "host", "expected"),
    [
        ("https://Example.org./a", "example.org", True),
        ("https://example.org", " EXAMPLE.org:443 ", True),
        ("http://example.org", "example.org:443", False),
        ("http://nas.test:5000", "http://nas.test:5000/", True),
        ("http://[::1]:80", "::1", True),
        ("https://bücher.example", "bücher.example", True),
        ("https://api.example.org", "example.org", False),
        ("https://api.example.org", "*.example.org", True),
        ("https://notexample.org", "*.example.org", False),
        ("https://example.org@other.test", "example.org", False),
        ("https://example.org", "*", False),
    ],
)
def test_hosts_match_by_whole_name(address, host, expected):
    assert matches_host(parse_url(address), [host]) is expected


@pytest.mark.parametrize(
    "text", ["", "file:///notes.txt", "mailto:a@b.test", "http://", "http://a.test:99999"]
)
def test_only_web_addresses_are_taken(text):
    with pytest.raises(InvalidInput, match="is not a web address"):
        parse_url(text)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"/:@[]%.#?-ü \0", "http://", "xn--", "a.test", "80"])).map("".join))
def test_any_text_is_an_address_or_a_clear_error(text):
    with suppress(InvalidInput):
        assert parse_url(text).scheme in ("http", "https")


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("https://example.org", True),
        ("https://a.test/x?y=1", True),
        ("https://b.test/Mercury_(planet)", True),
        ("https://c.test/doc#part", True),
        ("https://example.org/?mail=hello", False),
        ("https://hello.example.org", False),
        ("https://hello@example.org", False),
        ("https://a.test/x?y=12", False),
        ("https://a.test/x", False),
    ],
)
def test_an_address_counts_as_given_only_when_whole(address, expected):
    text = "See Example.org, (http://a.test/x?y=1) and https://b.test/Mercury_(planet). [Doc](https://c.test/doc)"
    assert appears_in(parse_url(address), text) is expected
