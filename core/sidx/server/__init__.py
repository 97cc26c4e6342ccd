"""The HTTP server: tables for apps, health and metrics, and statements on the owner's socket.

Every command imports `sharing`, so this module imports nothing.
"""
