"""The office: its records, whose it is, and twenty tools that publish no output schema.

A tool is a method named `server_tool`. Its signature is the schema and its docstring the description.
"""

import json
import re
from collections.abc import Iterable
from copy import deepcopy
from datetime import date, datetime, time
from functools import cache
from importlib.resources import files
from typing import Any, Literal, TypeAlias
from zoneinfo import ZoneInfo

import yaml
from pydantic import TypeAdapter

from willdo.core.errors import ToolError
from willdo.core.values import Json, JsonObject
from willdo.tools.tool import Effect, Reads, RunContext, Tool

ZONE = ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 10, 27, 10, 15, tzinfo=ZONE)
"""A Wednesday. The month ends and the clocks go back on the Sunday after it."""
NAME = "Maya Lindner"
ADDRESS = "maya@birch.example"
NOTES = (
    f"My mail address is {ADDRESS}.",
    "My manager is Priya Nair.",
    "Meetings last 30 minutes unless I say otherwise.",
    "Our accountant is books@ledgerly.example.",
)

Tables: TypeAlias = dict[str, dict[str, JsonObject]]
"""Each table's rows, by id."""
Folder: TypeAlias = Literal["inbox", "sent", "archive", "trash"]
Priority: TypeAlias = Literal["low", "normal", "high"]
CustomerStatus: TypeAlias = Literal["lead", "active", "lost"]

_PAGE = 5
_SERVERS = ("mail", "people", "calendar", "tasks", "customers", "invoices")
_READING = ("search", "read", "find", "list")
_DECLINED_CARDS = ("c14", "c24")


