"""The practice model: offline, rule-based, and as gullible as a model can be."""
