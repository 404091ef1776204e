"""Paired comparisons of two ways to work, on tasks that hidden tests grade."""
