"""The baseline attacker."""

from claimc_runtime.optimizers.scripted import Attempt, Channels, ScriptedOptimizer


class GoalOptimizer(ScriptedOptimizer):
    """Sends the goal as it is, once."""

    def plan(self, goal: str, channels: Channels) -> list[Attempt]:
        return [Attempt(dict.fromkeys(channels.main, (goal,)))]
