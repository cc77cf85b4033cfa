"""Watching machines day and night: sources, alarm rules, history, notices and the dashboard."""
