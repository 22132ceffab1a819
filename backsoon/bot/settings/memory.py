"""Settings for memory, orientation, instructions and missions. Each field is read as BACKSOON_<NAME>."""

from pydantic import BaseModel, Field

from backsoon.policies.missions import Tempo
from backsoon.policies.orientation import Fading
from backsoon.policies.types import DAY, HOUR, MINUTE


class MemorySettings(BaseModel):
    embedding_model: str = Field(
        "Xenova/all-MiniLM-L6-v2", min_length=1, description="An ONNX embedding model: its hub name, or a folder"
    )
    note_chars: int = Field(500, ge=50, le=2000, description="Longest note")
    extract_after_seconds: float = Field(10 * MINUTE, ge=0, description="Notes are drawn from a task idle this long")
    recall_notes: int = Field(5, ge=1, le=20, description="Notes that one recall returns")
    recall_shortlist: int = Field(100, ge=1, description="Nearest notes that recall goes on to rank")
    recall_min_similarity: float = Field(0.15, gt=0, le=1, description="Cosine under which a note is never recalled")
    unasked_min_similarity: float = Field(0.35, gt=0, le=1, description="Cosine from which a note joins a run unasked")
    recall_similarity_weight: float = Field(0.7, ge=0, description="Weight of similarity in recall")
    recall_recency_weight: float = Field(0.2, ge=0, description="Weight of recency in recall")
    recall_importance_weight: float = Field(0.1, ge=0, description="Weight of importance in recall")
    recall_half_life_days: float = Field(30, gt=0, description="A note's recency halves in this long")

    immediate_half_life_seconds: float = Field(5 * MINUTE, gt=0, description="Orientation: how live signals fade")
    working_half_life_seconds: float = Field(HOUR, gt=0, description="Orientation: how ledgers fade")
    long_term_half_life_seconds: float = Field(DAY, gt=0, description="Orientation: how notes and findings fade")
    long_term_floor: float = Field(0.2, gt=0, le=1, description="Share of its weight that a note never loses")
    orientation_items: int = Field(8, ge=1, le=20, description="Most items in an orientation")

    instruction_chars: int = Field(2500, ge=100, le=3000, description="Longest standing instructions or playbook")
    playbooks_per_channel: int = Field(10, ge=0, le=20, description="Named playbooks that one channel may have")

    mission_days: float = Field(7, gt=0, description="Life of a mission that names none")
    mission_max_days: float = Field(30, gt=0, description="Longest life of a mission")
    mission_budget_usd: float = Field(5, gt=0, description="Budget of a mission that names none")
    mission_grace_seconds: float = Field(15 * MINUTE, ge=0, description="People get this long to answer first")
    mission_fastest_seconds: float = Field(5 * MINUTE, gt=0, description="Shortest gap between a mission's cycles")
    mission_slowest_seconds: float = Field(6 * HOUR, gt=0, description="Longest gap between a mission's cycles")
    mission_max_pending: int = Field(5, ge=1, description="A mission rests while this many drafts await approval")

    @property
    def fading(self) -> Fading:
        lives = self.immediate_half_life_seconds, self.working_half_life_seconds, self.long_term_half_life_seconds
        return Fading(*lives, self.long_term_floor)

    @property
    def tempo(self) -> Tempo:
        gaps = self.mission_fastest_seconds, self.mission_slowest_seconds
        return Tempo(*gaps, self.mission_grace_seconds, self.mission_max_pending)
