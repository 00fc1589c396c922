"""A write that works for Bo and fails for Ann, and what a person is told of each."""

from tests.support.scripted_model import Turn
from willdo.core.errors import ToolError

TO_ANN, TO_BO = {"to": "ann@example.com"}, {"to": "bo@example.com"}
NOT_SENT = 'Not done: `post.send(to="ann@example.com")` failed. Mailbox full.'
SENT = 'Carried out: `post.send(to="bo@example.com")`.'


def sending(*mails):
    return Turn(calls=[("post.send", mail) for mail in mails])


def add_post(willdo, allowed=True):
    async def send(args, context):
        if args["to"] == TO_ANN["to"]:
            raise ToolError("Mailbox full.")
        return {"sent": True}

    willdo.configure({"tools.allow": ["post.*"] if allowed else []})
    return willdo.add_tool("post.send", send)
