"""What a tool is, which ones there are, and the ones that come with willdo or over MCP."""
