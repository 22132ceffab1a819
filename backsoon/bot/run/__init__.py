"""The run: `turn` picks a task's next signal, `seed` opens a `frame` for it, `loop` works, and `answer` ends it."""
