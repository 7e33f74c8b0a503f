import pytest


@pytest.fixture(scope="package")
def client():
    """One cluster for all tests here: two worker processes on the loopback address."""
    pytest.importorskip("distributed")
    from maxent_fast.sharded.cluster import local_client

    with local_client(2, 1_000_000_000) as client:
        yield client


@pytest.fixture
def cut():
    """Make a Dask array of blocks with these numbers of rows, each passed through `convert`."""
    da = pytest.importorskip("dask.array")

    def cut(array, lengths, convert=None):
        blocks = da.from_array(array, (tuple(lengths), *array.shape[1:]))
        return blocks if convert is None else blocks.map_blocks(convert, meta=convert(array[:0]))

    return cut
