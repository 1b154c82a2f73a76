title: "Table III: DEC on other methods, Musketeers to Cityscapes, mIoU"
rows:
  DACS: {config: paper/cityscapes/dacs.yaml, published: 69.9}
  DEC on DACS: {config: paper/cityscapes/dec_dacs.yaml, published: 71.0}
  HRDA: {config: paper/cityscapes/hrda.yaml, published: 76.7}
  DEC on HRDA: {config: paper/cityscapes/dec_hrda.yaml, published: 77.7}
  MIC (DeepLabV2): {config: paper/cityscapes/mic_deeplabv2.yaml, published: 72.6}
  DEC on MIC (DeepLabV2): {config: paper/cityscapes/dec_mic_deeplabv2.yaml, published: 74.4}
