"""Settings for conversations, re-entries and governance. Each field is read as BACKSOON_<NAME>."""

from pydantic import BaseModel, Field

from backsoon.policies.types import DAY


class BehaviourSettings(BaseModel):
    trust_after: int = Field(3, ge=1, description="Approvals in a row that make a scope trusted")
    trust_lapse_days: float = Field(90, gt=0, description="Earned trust lapses after this long unused")
    approval_ttl_seconds: float = Field(DAY, gt=0, description="How long an approval card stays live")
    sends_per_hour: int = Field(12, ge=1, description="Unprompted sends in one channel in any hour")
    sends_per_day: int = Field(200, ge=1, description="Unprompted sends in the workspace in any 24 hours")
    fixed_sends_per_hour: int = Field(30, ge=1, description="Fixed-text sends for one person in any hour")

    daily_budget_usd: float = Field(25, gt=0, description="Model spend in any 24 hours; one person may use half")
    run_cost_usd: float = Field(1, gt=0, description="Cost ceiling of one run, subagents included")
    run_deadline_seconds: float = Field(600, gt=0, description="Deadline of one run")

    reentries_per_user: int = Field(100, ge=1, description="Re-entries that one person may have waiting")
    chain_wakes: int = Field(20, ge=1, description="Wakes in a chain without a human word, scheduled repeats aside")
    chain_cost_usd: float = Field(5, gt=0, description="Cost ceiling of such a chain")
    gather_seconds: float = Field(300, gt=0, description="A repeating wait wakes at most once in this long")
    min_cron_seconds: float = Field(300, ge=1, description="Shortest gap between two occurrences of a schedule")
    wait_expiry_days: float = Field(90, gt=0, description="Life of a wait for an event that has no deadline")

    working_after_seconds: float = Field(0.5, ge=0, description="An answer slower than this shows a sign of work")
    stream_after_seconds: float = Field(4, ge=0, description="An answer slower than this is streamed")
    agent_view: bool = Field(False, description="The Slack app has the agent pane turned on")
    thread_context_chars: int = Field(40_000, ge=1000, description="Most thread text given to a run; newest is kept")
    text_file_bytes: int = Field(200_000, ge=1, description="Largest attached text file that reaches the model")
    image_bytes: int = Field(3_750_000, ge=1, description="Largest attached image that reaches the model")
    pdf_bytes: int = Field(10_000_000, ge=1, description="Largest attached PDF that reaches the model")
