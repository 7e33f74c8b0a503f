"""Each module here has `add_commands(commands)`, and imports nothing heavy until its command runs."""
