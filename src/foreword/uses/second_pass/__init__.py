"""A quick search proposes, and slower models decide.

A use gives each utterance as `Candidates`: its best text, and edits of it that came close. `SecondPass` scores the
edits with each model, in the `TextForm` that the model was trained on. `ScoredEdits` chooses among them for any
`Weights`, and `tuning` finds those with the fewest word errors. `consensus` makes the last choice by expected errors,
and `Lists` is the short way for whole n-best lists. Nothing here knows where the candidates come from.
"""
