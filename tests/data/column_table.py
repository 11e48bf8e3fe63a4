"""Column names and value shapes, each model-labelled as honest or leaking.

``DEVELOPED`` was in view while the rules were written. ``HELD_OUT`` was written once they were
frozen. Each line gives a shape, then the names that it is tried under.
"""

import numpy as np
import pandas as pd

from tests.helpers import planted

N = 600
FLOWS = planted(N, noise=0, gap=1).rename(columns={"bytes": "payload_size"})
FLOWS["id"] = np.random.default_rng(1).choice(np.arange(100_000, 900_000), N, replace=False)
ATTACK = (FLOWS.label != "benign").to_numpy()


def shape(kind, rng):
    """Return a column of that kind."""

    def one_of(*values):
        return rng.choice(np.array(values, object), N)

    seconds, some = 1.7e9 + rng.random(N) * 2e5, rng.random(N) < 0.5
    size = rng.lognormal(5 + ATTACK, 1.5)
    shapes = {
        "count": lambda: rng.poisson(4 + 3 * ATTACK),
        "size": size.round,
        "real": lambda: size / 100,
        "share": lambda: rng.beta(2, 3, N),
        "flag": lambda: (rng.random(N) < 0.2 + 0.5 * ATTACK) * 1,
        "flag or blank": lambda: np.where(rng.random(N) < 0.2 + 0.5 * ATTACK, 1, np.nan),
        "true flag": lambda: ATTACK * 1,
        "ttl": lambda: np.where(ATTACK, 254, 64),
        "window": lambda: one_of(0, 229, 1024, 8192, 29200, 65535),
        "sorted real": lambda: np.sort(size / 100),
        "sorted size": lambda: np.sort(size.round()),
        "sorted bell": lambda: np.sort(rng.normal(50, 8, N)),
        "giga rate": lambda: rng.normal(1.2e9, 3e7, N).round(),
        "timedelta": lambda: pd.to_timedelta(size, unit="ms"),
        "word": lambda: one_of("idle", "eof", "forced", "http", "dns"),
        "version": lambda: one_of("1.2", "1.3", "1.0.2"),
        "service port": lambda: one_of(22, 53, 80, 443, 443, 8080, 5050),
        "source port": lambda: rng.integers(32768, 61000, N),
        "small id": lambda: rng.integers(1, 9, N),
        "random id": lambda: rng.integers(1 << 32, size=N),
        "token": lambda: [f"dev{i:02}" for i in rng.integers(12, size=N)],
        "hash": lambda: one_of(*(rng.bytes(16).hex() for _ in range(9))),
        "borrowed id": lambda: rng.choice(FLOWS.id[:60], N),
        "address": lambda: [f"10.0.{i}.7" for i in rng.integers(40, size=N)],
        "mac": lambda: [f"00:00:5e:00:53:{i:02x}" for i in rng.integers(40, size=N)],
        "packed address": lambda: 0xC0A80000 + rng.integers(900, size=N),
        "epoch": lambda: seconds,
        "epoch ms": lambda: (seconds * 1e3).round(),
        "epoch or zero": lambda: np.where(some, seconds * 1e6, 0),
        "date": lambda: pd.to_datetime(seconds, unit="s").astype(str),
        "clock": lambda: np.cumsum(rng.exponential(size=N)),
        "clock in part": lambda: np.where(some, 8.3e7 + np.cumsum(rng.random(N)), rng.random(N)),
        "counter": lambda: np.cumsum(rng.integers(1, 4, N)),
        "row number": lambda: rng.permutation(N),
        "copy": lambda: np.where(ATTACK, 7, -1),
        "classes": lambda: pd.factorize(FLOWS.label)[0],
        "class words": lambda: FLOWS.label.map({"benign": "ok", "dos": "A", "scan": "B"}),
        "attacks only": lambda: np.where(ATTACK, rng.integers(2000, 2009, N), np.nan),
        "some attacks only": lambda: np.where(ATTACK & some, 2001, np.nan),
        "noisy copy": lambda: (ATTACK ^ (rng.random(N) < 0.04)) * 1,
        "verdict": lambda: one_of("ACCEPT", "REJECT"),
        "list": lambda: [str(rng.integers(1500, size=4).tolist()) for _ in range(N)],
        "bare list": lambda: [";".join(map(str, rng.integers(1500, size=4))) for _ in range(N)],
    }
    return pd.Series(shapes[kind]()).infer_objects().to_numpy()


def entries(table):
    """Return (name, shape) for each name of a table."""
    rows = (line.split(":") for line in table.strip().splitlines())
    return [(name, kind) for kind, names in rows for name in names.split()]


