"""The way in: `listening` opens it, `hearing` knows what may have been missed, and `admitting` stores signals."""
