"""Judges stored runs with the predicates of today, without a target or an attacker."""
