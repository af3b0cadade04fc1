"""Datasets, scorers and experiments, and assertions for tests."""
