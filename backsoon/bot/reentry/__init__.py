"""Re-entries: `arming` stores one, `watch` and `deadlines` notice its moment, `firing` acts, `waking` opens its run."""
