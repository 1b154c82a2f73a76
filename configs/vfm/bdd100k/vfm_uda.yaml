_BASE_:
  - ../../parts/data/musketeers_to_bdd100k.yaml
  - ../../parts/methods/vfm_uda.yaml
