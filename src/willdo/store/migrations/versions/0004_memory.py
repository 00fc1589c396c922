"""Memories, and full-text indexes of those and of messages."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "memories",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("updated_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["owner"], ["people.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("seq"),
        sa.UniqueConstraint("owner", "fingerprint", name="one_memory_per_text"),
        sa.UniqueConstraint("owner", "id", name="one_memory_per_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("memories_by_owner", "memories", ["owner", "seq"])
    index = _index_on_sqlite if op.get_bind().dialect.name == "sqlite" else _index_on_postgres
    index("memories", "true")
    index("messages", "{row}role <> 'tool'")


def _index_on_postgres(table: str, wanted: str) -> None:
    vector = "to_tsvector('english', left(text, 100000))"
    # With `fastupdate`, every search would read a list of all that was added since the last vacuum.
    method = f"gin ({vector}) WITH (fastupdate = off)"
    op.execute(f"CREATE INDEX {table}_index ON {table} USING {method} WHERE {wanted.format(row='')}")


def _index_on_sqlite(table: str, wanted: str) -> None:
    """The index holds no text, and triggers fill it, so a copy of the declared tables loses nothing."""
    index = f"{table}_index"
    add = f"INSERT INTO {index}(rowid, text) SELECT new.seq, new.text"
    drop = f"INSERT INTO {index}({index}, rowid, text) SELECT 'delete', old.seq, old.text"
    is_new, is_old = wanted.format(row="new."), wanted.format(row="old.")
    add, drop, fill = (
        f"{add} WHERE {is_new}",
        f"{drop} WHERE {is_old}",
        f"{add} FROM {table} new WHERE {is_new}",
    )
    tokenizer = "porter unicode61 remove_diacritics 2"
    op.execute(f"CREATE VIRTUAL TABLE {index} USING fts5(text, content='', tokenize='{tokenizer}')")
    op.execute(f"CREATE TRIGGER {index}_insert AFTER INSERT ON {table} BEGIN {add}; END")
    op.execute(f"CREATE TRIGGER {index}_delete AFTER DELETE ON {table} BEGIN {drop}; END")
    op.execute(f"CREATE TRIGGER {index}_update AFTER UPDATE ON {table} BEGIN {drop}; {add}; END")
    op.execute(fill)
