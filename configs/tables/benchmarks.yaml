title: "Single-source benchmarks: mIoU, over 16 classes for SYNTHIA"
rows:
  GTA5 to Cityscapes, source only: {config: benchmarks/gta5_to_cityscapes/source_only.yaml}
  GTA5 to Cityscapes, DACS: {config: benchmarks/gta5_to_cityscapes/dacs.yaml}
  GTA5 to Cityscapes, DAFormer:
    config: benchmarks/gta5_to_cityscapes/daformer.yaml
    published: 68.3
  GTA5 to Cityscapes, HRDA: {config: benchmarks/gta5_to_cityscapes/hrda.yaml, published: 73.8}
  GTA5 to Cityscapes, MIC: {config: benchmarks/gta5_to_cityscapes/mic.yaml, published: 75.9}
  GTA5 to Cityscapes, DEC: {config: benchmarks/gta5_to_cityscapes/dec_mic.yaml}
  SYNTHIA to Cityscapes, source only:
    config: benchmarks/synthia_to_cityscapes/source_only.yaml
    score: mIoU-16
  SYNTHIA to Cityscapes, DACS: {config: benchmarks/synthia_to_cityscapes/dacs.yaml, score: mIoU-16}
  SYNTHIA to Cityscapes, DAFormer:
    config: benchmarks/synthia_to_cityscapes/daformer.yaml
    score: mIoU-16
    published: 60.9
  SYNTHIA to Cityscapes, HRDA: {config: benchmarks/synthia_to_cityscapes/hrda.yaml, score: mIoU-16}
  SYNTHIA to Cityscapes, MIC: {config: benchmarks/synthia_to_cityscapes/mic.yaml, score: mIoU-16}
  SYNTHIA to Cityscapes, DEC:
    config: benchmarks/synthia_to_cityscapes/dec_mic.yaml
    score: mIoU-16
  Cityscapes to ACDC, source only: {config: benchmarks/cityscapes_to_acdc/source_only.yaml}
  Cityscapes to ACDC, DACS: {config: benchmarks/cityscapes_to_acdc/dacs.yaml}
  Cityscapes to ACDC, DAFormer: {config: benchmarks/cityscapes_to_acdc/daformer.yaml}
  Cityscapes to ACDC, HRDA: {config: benchmarks/cityscapes_to_acdc/hrda.yaml}
  Cityscapes to ACDC, MIC: {config: benchmarks/cityscapes_to_acdc/mic.yaml}
  Cityscapes to ACDC, DEC: {config: benchmarks/cityscapes_to_acdc/dec_mic.yaml}
