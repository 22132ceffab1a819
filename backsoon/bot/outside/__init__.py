"""Tools beyond Slack: MCP servers, and the API's own web search and fetch."""
