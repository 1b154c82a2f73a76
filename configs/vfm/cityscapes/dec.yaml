_BASE_: [vfm_uda.yaml, ../../parts/dec.yaml]
