"""What every layer shares: the neutral history, its edits, rules and changes, JSON values and errors."""
