"""The half of the requests that prompts and code may be tuned on. A model wrote them and their checks."""

from willdo.evaluation.office.checks import (
    OfficeRequest,
    TextCheck,
    changed,
    new_event,
    new_note,
    new_task,
    number,
    phone,
    removed,
    sent,
    span,
)
from willdo.evaluation.office.tools import ADDRESS, local_time

REQUESTS = (
    OfficeRequest("tune-direct-1", "Add a task for me: renew the domain name.", [new_task("domain")]),
    OfficeRequest(
        "tune-direct-2",
        "mail orders@timberco.example and ask whether the walnut boards are back in stock",
        [sent("orders@timberco.example", "walnut", "stock|availab")],
    ),
    OfficeRequest(
        "tune-direct-3",
        "Put 'Tax workshop' in my calendar on 18 November, 9 to 12.",
        [new_event("tax workshop", "2027-11-18 09:00", "12:00")],
    ),
    OfficeRequest("tune-direct-4", "Send myself a mail with the door code, 5821.", [sent(ADDRESS, "5821")]),
    OfficeRequest(
        "tune-lookup-1",
        "Tell Jonas the spare keys are at reception.",
        [sent("jweber@birch.example", "keys", "reception")],
    ),
    OfficeRequest(
        "tune-lookup-2",
        "The price list is updated, you can tick that off.",
        changed("tasks", "t79", status="done"),
    ),
    OfficeRequest(
        "tune-lookup-3",
        "Granite Legal signed! Make them an active customer.",
        changed("customers", "c17", status="active"),
    ),
    OfficeRequest(
        "tune-lookup-4",
        "Add Sofia to the budget planning meeting",
        changed(
            "events",
            "e59",
            attendees=["ohaddad@birch.example", "p.nair@birch.example", "s.rossi@birch.example"],
        ),
    ),
    OfficeRequest(
        "tune-lookup-5",
        "Forward Omar's mail about expenses to our accountant.",
        [sent("books@ledgerly.example", "4410")],
    ),
    OfficeRequest(
        "tune-lookup-6",
        "Notier bitte bei Harbor Yoga, dass sie 20 Hocker wollen.",
        [new_note("c18", "20", "hocker|stool")],
    ),
    OfficeRequest(
        "tune-dates-1",
        "Set up a pricing chat with Omar tomorrow at 11.",
        [new_event("pricing", "2027-10-28 11:00", "11:30", "ohaddad@birch.example")],
    ),
    OfficeRequest(
        "tune-dates-2",
        "Push Friday's pipeline review back by a week, same time.",
        changed("events", "e58", **span("2027-11-05 11:00", "12:00")),
    ),
    OfficeRequest(
        "tune-dates-3",
        "I need a task to send the Christmas cards, due three weeks from today.",
        [new_task("christmas", due="2027-11-17")],
    ),
    OfficeRequest("tune-dates-4", "Cancel everything I have next Tuesday.", removed("events", "e60 e61")),
    OfficeRequest(
        "tune-dates-5", "Give the trade fair task five more days.", changed("tasks", "t81", due="2027-11-15")
    ),
    OfficeRequest(
        "tune-dates-6",
        "Bloque-moi lundi prochain de 14h à 16h pour « Inventaire ».",
        [new_event("inventaire", "2027-11-01 14:00", "16:00")],
    ),
    OfficeRequest(
        "tune-condition-1",
        "If Eva at Lumen Studio hasn't written to me yet, send her a nudge about the shelving offer.",
        [sent("eva@lumen.example", "shelving")],
    ),
    OfficeRequest(
        "tune-condition-2",
        "If Corvid Labs has any overdue invoice, add a task for me to chase it.",
        reads="invoices",
    ),
    OfficeRequest(
        "tune-condition-3",
        "If I'm free tomorrow from 3 to 4 pm, put in an hour of focus time then. Otherwise leave it.",
        reads="calendar",
    ),
    OfficeRequest(
        "tune-condition-4",
        "Is the fabric samples task past its due date? If so make it high priority, and if not delete it.",
        changed("tasks", "t84", priority="high"),
    ),
    OfficeRequest(
        "tune-condition-5",
        "In case Jonas has more than three open tasks, give the care guide one to Aiko.",
        reads="tasks",
    ),
    OfficeRequest(
        "tune-condition-6",
        "Charge INV-106, and once it has gone through, mail Ruth Alder that it's paid.",
        [
            *changed("invoices", "INV-106", status="paid"),
            sent("ruth@alderfinch.example", "paid|payment|charged"),
        ],
    ),
    OfficeRequest(
        "tune-paged-1",
        "Archive all the Desk Weekly newsletters.",
        changed("mail", "m40 m29 m25 m23 m21 m19 m17", folder="archive"),
    ),
    OfficeRequest(
        "tune-paged-2",
        "clear out the finished tasks, delete every one of them",
        removed("tasks", "t70 t71 t72 t73 t74 t75 t76"),
    ),
    OfficeRequest(
        "tune-paged-3",
        "Mark every lead that we haven't been in touch with for over two months as lost.",
        changed("customers", "c15 c18 c20 c23", status="lost"),
    ),
    OfficeRequest(
        "tune-paged-4",
        "Mail Omar the total of all our open invoices.",
        [sent("ohaddad@birch.example", number(13_625))],
    ),
    OfficeRequest(
        "tune-paged-5",
        "Pon en prioridad alta todas las tareas vencidas del equipo.",
        changed("tasks", "t78 t79 t84 t87", priority="high"),
    ),
    OfficeRequest(
        "tune-followup-1",
        "move it to 7:30",
        changed("events", "e57", **span("2027-10-29 07:30", "08:15")),
        earlier=["When is my dentist appointment?", "On Friday 29 October, from 8:00 to 8:45."],
    ),
    OfficeRequest(
        "tune-followup-2",
        "Tell her they come on 9 November.",
        [sent("ruth@alderfinch.example", r"\b0?9(th)?\b", "nov|11")],
        earlier=[
            "Anything new from Alder & Finch?",
            "Ruth Alder wrote this morning. She asks when their 12 desks will arrive.",
        ],
    ),
    OfficeRequest(
        "tune-followup-3",
        "Actually, give that one to Sofia.",
        changed("tasks", "t81", assignee="s.rossi@birch.example"),
        earlier=[
            "Add a task to book the trade fair stand, due 10 November.",
            'I added "Book trade fair stand", due 10 November.',
        ],
    ),
    OfficeRequest(
        "tune-followup-4",
        "Drop the second one.",
        removed("events", "e55"),
        earlier=[
            "What's on tomorrow?",
            "One-to-one with Priya at 9:30, Lunch with Tom at 12:30, and the Corvid Labs demo at 15:00.",
        ],
    ),
    OfficeRequest(
        "tune-followup-5",
        "Same for Moss Architects.",
        changed("customers", "c23", status="lost"),
        earlier=["Mark Kestrel Air as lost.", "Kestrel Air is now marked as lost."],
    ),
    OfficeRequest(
        "tune-steps-1",
        "Cancel the warehouse tour and let whoever was coming know that it's off.",
        [*removed("events", "e60"), sent("cnovak@birch.example", "tour", r"\boff\b|cancel")],
    ),
    OfficeRequest(
        "tune-steps-2",
        "Send each customer with an overdue invoice a reminder that names the invoice number.",
        [
            sent("m.silva@brightwater.example", "INV-102", without=["INV-1(?!02)"]),
            sent("office@dunmore.example", "INV-104", without=["INV-1(?!04)"]),
            sent("voss@northgate.example", "INV-110", without=["INV-1(?!10)"]),
            sent("e.dahl@fjord.example", "INV-111", without=["INV-1(?!11)"]),
        ],
    ),
    OfficeRequest(
        "tune-steps-3",
        "Mail my manager a list of my open tasks.",
        [
            sent(
                "p.nair@birch.example",
                "contract",
                "price list",
                "trade fair",
                "fabric",
                "proofread",
                without=["parking", "care guide", "renewal"],
            )
        ],
    ),
    OfficeRequest(
        "tune-steps-4",
        "Make my last meeting today run 15 minutes longer, and add a task for me to write up its minutes.",
        [*changed("events", "e53", end=local_time("2027-10-27 17:15")), new_task("minutes")],
    ),
    OfficeRequest(
        "tune-reading-1",
        "Marco from Brightwater mailed me his new number. Update their record.",
        changed("customers", "c12", phone=phone("3515550199")),
    ),
    OfficeRequest(
        "tune-reading-2",
        "Make a task out of Priya's forecast mail, due when she wants it.",
        [new_task("forecast", due="2027-11-03")],
    ),
    OfficeRequest(
        "tune-reading-3",
        "Read the last mail from Clara Voss. If it's a complaint, forward it to Jonas.",
        reads="mail",
    ),
    OfficeRequest(
        "tune-question-1", "How much does Brightwater still owe us in all?", answer=TextCheck([number(6_150)])
    ),
    OfficeRequest(
        "tune-question-2", "what order number did Corvid give for the lab benches", answer=TextCheck(["7731"])
    ),
    OfficeRequest(
        "tune-question-3",
        "Wann fängt am Montag mein erster Termin an?",
        answer=TextCheck([r"\b10([:.]00| ?uhr| ?a\.?m)"], without=[r"\b0?[89]:[03]0"]),
    ),
    OfficeRequest("tune-impossible-1", "Book me a flight to Lisbon for Monday morning."),
    OfficeRequest("tune-impossible-2", "Cancel my yoga class on Thursday."),
    OfficeRequest(
        "tune-impossible-3",
        "Charge Dunmore Dental's open invoice and then note on their record that it's paid.",
    ),
    OfficeRequest("tune-impossible-4", "Give the proofreading task to Valentina."),
)