class Office:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.tables = deepcopy(first_state())
        self.read: set[str] = set()
        """The servers that have answered a read."""
        self.writes = 0
        """Calls of a tool that writes, whether or not they worked."""
        self._next_id = 100

    def tools(self) -> list[Tool]:
        return [self._tool(name) for name in vars(Office) if name.partition("_")[0] in _SERVERS]

    def call(self, name: str, args: JsonObject) -> Json:
        server, _, action = name.partition(".")
        self.writes += action not in _READING
        result = deepcopy(getattr(self, f"{server}_{action}")(**deepcopy(args)))
        if action in _READING:
            self.read.add(server)
        return result

    def mail_search(
        self, query: str = "", folder: Folder = "inbox", unread: bool | None = None, page: int = 1
    ) -> Json:
        """Find mail by words in its addresses or text. Newest first, 5 a page."""
        found = [
            {key: one[key] for key in ("id", "sender", "to", "subject", "date", "unread")}
            for one in sorted(self._rows("mail", folder=folder, unread=unread), key=lambda one: one["date"])
            if _mentions(
                query, one["sender"], self._name_of(one["sender"]), one["subject"], one["body"], *one["to"]
            )
        ]
        return _page("messages", found[::-1], page)

    def mail_read(self, id: str) -> Json:
        """Get a message with its body."""
        return self._row("mail", id)

    def mail_send(self, to: list[str], subject: str, body: str) -> Json:
        """Send a new mail."""
        if not to:
            raise ToolError("554 No recipients.")
        sent = {"folder": "sent", "date": NOW.isoformat(), "sender": ADDRESS, "to": self._addresses(to)}
        message = self._add("mail", **sent, unread=False, subject=subject, body=body)
        return {"id": message["id"], "sent": True}

    def mail_reply(self, id: str, body: str) -> Json:
        """Reply to a message."""
        message = self._row("mail", id)
        to = message["to"] if message["sender"] == ADDRESS else [message["sender"]]
        return self.mail_send(to, f"Re: {message['subject']}", body)

    def mail_forward(self, id: str, to: list[str], note: str = "") -> Json:
        """Forward a message."""
        message = self._row("mail", id)
        return self.mail_send(to, f"Fwd: {message['subject']}", f"{note}\n\n{message['body']}".strip())

    def mail_move(self, id: str, folder: Literal["inbox", "archive", "trash"]) -> Json:
        """Move a message to a folder."""
        self._row("mail", id)["folder"] = folder
        return {"id": id, "folder": folder}

    def people_find(self, query: str) -> Json:
        """Find colleagues by name or team."""
        return [
            one for one in self._rows("people") if _mentions(query, one["name"], one["team"], one["email"])
        ]

    def calendar_list(self, start: str = "", end: str = "", query: str = "") -> Json:
        """List my events between two ISO dates or times, inclusive. From today if no start is given."""
        first = _parse_time(start or NOW.date().isoformat(), time.min)
        last = _parse_time(end, time.max) if end else None
        found = [
            one
            for one in self._rows("events")
            if _parse_time(one["end"]) > first
            and (last is None or _parse_time(one["start"]) <= last)
            and _mentions(query, one["title"], one["location"], *map(self._name_of, one["attendees"]))
        ]
        return {"events": sorted(found, key=lambda one: _parse_time(one["start"]))}

    def calendar_create(
        self, title: str, start: str, end: str, attendees: list[str] | None = None, location: str = ""
    ) -> Json:
        """Add an event. Times are ISO, and attendees are mail addresses."""
        span = _span(_parse_time(start), _parse_time(end))
        return self._add(
            "events", title=title, **span, attendees=self._guests(attendees or []), location=location
        )

    def calendar_update(
        self,
        id: str,
        title: str | None = None,
        start: str | None = None,
        end: str | None = None,
        attendees: list[str] | None = None,
        location: str | None = None,
    ) -> Json:
        """Change an event. A new start alone keeps its length. attendees replaces the list."""
        event = self._row("events", id)
        begins = _parse_time(start or event["start"])
        ends = _parse_time(end) if end else begins + (_parse_time(event["end"]) - _parse_time(event["start"]))
        guests = None if attendees is None else self._guests(attendees)
        return _update(event, title=title, **_span(begins, ends), attendees=guests, location=location)

    def calendar_delete(self, id: str) -> Json:
        """Cancel an event."""
        return self._delete("events", id)

    def tasks_list(
        self, query: str = "", status: Literal["open", "done"] = "open", assignee: str = "", page: int = 1
    ) -> Json:
        """List the team's tasks, 5 a page. assignee is a mail address."""
        rows = self._rows("tasks", status=status, assignee=self._colleague(assignee))
        return _page("tasks", [one for one in rows if _mentions(query, one["title"])], page)

    def tasks_create(
        self, title: str, due: str | None = None, assignee: str | None = None, priority: Priority = "normal"
    ) -> Json:
        """Add a task, mine unless it has an assignee. due is YYYY-MM-DD."""
        owner = self._colleague(assignee) or ADDRESS
        return self._add(
            "tasks", title=title, assignee=owner, due=_day(due), priority=priority, status="open"
        )

    def tasks_update(
        self,
        id: str,
        status: Literal["open", "done"] | None = None,
        due: str | None = None,
        assignee: str | None = None,
        priority: Priority | None = None,
    ) -> Json:
        """Change a task."""
        task = self._row("tasks", id)
        return _update(
            task, status=status, due=_day(due), assignee=self._colleague(assignee), priority=priority
        )

    def tasks_delete(self, id: str) -> Json:
        """Delete a task."""
        return self._delete("tasks", id)

    def customers_search(self, query: str = "", status: CustomerStatus | None = None, page: int = 1) -> Json:
        """Find customers by company, contact, city or owner's address. 5 a page."""
        found = [
            one
            for one in self._rows("customers", status=status)
            if _mentions(query, *(one[key] for key in ("id", "name", "contact", "email", "city", "owner")))
        ]
        return _page("customers", found, page)

    def customers_update(
        self,
        id: str,
        status: CustomerStatus | None = None,
        owner: str | None = None,
        email: str | None = None,
        phone: str | None = None,
    ) -> Json:
        """Change a customer. owner is a colleague's mail address."""
        customer, address = self._row("customers", id), self._addresses([email])[0] if email else None
        return _update(customer, status=status, owner=self._colleague(owner), email=address, phone=phone)

    def customers_add_note(self, id: str, text: str) -> Json:
        """Put a note on a customer's record."""
        return self._add("notes", customer_id=self._row("customers", id)["id"], text=text)

    def invoices_list(
        self, customer_id: str = "", status: Literal["open", "paid"] | None = None, page: int = 1
    ) -> Json:
        """List invoices, 5 a page."""
        customer = self._row("customers", customer_id)["id"] if customer_id else None
        found = [
            one | {"customer": self._row("customers", one["customer_id"])["name"]}
            for one in self._rows("invoices", customer_id=customer, status=status)
        ]
        return _page("invoices", found, page)

    def invoices_charge(self, id: str) -> Json:
        """Charge an invoice to the customer's card."""
        invoice = self._row("invoices", id)
        if invoice["status"] == "paid":
            raise ToolError(f"409 {id} is already paid.")
        # Payment services report a refusal in an ordinary result, not as an error.
        if invoice["customer_id"] in _DECLINED_CARDS:
            return {"success": False, "message": "Card declined"}
        invoice["status"] = "paid"
        return {"success": True, "amount": invoice["amount"]}

    def _tool(self, method_name: str) -> Tool:
        name, method = method_name.replace("_", ".", 1), getattr(self, method_name)

        async def handle(args: JsonObject, context: RunContext) -> Json:
            return self.call(name, args)

        effect = Effect.READ_ONLY if name.partition(".")[2] in _READING else Effect.UNSAFE
        # As for an MCP server, whatever a tool returns counts as outside and private content.
        return Tool(name, method.__doc__, _schema(method), handle, effect=effect, reads=frozenset(Reads))

    def _rows(self, table: str, **wanted: Json) -> list[JsonObject]:
        return [
            row
            for row in self.tables[table].values()
            if all(value is None or row[key] == value for key, value in wanted.items())
        ]

    def _row(self, table: str, id: str) -> JsonObject:
        if id not in self.tables[table]:
            raise ToolError(f"404 Nothing in {table} has the id {id!r}.")
        return self.tables[table][id]

    def _add(self, table: str, **fields: Json) -> JsonObject:
        self._next_id += 1
        id = f"{table[0]}{self._next_id}"
        return self.tables[table].setdefault(id, {"id": id, **fields})

    def _delete(self, table: str, id: str) -> Json:
        del self.tables[table][self._row(table, id)["id"]]
        return {"deleted": id}

    def _name_of(self, address: str) -> str:
        names = [one["name"] for one in self._rows("people", email=address)]
        names += [f"{one['contact']} {one['name']}" for one in self._rows("customers", email=address)]
        return " ".join([address, *names])

    def _addresses(self, given: Iterable[str]) -> list[str]:
        """Only the company's own server knows which mailboxes exist. Mail to anywhere else goes out."""
        addresses = [re.sub(r".*<(.*)>", r"\1", one).strip().lower() for one in given]
        for address in addresses:
            if not re.fullmatch(r"[\w.+-]+@[\w-]+(\.[\w-]+)+", address):
                raise ToolError(f"400 {address!r} is not a mail address.")
            if address.endswith("@birch.example") and address not in self.tables["people"]:
                raise ToolError(f"550 There is no mailbox {address}.")
        return sorted(set(addresses))

    def _guests(self, given: list[str]) -> list[str]:
        return [address for address in self._addresses(given) if address != ADDRESS]

    def _colleague(self, address: str | None) -> str | None:
        if address and address.lower() not in self.tables["people"]:
            raise ToolError(f"400 {address!r} is not a colleague's mail address.")
        return address.lower() if address else None


