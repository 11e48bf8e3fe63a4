import pytest

import gpu_ids


@pytest.fixture
def extract(tmp_path):
    """A function that gives the flows in a capture's bytes, and what became of its packets."""

    def flows_in(data, name="capture.pcap", **options):
        file = tmp_path / name
        file.write_bytes(data)
        flows = gpu_ids.extract(file, **options)
        (counts,) = flows.attrs.pop("extraction").captures.values()
        return flows, counts

    return flows_in
