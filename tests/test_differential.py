import pytest

from tests.differential import run, run_absorbed, run_formula

# Few problems have levels or sparse columns, so later ones that do are added.
CODED = [225, 246, 277, 341, 346]


@pytest.mark.parametrize("seeds", [range(50), range(50, 100), range(100, 150), CODED], ids=str)
def test_every_answer_is_right_and_converged(seeds):
    for seed in seeds:
        label, outcome = run(seed)
        assert outcome == "right", label


def test_absorbed_effects_equal_written_out_ones():
    for seed in range(16):
        label, outcome = run_absorbed(seed)
        assert outcome == "right", label


def test_formulas_equal_columns_that_are_written_out():
    for seed in range(24):
        label, outcome = run_formula(seed)
        assert outcome == "right", label
