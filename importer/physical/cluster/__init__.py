"""Clients for PD and TiKV."""
