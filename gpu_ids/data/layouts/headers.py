"""The column names of layouts whose files may have none, or may leave some out."""

KDD = """
duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
num_failed_logins logged_in num_compromised root_shell su_attempted num_root num_file_creations
num_shells num_access_files num_outbound_cmds is_host_login is_guest_login count srv_count
serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate diff_srv_rate
srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate dst_host_diff_srv_rate
dst_host_same_src_port_rate dst_host_srv_diff_host_rate dst_host_serror_rate
dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate label
""".split()
UNSW = """
srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service Sload Dload
Spkts Dpkts swin dwin stcpb dtcpb smeansz dmeansz trans_depth res_bdy_len Sjit Djit Stime Ltime
Sintpkt Dintpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd is_ftp_login
ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm ct_src_dport_ltm ct_dst_sport_ltm
ct_dst_src_ltm attack_cat Label
""".split()
CICFLOWMETER = """\
Flow ID,Src IP,Src Port,Dst IP,Dst Port,Protocol,Timestamp,Flow Duration,Tot Fwd Pkts,\
Tot Bwd Pkts,TotLen Fwd Pkts,TotLen Bwd Pkts,Fwd Pkt Len Max,Fwd Pkt Len Min,Fwd Pkt Len Mean,\
Fwd Pkt Len Std,Bwd Pkt Len Max,Bwd Pkt Len Min,Bwd Pkt Len Mean,Bwd Pkt Len Std,Flow Byts/s,\
Flow Pkts/s,Flow IAT Mean,Flow IAT Std,Flow IAT Max,Flow IAT Min,Fwd IAT Tot,Fwd IAT Mean,\
Fwd IAT Std,Fwd IAT Max,Fwd IAT Min,Bwd IAT Tot,Bwd IAT Mean,Bwd IAT Std,Bwd IAT Max,Bwd IAT Min,\
Fwd PSH Flags,Bwd PSH Flags,Fwd URG Flags,Bwd URG Flags,Fwd Header Len,Bwd Header Len,Fwd Pkts/s,\
Bwd Pkts/s,Pkt Len Min,Pkt Len Max,Pkt Len Mean,Pkt Len Std,Pkt Len Var,FIN Flag Cnt,\
SYN Flag Cnt,RST Flag Cnt,PSH Flag Cnt,ACK Flag Cnt,URG Flag Cnt,CWE Flag Count,ECE Flag Cnt,\
Down/Up Ratio,Pkt Size Avg,Fwd Seg Size Avg,Bwd Seg Size Avg,Fwd Byts/b Avg,Fwd Pkts/b Avg,\
Fwd Blk Rate Avg,Bwd Byts/b Avg,Bwd Pkts/b Avg,Bwd Blk Rate Avg,Subflow Fwd Pkts,\
Subflow Fwd Byts,Subflow Bwd Pkts,Subflow Bwd Byts,Init Fwd Win Byts,Init Bwd Win Byts,\
Fwd Act Data Pkts,Fwd Seg Size Min,Active Mean,Active Std,Active Max,Active Min,Idle Mean,\
Idle Std,Idle Max,Idle Min,Label""".split(",")
KYOTO = """\
Duration,Service,Source bytes,Destination bytes,Count,Same srv rate,Serror rate,Srv serror rate,\
Dst host count,Dst host srv count,Dst host same src port rate,Dst host serror rate,\
Dst host srv serror rate,Flag,IDS detection,Malware detection,Ashula detection,Label,\
Source IP Address,Source Port Number,Destination IP Address,Destination Port Number,Start Time,\
Protocol""".split(",")
UGR16 = """
timestamp duration src_ip dst_ip src_port dst_port protocol flags forwarding_status tos packets
bytes label
""".split()
AWS = """
version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end
action log-status
""".split()
ZEEK = """
ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes resp_bytes
conn_state local_orig local_resp missed_bytes history orig_pkts orig_ip_bytes resp_pkts
resp_ip_bytes
""".split()
SURICATA = """
proto app_proto icmp_type icmp_code response_icmp_type response_icmp_code flow.pkts_toserver
flow.pkts_toclient flow.bytes_toserver flow.bytes_toclient flow.age flow.state flow.reason
tcp.tcp_flags tcp.tcp_flags_ts tcp.tcp_flags_tc tcp.syn tcp.fin tcp.rst tcp.psh tcp.ack tcp.urg
tcp.ecn tcp.cwr tcp.state app_proto_ts app_proto_tc app_proto_orig app_proto_expected
""".split()

FLOW_ID_PREFIX = "synthetic-"
"""The start of the ``Flow ID`` of every synthetic flow, by which such flows are recognised."""
