"""What the person is shown before a skill goes live."""

import re
import unicodedata
from difflib import unified_diff

from willdo.skills.folder import Files
from willdo.skills.skill import ANY_HOST, Skill


def review(skill: Skill, files: Files, passed: int, earlier: Skill | None, earlier_files: Files) -> str:
    """Markdown: its permissions, then its files, or what changes in them."""
    before = earlier or skill
    hosts = _listed(skill.hosts, before.hosts).replace(f"`{ANY_HOST}`", "**any public host**")
    checks = f"Its types are checked, and its tests pass ({passed})." if skill.code else "It has no code."
    parts = [
        f"**{skill.name}**. {checks}",
        f"- Tools that it may call: {_listed(skill.tools, before.tools)}\n"
        f"- Hosts that it may fetch from: {hosts}",
    ]
    for path in dict.fromkeys([*files, *earlier_files]):
        old, new = earlier_files.get(path, ""), files.get(path, "")
        if old != new:
            language = "python" if path.endswith(".py") else "markdown"
            parts += [f"`{path}`", _fenced(_diff(old, new), "diff") if earlier else _fenced(new, language)]
    return "\n\n".join(parts)


def _listed(names: tuple[str, ...], before: tuple[str, ...]) -> str:
    return ", ".join(f"`{name}`" + " **(new)**" * (name not in before) for name in names) or "none"


def _diff(old: str, new: str) -> str:
    return "\n".join(list(unified_diff(old.split("\n"), new.split("\n"), lineterm=""))[2:])


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}{language}\n{''.join(map(_visible, text.rstrip()))}\n{fence}"


def _visible(character: str) -> str:
    """Control characters can hide code, or show it in another order than it runs."""
    is_hidden = unicodedata.category(character) in ("Cc", "Cf", "Zl", "Zp") and character not in "\n\t"
    return character.encode("unicode_escape").decode() if is_hidden else character
