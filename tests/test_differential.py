import pytest

from tests.differential import run

# Every problem that does not end "right" is named here, with its reason.
EXCUSED = {296: "no oracle"}  # the fit rightly follows a target of 1e38, and HiGHS gives up


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_every_answer_is_right_and_converged(first):
    for seed in range(first, first + 50):
        label, outcome = run(seed)
        assert outcome == EXCUSED.get(seed, "right"), label
