"""Write masks, overlays or pre-annotations for images and videos."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from dec.cli import flags


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model",
        metavar="MODEL",
        help="a model file, a run's folder, or an ONNX file from `dec export`",
    )
    add(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="images, videos, folders or datasets. KEY VALUE settings under INPUT.TEST may follow",
    )
    flags.add_outputs(
        parser, "label-ids, colors, overlays, categories, confidence, coco, cvat, ranking"
    )
    add("--every", type=flags.count, default=1, metavar="N", help="use every N-th frame of a video")
    flags.add_device(parser)
    add(
        "--mixed",
        action=BooleanOptionalAction,
        help="predict in half precision where the device supports it (the default); "
        "--no-mixed uses float32",
    )


def main(args: Namespace) -> int:
    from dec.inference.files import predict_files
    from dec.inference.predictor import Predictor, is_exported

    inputs, pairs = flags.split_settings(args.inputs)
    settings = {}
    if pairs:  # these imports need PyTorch, and an ONNX file does not
        from dec.config.files import parse_overrides

        settings = parse_overrides(pairs)
    if not is_exported(args.model):
        from dec.utils.memory import keep_freed_memory

        keep_freed_memory()
    predictor = Predictor.load(args.model, args.device, args.mixed, settings)
    options = flags.output_kinds(args), args.every, bool(settings.get("MODEL.VALUE_RANGE"))
    return int(predict_files(predictor, inputs, args.output, *options) > 0)
