"""The one-second tool. Peers import it, and willdo reaches it by running this file as an MCP server."""

import asyncio
import sys


async def probe(station: str, reference: str) -> str:
    """Take a reading at a station, against an earlier reading."""
    await asyncio.sleep(1)
    return f"reading-{station}"


if __name__ == "__main__":
    from mcp.server.mcpserver import MCPServer
    from mcp.types import ToolAnnotations

    server = MCPServer("stations", log_level="WARNING")
    for name in ["probe", *(f"probe_{number}" for number in range(1, int(sys.argv[1])))]:
        server.add_tool(
            probe, name, annotations=ToolAnnotations(read_only_hint=True), structured_output=False
        )
    server.run()
