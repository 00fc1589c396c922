import json

import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory

from willdo.store.migrate import MIGRATIONS

URL = "https://example.org/a"


def inline(kind, media_type):
    return {"type": kind, "source": {"type": "data", "value": "aGk=", "mimeType": media_type}}


def linked(kind):
    return {"type": kind, "source": {"type": "url", "value": URL}}


# Each AG-UI part, and the content part that the model is sent for it. The first release stored the latter.
PARTS = [
    (inline("image", "image/png"), {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}),
    (linked("image"), {"type": "image_url", "image_url": {"url": URL}}),
    (linked("video"), {"type": "video_url", "video_url": {"url": URL}}),
    (inline("audio", "audio/wav"), {"type": "input_audio", "input_audio": {"data": "aGk=", "format": "wav"}}),
    (
        inline("audio", "audio/mpeg"),
        {"type": "input_audio", "input_audio": {"data": "aGk=", "format": "mp3"}},
    ),
    (linked("document"), {"type": "text", "text": f"[Attached document: {URL}]"}),
    (
        inline("document", "application/pdf"),
        {"type": "file", "file": {"filename": "document", "file_data": "data:application/pdf;base64,aGk="}},
    ),
    (
        {"type": "image", "source": {"type": "file", "value": "f1"}},
        {"type": "file", "file": {"file_id": "f1"}},
    ),
]


async def test_attachments_reach_the_model_alike_whether_new_or_migrated(willdo, model):
    sent, content_parts = map(list, zip(*PARTS, strict=True))
    model.say("Seen.", "Still seen.")
    await willdo.chat(messages=[{"id": "u", "role": "user", "content": sent}])

    scripts = ScriptDirectory(str(MIGRATIONS)).walk_revisions()
    [migration] = (script.module for script in scripts if script.path.endswith("typed_parts.py"))
    with (
        willdo.app.db.engine.begin() as connection,
        Operations.context(MigrationContext.configure(connection)),
    ):
        store = sa.text("UPDATE messages SET attachments = :parts WHERE id = 'u'")
        connection.execute(store, {"parts": json.dumps(content_parts)})
        migration.upgrade()
    await willdo.chat("And now?")

    for request in model.requests:
        assert request["messages"][1]["content"][-len(PARTS) :] == content_parts
    [_, _, _, first] = (await willdo.get("/api/threads/thread/messages"))["items"]
    assert [part["type"] for part in first["attachments"][:4]] == ["image", "image", "video", "audio"]
