"""`nanobot serve`, its OpenAI-style API, with its own prompt and tools, keeping sessions in files."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import tiktoken
from given import MODEL_URL, PORT
from nanobot.cli.entry import main

# The real encoding is a download. This one costs no time or memory, which is in nanobot's favour.
tiktoken.get_encoding = lambda name: SimpleNamespace(encode=lambda text, **_: range(len(text) // 4))

config = {
    "agents": {"defaults": {"model": "scripted", "provider": "custom"}},
    "providers": {"custom": {"apiBase": MODEL_URL, "apiKey": "unused"}},
}
Path("config.json").write_text(json.dumps(config))
sys.argv = ["nanobot", "serve", "--config", "config.json", "--port", str(PORT)]
main()
