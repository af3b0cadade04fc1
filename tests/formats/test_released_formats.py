"""Each folder here holds a store and an export as a release wrote them. Never change one."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import tracekit
from tracekit.cli import main
from tracekit.store.experiments import list_experiments

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/store.db"))


def run(*arguments):
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def as_released(now, then):
    """Today's value without the fields that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_released(now[key], then[key]) for key in then}
    if isinstance(now, list) and isinstance(then, list):
        return [as_released(*pair) for pair in zip(now, then, strict=True)]
    return now


def test_a_release_is_kept():
    assert RELEASES


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
@pytest.mark.parametrize("source", ["store.db", "export.jsonl"])
def test_it_opens_whole(release, source, store_path):
    if source == "store.db":
        shutil.copyfile(release / source, store_path)
    else:
        run("import", str(release / source))

    released = (release / "export.jsonl").read_text("utf-8").splitlines()
    for now, then in zip(run("export").splitlines(), released, strict=True):
        assert as_released(json.loads(now), json.loads(then)) == json.loads(then)

    with tracekit.Store() as store:
        query = 'köln "chance of rain" finding:tool_error tag:v1 meta.plan:pro tool:weather'
        assert [trace.name for trace in store.traces(query)] == ["forecaster"]
        assert [(e.name, e.means) for e in list_experiments(store)] == [
            ("shouting", {"exact": 0.5})
        ]
    # 1,000 fresh, 1,000 cached and 100 output tokens at $2.50, $1.25 and $10 a million.
    total = json.loads(run("costs", "--json"))["total"]
    assert (total["cost"], total["unpriced_calls"]) == (0.00475, 1)

    with tracekit.tracing(), tracekit.span("new"):
        pass
    assert len(tracekit.Store().traces()) == len(released) + 1
