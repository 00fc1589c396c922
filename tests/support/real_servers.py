"""`mcp.json` entries for real MCP servers. Each kind is installed on first use, at a pinned version."""

import subprocess
import sys
from pathlib import Path

from filelock import FileLock

CACHE = Path(sys.prefix) / "real-servers"
PYTHON_SERVERS = ["mcp-server-git==2026.10.19", "mcp-server-time==2026.10.19", "mcp==2.4.1"]
NODE_SERVERS = ["@modelcontextprotocol/server-filesystem@2026.8.31"]
LAB = Path(__file__).parent / "mcp_servers" / "lab.py"


def lab_server():
    return {"command": sys.executable, "args": [str(LAB)]}


def git_server(repository):
    return {"command": str(_python_programs() / "mcp-server-git"), "args": ["--repository", str(repository)]}


def time_server():
    return {"command": str(_python_programs() / "mcp-server-time"), "args": ["--local-timezone", "UTC"]}


def filesystem_server(*folders):
    folder = CACHE / "node"
    _install(folder, NODE_SERVERS, ["npm", "install", "--prefix", folder, "--ignore-scripts", *NODE_SERVERS])
    program = folder / "node_modules" / ".bin" / "mcp-server-filesystem"
    return {"command": str(program), "args": [str(one) for one in folders]}


def _python_programs():
    folder, uv = CACHE / "python", [sys.executable, "-m", "uv", "--quiet"]
    _install(
        folder,
        PYTHON_SERVERS,
        [*uv, "venv", "--allow-existing", "--python", sys.executable, folder],
        [*uv, "pip", "install", "--compile-bytecode", "--python", folder / "bin" / "python", *PYTHON_SERVERS],
    )
    return folder / "bin"


def _install(folder, versions, *commands):
    CACHE.mkdir(exist_ok=True)
    stamp = folder / "installed"
    with FileLock(folder.with_suffix(".lock")):
        if not stamp.exists() or stamp.read_text().split() != versions:
            for command in commands:
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            stamp.write_text("\n".join(versions))
