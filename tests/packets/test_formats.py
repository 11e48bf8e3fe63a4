"""The same packets give the same flows in every format, and no packet goes uncounted."""

import bz2
import gzip
import io
import lzma
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gpu_ids
from gpu_ids import InputError
from gpu_ids.packets import capture
from tests.helpers import python
from tests.packets.writing import (
    LINKS,
    START,
    Packet,
    block,
    frame,
    frames,
    ip_packet,
    pcap,
    pcapng,
    random_traffic,
)

PACKETS = random_traffic(np.random.default_rng(0), 1500)
FRAMES = frames(PACKETS)
PLAIN = pcap(FRAMES)
SIX = Packet(START, "2001:db8::1", 5, "2001:db8::2", 53, 17, length=100)


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner.pcap", data)
    return buffer.getvalue()


VARIANTS = {
    "big-endian.pcap": lambda: pcap(FRAMES, order=">"),
    "nanoseconds.pcap": lambda: pcap(FRAMES, nanoseconds=True),
    "big-nanoseconds.pcap": lambda: pcap(FRAMES, order=">", nanoseconds=True),
    "headers-only.pcap": lambda: pcap(FRAMES, snap=74),
    "a.pcapng": lambda: pcapng(FRAMES),
    "sections.pcapng": lambda: (
        pcapng(FRAMES[:700], order=">", digits=9)
        + pcapng(frames(PACKETS[700:], "raw"), 101, digits=12, offset=START // 10**6)
    ),
    "snort.log.1600000000": lambda: PLAIN,
    "a.pcap.gz": lambda: gzip.compress(PLAIN),
    "a.pcap.bz2": lambda: bz2.compress(PLAIN),
    "a.PCAP.XZ": lambda: lzma.compress(PLAIN),
    "a.pcapng.zst": lambda: pa.compress(pcapng(FRAMES), "zstd", asbytes=True),
    "a.zip": lambda: zipped(PLAIN),
    **{
        f"{link}.pcap": lambda link=link: pcap(frames(PACKETS, link), LINKS[link]) for link in LINKS
    },
}


@pytest.mark.parametrize("name", VARIANTS)
def test_the_same_packets_give_the_same_flows(extract, monkeypatch, name):
    expected, expected_counts = extract(PLAIN)
    monkeypatch.setattr(capture, "BLOCK_BYTES", 1001)  # so that records are cut everywhere
    monkeypatch.setattr(capture, "_MAX_PACKETS", 3)
    flows, counts = extract(VARIANTS[name](), name)
    pd.testing.assert_frame_equal(flows, expected, check_exact=True)
    assert counts == expected_counts


def test_every_packet_is_in_a_flow_or_is_counted_with_a_reason(extract):
    udp = Packet(START, protocol=17, length=100)
    later = (44, b"\0" + struct.pack(">HI", 185 << 3, 7))
    first = (44, b"\0" + struct.pack(">HI", 1, 7))
    data = [
        frame(ip_packet(udp, fragment=0x2000)),
        frame(ip_packet(udp, fragment=185)),
        frame(ip_packet(SIX, extensions=[(0, bytes(7)), first])),
        frame(ip_packet(SIX, extensions=[later])),
        frame(ip_packet(Packet(START, protocol=47))),
        bytes(12) + b"\x08\x06" + bytes(46),
        frame(ip_packet(Packet(START)))[:44],
        frame(b"\x44" + ip_packet(udp)[1:]),
    ]
    timeless = block(3, struct.pack("<I", 60) + data[0][:60])
    wireless = block(6, struct.pack("<5I", 0, 1, 0, 4, 4) + bytes(4))
    flows, counts = extract(pcapng([(START, each) for each in data]) + timeless + wireless)
    assert flows[["Src IP", "Protocol", "Total Length of Fwd Packet"]].to_numpy().tolist() == [
        ["10.0.0.9", 17, 100],
        ["2001:db8::1", 17, 100],
        ["10.0.0.9", 47, 0],
    ]
    assert counts.packets == 10 and counts.set_aside == {
        "not IP": 1,
        "later fragment": 2,
        "headers cut short": 1,
        "malformed": 1,
        "unknown link type": 1,
        "no valid time": 1,
    }


def test_an_ip_length_of_zero_means_the_rest_of_the_frame_as_it_was_sent(extract):
    ip = ip_packet(Packet(START, length=9000))
    flows, _ = extract(pcap([(START, frame(ip[:2] + b"\0\0" + ip[4:]))], snap=96))
    assert flows["Fwd Packet Length Max"].item() == 9000


@pytest.mark.parametrize("write", [pcap, pcapng])
@pytest.mark.parametrize("lost", [1, 30, 70])
def test_a_truncated_file_gives_its_whole_packets_and_says_so(extract, write, lost):
    flows, counts = extract(write(FRAMES)[:-lost])
    pd.testing.assert_frame_equal(flows, extract(write(FRAMES[:-1]))[0])
    assert counts.packets == len(FRAMES) - 1 and "is truncated" in str(counts)


def test_a_truncated_gzip_file_gives_every_packet_that_can_be_unpacked(extract):
    cut = gzip.compress(PLAIN)[:-4000]
    expected, expected_counts = extract(zlib.decompressobj(31).decompress(cut))
    flows, counts = extract(cut, "cut.pcap.gz")
    pd.testing.assert_frame_equal(flows, expected)
    assert counts.packets == expected_counts.packets > 1000 and "is truncated" in counts.flaw


@pytest.mark.parametrize("name", ["a.PCAP.XZ", "a.pcapng.zst"])
def test_other_truncated_archives_say_so(extract, name):
    _, counts = extract(VARIANTS[name]()[:-200], name)
    assert 1000 < counts.packets < len(FRAMES) and "is truncated" in counts.flaw


def test_a_damaged_file_gives_the_packets_before_the_damage_and_its_place(extract):
    whole = pcap(FRAMES[:100])
    _, counts = extract(whole + b"\xff" * 5000)
    assert counts.packets == 100 and f"damaged at byte {len(whole):,}" in counts.flaw


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (pcap(FRAMES, link=127), "1,500 unknown link type"),
        (pcap([]), "0 packets"),
        (PLAIN[:10], "truncated"),
        (b"a,b\n1,2\n", "not a pcap or pcapng capture"),
        (gzip.compress(PLAIN), "give it the ending"),
    ],
    ids=["wireless", "empty", "header", "table", "misnamed"],
)
def test_a_file_with_no_flow_is_refused_and_nothing_is_written(tmp_path, data, words):
    (tmp_path / "a.pcap").write_bytes(data)
    with pytest.raises(InputError, match=words):
        gpu_ids.extract(tmp_path / "a.pcap", out=tmp_path / "flows.csv")
    assert [file.name for file in tmp_path.iterdir()] == ["a.pcap"]


def test_the_parser_reads_nothing_out_of_bounds(tmp_path):
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    done = python("-m", "tests.packets.fuzz", cwd=Path(__file__).parents[2], **checked)
    assert done.returncode == 0, done.stderr
    assert {*capture.REASONS.values(), "is truncated", "is damaged a"} <= set(
        done.stdout.splitlines()
    )
