"""Turns OTLP requests into spans: `protobuf` and `otlp_json` decode, and `reading` interprets."""
