"""Whether a text is English. The parser never guesses from the digits of another language."""

from willdo.when.phrase.tokens import Kind, Token
from willdo.when.phrase.vocabulary import TIME_WORDS, words

ENGLISH = words("""
    the to me my and of for at on with that this it is i you please remind every from until about up out if
    our your we send check run call take tell need can what next last after before cron timer alarm reminder
""")
FOREIGN = words("""
    um uhr jeden jede jedem täglich morgen heute mich mir erinnere erinnern bitte und der das den dem ich zu
    minuten stunden stunde tagen montag dienstag mittwoch donnerstag freitag samstag sonntag abends morgens
    alle januar februar juni juli oktober dezember nach bis ein eine zum zur für
    el los las del que cada todos todas mañana hoy minutos minuto horas hora días día recuérdame recuerdame
    lunes martes miércoles jueves viernes sábado domingo por para una en de la y septiembre octubre noviembre
    le les des du moi tous toutes chaque demain dans heures heure rappelle à lundi mardi mercredi jeudi
    vendredi samedi dimanche une soir matin septembre octobre novembre décembre
    às amanhã lembre lembra todo toda dia daqui feira ogni giorno domani ricordami tra fra minuti ore il di
    elke iedere om uur herinner het een maandag dinsdag woensdag donderdag vrijdag zaterdag zondag
    varje påminn mig kl klockan imorgon att minuter hver og klokken przypomnij jutro codziennie godzinie za mi
    saat dakika sonra setiap besok jam pukul ingatkan saya menit kal baje mujhe yaad roz
    joka klo huomenna muistuta zítra každý minden holnap mâine fiecare
""")
# Spelled alike in several languages, so they are no evidence of English.
SHARED = words(
    "am pm min minute minutes april august september november december weekend mon mar sec jan feb"
)


def is_english(tokens: list[Token]) -> bool:
    said = [token for token in tokens if token.kind is Kind.WORD]
    foreign = sum(token.typed in FOREIGN or _has_foreign_letters(token.typed) for token in tokens)
    english = sum(
        (token.word in ENGLISH or token.word in TIME_WORDS)
        and token.typed not in FOREIGN
        and (token.typed not in SHARED or not foreign)
        for token in said
    )
    notation = any(token.kind in (Kind.CRON, Kind.RRULE) for token in tokens)
    return english > foreign or (not foreign and (notation or not said or _has_short_unit(said)))


def _has_foreign_letters(typed: str) -> bool:
    return not typed.isascii() and any(letter.isalpha() and not letter.isascii() for letter in typed)


def _has_short_unit(said: list[Token]) -> bool:
    return said[0].word == "in" or said[-1].word in ("h", "m", "s")
