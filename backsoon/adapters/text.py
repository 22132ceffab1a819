"""Bytes as people save them, to text."""


def decode(data: bytes) -> str | None:
    """By its byte order mark, else as UTF-8, else as Windows-1252. None if it is not text."""
    from bs4 import UnicodeDammit  # slow to import, and often not needed

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return None if text is None or "\0" in text else text
