"""Words into a rule.

`tokens` puts any known language into one vocabulary, `grammar` and `runs` find the words about time,
`ownership` decides which of them are the schedule, `accounting` checks that nothing about time is left over,
`resolve` makes the rule, and `task` is what remains.
"""
