"""The shared rules, one file per concern, and the pipeline that runs their steps in order."""
