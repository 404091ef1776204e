"""Where processes run. Adapters and checks reach processes only through a `Host`."""
