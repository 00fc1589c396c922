def publish(version: str) -> None:
    fake("web.fetch", {"text": '{"info": {"version": "' + version + '"}}'})


def test_the_first_look_is_no_news():
    publish("1.0")
    assert run(["rich"]) == []
    assert calls("web.fetch") == [{"url": "https://pypi.org/pypi/rich/json"}]


def test_a_release_is_told_once():
    publish("1.0")
    run(["rich"])
    publish("1.1")
    assert run(["rich"]) == [{"package": "rich", "was": "1.0", "now": "1.1"}]
    assert run(["rich"]) == []
