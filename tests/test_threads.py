import pytest

from gpu_ids.threads import ahead, limit_threads


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("count", [0, 1, 2, 3, 9])
def test_items_made_ahead_keep_their_order_and_their_error(threads, count):
    def items():
        yield from range(count)
        raise OSError("cut short")

    found = []
    with limit_threads(threads), pytest.raises(OSError, match="cut short"):
        found.extend(ahead(items()))
    assert found == list(range(count))
