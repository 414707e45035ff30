"""Checking a user's method, and timing ours."""
