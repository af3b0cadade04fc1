"""A model provider on loopback that says what it is told to, for the demo and for tests."""

from tracekit.demo.provider.exchange import Charge, Reply, Request
from tracekit.demo.provider.scripted import ScriptedProvider

__all__ = ["Charge", "Reply", "Request", "ScriptedProvider"]
