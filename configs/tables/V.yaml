title: "Table V: rare class sampling (RCS) and feature distance (FD), mIoU"
rows:
  Cityscapes, MIC: {config: paper/cityscapes/mic.yaml, published: 77.5}
  Cityscapes, MIC with RCS and FD: {config: paper/cityscapes/mic_rcs_fd.yaml, published: 76.8}
  BDD100K, MIC: {config: paper/bdd100k/mic.yaml, published: 60.3}
  BDD100K, MIC with RCS and FD: {config: paper/bdd100k/mic_rcs_fd.yaml, published: 59.7}
  Mapillary, MIC: {config: paper/mapillary/mic.yaml, published: 74.2}
  Mapillary, MIC with RCS and FD: {config: paper/mapillary/mic_rcs_fd.yaml, published: 73.6}
  Cityscapes, HRDA: {config: paper/cityscapes/hrda.yaml, published: 76.7}
  Cityscapes, HRDA with RCS and FD: {config: paper/cityscapes/hrda_rcs_fd.yaml, published: 75.7}
  BDD100K, HRDA: {config: paper/bdd100k/hrda.yaml, published: 60.1}
  BDD100K, HRDA with RCS and FD: {config: paper/bdd100k/hrda_rcs_fd.yaml, published: 58.8}
  Mapillary, HRDA: {config: paper/mapillary/hrda.yaml, published: 71.7}
  Mapillary, HRDA with RCS and FD: {config: paper/mapillary/hrda_rcs_fd.yaml, published: 71.6}
