import itertools
import time

import pytest

import pmlt
from pmlt import parallel


@pytest.fixture(params=["1", "3"], autouse=True)
def threads(request, monkeypatch):
    monkeypatch.setenv("PMLT_THREADS", request.param)


@pytest.mark.parametrize("batch", [1, 4, 100])
def test_results_keep_their_order(batch):
    def square(number):
        time.sleep(0.002 * (number % 3 == 0))
        return number**2

    assert list(parallel.map(square, range(23), batch)) == [n**2 for n in range(23)]


def test_it_reads_only_a_little_ahead():
    source = itertools.count()
    assert list(itertools.islice(parallel.map(abs, source), 3)) == [0, 1, 2]
    assert next(source) < 12


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(parallel.map(lambda number: 1 / number, range(-20, 20)))


def test_a_bad_thread_count(monkeypatch):
    monkeypatch.setenv("PMLT_THREADS", "0")
    with pytest.raises(pmlt.BadInput, match="PMLT_THREADS"):
        parallel.cores()


def test_a_bad_scheduler_address():
    pytest.importorskip("distributed")
    with pytest.raises(pmlt.BadInput, match="unknown address scheme"), parallel.cluster("htp://x"):
        pass
