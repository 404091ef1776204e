"""The sandbox's own program. It runs on each host, in any Python from 3.8 on, with the standard library alone.

It starts before every sandboxed command, so its modules import little, and the slow things only when needed.
"""
