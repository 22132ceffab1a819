import functools
import gc
import os
import signal
import ssl

from dbos._event_loop import BackgroundEventLoop

from backsoon.storage import database

# Everything that a test talks to is on loopback, which a proxy named in the environment could not reach.
os.environ["NO_PROXY"] = os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1"]))

# pytest pauses the loop between a fixture and its test. A job that came due just then would go to DBOS's own loop.
BackgroundEventLoop.target_loop = lambda self: self._main_loop

# A shell's background job ignores Ctrl-C, and the programs that tests start and interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Hundreds of bots start in one process. These spare each the reading of certificates, and the search for garbage.
ssl.create_default_context = functools.cache(ssl.create_default_context)
gc.set_threshold(20_000)
_new_sqlite, _dialects, _compiled = database._sqlite, {}, {}


def _sqlite_sharing_statements(path):
    """Each bot would compile every statement again, as the cache is keyed by the dialect object."""
    engine = _new_sqlite(path)
    engine.dialect = _dialects.setdefault("sqlite", engine.dialect)
    engine.update_execution_options(compiled_cache=_compiled)
    return engine


database._sqlite = _sqlite_sharing_statements


def pytest_collection_modifyitems(items):
    """Tests that mostly wait on other processes start first, so that the rest run meanwhile."""
    items.sort(key=lambda item: item.path.name != "test_serving.py")
    gc.freeze()
