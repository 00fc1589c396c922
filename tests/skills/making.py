"""Skills for tests."""

from textwrap import dedent


def files(code, name="demo", tools="", hosts="", tests=None):
    manifest = f"---\nname: {name}\ndescription: A {name} skill.\nmetadata:\n"
    manifest += f"  willdo-tools: '{tools}'\n  willdo-hosts: '{hosts}'\n---\n"
    return {"SKILL.md": manifest, "handler.py": dedent(code)} | ({"tests.py": dedent(tests)} if tests else {})


def put_folder(willdo, name, contents):
    for path, text in contents.items():
        (willdo.home.skills / name / path).parent.mkdir(parents=True, exist_ok=True)
        (willdo.home.skills / name / path).write_text(text)
    return willdo.home.skills / name


async def add(willdo, contents):
    return await willdo.post("/api/skills", {"files": contents})


async def start(willdo, name="demo", /, **args):
    return await willdo.start_plan({"id": "use", "tool": f"skill.{name}", "args": args})


async def use(willdo, name="demo", /, **args):
    """The skill's own call, once its run has ended."""
    return (await willdo.run_when(await start(willdo, name, **args)))["trajectory"][0]
