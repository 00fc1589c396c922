"""English into a rule. The parser is sure only when it can account for every time-like word.

`parse` runs the stages: `tokens`; the clause grammar that `runs` lists; `ownership`, which tells the
schedule's times from the task's; `leftovers`; and `assemble`. `intent` and `task` read the other words.
"""
