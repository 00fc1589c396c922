async def test_an_empty_inbox_says_so(cli):
    assert (await cli("inbox")).out == "The inbox is empty.\n"
    assert (await cli("inbox", "--json")).json == {"items": []}
