"""Column names: one key for every spelling, and the names that are never features."""

import re
from collections.abc import Sequence
from functools import cache

# CICFlowMeter's columns were renamed between releases. Left: the 2018 name; right: the others.
_SPELLINGS = {
    "src_ip": "source_ip",
    "src_port": "source_port",
    "dst_ip": "destination_ip",
    "dst_port": "destination_port",
    "tot_fwd_pkts": "total_fwd_packet total_fwd_packets",
    "tot_bwd_pkts": "total_backward_packets total_bwd_packets",
    "totlen_fwd_pkts": "total_length_of_fwd_packet total_length_of_fwd_packets",
    "totlen_bwd_pkts": "total_length_of_bwd_packet total_length_of_bwd_packets",
    "fwd_pkt_len_max": "fwd_packet_length_max",
    "fwd_pkt_len_min": "fwd_packet_length_min",
    "fwd_pkt_len_mean": "fwd_packet_length_mean",
    "fwd_pkt_len_std": "fwd_packet_length_std",
    "bwd_pkt_len_max": "bwd_packet_length_max",
    "bwd_pkt_len_min": "bwd_packet_length_min",
    "bwd_pkt_len_mean": "bwd_packet_length_mean",
    "bwd_pkt_len_std": "bwd_packet_length_std",
    "flow_byts_s": "flow_bytes_s",
    "flow_pkts_s": "flow_packets_s",
    "fwd_iat_tot": "fwd_iat_total",
    "bwd_iat_tot": "bwd_iat_total",
    "fwd_header_len": "fwd_header_length",
    "bwd_header_len": "bwd_header_length",
    "fwd_pkts_s": "fwd_packets_s",
    "bwd_pkts_s": "bwd_packets_s",
    "pkt_len_min": "min_packet_length packet_length_min",
    "pkt_len_max": "max_packet_length packet_length_max",
    "pkt_len_mean": "packet_length_mean",
    "pkt_len_std": "packet_length_std",
    "pkt_len_var": "packet_length_variance",
    "fin_flag_cnt": "fin_flag_count",
    "syn_flag_cnt": "syn_flag_count",
    "rst_flag_cnt": "rst_flag_count",
    "psh_flag_cnt": "psh_flag_count",
    "ack_flag_cnt": "ack_flag_count",
    "urg_flag_cnt": "urg_flag_count",
    "cwr_flag_count": "cwe_flag_count",
    "ece_flag_cnt": "ece_flag_count",
    "pkt_size_avg": "average_packet_size",
    "fwd_seg_size_avg": "avg_fwd_segment_size fwd_segment_size_avg",
    "bwd_seg_size_avg": "avg_bwd_segment_size bwd_segment_size_avg",
    "fwd_byts_b_avg": "fwd_avg_bytes_bulk fwd_bytes_bulk_avg",
    "fwd_pkts_b_avg": "fwd_avg_packets_bulk fwd_packet_bulk_avg",
    "fwd_blk_rate_avg": "fwd_avg_bulk_rate fwd_bulk_rate_avg",
    "bwd_byts_b_avg": "bwd_avg_bytes_bulk bwd_bytes_bulk_avg",
    "bwd_pkts_b_avg": "bwd_avg_packets_bulk bwd_packet_bulk_avg",
    "bwd_blk_rate_avg": "bwd_avg_bulk_rate bwd_bulk_rate_avg",
    "subflow_fwd_pkts": "subflow_fwd_packets",
    "subflow_fwd_byts": "subflow_fwd_bytes",
    "subflow_bwd_pkts": "subflow_bwd_packets",
    "subflow_bwd_byts": "subflow_bwd_bytes",
    "init_fwd_win_byts": "fwd_init_win_bytes init_win_bytes_forward",
    "init_bwd_win_byts": "bwd_init_win_bytes init_win_bytes_backward",
    "fwd_act_data_pkts": "act_data_pkt_fwd",
    "fwd_seg_size_min": "min_seg_size_forward",
    "total_tcp_flow_time": "total_connection_flow_time",
}
_ALIASES = {other: name for name, others in _SPELLINGS.items() for other in others.split()}

LABEL_KEYS = (
    "label", "labels", "class", "attack_type", "attack", "attack_cat", "attack_category",
    "attack_label", "is_attack", "malicious", "is_malicious", "target", "category", "outcome",
)  # fmt: skip
"""Names of label columns, the likeliest first."""

_END = r"(src|source|dst|dest|destination|orig|resp|client|server|local|remote)"
_NOT_FEATURES = {
    "row number": r"|unnamed_\d+|(row_?)?(id|index|idx|no|nr|num|number)|row|index_level_\d+"
    r"|pkseqid",
    "identifier": r"(?!proto|service).*_id|flowid|u?uid|dataset|simill?ar_?http",
    "address": rf"(.*_)?{_END}?(ip|ipv[46]|addr|address|mac)|{_END}(_?(host|ipaddr))?"
    r"|[sd]addr|[sd]mac|id_(orig|resp)_h",
    "port": rf"(.*_)?{_END}?port(_?(no|num|number))?|[sd]port|dsport|id_(orig|resp)_p",
    "time": r"(.*_)?time_?stamp(_.*)?|ts|time|date|date_?time|[sl]time|(first|last)_seen(_ms)?"
    r"|(flow_?)?(start|end|last)_?(time|date|ts)|flow_(start|end)(_.*)?|date_flow_start",
    "second label": r"(.*_)?(labels?|attack)(_.*)?|class(_?(name|type|code|num))?|sub_?category"
    rf"|difficulty(_.*)?|attempted_category|{'|'.join(LABEL_KEYS)}",
}


def column_key(name: str) -> str:
    """What a column is matched by, whatever its case, punctuation or CICFlowMeter release."""
    key = re.sub(r"[\W_]+", "_", name.casefold()).strip("_")
    return _ALIASES.get(key, key)


@cache
def why_not_a_feature(key: str) -> str | None:
    """``address``, ``second label`` and so on; None for an ordinary column."""
    return next((why for why, names in _NOT_FEATURES.items() if re.fullmatch(names, key)), None)


def is_timing(key: str) -> bool:
    """Whether a column is a duration, a gap or a rate, and so depends on the clock."""
    return bool(re.search(r"duration|(^|_)iat_|^(active|idle)_|_s$|blk_rate|flow_time", key))


def is_duration(key: str) -> bool:
    return is_timing(key) and not re.search(r"_s$|blk_rate", key)


LOOKS_LIKE = "looks like"
_SHAPES = {
    "an address": r"(\d{1,3}\.){3}\d{1,3}([:/]\d+)?|[\da-f]{0,4}(:[\da-f]{0,4}){3,7}"
    r"|[\da-f:]*::[\da-f:]*",
    "a clock": r"\d{1,4}[/-]\d\d?[/-]\d{1,4}([ t].*)?|\d\d?:\d\d(:\d\d)?(\.\d+)?( [ap]m)?",
}


def looks_like(values: Sequence[str]) -> str | None:
    """``an address`` or ``a clock``, if nearly all of a text column's values are one."""
    tried = values[:: 1 + len(values) // 200]
    for kind, shape in _SHAPES.items():
        if sum(bool(re.fullmatch(shape, value.lower())) for value in tried) > 0.9 * len(tried):
            return kind
    return None
