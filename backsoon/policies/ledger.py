"""A task's ledger. Each entry keeps the sources of the run that wrote it, for the audience rule."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field

from backsoon.policies.types import Json, Refused

MAX_CHARS = 60_000  # the whole ledger seeds every run of its task


@dataclass(frozen=True, slots=True)
class Ledger:
    findings: Sequence[str] = ()
    open_questions: Sequence[str] = ()
    decisions: Sequence[str] = ()
    next_step: str = ""
    sources: Mapping[str, Sequence[str]] = field(default_factory=dict)  # entry -> channel ids

    def to_json(self) -> Json:
        return asdict(self)

    @property
    def all_sources(self) -> set[str]:
        return {source for sources in self.sources.values() for source in sources}

    def updated(
        self,
        sources: Collection[str],
        *,
        findings: Iterable[str] = (),
        open_questions: Iterable[str] = (),
        resolved: Iterable[str] = (),
        decisions: Iterable[str] = (),
        next_step: str | None = None,
    ) -> "Ledger":
        """Adds entries and removes the `resolved` ones. Applying an update twice is the same as once."""
        closed = {_key(entry) for entry in resolved}

        def merged(old: Iterable[str], new: Iterable[str]) -> list[str]:
            entries: dict[str, str] = {}
            for entry in (*old, *new):
                entries.setdefault(_key(entry), entry.strip())
            return [entry for key, entry in entries.items() if key and key not in closed]

        lists = (
            merged(self.findings, findings),
            merged(self.open_questions, open_questions),
            merged(self.decisions, decisions),
        )
        step = self.next_step if next_step is None else next_step.strip()
        entries = [entry for entries in (*lists, [step]) for entry in entries if entry]
        if sum(map(len, entries)) > MAX_CHARS:
            raise Refused(f"The ledger would pass {MAX_CHARS:,} characters. Name stale entries in `resolved` first.")
        return Ledger(*lists, step, {entry: self.sources.get(entry) or sorted(sources) for entry in entries})

    def within(self, allowed: Collection[str]) -> "Ledger":
        """Only the entries whose sources are all allowed."""
        kept = {entry: sources for entry, sources in self.sources.items() if all(s in allowed for s in sources)}
        return Ledger(
            [entry for entry in self.findings if entry in kept],
            [entry for entry in self.open_questions if entry in kept],
            [entry for entry in self.decisions if entry in kept],
            self.next_step if self.next_step in kept else "",
            kept,
        )

    def render(self) -> str:
        parts = {"Findings": self.findings, "Open questions": self.open_questions, "Decisions": self.decisions}
        lines = [f"{title}:\n" + "\n".join(f"- {e}" for e in entries) for title, entries in parts.items() if entries]
        return "\n".join([*lines, f"Next step: {self.next_step}"] if self.next_step else lines)


def _key(entry: str) -> str:
    return " ".join(entry.casefold().split()).rstrip("?.")
