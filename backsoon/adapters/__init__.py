"""The outside world, translated to our types."""
