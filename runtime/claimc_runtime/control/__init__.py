"""The controller: it runs tasks, keeps the optimizer in its scope, and decides each outcome."""
