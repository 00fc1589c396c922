"""The ways a request fails, and how each is put to the person."""

import json
import math
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from willdo.core.errors import EndpointError, ModelError, ModelUnavailable
from willdo.core.redaction import redact
from willdo.core.values import as_text, shorten
from willdo.models.tiers import Target

LONGEST_WAIT_SECONDS = 60


@dataclass
class Refusal(Exception):
    """An endpoint's error as it came. It may hold a key, so it is shown only through `explain`."""

    status: int
    body: str
    retry_after: str | None = None


class Unreachable(Exception):
    """No answer began."""


def explain(fault: Refusal | Unreachable, target: Target, now: datetime) -> ModelError:
    if isinstance(fault, Refusal):
        return _refused(fault, target, now)
    cause, mend = _message(str(fault), target), f"Check that it is running, and {target.url_setting}."
    return ModelUnavailable(f"The model at {target.endpoint} cannot be reached: {cause}. {mend}")


def _refused(refusal: Refusal, target: Target, now: datetime) -> ModelError:
    where, status = f"The model at {target.endpoint}", refusal.status
    if status == 401:
        # Providers quote part of the key here, so their words are left out.
        cause = "refused the key" if target.settings.api_key else "needs a key"
        return ModelError(f"{where} {cause} (401). Set {target.key_setting} to a valid one.")
    said = f"{where} answered {status}: {_message(refusal.body, target)}."
    if status == 403:
        return ModelError(f"{said} Check that {target.key_setting} may use this model.")
    if status in (404, 405) or status < 400:
        return ModelError(f"{said} Check {target.name_setting}, and {target.url_setting} (most end in /v1).")
    if status == 402 or "insufficient_quota" in refusal.body:
        return EndpointError(f"{said} Check the account's credit.")
    if status not in (408, 429) and status < 500:
        return ModelError(said)
    wait = _seconds(refusal.retry_after, now)
    if wait and wait > LONGEST_WAIT_SECONDS:
        return ModelUnavailable(
            f"{said} Try again in {math.ceil(wait / 60)} minutes.", retry_after=wait, retry_now=False
        )
    return ModelUnavailable(f"{said} Try again later.", retry_after=wait)


def _without_key(text: str, target: Target) -> str:
    key = target.settings.api_key
    return str(redact(text.replace(key.get_secret_value(), "[secret]") if key else text))


def _message(body: str, target: Target) -> str:
    try:
        said = json.loads(body)
    except (ValueError, RecursionError):
        said = body
    said = said[0] if isinstance(said, list) and said else said
    for key in "error", "detail", "message":
        said = said.get(key, said) if isinstance(said, dict) else said
    return (
        shorten(" ".join(_without_key(as_text(said), target).split()), 300).rstrip(".") or "no reason given"
    )


def _seconds(retry_after: str | None, now: datetime) -> float | None:
    if retry_after and retry_after.replace(".", "", 1).isdecimal():
        return float(retry_after[:12])
    try:
        moment = parsedate_to_datetime(retry_after or "")
    except ValueError:
        return None
    return max(0, (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds())