DEVELOPED = {
    "honest": """
count: flows_per_port bytes_per_ip num_dst_ip unique_src_port port_count n_dst_port Number num
count: distinct_dst_ip ct_dst_sport_ltm N_IN_Conn_P_SrcIP ack_count tcp.ack_count syn_cnt no
count: same_src_port conns_per_host label_count attack_surface_count seq_gap bad_checksum
size: TnBPSrcIP src_bytes dst_ip_bytes ip_len tcp.len packet_size Tot_size header_length
size: src2dst_bytes bytes_src ip.len mqtt.len seq_diff time_to_live_sum flow_end_gap
real: entropy_dst_port src_ip_entropy time time_delta timestamp_diff time_since_last idle_time
real: response_time inter_arrival_time port index frame.time_delta flow_duration start_delay
share: dst_host_same_src_port_rate src_port_ratio ip_share detection_rate seq host
flag: is_well_known_port has_timestamp tcp.ack timestamp local server is_private_ip checksum
flag: privileged_port same_ip broadcast_address
flag or blank: tcp.connection.syn tcp.ack retransmission
true flag: syn_flag tcp.flags.syn is_udp
ttl: ttl sttl ip.ttl min_ttl
window: window tcp.window_size Init_Win swin x7
sorted real: latency_ms rtt elapsed elapsed_time time_ms delay jitter duration_sec response_time
sorted real: idle_time wait_time t_connect handshake_time offset uptime x1 load_time secs
sorted size: bytes pkts x2 weight latency_us ticks
sorted bell: temperature x3 rtt_ms time_taken
giga rate: throughput rate bps x4 link_load goodput
timedelta: duration lifetime x5 elapsed
word: flow_end_reason CLASS category outcome end_reason app_id service type flow_end_cause
version: tls_version http.version
small id: icmp_type protocol_id class tos dns_qtype
""",
    "leaking": """
service port: tp_dst dst_port Dport l4_dst_port x1 dpt tcp.dstport id.resp_p port responp
source port: tp_src sport SrcPort udp.srcport spt x2 Source_Port_Number
small id: in_if out_if src_vlan vlan input_snmp switch dpid sensor_id ifindex node_id
small id: ingress_interface
random id: tcp.seq tcp.ack tcp.ack_raw flow_id sessionid ip.checksum x3 SrcTCPBase seq_num
token: mqtt.clientid uid hostname username device_name http.host deviceId sni user_agent
hash: ja3 x4 community_id
borrowed id: who_CH parent x5
address: src_ip x6 next_hop peer ip_dst
mac: eth.src x7 smac
packed address: x8 srcip
epoch: ts x9 start last_seen stime
epoch ms: x10 flowStartMilliseconds bidirectional_first_seen_ms
epoch or zero: Idle_Max x11
date: x12 Date_first_seen when
clock: t time elapsed uptime frame.time_relative x13 sim_time
clock in part: IAT x14
counter: x15 pktCounter seq No
row number: x16 index Unnamed_0 Number
copy: y x17 target is_bad
classes: target_enc x18 class category
class words: x19 outcome family
attacks only: signature x20 rule
some attacks only: sig x21
noisy copy: ids_alert prediction flow.alerted is_anomaly
verdict: action x22
list: splt_ps x23 packet_sizes
bare list: x24 PPI_PKT_LENGTHS
""",
}

HELD_OUT = {
    "honest": """
count: ports_scanned dstPortCnt nb_ports srcip_fanout peers open_ports dns_answers hop_limit
count: retransmits failed_logins attacks_last_hour tcp_seq_errors connSip numHdrs alerts_seen
size: l4_payload octetDeltaCount reverseOctetTotalCount sc_bytes bytes_to_server ip_total_length
size: content_length rcvdbyte sentbyte tcpInitWinSz initial_window
real: time_taken tcp.analysis.ack_rtt dns.time mean_time_between tls_handshake_ms timeout_used
real: last_packet_delay first_byte_time session_time ElapsedTime connection_time flow_time
share: ip_fragment_fraction port_diversity label_balance cpu_load jaccard_index
flag: is_ephemeral_port dst_is_multicast ip.flags.df tcp.options.timestamp local_resp high_port
flag: same_subnet known_host from_server valid_checksum
flag or blank: tcp.analysis.keep_alive tls.resumed
true flag: tcp_rst flag_fin
ttl: hlim time_to_live
window: rwnd tcp.window_size_value
sorted real: ttfb think_time age_s lag processing_time dwell time_to_first_byte sec
sorted size: volume hits frames
sorted bell: rssi voltage
giga rate: tx_kbps bitrate speed egress
timedelta: gap session_length
word: termination tcp_state end_state traffic_class direction
small id: qos dscp message_type opcode func_code
""",
    "leaking": """
service port: destinationTransportPort remote_port dest_p svc_no to_port
source port: sourceTransportPort cport orig_p from_port lport
small id: ingressInterface vlanId in_port exporter_id zone_id tenant_id observationDomainId
random id: tcp.nxtseq tcpSequenceNumber dns.id transaction_id cookie ip.id isn
token: imsi client_name machine subscriber_id app_user tls.sni ssid
hash: session_key ja3s_hash
borrowed id: sink cluster_head
address: sourceIPv4Address gateway nat_src xlate
mac: wlan.bssid sourceMacAddress
packed address: addr1 gw
epoch: created logged_at eventtime
epoch ms: flowEndMilliseconds received
epoch or zero: reply_first
date: @timestamp Receive_Time
clock: rel_time simtime tick_count wall
clock in part: mean_iat
counter: record pkt_no logid
row number: rownum line
copy: gt anomaly_flag
classes: attack_code cls
class words: tag result
attacks only: sid cve_year
some attacks only: rule_no
noisy copy: snort_alert predicted blocked
verdict: fw_action disposition
list: pkt_lengths iat_series
bare list: sizes
""",
}
