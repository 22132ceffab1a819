"""What an operator relies on: logs, health and metrics, retention, and words for what fails."""
