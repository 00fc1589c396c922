def publish(version: str) -> None:
    fake("web.fetch", {"text": '{"tag_name": "' + version + '"}'})


def test_the_first_look_is_no_news():
    publish("1.0")
    assert run(["some/tool"]) == []
    assert calls("web.fetch") == [{"url": "https://api.github.com/repos/some/tool/releases/latest"}]


def test_a_release_is_told_once():
    publish("1.0")
    run(["some/tool"])
    publish("1.1")
    assert run(["some/tool"]) == [{"project": "some/tool", "was": "1.0", "now": "1.1"}]
    assert run(["some/tool"]) == []
