"""What the person is shown before a skill goes live."""

from willdo.core.diffs import diff, fenced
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
            shown = fenced("\n".join(diff(old, new)), "diff") if earlier else fenced(new, language)
            parts += [f"`{path}`", shown]
    return "\n\n".join(parts)


def _listed(names: tuple[str, ...], before: tuple[str, ...]) -> str:
    return ", ".join(f"`{name}`" + " **(new)**" * (name not in before) for name in names) or "none"
