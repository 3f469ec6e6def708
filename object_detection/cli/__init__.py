"""What the installed command and users' copies of the scripts import."""
