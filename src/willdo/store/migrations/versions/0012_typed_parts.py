"""A message's attachments become typed parts. They were chat completions content parts."""

import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_DATA_URL = re.compile(r"data:(?P<media_type>.*?);base64,(?P<data>.*)", re.DOTALL)
_messages = sa.table("messages", sa.column("seq"), sa.column("attachments"))


def upgrade() -> None:
    connection, (seq, attachments) = op.get_bind(), _messages.c
    # A row may hold megabytes, so the rows are read one at a time.
    for row in connection.scalars(sa.select(seq).where(attachments != "[]")).all():
        stored = connection.execute(sa.select(attachments).where(seq == row)).scalar_one()
        parts = [_typed(part) for part in json.loads(stored)]
        connection.execute(_messages.update().where(seq == row).values(attachments=json.dumps(parts)))


def _typed(part: dict[str, Any]) -> dict[str, Any]:
    match part:
        case {"image_url": {"url": url}}:
            return {"type": "image", **_source(url)}
        case {"video_url": {"url": url}}:
            return {"type": "video", **_source(url)}
        case {"input_audio": {"data": data, "format": codec}}:
            return {
                "type": "audio",
                "media_type": "audio/wav" if codec == "wav" else "audio/mpeg",
                "data": data,
            }
        case {"file": {"file_id": file_id}}:
            return {"type": "file", "file_id": file_id}
        case {"file": {"file_data": url}}:
            return {"type": "file", **_source(url)}
    # A text part has the same form as before.
    return part


def _source(url: str) -> dict[str, str]:
    inline = _DATA_URL.fullmatch(url)
    return inline.groupdict() if inline else {"url": url}
