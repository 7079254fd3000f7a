import pytest

from tests.differential import run


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_no_wrong_answer_is_marked_converged(first):
    outcomes = dict(map(run, range(first, first + 50)))
    assert [label for label, outcome in outcomes.items() if outcome == "wrong"] == []
    assert list(outcomes.values()).count("right") >= 40
