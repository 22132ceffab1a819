"""Cut long Markdown into parts. A block that fits in a part is never cut; a longer one is closed and reopened."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")


@dataclass(frozen=True, slots=True)
class _Piece:
    """Text that stays together, and what a cut just before it calls for."""

    text: str
    closing: str = ""
    reopening: str = ""


def split_blocks(markdown: str, limit: int) -> list[str]:
    parts, part = [], ""
    for piece, closing_after in _with_next_closing(list(_pieces(markdown, limit))):
        if part and len(part) + len(piece.text) + len(closing_after) > limit:
            parts.append(part.removesuffix("\n") + piece.closing)
            part = piece.reopening
        part += piece.text
    return [text.strip("\n") for text in (*parts, part) if text.strip()] or [""]


def _with_next_closing(pieces: list[_Piece]) -> Iterator[tuple[_Piece, str]]:
    return zip(pieces, [*(piece.closing for piece in pieces[1:]), ""], strict=True)


def _pieces(markdown: str, limit: int) -> Iterator[_Piece]:
    lines = re.findall(r".*\n|.+", re.sub(r"\r\n?", "\n", markdown))
    done = 0
    for token in _PARSER.parse(markdown):  # outer blocks come before those inside them
        if not token.map or token.map[0] < done:
            continue
        start, end = token.map
        block = lines[start:end]
        if sum(map(len, block)) <= limit:
            pieces = [_Piece("".join(block))]
        elif token.type == "fence":
            margin = re.sub(r"[^>\s]", " ", block[0].partition(token.markup)[0])
            closing = f"\n{margin}{token.markup}"
            closed = block[-1].strip("> \t\n").startswith(token.markup) and len(block) > 1
            reopening = margin + block[0][len(margin) :]
            pieces = _framed(block, head=1, tail=int(closed), closing=closing, reopening=reopening, limit=limit)
        elif token.type == "table_open":
            pieces = _framed(block, head=2, tail=0, closing="", reopening="".join(block[:2]), limit=limit)
        else:
            continue
        yield from map(_Piece, _fitted(lines[done:start], limit))
        yield from pieces
        done = end
    yield from map(_Piece, _fitted(lines[done:], limit))


def _framed(block: list[str], *, head: int, tail: int, closing: str, reopening: str, limit: int) -> list[_Piece]:
    """A code block or table, line by line. Its first and last lines stay with the content beside them."""
    end = len(block) - tail
    opening, ending = "".join(block[:head]), "".join(block[end:])
    room = limit - len(opening) - max(len(closing), len(ending))
    if room < limit // 4 or head >= end:  # the frame itself is too large to repeat
        return [_Piece(text) for text in _fitted(block, limit)]
    texts = list(_fitted(block[head:end], room))
    texts[0] = opening + texts[0]
    texts[-1] += ending
    return [_Piece(texts[0]), *(_Piece(text, closing, reopening) for text in texts[1:])]


def _fitted(lines: list[str], room: int) -> Iterator[str]:
    """The lines, with any that is too long cut after a space where it has one."""
    for line in lines:
        start = 0
        while len(line) - start > room:
            end = line.rfind(" ", start + room // 2, start + room) + 1 or start + room
            yield line[start:end]
            start = end
        yield line[start:]
