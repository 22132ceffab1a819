"""Tables, queries, migrations and the durable engine."""
