"""Tools from MCP servers. `servers` is the way in; the SDK is loaded only once a server is configured."""
