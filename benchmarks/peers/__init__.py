"""The cpu backend beside its peers, on equal threads and equal work: ``make bench-peers``."""
