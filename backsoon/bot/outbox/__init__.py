"""The outbox: every message is a row first, and is in Slack once, or its owner knows why not.

`queue` adds rows, `sending` puts them into Slack, and `drawing` turns one into blocks.
"""
