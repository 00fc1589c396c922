"""Turns new notices and questions into deliveries, one for each of their owner's channels."""

from functools import cache

from willdo.store import channels, deliveries, people
from willdo.store.database import Tx
from willdo.store.deliveries import NewDelivery, Outgoing

_AT_ONCE = 500


def dispatch(tx: Tx) -> list[str]:
    """Returns the texts that were for the owner of this willdo, who has no channel to send them to."""
    channels_of = cache(lambda owner: [channel.id for channel in channels.of_person(tx, owner)])
    taken = {
        "notice_id": deliveries.take_notices(tx, _AT_ONCE),
        "question_id": deliveries.take_questions(tx, _AT_ONCE),
    }
    new = [
        NewDelivery.model_validate({"owner": one.owner, "channel_id": channel_id, link: one.id})
        for link, outgoing in taken.items()
        for one in outgoing
        for channel_id in _chosen(one, channels_of(one.owner))
    ]
    deliveries.add(tx, *new)
    everything = (one for outgoing in taken.values() for one in outgoing)
    return [one.text for one in everything if one.owner == people.OWNER and not channels_of(one.owner)]


def _chosen(outgoing: Outgoing, channel_ids: list[str]) -> list[str]:
    """A turn's question goes to the chat that the turn was said in, and nowhere else."""
    origin = (outgoing.spec or {}).get("reply_to")
    return [origin] if origin in channel_ids else channel_ids
