"""Durable runs: turns, jobs and plans, with their calls, questions and notices. `Runs` is the way in."""
