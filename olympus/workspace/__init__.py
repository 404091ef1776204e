"""Snapshots, private copies and delivery. These modules block; the runtime calls them in threads."""
