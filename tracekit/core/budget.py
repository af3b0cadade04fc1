"""The one exception that tracekit adds to an application."""


class BudgetExceeded(RuntimeError):
    """A model call was not sent, because `used` has reached the `limit` on `resource`."""

    def __init__(self, resource: str, used: float, limit: float) -> None:
        super().__init__(resource, used, limit)
        #: `cost`, `tokens` or `calls`.
        self.resource = resource
        self.used = used
        self.limit = limit

    def __str__(self) -> str:
        def amount(value: float) -> str:
            return (
                f"${value:.10f}".rstrip("0").rstrip(".") if self.resource == "cost" else str(value)
            )

        unit = "" if self.resource == "cost" else f" {self.resource}"
        return (
            f"Budget spent: {amount(self.used)}{unit} used against "
            f"max_{self.resource}={amount(self.limit)}, so no further model call is sent."
        )
