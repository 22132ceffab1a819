import os

# Everything that a test talks to is on loopback, which a proxy named in the environment could not reach.
os.environ["NO_PROXY"] = os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1"]))
