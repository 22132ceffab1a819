"""The `memory` feature: `episodes` records steps and draws notes from them, `keeping` stores, `notebook` finds."""
