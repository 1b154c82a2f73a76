# DAFormer, without rare class sampling and feature distance.
_BASE_: source_only.yaml
ADAPTATION: {METHODS: [DACS], MARGINS: [top, bottom]}
