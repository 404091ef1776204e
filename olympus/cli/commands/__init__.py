"""The handler of each command, in a module that is imported only when the command runs."""
