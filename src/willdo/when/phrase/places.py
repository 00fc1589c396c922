"""Grammar of time zones: "UTC", "ET", "Pacific time", "Tokyo time", "Europe/Berlin"."""

from functools import lru_cache
from zoneinfo import ZoneInfo

from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.said import Said
from willdo.when.phrase.tokens import Kind
from willdo.when.phrase.vocabulary import table, words

OWN_ZONE = "own"
ABBREVIATIONS = table("""
    UTC: utc gmt zulu z; America/New_York: et est edt eastern; America/Chicago: ct cdt central;
    America/Denver: mt mst mdt mountain; America/Los_Angeles: pt pst pdt pacific; Europe/London: bst;
    Europe/Berlin: cet cest; Europe/Athens: eet eest; Europe/Moscow: msk; Asia/Tokyo: jst; Asia/Seoul: kst;
    Asia/Singapore: sgt; Asia/Hong_Kong: hkt; Australia/Sydney: aest aedt aet; Australia/Perth: awst;
    Pacific/Auckland: nzt nzst nzdt; Pacific/Honolulu: hst; Africa/Johannesburg: sast
""")
AMBIGUOUS = words("ist cst ast gst")
PLACES = ABBREVIATIONS | table("""
    own: my local our; America/New_York: ny nyc boston miami atlanta east_coast dc washington us_eastern;
    America/Los_Angeles: la sf california seattle san_francisco west_coast us_pacific;
    America/Chicago: texas dallas austin houston us_central; America/Phoenix: arizona;
    America/Anchorage: alaska; Pacific/Honolulu: hawaii; Europe/London: uk british britain england;
    Europe/Dublin: irish ireland; Europe/Berlin: german germany munich frankfurt central_european;
    Europe/Paris: french france; Europe/Madrid: spanish spain barcelona; Europe/Rome: italian italy milan;
    Europe/Amsterdam: dutch netherlands; Europe/Zurich: swiss switzerland geneva; Europe/Warsaw: poland;
    Europe/Athens: eastern_european greece; Asia/Kolkata: india indian delhi new_delhi mumbai bangalore
    bengaluru chennai; Asia/Shanghai: china chinese beijing; Asia/Tokyo: japan japanese;
    Asia/Seoul: korea korean; Asia/Kathmandu: nepal; Asia/Dubai: uae; Asia/Jerusalem: israel;
    Asia/Manila: philippines philippine; Pacific/Auckland: nz new_zealand wellington;
    Australia/Sydney: australian_eastern; America/Sao_Paulo: são_paulo; UTC: greenwich_mean universal
""")
REGIONS = ("Europe", "America", "Asia", "Australia", "Africa", "Pacific", "Atlantic")
ZONE_WORD = ("standard|daylight|summer? time zone?", "timezone|tz")


@attempt
def zone(c: Cursor) -> Said | None:
    follows_time = c.peek(-1).is_time_like or c.peek(-1).word in ("(", ")", ",", "sharp")
    introduced = c.take("in|on the?", "timezone|tz :?")
    if token := c.token(Kind.ZONE):
        c.take(*ZONE_WORD)
        return Said(zone=token.word.replace(" ", ""))
    if found := _place_time(c):
        return Said(zone=found)
    if follows_time:
        c.take("us|u.s")
    word = c.peek().word
    if word in AMBIGUOUS and follows_time:
        c.at += 1
        return Said(doubt=f"{word.upper()} names several zones. Name the city, as in “Chicago time”.")
    spelled_out = len(word) > 4 and (introduced or c.peek(1).word in ("europe", "station", "park", "line"))
    found = c.pick(ABBREVIATIONS) if (follows_time and not spelled_out) or word in ("utc", "gmt") else None
    return Said(zone=found) if found else None


@attempt
def _place_time(c: Cursor) -> str | None:
    at = c.at
    for size in (3, 2, 1):
        c.at = at + size
        name = "_".join(token.typed for token in c.tokens[at : c.at])
        if c.take(*ZONE_WORD) and not c.peek(-1).plural and (found := PLACES.get(name) or city_zone(name)):
            return found
    return None


@lru_cache(maxsize=256)
def city_zone(city: str) -> str | None:
    for region in REGIONS if city.replace("_", "").isalpha() and len(city) < 30 else ():
        try:
            return ZoneInfo(f"{region}/{city.title()}").key
        except (KeyError, ValueError, OSError):
            continue
    return None
