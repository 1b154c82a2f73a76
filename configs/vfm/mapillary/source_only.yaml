_BASE_:
  - ../../parts/data/musketeers_to_mapillary.yaml
  - ../../parts/methods/vfm_source_only.yaml
