_target_: tachisto.paradigms.number.Numerosity
rule: correlation # or anova
templates: each_set # or pooled
