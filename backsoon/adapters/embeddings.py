"""Text to unit vectors, with fastembed. The model is loaded and run on a thread of its own, never on the event loop."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from backsoon.policies.types import Refused

if TYPE_CHECKING:
    from fastembed import TextEmbedding

MISSING_EXTRA = (
    "The feature `memory` needs its package extra. In the Backsoon checkout, run: pip install '.[memory]' "
    "(or start it with: make run EXTRAS=memory)"
)
# A recall waits behind at most one batch of someone else's bulk work.
BATCH = 16


class Embedder:
    """Vectors are float32 bytes, the form in which they are stored."""

    def __init__(self, model: str) -> None:
        if find_spec("fastembed") is None:
            raise Refused(MISSING_EXTRA)
        self.name = model
        self._model: TextEmbedding | None = None
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="embed")

    async def embed(self, texts: Sequence[str]) -> list[bytes]:
        """The first call loads the model, downloading it if need be."""
        loop = asyncio.get_running_loop()
        vectors: list[bytes] = []
        for start in range(0, len(texts), BATCH):
            vectors += await loop.run_in_executor(self._thread, self._embed, texts[start : start + BATCH])
        return vectors

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _embed(self, texts: Sequence[str]) -> list[bytes]:
        if self._model is None:
            try:
                self._model = _load(self.name)
            except Exception as error:  # the hub, the tokenizer and onnxruntime share no base class
                raise Refused(
                    f"Could not load the embedding model {self.name!r}: {error}. Set BACKSOON_EMBEDDING_MODEL to "
                    "a hub name, or to a folder that holds onnx/model.onnx and the tokenizer's files."
                ) from error
        whole = [
            text.encode(errors="replace").decode() for text in texts
        ]  # the tokenizer rejects half a surrogate pair
        return [vector.astype("<f4").tobytes() for vector in self._model.embed(whole)]


def _load(name: str) -> "TextEmbedding":
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if name.lower() not in {known["model"].lower() for known in TextEmbedding.list_supported_models()}:
        # `dim` only describes the model; the vectors have whatever length it gives them.
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=name), dim=0)
    folder = Path(name).expanduser()
    return TextEmbedding(
        name,
        cache_dir=str(user_cache_path("backsoon") / "models"),
        threads=1,  # more would spin against the event loop, and one sentence gains nothing from them
        specific_model_path=str(folder) if folder.is_dir() else None,
    )
