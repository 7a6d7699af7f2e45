import weakref

from audit.engine.collector import collector_paused
from audit.memo import remembered


class Doubler:
    def __init__(self):
        self.calls = 0
        self.double = remembered(self._double)

    def _double(self, number):
        self.calls += 1
        return 2 * number


def test_a_method_runs_once_for_each_argument():
    doubler = Doubler()
    assert ([doubler.double(number) for number in (1, 2, 1)], doubler.calls) == ([2, 4, 2], 2)


def test_its_object_is_freed_without_the_collector():
    with collector_paused():
        reference = weakref.ref(Doubler())
        assert reference() is None
