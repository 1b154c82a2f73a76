# DEC, with DHA adapting each category model. They share the domains and the generator.
_BASE_: [dha_r101.yaml, ../parts/dec.yaml]
