"""A self-hosted Slack agent that keeps its promises."""
