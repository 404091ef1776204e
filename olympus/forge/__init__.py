"""Pushes branches and talks to GitHub, through the user's own git and `gh`. No model runs any of this."""
