import pytest

from dec.utils.files import atomic
from dec.utils.threads import threaded_map


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")

    def fail():
        with atomic(path) as temporary:
            temporary.write_text("half")
            raise OSError(28, "disk full")

    with pytest.raises(OSError, match=r"disk full.*a\.txt"):
        fail()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_threaded_map_keeps_order_and_reads_only_a_little_ahead():
    taken = []
    results = threaded_map(lambda x: -x, (taken.append(x) or x for x in range(100)), threads=2)
    assert next(results) == 0
    assert len(taken) <= 5
    assert list(results) == [-x for x in range(1, 100)]
