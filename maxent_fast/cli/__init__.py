"""The `maxent-fast` command."""
