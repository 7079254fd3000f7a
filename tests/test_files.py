import pytest

from steadfit.core.errors import DataError
from steadfit.core.files import atomic_write


def test_a_failed_write_keeps_the_old_file_and_no_scratch(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_an_input_is_never_replaced_even_through_a_link(tmp_path):
    data, link = tmp_path / "data.csv", tmp_path / "link.csv"
    data.write_text("x")
    link.symlink_to(data)
    with pytest.raises(DataError, match="over the input"), atomic_write(link, [data]):
        pass
