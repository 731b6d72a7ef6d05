"""One repair, its incremental form, and what a refusal teaches."""
