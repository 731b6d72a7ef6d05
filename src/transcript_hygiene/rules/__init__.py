"""The shared rules, one file per concern. Each is a function of the history and the policy."""
