from collections import defaultdict

import tracekit
from tracekit.demo.experiments import record_experiments


def test_the_second_experiment_mends_two_answers_and_breaks_one():
    record_experiments()
    assert tracekit.flush()
    traces = tracekit.Store().traces()
    scores = defaultdict(dict)
    for trace in traces:
        if trace.models:
            scores[trace.question][trace.name] = trace.scores[0].value

    pairs = {q: (s["faq_from_memory"], s["faq_with_articles"]) for q, s in scores.items()}
    assert sorted(pairs.values()) == [(0, 1), (0, 1), (1, 0), (1, 1), (1, 1)]
    assert pairs["Can I return a climbing rope?"] == (1, 0)
    assert {(trace.status, len(trace.findings)) for trace in traces} == {("ok", 0)}
