"""The loop: Kael decides, gates judge, workers run, checks verify, and the change is delivered."""
