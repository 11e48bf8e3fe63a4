"""The feature groups of each kind of layout, as patterns of column keys.

The groups are defined in ``needs.GROUPS``. A column belongs to the first group that matches it.
"""

KDD = {
    "totals": "duration|protocol_type|service|(src|dst)_bytes|land",
    "sizes": "wrong_fragment",
    "tcp": "flag|urgent",
    "windows": "(srv_)?count|.*_rate|dst_host_.*",
    "payload": "hot|num_.*|logged_in|root_shell|su_attempted|is_(host|guest)_login",
}
CICFLOWMETER = {
    "totals": "protocol|.*_port|flow_duration|tot(len)?_.*|.*_(byts|pkts)_s|down_up_ratio|icmp_.*"
    "|.*pkt_len_mean|.*_size_avg|flow_iat_mean",
    "tcp": ".*_flags?(_cnt|_count)?|init_.*|.*_header_len(gth_1)?|.*_seg_size_min|total_tcp_.*",
    "sizes": ".*pkt_len_.*|.*_act_data_pkts",
    "timing": ".*_iat_.*|(active|idle)_.*|.*_b_avg|.*_blk_rate_avg|subflow_.*",
}
NETFLOW = {
    "totals": "protocol|l4_.*|(in|out)_(bytes|pkts)|(flow_)?duration_.*|.*_second_bytes"
    "|.*_avg_throughput|icmp_.*|m(in|ax)_ttl",
    "tcp": ".*tcp_.*|retransmitted_.*",
    "sizes": ".*_flow_pkt|.*_pkt_len|num_pkts_.*",
    "timing": ".*_iat_.*",
    "payload": "l7_proto|dns_.*|ftp_.*",
}
UNSW = {
    "totals": "dur|proto|[sd](pkts|bytes|load|ttl|mean(sz)?)|rate|is_sm_ips_ports|d?sport",
    "tcp": "state|[sd](loss|win)|tcprtt|synack|ackdat",
    "timing": "[sd](inpkt|intpkt|jit)",
    "payload": "service|trans_depth|res.*_len|is_ftp_login|ct_ftp_cmd|ct_flw_http_mthd",
    "windows": "ct_.*",
}
ZEEK = {
    "totals": "(ip_)?proto|duration|(orig|resp|src|dst)_(ip_bytes|pkts)|local_.*|id_.*_p",
    "tcp": "conn_state|history|missed_bytes|(orig|resp|src|dst)_bytes",
    "payload": "service|(dns|ssl|http|weird)_.*",
}
SURICATA = {
    "totals": "proto|flow_(pkts_.*|bytes_.*|age)|icmp_.*|.*_port",
    "tcp": "tcp_.*|flow_(state|reason)",
    "payload": "app_proto.*",
}
ARGUS = {
    "totals": "dur|proto.*|dir|[sd]?(pkts|bytes|rate|tos|ttl|port)|(tot|src|dst)(pkts|bytes)",
    "tcp": "state.*|flgs.*",
    "windows": "mean|stddev|sum|min|max|tn[bp].*|ar_p_.*|n_in_conn_.*|pkts_p_.*",
}
NFSTREAM = {
    "tcp": ".*_(syn|cwr|ece|urg|ack|psh|rst|fin)_packets",
    "totals": "protocol|ip_version|.*_(duration_ms|packets|bytes|mean_ps|mean_piat_ms|port)",
    "sizes": ".*_ps",
    "timing": ".*_piat_ms",
    "payload": "application_.*|requested_server_name|.*_fingerprint|user_agent|content_type",
}
