"""The `resident` feature: `following` keeps track of threads, `cycles` picks some, and `drafting` is their runs."""
