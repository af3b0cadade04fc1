"""The first schema. A migration spells its tables out, since `schema` moves on."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _serial() -> sa.Column[Any]:
    return sa.Column("pk", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def _columns(kind: Any, names: str, **options: Any) -> list[sa.Column[Any]]:
    """A name that ends in `?` may be null."""
    return [
        sa.Column(name.rstrip("?"), kind, nullable=name.endswith("?"), **options)
        for name in names.split()
    ]


def _index(name: str, table: str, columns: str, where: str = "", unique: bool = False) -> None:
    partial = sa.text(where) if where else None
    op.create_index(
        name, table, columns.split(), unique=unique, sqlite_where=partial, postgresql_where=partial
    )


def upgrade() -> None:
    op.create_table(
        "traces",
        _serial(),
        *_columns(_TEXT, "id name project status session_id? user_id?"),
        *_columns(sa.BigInteger, "start_us end_us? span_count input_tokens output_tokens"),
        *_columns(sa.BigInteger, "cost_nano cost_atto"),
        *_columns(sa.BigInteger, "unpriced_calls estimated_calls uncertain_calls"),
        *_columns(_TEXT, "question answer tags tally"),
    )
    _index("traces_by_id", "traces", "id", unique=True)
    _index("traces_by_start", "traces", "start_us id")
    duration = sa.text("(coalesce(end_us - start_us, 999999999999999999))")
    op.create_index("traces_by_duration", "traces", [duration, "pk"])
    op.create_index("traces_by_tokens", "traces", [sa.text("(input_tokens + output_tokens)"), "pk"])
    _index("traces_by_cost", "traces", "cost_nano pk")
    _index("traces_by_project", "traces", "project start_us id")
    _index("traces_by_status", "traces", "status start_us id")
    _index("traces_by_session", "traces", "session_id start_us", "session_id IS NOT NULL")
    _index("traces_by_user", "traces", "user_id start_us", "user_id IS NOT NULL")

    op.create_table(
        "spans",
        *_columns(sa.BigInteger, "trace_pk", primary_key=True),
        *_columns(_TEXT, "id", primary_key=True),
        *_columns(_TEXT, "parent_id? name kind status"),
        *_columns(sa.BigInteger, "start_us end_us?"),
        *_columns(_TEXT, "project? session_id? user_id? model?"),
        *_columns(sa.BigInteger, "input_tokens? output_tokens?"),
        *_columns(sa.BigInteger, "cache_read_tokens? cache_write_tokens? reasoning_tokens?"),
        *_columns(sa.BigInteger, "cost_nano? cost_atto? saved_nano?"),
        *_columns(sa.Boolean, "estimated uncertain unsent wrapper"),
        *_columns(sa.SmallInteger, "usage_below"),
        *_columns(sa.Boolean, "counted"),
        *_columns(sa.LargeBinary, "details payload"),
        sqlite_with_rowid=False,
    )
    with_usage = "input_tokens IS NOT NULL OR usage_below > 0"
    _index("spans_with_usage_by_parent", "spans", "trace_pk parent_id", with_usage)

    calls = (
        "calls successful_calls input_tokens output_tokens cache_read_tokens cache_write_tokens"
        " reasoning_tokens cost_nano cost_atto unpriced_calls estimated_calls uncertain_calls"
        " saved_nano unvalued_calls"
    )
    tools = "calls errors ended_calls duration_us"
    for table, group, labels, figures in (
        ("trace_sums", "", "project status", f"duration_us? {calls}"),
        ("model_sums", "model", "project", calls),
        ("tool_sums", "tool", "project", tools),
    ):
        op.create_table(
            table,
            *_columns(_TEXT, group, primary_key=True),
            *_columns(sa.BigInteger, "start_us trace_pk", primary_key=True),
            *_columns(_TEXT, labels),
            *_columns(sa.BigInteger, figures),
            sqlite_with_rowid=False,
        )
        _index(f"{table}_by_trace", table, "trace_pk")
    for table, labels, figures in (
        ("hourly_sums", "project", f"traces error abandoned running {calls}"),
        ("daily_model_sums", "project model", calls),
        ("daily_tool_sums", "project tool", tools),
    ):
        op.create_table(
            table,
            *_columns(sa.BigInteger, "start_us", primary_key=True),
            *_columns(_TEXT, labels, primary_key=True),
            *_columns(sa.BigInteger, "slot", primary_key=True),
            *_columns(sa.BigInteger, figures),
            sqlite_with_rowid=False,
        )

    op.create_table(
        "texts",
        _serial(),
        *_columns(sa.LargeBinary, "digest"),
        *_columns(sa.Boolean, "searchable"),
        *_columns(sa.LargeBinary, "body"),
    )
    _index("texts_by_digest", "texts", "digest", unique=True)

    op.create_table(
        "trace_texts",
        *_columns(sa.BigInteger, "trace_pk text_pk", primary_key=True),
        sqlite_with_rowid=False,
    )
    _index("trace_texts_by_text", "trace_texts", "text_pk trace_pk")

    op.create_table(
        "facets",
        *_columns(sa.BigInteger, "trace_pk", primary_key=True),
        *_columns(_TEXT, "name value", primary_key=True),
        sqlite_with_rowid=False,
    )
    _index("facets_by_value", "facets", "name value trace_pk")

    op.create_table(
        "open_spans",
        *_columns(_TEXT, "trace_id span_id", primary_key=True),
        *_columns(_TEXT, "writer"),
        *_columns(sa.BigInteger, "seen_us"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "losses",
        *_columns(_TEXT, "trace_id", primary_key=True),
        *_columns(sa.BigInteger, "spans time_us"),
        sqlite_with_rowid=False,
    )

    op.create_table(
        "findings",
        _serial(),
        *_columns(sa.BigInteger, "trace_pk"),
        *_columns(_TEXT, "kind span_id? message evidence? advice?"),
    )
    _index("findings_by_trace", "findings", "trace_pk")
    _index("findings_by_kind", "findings", "kind trace_pk")

    op.create_table(
        "scores",
        _serial(),
        *_columns(sa.BigInteger, "trace_pk"),
        *_columns(_TEXT, "name"),
        *_columns(sa.Double, "value"),
        *_columns(_TEXT, "comment?"),
    )
    _index("scores_by_trace", "scores", "trace_pk")

    if op.get_bind().dialect.name == "sqlite":
        op.execute(
            "CREATE VIRTUAL TABLE word_index USING fts5(words, content='', columnsize=0,"
            " detail=none, tokenize='trigram case_sensitive 1')"
        )
        # Merging the index's segments less often makes writing cheaper.
        op.execute("INSERT INTO word_index (word_index, rank) VALUES ('automerge', 8)")
        op.execute("CREATE VIRTUAL TABLE word_index_terms USING fts5vocab(word_index, instance)")
    else:
        op.execute("CREATE TABLE word_index (text_pk bigint PRIMARY KEY, grams tsvector NOT NULL)")
        op.execute("CREATE INDEX word_index_by_gram ON word_index USING gin (grams)")
