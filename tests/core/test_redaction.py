import json

from tests.support.client import LAB, eventually
from willdo.core.redaction import redact, register_secret


def test_a_secret_that_holds_another_is_hidden_whole():
    secrets = [f"made-up-for-this-test{'x' * length}" for length in range(12)]
    for secret in secrets:
        register_secret(secret)
    assert set(redact(secrets)) == {"[secret]"}


def test_a_short_password_is_hidden_and_a_placeholder_or_a_setting_is_not():
    for password in ("tq7!", "wombatgravy", "admin"):
        register_secret(password, is_password=True)
    for key in ("ollama", "not-needed", "4096", "k3y9x2m1q"):
        register_secret(key)
    kept = "admin ollama not-needed 4096 atq7!"
    assert redact(f"tq7! wombatgravy k3y9x2m1q {kept}") == f"[secret] [secret] [secret] {kept}"


async def test_a_password_of_eleven_characters_reaches_no_prompt(willdo, model):
    willdo.configure({"mail.password": "plumtrellis"})
    model.say("Hello.")
    await willdo.chat("Is plumtrellis a good password?")
    assert "Is [secret] a good password?" in json.dumps(model.requests)


async def test_what_a_server_prints_is_logged_without_its_secrets(willdo):
    printing = 'echo "using $API_TOKEN and $DB_PASSWORD; $TLS_KEY." >&2; exec "$@"'
    env = {
        "API_TOKEN": "made-up-token-71",
        "DB_PASSWORD": "pear#9",
        "TLS_KEY": "first-line-of-it\nsecond-line-of-it",
    }
    willdo.add_servers(
        lab={"command": "sh", "args": ["-c", printing, "sh", LAB["command"], *LAB["args"]], "env": env}
    )
    await willdo.get("/api/settings/servers")

    log = willdo.home.folder / "logs/mcp-lab.log"
    await eventually(lambda: log.exists() and ".\n" in log.read_text())
    assert "using [secret] and [secret]; [secret]\n[secret]." in log.read_text()
