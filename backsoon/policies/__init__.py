"""The shared value types, and pure decisions over them. Time is passed in; nothing here does I/O."""
