"""Calls that are sent and awaited one by one."""
