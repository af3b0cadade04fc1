"""The data that every source produces and every consumer reads."""
