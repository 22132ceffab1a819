import os

from dbos._event_loop import BackgroundEventLoop

# Everything that a test talks to is on loopback, which a proxy named in the environment could not reach.
os.environ["NO_PROXY"] = os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1"]))

# pytest pauses the loop between a fixture and its test. A job that came due just then would go to DBOS's own loop.
BackgroundEventLoop.target_loop = lambda self: self._main_loop
