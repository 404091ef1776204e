"""Events, state and schemas. Nothing here does I/O or reads a clock."""
