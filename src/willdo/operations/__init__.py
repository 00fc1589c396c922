"""Keeping a willdo running: backups, metrics and traces."""
