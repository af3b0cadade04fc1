"""`phoenix serve` without its gRPC listener, which can only bind every interface."""

import logging
import sys

from opentelemetry.sdk import _logs

# Phoenix imports this class, which opentelemetry-sdk 1.46 dropped. Only its log export uses it.
_logs.LoggingHandler = getattr(_logs, "LoggingHandler", logging.NullHandler)


def serve() -> None:
    from phoenix.server.grpc_server import GrpcServer

    construct = GrpcServer.__init__
    GrpcServer.__init__ = lambda *args, **kwargs: construct(*args, **kwargs | {"disabled": True})
    from phoenix.server.main import main

    sys.argv = ["phoenix", "serve"]
    main()


if __name__ == "__main__":
    serve()
