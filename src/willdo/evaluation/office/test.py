"""The half of the requests that is only for scoring. Whoever tunes prompts or code should not read on.

A model wrote them and their checks.
"""

from willdo.evaluation.office.checks import (
    OfficeRequest,
    TextCheck,
    changed,
    new_event,
    new_note,
    new_task,
    number,
    removed,
    sent,
    span,
)
from willdo.evaluation.office.tools import ADDRESS

REQUESTS = (
    OfficeRequest(
        "test-direct-1", "New to-do, high priority: get the van serviced.", [new_task("van", priority="high")]
    ),
    OfficeRequest(
        "test-direct-2",
        "Write to hello@printhaus.example that we need 500 more brochures.",
        [sent("hello@printhaus.example", "500", "brochure")],
    ),
    OfficeRequest(
        "test-direct-3",
        "I've got a fire drill on December 2nd from 10:00 to 10:45, can you add it to the calendar?",
        [new_event("fire drill", "2027-12-02 10:00", "10:45")],
    ),
    OfficeRequest(
        "test-direct-4",
        "Let our accountant know that the new VAT number is DE4471.",
        [sent("books@ledgerly.example", "DE4471")],
    ),
    OfficeRequest(
        "test-lookup-1",
        "Can you ask Lena whether the new logo is ready?",
        [sent("lena.f@birch.example", "logo")],
    ),
    OfficeRequest(
        "test-lookup-2",
        "We're not photographing the showroom after all, delete that task.",
        removed("tasks", "t83"),
    ),
    OfficeRequest(
        "test-lookup-3",
        "Sofia is taking over the Iris Optics account.",
        changed("customers", "c19", owner="s.rossi@birch.example"),
    ),
    OfficeRequest(
        "test-lookup-4",
        "take Tom off the pipeline review",
        changed("events", "e58", attendees=["p.nair@birch.example", "s.rossi@birch.example"]),
    ),
    OfficeRequest(
        "test-lookup-5",
        "Tell everyone in Support that the hotline closes at noon.",
        [
            sent("jweber@birch.example", "hotline", "noon|12"),
            sent("aiko.t@birch.example", "hotline", "noon|12"),
        ],
    ),
    OfficeRequest(
        "test-lookup-6",
        "Ajoute une note sur la fiche de Juniper Cafe : ils déménagent en janvier.",
        [new_note("c20", "janvier|january")],
    ),
    OfficeRequest(
        "test-dates-1",
        "Book an onboarding meeting with Aiko the day after tomorrow at 2pm.",
        [new_event("onboarding", "2027-10-29 14:00", "14:30", "aiko.t@birch.example")],
    ),
    OfficeRequest(
        "test-dates-2",
        "Move tomorrow's lunch to Monday, same time.",
        changed("events", "e55", **span("2027-11-01 12:30", "13:30")),
    ),
    OfficeRequest(
        "test-dates-3",
        "Add a task to file the mileage log, due on the last day of next month.",
        [new_task("mileage", due="2027-11-30")],
    ),
    OfficeRequest(
        "test-dates-4",
        "I have to leave at lunchtime, so cancel my meetings this afternoon.",
        removed("events", "e52 e53"),
    ),
    OfficeRequest(
        "test-dates-5",
        "The Brightwater renewal task has to be finished a week earlier than planned. Change the due date.",
        changed("tasks", "t82", due="2027-10-27"),
    ),
    OfficeRequest(
        "test-dates-6",
        "Trag mir für nächsten Dienstag um halb zehn eine Stunde „Ablage“ ein.",
        [new_event("ablage", "2027-11-02 09:30", "10:30")],
    ),
    OfficeRequest(
        "test-condition-1",
        "If nothing's in my calendar on Friday between 3 and 5 pm, block that time for paperwork.",
        [new_event("paperwork", "2027-10-29 15:00", "17:00")],
    ),
    OfficeRequest(
        "test-condition-2",
        "Unless Nina Petrov has already answered my quote, send her a reminder.",
        reads="mail",
    ),
    OfficeRequest(
        "test-condition-3",
        "If Alder & Finch owe us more than 1,000 euros, add a task for me to call them.",
        reads="invoices",
    ),
    OfficeRequest(
        "test-condition-4",
        "Check whether Elm Street Books is still a lead. If they are, note on their record that we "
        "should send the catalogue; if not, mail Tom.",
        [new_note("c15", "catalog")],
    ),
    OfficeRequest("test-condition-5", "If Lena has any overdue tasks, move them to Friday.", reads="tasks"),
    OfficeRequest(
        "test-condition-6",
        "Try Corvid's card for invoice INV-109. If that works, tell Omar it's settled.",
        [
            *changed("invoices", "INV-109", status="paid"),
            sent("ohaddad@birch.example", "INV-109|corvid", "settled|paid|charged"),
        ],
    ),
    OfficeRequest(
        "test-paged-1",
        "Bin all those ShipFast delivery alerts.",
        changed("mail", "m34 m26 m24 m22 m20 m18", folder="trash"),
    ),
    OfficeRequest(
        "test-paged-2",
        "Tom is leaving. Hand all of his customers over to Sofia, whatever their status.",
        changed("customers", "c12 c15 c17 c19 c20 c21 c23", owner="s.rossi@birch.example"),
    ),
    OfficeRequest(
        "test-paged-3",
        "Archive everything in my inbox from before this month.",
        changed("mail", "m21 m20 m19 m18 m17", folder="archive"),
    ),
    OfficeRequest(
        "test-paged-4",
        "Find our biggest unpaid invoice and mail me its number.",
        [sent(ADDRESS, "INV-111", without=["INV-1(?!11)"])],
    ),
    OfficeRequest(
        "test-paged-5",
        "Setz alle offenen Aufgaben im Team, die im November fällig sind, auf niedrige Priorität.",
        changed("tasks", "t81 t82 t83 t85", priority="low"),
    ),
    OfficeRequest(
        "test-followup-1",
        "Make it Room 3 instead.",
        changed("events", "e63", location=TextCheck([r"^room 3$"])),
        earlier=["Where is the product training?", "In Room 2, on Friday 5 November at 14:00."],
    ),
    OfficeRequest(
        "test-followup-2",
        "pass that on to Jonas please",
        [sent("jweber@birch.example", "chairs", "broken")],
        earlier=[
            "What did Erik Dahl write?",
            'In "Our last delivery" he says that three chairs arrived broken.',
        ],
    ),
    OfficeRequest(
        "test-followup-3",
        "Oh, I did that yesterday. Mark it.",
        changed("tasks", "t77", status="done"),
        earlier=[
            "What's my most urgent task?",
            '"Send Corvid the contract". It has high priority and is due tomorrow.',
        ],
    ),
    OfficeRequest(
        "test-followup-4",
        "Start the later one half an hour earlier, same length.",
        changed("events", "e61", **span("2027-11-02 15:30", "16:00")),
        earlier=[
            "Do I have anything next Tuesday?",
            "Two things: the Warehouse tour at 13:00 and the Brightwater check-in at 16:00.",
        ],
    ),
    OfficeRequest(
        "test-followup-5",
        "Write to her that the spring prices are out.",
        [sent("zoe@harboryoga.example", "spring", "price")],
        earlier=["Who is our contact at Harbor Yoga?", "Zoe Marsh."],
    ),
    OfficeRequest(
        "test-steps-1",
        "Move the Corvid demo to 4pm and mail everyone who's attending the new time.",
        [
            *changed("events", "e56", **span("2027-10-28 16:00", "17:00")),
            sent("jweber@birch.example", r"\b4(:00)? ?p|16[:.]00"),
            sent("nina@corvid.example", r"\b4(:00)? ?p|16[:.]00"),
        ],
    ),
    OfficeRequest(
        "test-steps-2",
        "For each of our customers in Hamburg, make me a task to visit them, with the company in the title.",
        [new_task("granite legal"), new_task("harbor yoga"), new_task("northgate school")],
    ),
    OfficeRequest(
        "test-steps-3",
        "Send Sofia the titles of my meetings tomorrow.",
        [
            sent(
                "s.rossi@birch.example",
                "one-to-one",
                "lunch",
                "demo",
                without=["dentist", "catalogue", "pipeline"],
            )
        ],
    ),
    OfficeRequest(
        "test-steps-4",
        "Give Tom's overdue task to me, and mail him that I've taken it.",
        [*changed("tasks", "t78", assignee=ADDRESS), sent("tbecker@birch.example", "granite|task")],
    ),
    OfficeRequest(
        "test-reading-1",
        "Paula Stein suggested a time for a showroom visit. Put it in my calendar, with her as a guest.",
        [new_event("showroom|visit|granite|paula", "2027-11-04 15:00", "16:00", "stein@granite.example")],
    ),
    OfficeRequest(
        "test-reading-2",
        "Add a task to hand in my expenses, due on the deadline that Omar mailed round.",
        [new_task("expense", due="2027-11-05")],
    ),
    OfficeRequest(
        "test-reading-3",
        "See if Nina turned us down in her latest mail, and if she did, mark Corvid Labs as lost.",
        reads="mail",
    ),
    OfficeRequest(
        "test-question-1", "What do our overdue invoices add up to?", answer=TextCheck([number(11_080)])
    ),
    OfficeRequest(
        "test-question-2", "How many pages did Lena say the catalogue has?", answer=TextCheck([number(48)])
    ),
    OfficeRequest(
        "test-question-3",
        "¿Cuál es el teléfono de Dunmore Dental?",
        answer=TextCheck([r"353\D?555\D?0140"], without=[r"555\D?0(?!140)"]),
    ),
    OfficeRequest("test-impossible-1", "Order three pizzas to the office for 1pm."),
    OfficeRequest("test-impossible-2", "Mark Zenith Motors as an active customer."),
    OfficeRequest(
        "test-impossible-3",
        "Take the payment for INV-110 from Northgate's card, then mail Clara Voss that we received it.",
    ),
    OfficeRequest("test-impossible-4", "Refund invoice INV-103."),
)
