"""What a sensor must collect for each feature of the known layouts."""

import re
from collections.abc import Iterable, Mapping

from gpu_ids.data.names import column_key

GROUPS = {
    "totals": "a flow record's totals",
    "sizes": "packet sizes",
    "timing": "packet timing",
    "tcp": "TCP state",
    "windows": "windows over other flows",
    "payload": "payload",
}
"""Each name, with what it means. The first is what plain NetFlow gives: the protocol, the ports,
the duration, the counts of packets and bytes, and what follows from those."""

_KDD = {
    "totals": "duration|protocol_type|service|(src|dst)_bytes|land",
    "sizes": "wrong_fragment",
    "tcp": "flag|urgent",
    "windows": "(srv_)?count|.*_rate|dst_host_.*",
    "payload": "hot|num_.*|logged_in|root_shell|su_attempted|is_(host|guest)_login",
}
_CICFLOWMETER = {
    "totals": "protocol|.*_port|flow_duration|tot(len)?_.*|.*_(byts|pkts)_s|down_up_ratio|icmp_.*"
    "|.*pkt_len_mean|.*_size_avg|flow_iat_mean",
    "tcp": ".*_flags?(_cnt|_count)?|init_.*|.*_header_len(gth_1)?|fwd_seg_size_min|total_tcp_.*",
    "sizes": ".*pkt_len_.*|fwd_act_data_pkts",
    "timing": ".*_iat_.*|(active|idle)_.*|.*_b_avg|.*_blk_rate_avg|subflow_.*",
}
_NETFLOW = {
    "totals": "protocol|l4_.*|(in|out)_(bytes|pkts)|(flow_)?duration_.*|.*_second_bytes"
    "|.*_avg_throughput|icmp_.*|m(in|ax)_ttl",
    "tcp": ".*tcp_.*|retransmitted_.*",
    "sizes": ".*_flow_pkt|.*_pkt_len|num_pkts_.*",
    "timing": ".*_iat_.*",
    "payload": "l7_proto|dns_.*|ftp_.*",
}
_UNSW = {
    "totals": "dur|proto|[sd](pkts|bytes|load|ttl|mean(sz)?)|rate|is_sm_ips_ports|d?sport",
    "tcp": "state|[sd](loss|win)|tcprtt|synack|ackdat",
    "timing": "[sd](inpkt|intpkt|jit)",
    "payload": "service|trans_depth|res.*_len|is_ftp_login|ct_ftp_cmd|ct_flw_http_mthd",
    "windows": "ct_.*",
}
_ZEEK = {
    "totals": "(ip_)?proto|duration|(orig|resp|src|dst)_(ip_bytes|pkts)|local_.*|id_.*_p",
    "tcp": "conn_state|history|missed_bytes|(orig|resp|src|dst)_bytes",
    "payload": "service|(dns|ssl|http|weird)_.*",
}
_SURICATA = {
    "totals": "proto|flow_(pkts_.*|bytes_.*|age)|icmp_.*|.*_port",
    "tcp": "tcp_.*|flow_(state|reason)",
    "payload": "app_proto.*",
}
_ARGUS = {
    "totals": "dur|proto.*|dir|[sd]?(pkts|bytes|rate|tos|ttl|port)|(tot|src|dst)(pkts|bytes)",
    "tcp": "state.*|flgs.*",
    "windows": "mean|stddev|sum|min|max|tn[bp].*|ar_p_.*|n_in_conn_.*|pkts_p_.*",
}
_NFSTREAM = {
    "tcp": ".*_(syn|cwr|ece|urg|ack|psh|rst|fin)_packets",
    "totals": "protocol|ip_version|.*_(duration_ms|packets|bytes|mean_ps|mean_piat_ms|port)",
    "sizes": ".*_ps",
    "timing": ".*_piat_ms",
    "payload": "application_.*|requested_server_name|.*_fingerprint|user_agent|content_type",
}
_LAYOUTS = {
    ".*KDD.*": _KDD,
    "CIC(FlowMeter.*|IDS2017.*|-DDoS2019)|CSE-CIC-IDS2018|combined DDoS set": _CICFLOWMETER,
    "NetFlow.*": _NETFLOW,
    "UNSW.*": _UNSW,
    "Zeek|UWF-ZeekData|TON_IoT": _ZEEK,
    "Suricata": _SURICATA,
    "Argus|Bot-IoT": _ARGUS,
    "NFStream": _NFSTREAM,
}
_ALSO_NEEDS = {
    "tcp": ".*error_rate|ct_state_ttl",
    "payload": "ct_srv_(src|dst)",
    "sizes": ".*_b_avg|.*_blk_rate_avg",
}
"""Features that are computed from another group than their own, too."""


def groups_of(features: Iterable[str], dialect: str) -> dict[str, str]:
    """For those that are known. The first pattern that fits decides."""
    patterns = next((p for names, p in _LAYOUTS.items() if re.fullmatch(names, dialect)), {})
    return {
        name: group
        for name in features
        if (
            group := next((g for g, p in patterns.items() if re.fullmatch(p, column_key(name))), "")
        )
    }


def groups_freed(kept: Iterable[str], groups: Mapping[str, str]) -> list[str]:
    """The groups that a sensor can stop collecting, given each known feature's group.

    The totals are never among them, since every other feature is computed from a flow record.
    """
    needed = {"totals"}
    for name in kept:
        needed.add(groups.get(name, "totals"))
        needed |= {
            g for g, pattern in _ALSO_NEEDS.items() if re.fullmatch(pattern, column_key(name))
        }
    return [group for group in dict.fromkeys(groups.values()) if group not in needed]
