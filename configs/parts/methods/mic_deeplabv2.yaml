# MIC on HRDA around DeepLabV2.
_BASE_: [mic.yaml, ../networks/deeplabv2.yaml]
