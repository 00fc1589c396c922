import json
import subprocess
from pathlib import Path

import pytest

from tests.support.real_servers import filesystem_server, git_server, time_server
from willdo.plans import read_plan

EXAMPLES = Path(__file__).parents[2] / "examples"


async def started(willdo, name):
    return await willdo.start_plan(*read_plan((EXAMPLES / name).read_text()).to_json()["steps"])


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "repository"
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    folder.mkdir()
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Lay the keel"], check=True)
    (folder / "sail.txt").write_text("canvas")
    subprocess.run([*git, "add", "sail.txt"], check=True)
    return folder


async def test_the_repository_examples_run_over_the_real_servers(unstarted, model, repository):
    servers = json.loads((EXAMPLES / "mcp.json").read_text())["mcpServers"]
    installed = {"git": git_server(repository), "time": time_server(), "files": filesystem_server(repository)}
    servers["git"]["cwd"] = str(repository)
    unstarted.add_servers(**{name: entry | installed[name] for name, entry in servers.items()})
    willdo = await unstarted.start()

    run_id = await started(willdo, "repository-report.plan")
    await willdo.answer(await willdo.question(), approved=True)
    assert (await willdo.run_when(run_id))["status"] == "done"
    report = (repository / "REPORT.md").read_text()
    assert all(part in report for part in ("- Asia/Tokyo: 20", "Lay the keel", "[FILE] sail.txt", "new file"))
    assert model.requests == []

    model.say("Add the sail")
    assert (await willdo.run_when(await started(willdo, "commit-message.yaml")))["answer"] == "Add the sail"
    assert "+canvas" in json.dumps(model.requests)


async def test_the_other_examples_need_no_server(willdo):
    willdo.configure({"tools.allow": ["workspace.write"]})
    assert "Asia/Tokyo" in (await willdo.run_when(await started(willdo, "world-clock.json")))["answer"]
    run = await willdo.run_when(await started(willdo, "daily-note.plan"))
    now, note = run["trajectory"]
    assert note["status"] == ("skipped" if now["result"]["weekday"].startswith("S") else "done")
