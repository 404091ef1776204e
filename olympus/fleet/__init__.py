"""Many goals on many machines. Temporal queues and retries them; their state travels through the git remote."""
