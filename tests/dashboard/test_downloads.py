import json

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from tests.dashboard.samples import MARKUP, make_span, markup_everywhere, trace_id
from tracekit.cli.export import command
from tracekit.model.messages import text_message
from tracekit.model.trace import Finding, Score, build_trace
from tracekit_dashboard.downloads.markdown import to_markdown


@pytest.fixture
def five_spans(store):
    """An agent whose tool makes a model call of its own."""
    shape = [("agent", None), ("llm", 1), ("tool", 1), ("llm", 3), ("llm", 1)]
    store.add(
        make_span(n, parent=parent, at=n, kind=kind, input=f"in {n}", output=f"out {n}")
        for n, (kind, parent) in enumerate(shape, 1)
    )


def export(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)))


def test_one_action_gives_every_span_with_its_nesting_and_values(five_spans, client):
    address = f"/traces/{trace_id(1)}/download?format="
    texts = [f"{side} {n}" for n in range(1, 6) for side in ("in", "out")]
    spans = client.get(address + "json").json["spans"]
    assert [span[side] for span in spans for side in ("input", "output")] == texts
    assert [int(span["parent_id"] or "0") for span in spans] == [0, 1, 1, 3, 1]

    tokens = MarkdownIt().parse(client.get(address + "markdown").text)
    assert [t.content.strip() for t in tokens if t.type == "fence"] == texts
    assert [t.level // 2 for t in tokens if t.content.startswith("Span ")] == [1, 2, 2, 3, 2]

    for form in ("json", "markdown", "html"):
        assert export("0001", "--format", form).stdout_bytes == client.get(address + form).data
    assert client.get(address + "pdf").status_code == 400


def test_export_writes_a_file_or_says_why_not(five_spans, store, store_path, tmp_path):
    store.add([make_span(trace=2)])
    page, lines = tmp_path / "bug.html", tmp_path / "all.jsonl"
    assert export("0001", "-o", page).output == export("-o", lines).output == ""
    assert [len(json.loads(line)["spans"]) for line in lines.read_bytes().splitlines()] == [1, 5]
    for arguments, cause in [
        (["-o", page], "Several traces match"),
        (["absent", "-o", page], "No trace matches"),
        (["-o", store_path], "the store itself"),
        (["-o", tmp_path / "no" / "file"], "Cannot write"),
        (["-o", page, "--otlp", "http://127.0.0.1:1"], "cannot be used with --otlp"),
    ]:
        result = export(*arguments)
        assert result.exit_code != 0
        assert cause in result.stderr
    assert page.read_bytes().startswith(b"<!doctype html>")


@pytest.mark.parametrize(
    "text",
    [
        MARKUP,
        "`",
        "a`` <b> `",
        "\n```\n# h\n````\n<b>",
        "\r```\r<b>",
        "~~~\n![a](b)",
        "\\",
        "\ud800",
    ],
)
def test_text_cannot_change_the_structure_of_the_markdown(text):
    def structure(text):
        labels = dict.fromkeys(("name", "project", "session", "user", "model"), text)
        values = {"input": [text_message(text, text)], "output": text, "metadata": {text: text}}
        trace = build_trace([make_span(2, tags=[text], **labels, **values), *markup_everywhere()])
        trace.name, trace.session, trace.tags = text, text, [text]
        trace.findings, trace.scores = [Finding(text, text, text)], [Score(text, 1, text)]
        tokens = MarkdownIt().parse(to_markdown(trace).encode().decode())
        return [part.type for token in tokens for part in (token, *(token.children or ()))]

    assert structure(text) == structure("plain")
    assert not {"html_block", "html_inline", "image", "link_open"} & set(structure(text))


def test_a_notebook_gets_a_bounded_trace_with_its_failure():
    spans = [make_span(n, parent=1, at=n, input=["x" * 50_000] * 3) for n in range(2, 1000)]
    spans.append(make_span(1, status="error", output={str(n): "y" * 1999 for n in range(200)}))
    spans.append(make_span(1000, parent=1, at=1000, status="error", input="the last straw"))
    html = build_trace(spans)._repr_html_()
    assert len(html) < 1_000_000
    assert "the last straw" in html
    assert "849 more spans" in html
