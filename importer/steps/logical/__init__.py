"""Logical mode: load -> verify -> analyze."""
