"""The `instructions` feature: `versions` are what runs are told; `amendments` and `commands` change them."""
