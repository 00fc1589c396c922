"""The main job, over the reference git, time and filesystem servers and a real repository."""

import subprocess
from pathlib import Path

from tests.support.cli import Cli
from tests.support.real_servers import filesystem_server, git_server, time_server
from tests.support.scripted_model import Turn

EXAMPLE = Path(__file__).parents[2] / "examples" / "repository-report.plan"
REQUEST = "Write a report on the repository, with the time in three cities"


def make_repository(folder):
    folder.mkdir()
    (folder / "plant.txt").write_text("fern")
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for args in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Plant a fern"]):
        subprocess.run(["git", *args], cwd=folder, check=True)
    return folder


async def test_a_written_plan_a_planned_request_and_a_turn_each_write_the_report(unstarted, model, tmp_path):
    repository = make_repository(tmp_path / "repository")
    report = repository / "REPORT.md"
    git = git_server(repository) | {"cwd": str(repository)}
    unstarted.add_servers(git=git, time=time_server(), files=filesystem_server(repository))
    cli = Cli.of(await unstarted.start())
    plan = EXAMPLE.read_text()

    for args, turns in [
        (["run", EXAMPLE], []),
        (["plan", REQUEST], [plan, "It is written."]),
        ([REQUEST], [Turn(calls=[("plan", {"request": REQUEST})]), plan, "It is written."]),
    ]:
        model.say(*turns)
        async with cli.terminal(*args) as terminal:
            await terminal.sees("Run files.write_file?")
            await terminal.sees("[n] deny")
            assert not report.exists()
            terminal.types("y\r")
            assert await terminal.status() == 0
            assert all(terminal.text.count(f"✓ {step} = ") == 1 for step in ("log", "clocks", "report"))
        assert all(text in report.read_text() for text in ("Plant a fern", "plant.txt", "Asia/Tokyo"))
        run = (await cli("runs", "show", "last", "--json")).json
        assert run["usage"]["model_calls"] == len(turns)
        assert [call["tool"] for call in run["trajectory"]].count("time.get_current_time") == 3
        report.unlink()
