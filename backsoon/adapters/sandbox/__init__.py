"""A local Slack workspace that the real bot joins through real Bolt. Tests, benchmarks and the demo share it."""

from backsoon.adapters.sandbox.faults import Call, Fault
from backsoon.adapters.sandbox.interactions import Answer
from backsoon.adapters.sandbox.server import Sandbox
from backsoon.adapters.sandbox.things import Channel, Event, File, Message, Person, View

__all__ = ["Answer", "Call", "Channel", "Event", "Fault", "File", "Message", "Person", "Sandbox", "View"]
