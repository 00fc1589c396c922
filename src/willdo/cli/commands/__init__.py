"""The commands, grouped by subject. `willdo NAME` runs the `NAME_command` that `root.COMMANDS` points to."""
