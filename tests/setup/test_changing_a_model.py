import random

import pytest

from willdo.core.config import Config
from willdo.core.errors import Conflict, InvalidInput
from willdo.core.home import Home
from willdo.core.model import Tier
from willdo.core.settings import ModelSettings
from willdo.models.tiers import OPENAI_URL, config_edits, preview_change, targets

FIRST, SECOND = "https://first.example/v1", "https://second.example/v1"


def change(config, tier=Tier.FAST, **values):
    return config.update(config_edits(config, tier, ModelSettings(**values)))


@pytest.fixture
def config(tmp_path):
    return Config(Home(tmp_path), {})


def test_what_described_the_earlier_endpoint_goes_with_it(config):
    change(config, base_url=FIRST, api_key="key", name="big", window=100_000, input_price=3)

    assert change(config, name="small").model.window == 100_000
    assert change(config, base_url=SECOND).model == ModelSettings(base_url=SECOND)
    assert change(config, local="maker/model").model == ModelSettings(local="maker/model")


def test_ollama_gets_one_slot_unless_more_are_asked_for(config):
    assert change(config, base_url="http://localhost:11434/v1").model.slots == 1
    assert change(config, base_url="http://attic:11434/v1", slots=4).model.slots == 4


def test_sending_back_the_address_as_it_is_shown_keeps_its_password(config):
    change(config, base_url="https://me:word@first.example/v1", api_key="key")

    saved = change(config, base_url=FIRST, name="big").model

    assert saved.base_url == "https://me:word@first.example/v1" and saved.api_key


def test_a_key_in_the_environment_is_not_let_go_to_another_provider(tmp_path):
    config = Config(Home(tmp_path), {"OPENAI_API_KEY": "for-openai"})

    with pytest.raises(Conflict, match="OPENAI_API_KEY"):
        change(config, base_url=FIRST)
    assert change(config, local="maker/model").model.local
    assert change(config, base_url=OPENAI_URL, name="big").model.local is None
    assert "for-openai" not in config.home.config.read_text()


@pytest.mark.parametrize("seed", [*range(12), 45])
def test_no_series_of_changes_takes_a_key_to_an_address_that_it_was_not_given_for(config, seed):
    draw, given_for = random.Random(seed), {}
    options = {"base_url": [FIRST, SECOND, None], "local": ["maker/model", None], "name": ["big", None]}
    for number in range(15):
        tier = draw.choice(list(Tier))
        values = {key: draw.choice(some) for key, some in options.items() if draw.random() < 0.4}
        values |= {"api_key": f"key-{number}"} if draw.random() < 0.4 else {}
        try:
            draft = preview_change(config, tier, ModelSettings(**values))
        except InvalidInput:
            continue
        in_force = [target.settings for target in targets(change(config, tier, **values), {}).values()]

        for model in [draft, *in_force]:
            if model.api_key and model.base_url:
                assert given_for.setdefault(model.api_key, model.base_url) == model.base_url
