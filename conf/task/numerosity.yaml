_target_: tachisto.tasks.Numerosity
rule: correlation # or anova
templates: each_set # or pooled
