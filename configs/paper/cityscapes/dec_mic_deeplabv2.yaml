_BASE_: [mic_deeplabv2.yaml, ../../parts/dec.yaml]
