"""The use cases, and the wiring that joins them."""
