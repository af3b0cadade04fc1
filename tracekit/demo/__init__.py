"""Real agents run against a scripted provider, to show tracekit without a key."""
