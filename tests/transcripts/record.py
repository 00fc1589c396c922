"""Serves a home as `willdo serve` does, and writes down each reply as the model wrote it.

    python -m tests.transcripts.record replies.jsonl

Use willdo as usual meanwhile. A line holds the last message that the model was sent, and its reply.
"""

import json
import sys
from pathlib import Path
from unittest.mock import patch

from willdo.app.serve import serve
from willdo.core.home import Home
from willdo.models.transport import Transport

stream = Transport.stream


async def recorded(self, address, body, reader, **options):
    pieces, feed = [], reader.feed

    def overheard(chunk):
        pieces.extend(choice["delta"].get("content") or "" for choice in chunk.get("choices") or ())
        feed(chunk)

    reader.feed = overheard
    await stream(self, address, body, reader, **options)
    with Path(sys.argv[1]).open("a") as file:
        file.write(json.dumps({"asked": body["messages"][-1]["content"], "reply": "".join(pieces)}) + "\n")


if __name__ == "__main__":
    with patch.object(Transport, "stream", recorded):
        serve(Home(), None, None, print)
