"""The meter's rules in plain Python, which keeps every packet and forgets no flow."""

from dataclasses import dataclass, field
from itertools import pairwise
from statistics import mean, stdev

import pandas as pd

from tests.packets.writing import ACK, FIN, RST, SECOND, SYN

FLAGS = "FIN SYN RST PSH ACK URG ECE CWR".split()


@dataclass
class Flow:
    source: tuple
    destination: tuple
    connection_start: int
    packets: list = field(default_factory=list)
    stage: str = "open"

    def side(self, way):
        return [each for each in self.packets if (each.source == self.source[0]) == (way == "Fwd")]

    def add(self, packet):
        self.packets.append(packet)
        if len(self.packets) == 1:
            return
        if packet.flags & FIN:
            both = all(any(each.flags & FIN for each in self.side(way)) for way in ("Fwd", "Bwd"))
            if self.stage == "open":
                self.stage = "one FIN"
            elif self.stage == "one FIN" and both:
                self.stage = "two FINs"
        elif packet.flags & RST or (packet.flags & ACK and self.stage == "two FINs"):
            self.stage = "finished"


def flows_of(packets):
    flows = []
    latest = {}
    for packet in packets:
        ends = [(packet.source, packet.source_port), (packet.destination, packet.destination_port)]
        key = (frozenset(ends), packet.protocol)
        flow = latest.get(key)
        restarts = flow and flow.stage == "finished" and packet.flags & SYN
        if not flow or restarts or packet.time - flow.packets[0].time > 120 * SECOND:
            was_silent = flow and packet.time - flow.packets[-1].time > 120 * SECOND
            if flow and not restarts and not (packet.protocol == 17 and was_silent):
                flow = Flow(flow.source, flow.destination, flow.connection_start)
            else:
                is_answer = packet.flags & SYN and packet.flags & ACK
                flow = Flow(*(ends[::-1] if is_answer else ends), packet.time)
            latest[key] = flow
            flows.append(flow)
        flow.add(packet)
    return flows


def summary(prefix, values):
    return {
        f"{prefix} Min": min(values, default=0),
        f"{prefix} Max": max(values, default=0),
        f"{prefix} Mean": mean(values or [0]),
        f"{prefix} Std": stdev(values) if len(values) > 1 else 0,
    }


def gaps_of(packets):
    return [later.time - earlier.time for earlier, later in pairwise(packets)]


def bulks_of(flow, way):
    own = {id(packet) for packet in flow.side(way)}
    runs = [[]]
    answered = 0
    for packet in flow.packets:
        if id(packet) not in own:
            answered = packet.time if packet.length else answered
            continue
        if runs[-1] and answered > runs[-1][0].time:
            runs.append([])
        if packet.length and runs[-1] and packet.time - runs[-1][-1].time > SECOND:
            runs.append([])
        if packet.length:
            runs[-1].append(packet)
    return [run for run in runs if len(run) >= 4]


def over(top, bottom):
    return top / bottom if bottom else 0


def features_of(flow, as_in_2017):
    packets = flow.packets
    first = packets[0]
    duration = packets[-1].time - first.time
    lengths = [each.length for each in packets]
    gaps = gaps_of(packets)
    pauses = [i for i, gap in enumerate(gaps) if gap > 5 * SECOND]
    active = [packets[b].time - packets[a + 1].time for a, b in pairwise([-1, *pauses])]
    subflows = len(packets) if as_in_2017 else sum(gap > SECOND for gap in gaps)
    rounded = int if as_in_2017 else float
    opens_forward = first.source == flow.source[0]
    windows = [each.window for each in flow.side("Bwd")]
    row = {
        "Src IP": flow.source[0],
        "Src Port": flow.source[1],
        "Dst IP": flow.destination[0],
        "Dst Port": flow.destination[1],
        "Protocol": first.protocol,
        "Timestamp": pd.Timestamp(first.time, unit="us"),
        "Flow Duration": duration,
        "Total Fwd Packet": len(flow.side("Fwd")),
        "Total Bwd packets": len(flow.side("Bwd")),
        "Flow Bytes/s": sum(lengths) * SECOND / duration if duration else -1,
        "Flow Packets/s": len(packets) * SECOND / duration if duration else -1,
        **summary("Flow IAT", gaps),
        **summary("Packet Length", lengths),
        **summary("Active", [time for time in active if time > 0]),
        **summary("Idle", [gaps[i] for i in pauses]),
        "Packet Length Variance": summary("", lengths)[" Std"] ** 2,
        "Average Packet Size": mean(lengths),
        "Down/Up Ratio": over(len(flow.side("Bwd")), len(flow.side("Fwd"))),
        "FWD Init Win Bytes": first.window if opens_forward else 0,
        "Bwd Init Win Bytes": [0, *windows][-1] if as_in_2017 else next(filter(None, windows), 0),
        "ICMP Code": -1,
        "ICMP Type": -1,
        "Total TCP Flow Time": (packets[-1].time - flow.connection_start) * (first.protocol == 6),
    }
    for bit, flag in enumerate(FLAGS):
        row[f"{flag} Flag Count"] = sum(each.flags >> bit & 1 for each in packets)
    for way in ("Fwd", "Bwd"):
        own = flow.side(way)
        sizes = [each.length for each in own]
        bulks = bulks_of(flow, way)
        in_bulks = [each.length for bulk in bulks for each in bulk]
        bulk_time = sum(bulk[-1].time - bulk[0].time for bulk in bulks)
        opens = opens_forward == (way == "Fwd")
        counted = sizes[1:] if as_in_2017 and way == "Fwd" and opens else sizes
        row |= summary(f"{way} Packet Length", sizes) | summary(f"{way} IAT", gaps_of(own))
        row |= {
            f"Total Length of {way} Packet": sum(sizes),
            f"{way} IAT Total": sum(gaps_of(own)),
            f"{way} Header Length": sum(each.header for each in own),
            f"{way} Seg Size Min": min(each.header for each in own) if opens else 0,
            f"{way} Packets/s": over(len(own) * SECOND, max(duration, 0)),
            f"{way} Segment Size Avg": mean(sizes or [0]),
            f"{way} Act Data Pkts": sum(size > 0 for size in counted),
            f"{way} Bytes/Bulk Avg": rounded(over(sum(in_bulks), len(bulks))),
            f"{way} Packet/Bulk Avg": rounded(over(len(in_bulks), len(bulks))),
            f"{way} Bulk Rate Avg": rounded(over(sum(in_bulks), bulk_time / SECOND)),
            f"Subflow {way} Packets": rounded(over(len(own), subflows)),
            f"Subflow {way} Bytes": rounded(over(sum(sizes), subflows)),
        }
        for flag in ("PSH", "URG", "RST"):
            row[f"{way} {flag} Flags"] = sum(each.flags >> FLAGS.index(flag) & 1 for each in own)
    return row


def reference_flows(packets, as_in_2017=False):
    return pd.DataFrame([features_of(flow, as_in_2017) for flow in flows_of(packets)])
