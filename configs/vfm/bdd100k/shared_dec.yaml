_BASE_: [vfm_uda.yaml, ../../parts/shared_dec.yaml]
