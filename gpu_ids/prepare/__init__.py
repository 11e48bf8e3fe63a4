"""Cleaning learns from the training rows; encoding applies what it learned."""
