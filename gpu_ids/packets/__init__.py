"""The flow meter: from packet captures to the flows that the corrected CICFlowMeter would write.

``capture`` reads a pcap or pcapng stream, whose packets ``decode`` parses. ``flow_table`` sorts
them into flows, and ``accumulate`` updates each flow's ``state``. ``features`` defines every
column from that state, and ``meter`` joins these steps.
"""
