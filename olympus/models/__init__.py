"""Which model a role gets. Pure functions of the configuration."""
