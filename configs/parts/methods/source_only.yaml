# DAFormer's network and schedule, without adaptation.
_BASE_: [../networks/daformer.yaml, ../schedule.yaml, ../half_size.yaml]
