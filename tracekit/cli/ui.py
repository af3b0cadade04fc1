import click

from tracekit.cli.serving import serve_dashboard, server_options


@click.command("ui")
@click.option("--store", metavar="LOCATION", help="A file path or postgresql:// URL.")
@server_options
def command(store: str | None, host: str, port: int | None, no_browser: bool) -> None:
    """Browse traces in the dashboard.

    \b
    tracekit ui
    tracekit ui --store ./traces.db --port 8000 --no-browser
    """
    serve_dashboard(store, host=host, port=port, open_browser=not no_browser)
