"""`clock.now`."""

from willdo.core.values import Json, JsonObject
from willdo.core.zones import find_zone
from willdo.tools.schemas import TEXT, object_of
from willdo.tools.tool import Effect, RunContext, Tool


async def _now(args: JsonObject, context: RunContext) -> Json:
    zone = find_zone(args["zone"]) if args.get("zone") else context.zone
    now = context.clock().astimezone(zone)
    return {
        "time": now.isoformat(timespec="seconds"),
        "date": now.date().isoformat(),
        "weekday": f"{now:%A}",
        "zone": zone.key,
    }


NOW = Tool(
    name="clock.now",
    description="The date and time now.",
    parameters=object_of({"zone": TEXT | {"description": "IANA name"}}),
    output=object_of(dict.fromkeys(["time", "date", "weekday", "zone"], TEXT)),
    handler=_now,
    effect=Effect.READ_ONLY,
    keywords="today current weekday timezone hour",
)
