import gc
import os
import sqlite3
from contextlib import closing

from langchain_core.runnables import RunnableLambda

import tracekit
from tests.durability.programs import posix_only, run, statuses
from tests.store.spans import span, trace_id
from tracekit.model.codec import trace_from_data, trace_to_data
from tracekit.model.span import Span
from tracekit.store import Store, database, weight
from tracekit.store.importing import add_traces
from tracekit.store.writer import flush, writer_for


@posix_only
def test_recording_resumes_when_a_full_disk_has_room(tmp_path):
    code = """
        import resource
        sys.dont_write_bytecode = True
        def record(name):
            with tracekit.span(name, input=os.urandom(5000).hex()):
                pass
            print(tracekit.flush(60))
        record("before")
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, most))
        record("during")
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
        record("later")
    """
    status, output, errors = run(code, tmp_path)
    assert (status, output.split(), errors.count("\n")) == (0, ["True", "False", "True"], 1)
    assert statuses() == [("before", "ok"), ("during", "ok"), ("later", "ok")]


def test_recording_resumes_when_postgresql_is_back(postgres, database_url, caplog):
    record, name = writer_for(database_url).record, database_url.rpartition("/")[2]
    record(span(1))
    assert flush(60)
    postgres.administer(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    sessions = f"pg_stat_activity WHERE datname = '{name}'"
    postgres.administer(f"SELECT pg_terminate_backend(pid, 5000) FROM {sessions}")
    record(span(2))
    assert not flush(60)
    postgres.administer(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    with Store(database_url) as store:
        assert store.traces()[0].span_count == 2
    assert len(caplog.records) == 1


def test_another_programs_database_is_untouched(store_path, tmp_path):
    with closing(sqlite3.connect(store_path)) as connection:
        connection.execute("CREATE TABLE orders (id)")
    before = store_path.read_bytes()
    status, _, errors = run("with tracekit.span('step'): pass", tmp_path)
    assert (status, errors.count("\n"), "another program" in errors) == (0, 1, True)
    assert store_path.read_bytes() == before


def test_large_spans_are_dropped_by_weight_and_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(weight, "_SAMPLED_PART", 100_000)
    monkeypatch.setattr(weight, "WEIGHT_LIMIT", 500_000)
    (folder := tmp_path / "folder").write_text("in the way")
    record = writer_for(str(folder / "traces.db")).record
    record(span(1, end=None))
    for number in range(2, 202):
        record(span(number, parent=1, output=" " * 20_000 + str(number)))
    record(span(1))
    assert not flush(60)
    folder.unlink()
    assert flush(60)
    with Store(folder / "traces.db") as store, Store() as other:
        trace = store.trace(trace_id(1))
        assert (trace.status, trace.span_count + trace.dropped_spans) == ("ok", 201)
        assert 20 < trace.span_count < 60
        add_traces(other, [trace_from_data(trace_to_data(trace))])
        assert other.traces()[0].dropped_spans == trace.dropped_spans


def test_the_log_stays_short_without_automatic_checkpoints(store_path, monkeypatch):
    monkeypatch.setattr(database, "_LOG_LIMIT", 200_000)
    with Store() as store:
        for number in range(1, 41):
            store.add([span(trace=number, output=os.urandom(2000).hex())])
        assert os.path.getsize(f"{store_path}-wal") < 600_000
        with store._reading() as connection:
            assert connection.exec_driver_sql("PRAGMA wal_autocheckpoint").scalar() == 0


def test_a_handler_keeps_nothing_of_its_runs():
    chain = (RunnableLambda(str) | RunnableLambda(len)).with_config(tags=["forgotten"])
    config = {"callbacks": [tracekit.TraceHandler()]}
    for number in range(50):
        chain.invoke(number, config)
    assert flush(60)
    gc.collect()
    assert not [o for o in gc.get_objects() if type(o) is Span and "forgotten" in o.tags]
