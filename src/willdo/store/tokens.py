"""Secrets that prove who someone is. Only their hashes are kept."""

import hashlib
import secrets
from datetime import datetime, timedelta
from enum import StrEnum

import sqlalchemy as sa

from willdo.store.database import Tx
from willdo.store.schema import Text, Timestamp, metadata, owner_column

table = sa.Table(
    "tokens",
    metadata,
    sa.Column("hash", Text, primary_key=True),
    owner_column(),
    sa.Column("use", Text, nullable=False),
    sa.Column("expires_at", Timestamp),
)


class TokenUse(StrEnum):
    BEARER = "bearer"
    SIGN_IN = "sign_in"
    COOKIE = "cookie"


def issue(tx: Tx, owner: str, use: TokenUse, lasts: timedelta | None = None) -> str:
    token = secrets.token_urlsafe(32)
    tx.execute(
        table.insert().values(hash=_hash(token), owner=owner, use=use, expires_at=lasts and tx.now + lasts)
    )
    return token


def owner_of(tx: Tx, token: str, use: TokenUse) -> str | None:
    return tx.execute(sa.select(table.c.owner).where(_valid(tx, token, use))).scalar()


def redeem(tx: Tx, token: str, use: TokenUse) -> str | None:
    """Use up a token, and return its holder."""
    return tx.execute(table.delete().where(_valid(tx, token, use)).returning(table.c.owner)).scalar()


def revoke(tx: Tx, owner: str) -> None:
    tx.execute(table.delete().where(table.c.owner == owner))


def remove_expired(tx: Tx, now: datetime) -> None:
    tx.execute(table.delete().where(table.c.expires_at < now))


def _valid(tx: Tx, token: str, use: TokenUse) -> sa.ColumnElement[bool]:
    in_date = table.c.expires_at.is_(None) | (table.c.expires_at > tx.now)
    return (table.c.hash == _hash(token)) & (table.c.use == use) & in_date


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
