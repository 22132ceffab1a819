"""`/backsoon` and App Home. `dispatch` hands each command, click and form to whatever has registered for it."""
