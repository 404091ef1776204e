"""What the command line is built on: driving runs, and reading what they left."""
