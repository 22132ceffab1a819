"""With the real embedding model. The questions and notes are model-written."""

import threading

import pytest

from backsoon.adapters.embeddings import Embedder
from backsoon.adapters.sandbox.model import call
from backsoon.policies.types import Refused
from tests.bench import recall, recall_set

pytestmark = pytest.mark.usefixtures("real_model")


async def test_paraphrased_questions_find_their_note_among_two_thousand(tmp_path):
    async with recall.notebook_of_the_set(tmp_path) as (notebook, _, questions):
        held_out = recall_set.held_out(questions["paraphrased"])
        assert await recall.found(notebook, held_out) >= 0.9 * len(held_out) >= 90


async def test_a_note_reaches_a_paraphrase_and_the_model_never_runs_on_the_loop(unstarted, monkeypatch):
    threads, embed = set(), Embedder._embed
    monkeypatch.setattr(Embedder, "_embed", lambda *given: threads.add(threading.current_thread()) or embed(*given))
    team = await unstarted.start(features="memory")
    await team.ask(call("remember", note="Salaries are paid on the 25th of each month."))
    assert "25th" in (await team.ask(text="On which day do we get our wages?")).requests[0].tail
    assert "25th" not in (await team.ask(text="Is the staging database up?")).requests[0].tail
    assert threads and threading.current_thread() not in threads


async def test_a_folder_with_no_model_in_it_is_named_at_start_up(unstarted, tmp_path):
    with pytest.raises(Refused, match="BACKSOON_EMBEDDING_MODEL"):
        await unstarted.start(features="memory", embedding_model=str(tmp_path))
