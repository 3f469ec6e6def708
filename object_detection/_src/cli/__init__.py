"""The command-line programs. Each parses its flags, calls the library and returns a status."""
