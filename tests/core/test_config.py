import pytest

from willdo.core.config import Config
from willdo.core.errors import InvalidInput
from willdo.core.home import Home
from willdo.core.prompts import Prompts

CLEAN = 'timezone = "Europe/Berlin"\n\n[tools]\n# Mine\nallow = ["git.*"]\n'


def config_of(folder, text, **environment):
    home = Home(folder)
    home.config.write_bytes(text.encode())
    return Config(home, environment)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("tools", "Tools").replace("allow", "ALLOW"),
        CLEAN.replace("Europe/Berlin", "europe/berlin"),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, text):
    assert config_of(tmp_path, text).settings == config_of(tmp_path, CLEAN).settings


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("[tools]\nallow = [git]", "line 2"),
        ("[tools]\nalow = []", "Did you mean tools.allow?"),
        ('[tools]\nallow = "git.*"', "tools.allow: Input should be a list"),
        ('timezone = "Berlin"', "such as Europe/Berlin"),
        ('timezone = "UTC"\nTimezone = "UTC"', "Timezone is not a setting"),
        ("[tools]\nallow = []\nAllow = []", "tools.Allow"),
    ],
)
def test_a_bad_file_is_told_by_file_place_and_cause(tmp_path, text, told):
    with pytest.raises(InvalidInput, match=r"config\.toml") as caught:
        config_of(tmp_path, text)
    assert told in str(caught.value)


def test_the_environment_wins_and_is_named_when_it_is_wrong(tmp_path):
    assert config_of(tmp_path, CLEAN, WILLDO_TZ="Asia/Tokyo").settings.timezone == "Asia/Tokyo"
    with pytest.raises(InvalidInput, match=r"^WILLDO_TZ"):
        config_of(tmp_path, CLEAN, WILLDO_TZ="Mars")


def test_only_the_documented_variables_count_and_each_replaces_one_key(tmp_path, monkeypatch):
    monkeypatch.setenv("MAIL", "/var/mail/me")
    monkeypatch.setenv("TIMEZONE", "Asia/Tokyo")
    text = '[model]\nname = "old"\nwindow = 4096\n[tools.users]\nGit = ["*"]\n'

    settings = config_of(tmp_path, text, WILLDO_MODEL="3.10", OPENAI_API_KEY="null", MODEL="x").settings

    assert (settings.model.name, settings.model.window, settings.timezone) == ("3.10", 4096, None)
    assert (settings.model.api_key.get_secret_value(), settings.tools.users) == ("null", {"Git": ("*",)})


def test_an_update_keeps_comments_and_a_bad_one_changes_nothing(tmp_path):
    config = config_of(tmp_path, CLEAN)

    config.update({"tools.deny": ["web.*"], "timezone": None})
    with pytest.raises(InvalidInput):
        config.update({"runs.job_rounds": -1})

    assert "# Mine" in config.home.config.read_text()
    assert (config.settings.tools.deny, config.settings.timezone, config.problem) == (("web.*",), None, None)


def test_a_file_broken_while_running_leaves_the_earlier_settings_in_force(tmp_path):
    config = config_of(tmp_path, CLEAN)

    config.home.config.write_text("[tools")

    assert config.settings.tools.allow == ("git.*",)
    assert "config.toml" in config.problem


def test_a_prompt_in_the_home_wins_and_may_hold_a_dollar(tmp_path):
    (tmp_path / "chat.md").write_text("\ufeffSpend under $5.\n")

    assert Prompts(tmp_path).render("chat") == "Spend under $5."


def test_a_folder_in_place_of_the_file_is_told_as_such(tmp_path):
    (tmp_path / "config.toml").mkdir()
    with pytest.raises(InvalidInput, match=r"config\.toml cannot be read"):
        Config(Home(tmp_path), {})
