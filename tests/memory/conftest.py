import os
import re
import zlib
from importlib.util import find_spec

import numpy as np
import pytest

from backsoon.adapters import embeddings


class WordEmbedder:
    """Stands in for the embedding model, so that these tests need no download: texts are as near as their words."""

    def __init__(self, model):
        self.name = model

    async def embed(self, texts):
        vectors = np.full((len(texts), 512), 1e-6, "<f4")
        for vector, text in zip(vectors, texts, strict=True):
            for word in re.findall(r"[a-z]{4,}\b", text.lower()):
                vector[zlib.crc32((self.name + word).encode()) % 512] = 1
        return [(vector / np.linalg.norm(vector)).tobytes() for vector in vectors]

    def close(self):
        pass


@pytest.fixture
def word_embedder(monkeypatch):
    monkeypatch.setattr(embeddings, "Embedder", WordEmbedder)
    return WordEmbedder


@pytest.fixture
def real_model():
    if not find_spec("fastembed"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the memory extra: make test EXTRAS=memory")
