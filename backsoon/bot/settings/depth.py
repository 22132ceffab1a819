"""Settings for how deep a run goes and which outside tools it has. Each field is read as BACKSOON_<NAME>."""

from pathlib import Path

from pydantic import BaseModel, Field

from backsoon.policies.depth import DepthRules


class DepthSettings(BaseModel):
    step_floor: int = Field(6, ge=1, description="Step cap of the easiest run, and what one escalation adds")
    step_ceiling: int = Field(40, ge=1, description="Step cap of the hardest run, before escalations")
    step_hard_cap: int = Field(60, ge=1, description="No run takes more steps than this")
    escalations: int = Field(3, ge=0, description="Times that a run still making progress at its cap earns more steps")
    stuck_after: int = Field(3, ge=1, description="Steps in a row without progress that end a run")
    difficulty_weight: float = Field(1, gt=0, description="How strongly difficulty widens the step cap")
    finalize_threshold: float = Field(0.85, gt=0, le=1, description="Share of any bound at which a run wraps up")
    context_tokens: int = Field(60_000, ge=2000, description="A run's history is compressed when it grows past this")
    tool_result_chars: int = Field(24_000, ge=1000, description="Largest tool result; some postures allow less")

    breadth_candidates: int = Field(3, ge=2, description="Actions that an unsure background run proposes at first")
    breadth_max_candidates: int = Field(6, ge=2, description="Most actions that it weighs for one step")
    breadth_rounds: int = Field(2, ge=0, description="Times that it may widen the choice for one step")
    breadth_confidence: float = Field(0.7, ge=0, le=1, description="A best score under this widens the choice")

    subagent_depth: int = Field(2, ge=1, description="How deep subagents may nest")
    subagents_per_step: int = Field(4, ge=1, description="Subagents that one step may start side by side")

    mcp_config: Path | None = Field(None, description="JSON file of MCP servers, with their channels and tool kinds")
    mcp_timeout_seconds: float = Field(60, gt=0, description="Longest wait for an MCP server to start or answer")
    defer_tools_over: int = Field(12, ge=0, description="With more MCP tools than this, a run loads them on demand")
    web_uses: int = Field(5, ge=1, description="Web searches, and web fetches, in one model call")

    @property
    def depth_rules(self) -> DepthRules:
        """The baseline, from which calibration starts."""
        caps = self.step_floor, self.step_ceiling, self.step_hard_cap
        return DepthRules(*caps, self.escalations, self.stuck_after, self.difficulty_weight, self.finalize_threshold)