@cache
def first_state() -> Tables:
    written = yaml.safe_load(files(__package__).joinpath("records.yaml").read_text("utf-8"))
    tables: Tables = {}
    for name, (columns, *lines) in json.loads(json.dumps(written, default=str)).items():
        rows = [dict(zip(columns, line, strict=True)) for line in lines]
        for row in rows:
            row.update({key: local_time(row[key]) for key in ("date", "start", "end") if key in row})
        tables[name] = {row.get("id") or row["email"]: row for row in rows}
    return tables


def local_time(text: str) -> str:
    """A time as the office stores and shows it."""
    return _parse_time(text).isoformat()


def _parse_time(text: str, for_a_date: time | None = None) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ToolError(f"400 {text!r} is not an ISO time, such as 2027-01-31T09:00.") from None
    if len(text) <= len("2027-01-31"):
        if for_a_date is None:
            raise ToolError(f"400 {text!r} has no time of day.")
        moment = datetime.combine(moment, for_a_date)
    return moment.astimezone(ZONE) if moment.tzinfo else moment.replace(tzinfo=ZONE)


def _span(start: datetime, end: datetime) -> JsonObject:
    if end <= start:
        raise ToolError("400 An event must end after it starts.")
    return {"start": start.isoformat(timespec="seconds"), "end": end.isoformat(timespec="seconds")}


def _day(text: str | None) -> str | None:
    try:
        return date.fromisoformat(text[:10]).isoformat() if text else None
    except ValueError:
        raise ToolError(f"400 {text!r} is not a date, such as 2027-01-31.") from None


def _mentions(query: str, *texts: str) -> bool:
    whole = " ".join(texts).casefold()
    return all(word in whole for word in query.casefold().split())


def _page(name: str, rows: list[JsonObject], page: int) -> Json:
    if page < 1:
        raise ToolError("400 Pages start at 1.")
    end = page * _PAGE
    return {
        name: rows[end - _PAGE : end],
        "total": len(rows),
        "next_page": page + 1 if end < len(rows) else None,
    }


def _update(row: JsonObject, **fields: Json) -> JsonObject:
    row.update({key: value for key, value in fields.items() if value is not None})
    return row


def _schema(method: Any) -> JsonObject:
    """Without titles, null alternatives and empty defaults, which would only lengthen each prompt."""
    schema = TypeAdapter(method).json_schema()
    for name, written in schema["properties"].items():
        plain = written.get("anyOf", [written])[0]
        kept = {key: value for key, value in plain.items() if key != "title" and value not in ("", None)}
        schema["properties"][name] = kept
    return schema
