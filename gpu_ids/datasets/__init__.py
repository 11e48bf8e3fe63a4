"""Flows that the user does not have to bring: public downloads and synthetic flows."""
